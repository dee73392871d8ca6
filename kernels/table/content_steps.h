/* Reading and writing all that rows hold. */
#ifndef SF_KERNELS_TABLE_CONTENT_STEPS_H
#define SF_KERNELS_TABLE_CONTENT_STEPS_H

#include "kernels/table/place_steps.h"
#include "kernels/table/pull_steps.h"

/* As slotfeed_table_rows. Any may be NULL. */
struct sf_contents {
    int32_t *widths;
    float *values;
    float *states;
    int32_t *slots;
    float *delta_scores;
    int32_t *unseen_days;
    uint32_t value_floats, state_floats; /* for each row */
};

SF_SHARED float *sf_row_state_at(struct sf_row row, enum sf_optimizer optimizer, uint32_t i)
{
    uint32_t of_weight = sf_state_floats(optimizer, 1);
    return i < of_weight ? sf_state_at(sf_weight_part(row, row.head, optimizer), optimizer, i)
                         : sf_state_at(sf_vector_part(row, row.head), optimizer, i - of_weight);
}

SF_SHARED uint32_t sf_row_state_floats(struct sf_row row, enum sf_optimizer optimizer)
{
    return row.head ? sf_state_floats(optimizer, 1) + sf_state_floats(optimizer, row.width) : 0;
}

struct sf_read_rows {
    const uint64_t *rows; /* packed */
    uint64_t count;
    enum sf_optimizer optimizer;
    struct sf_contents contents;
};

SF_SHARED void sf_read_rows_at(const struct sf_read_rows *step, uint64_t i)
{
    const struct sf_contents *to = &step->contents;
    if (SF_LOOKS_AHEAD && i + SF_AHEAD < step->count)
        sf_fetch_row_early(sf_unpack_row(step->rows[i + SF_AHEAD]));
    struct sf_row row = sf_unpack_row(step->rows[i]);
    const struct sf_row_head none = { 0 }, head = row.head ? *row.head : none;
    if (to->widths)
        to->widths[i] = row.head ? (int32_t)row.width : -1;
    if (to->slots)
        to->slots[i] = head.slot;
    if (to->delta_scores)
        to->delta_scores[i] = head.delta_score;
    if (to->unseen_days)
        to->unseen_days[i] = head.unseen_days;
    for (uint32_t k = 0; to->values && k < to->value_floats; k++)
        to->values[i * to->value_floats + k] =
            k < sf_floats_to_pull(row) ? sf_values_of(row)[k] : 0;
    uint32_t own = sf_row_state_floats(row, step->optimizer);
    for (uint32_t k = 0; to->states && k < to->state_floats; k++)
        to->states[i * to->state_floats + k] =
            k < own ? *sf_row_state_at(row, step->optimizer, k) : 0;
}

/* Twice over the rows to be written: finds the last of each key, and then leaves out the others. */
struct sf_keep_last_rows {
    const uint32_t *inverse;
    uint32_t *lasts; /* the complement of a position; all bits set at first */
    uint8_t *pools;
    bool has_found;
};

SF_SHARED void sf_keep_last_rows_at(const struct sf_keep_last_rows *step, uint64_t i)
{
    uint32_t *last = &step->lasts[step->inverse[i]];
    if (step->has_found && *last != ~(uint32_t)i)
        step->pools[i] = SF_NO_POOL;
    else if (!step->has_found && step->pools[i] != SF_NO_POOL)
        sf_atomic_lower32(last, ~(uint32_t)i);
}

struct sf_write_rows {
    struct sf_placing job;
    struct sf_contents contents;
};

SF_SHARED void sf_write_rows_at(const struct sf_write_rows *step, uint64_t i)
{
    const struct sf_contents *from = &step->contents;
    const struct sf_table_rules *rules = &step->job.table.rules;
    struct sf_row row = sf_settle_row(&step->job, i).row;
    if (!row.head)
        return;
    sf_note_placed(&step->job, row.head);
    row.head->slot = from->slots ? from->slots[i] : 0;
    row.head->delta_score = from->delta_scores ? from->delta_scores[i] : 0;
    row.head->unseen_days =
        from->unseen_days ? (uint16_t)sf_min(from->unseen_days[i], UINT16_MAX) : 0;
    float *values = sf_vector_of(row) - SF_LEADING;
    for (uint32_t k = 0; k < sf_floats_to_pull(row); k++)
        values[k] = from->values ? from->values[i * from->value_floats + k] : 0;
    if (!from->states) {
        sf_start_state(rules, sf_weight_part(row, row.head, rules->optimizer));
        sf_start_state(rules, sf_vector_part(row, row.head));
        return;
    }
    for (uint32_t k = 0; k < sf_row_state_floats(row, rules->optimizer); k++)
        *sf_row_state_at(row, rules->optimizer, k) = from->states[i * from->state_floats + k];
}

#define SF_CONTENT_STEPS(each) each(sf_read_rows) each(sf_keep_last_rows) each(sf_write_rows)
SF_CONTENT_STEPS(SF_EACH_DECLARE)

#endif
