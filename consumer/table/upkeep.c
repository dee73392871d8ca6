/* The calls that concern all rows. */
#include <math.h>
#include <string.h>

#include "consumer/table/table.h"
#include "kernels/table/picking.h"

static int enter(struct sf_table_turn *turn, struct slotfeed_table *table)
{
    int rc = sf_table_enter(turn, table, table->store.own_stream);
    return rc < 0 ? rc : sf_store_count(&table->store, turn->stream, &turn->failure);
}

static uint64_t rows_in(const struct sf_store *store, enum sf_tier_name tier)
{
    return sf_count_rows(&store->shape, store->known->pools[tier]);
}

static struct slotfeed_table_counts counts_of(const struct slotfeed_table *table)
{
    const struct sf_store *store = &table->store;
    struct slotfeed_table_counts counts = { .host_rows = rows_in(store, SF_COLD),
                                            .device_bytes = store->tiers[SF_HOT].bytes,
                                            .host_bytes = store->tiers[SF_COLD].bytes,
                                            .work_bytes = table->scratch_bytes,
                                            .non_finite = store->known->non_finite };
    for (uint32_t pool = 0; pool < store->shape.pool_count; pool++) {
        uint32_t width = store->shape.widths[pool];
        for (uint32_t tier = 0; tier < SF_TIERS; tier++) {
            uint64_t rows =
                store->known->pools[tier][pool].used - store->known->pools[tier][pool].freed;
            counts.rows += rows;
            counts.vectors += width ? rows : 0;
            counts.row_bytes += rows * sf_row_own_bytes(store->shape.optimizer, width);
        }
    }
    return counts;
}

int slotfeed_table_get_counts(struct slotfeed_table *table, struct slotfeed_table_counts *out,
                              struct slotfeed_error *err)
{
    struct sf_table_turn turn;
    int rc = enter(&turn, table);
    if (rc == 0)
        *out = counts_of(table);
    return sf_table_leave(&turn, rc, err);
}

static int take_filter(const struct slotfeed_table_filter *given, struct sf_row_filter *filter,
                       struct sf_error *err)
{
    *filter = (struct sf_row_filter){ 0 };
    if (given && (isnan(given->least_score) || isnan(given->least_delta_score)))
        return sf_fail(err, -EINVAL, "a threshold is NaN");
    if (given)
        *filter = (struct sf_row_filter){ true, given->least_score, given->least_delta_score,
                                          given->most_unseen_days };
    return 0;
}

static int change_rows(struct sf_table_turn *turn, struct sf_change_rows step,
                       const struct slotfeed_table_filter *filter)
{
    const struct sf_store *store = &turn->table->store;
    int rc = take_filter(filter, &step.filter, &turn->failure);
    if (rc == 0 && step.change == SF_END_DAY)
        turn->table->history.day++;
    else if (rc == 0)
        sf_history_note(&turn->table->history, SF_EDITED);
    step.rules = store->rules;
    for (uint32_t tier = 0; rc == 0 && tier < SF_TIERS; tier++) {
        step.tier = store->tiers[tier].view;
        rc = sf_change_rows(turn->device, turn->stream, &step, sf_cells_of(&step.tier),
                            &turn->failure);
    }
    return rc;
}

static int give_back_memory(struct sf_table_turn *turn)
{
    int rc = 0;
    sf_table_free_scratch(turn->table);
    for (uint32_t tier = 0; rc == 0 && tier < SF_TIERS; tier++)
        rc = sf_store_compact(&turn->table->store, turn->stream,
                              (struct sf_tidying){ tier, 0, true }, &turn->failure);
    return rc;
}

int slotfeed_table_shrink(struct slotfeed_table *table, double decay,
                          const struct slotfeed_table_filter *kept, uint64_t *dropped,
                          struct slotfeed_error *err)
{
    struct sf_table_turn turn;
    int rc = enter(&turn, table);
    if (rc == 0 && !(decay >= 0 && decay <= 1))
        rc = sf_fail(&turn.failure, -EINVAL, "decay is %g, but must be from 0 to 1", decay);
    uint64_t before = rc < 0 ? 0 : counts_of(table).rows;
    if (rc == 0 &&
        (rc = change_rows(&turn, (struct sf_change_rows){ .change = SF_SHRINK, .decay = decay },
                          kept)) == 0 &&
        (rc = sf_store_count(&table->store, turn.stream, &turn.failure)) == 0)
        rc = give_back_memory(&turn);
    if (dropped)
        *dropped = rc < 0 ? 0 : before - counts_of(table).rows;
    return sf_table_leave(&turn, rc, err);
}

static int change_all(struct slotfeed_table *table, enum sf_change change,
                      const struct slotfeed_table_filter *filter, struct slotfeed_error *err)
{
    struct sf_table_turn turn;
    int rc = enter(&turn, table);
    if (rc == 0)
        rc = change_rows(&turn, (struct sf_change_rows){ .change = change }, filter);
    return sf_table_leave(&turn, rc, err);
}

int slotfeed_table_end_day(struct slotfeed_table *table, struct slotfeed_error *err)
{
    return change_all(table, SF_END_DAY, NULL, err);
}

int slotfeed_table_reset_delta_scores(struct slotfeed_table *table,
                                      const struct slotfeed_table_filter *filter,
                                      struct slotfeed_error *err)
{
    return change_all(table, SF_RESET_DELTA_SCORE, filter, err);
}

int slotfeed_table_clear(struct slotfeed_table *table, struct slotfeed_error *err)
{
    struct sf_table_turn turn;
    int rc = enter(&turn, table);
    if (rc == 0) {
        memset(table->store.known->pools, 0, sizeof table->store.known->pools);
        table->store.is_in_pass = table->store.is_crowded = false;
        table->history = (struct sf_history){ 0 };
        rc = give_back_memory(&turn);
    }
    return sf_table_leave(&turn, rc, err);
}

int slotfeed_table_list_keys(struct slotfeed_table *table,
                             const struct slotfeed_table_filter *given, int64_t **keys,
                             size_t *count, struct slotfeed_error *err)
{
    struct sf_table_turn turn;
    struct sf_row_filter filter;
    *keys = NULL;
    *count = 0;
    int rc = enter(&turn, table);
    if (rc == 0 && (rc = take_filter(given, &filter, &turn.failure)) == 0)
        rc = sf_store_list_keys(&table->store, turn.stream, filter, (uint64_t **)keys, count,
                                &turn.failure);
    return sf_table_leave(&turn, rc, err);
}
