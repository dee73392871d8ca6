#include "producer/epoch/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A chunk, or a Parquet page, that two ranks' pieces share is decoded by both, so a piece spans
 * many. */
enum { PIECE_CHUNKS = 32, PIECE_CHUNKS_IN_LANES = 2048 };

static uint64_t earlier_steps(const struct sf_position *position)
{
    uint64_t steps = 0;
    for (uint32_t i = 0; i < position->stretch_count; i++)
        steps += position->stretches[i].steps;
    return steps;
}

static bool is_well_formed(const struct sf_position *position)
{
    const uint64_t most_batches = 1ULL << 56; /* so that no sum of steps overflows */
    bool valid = position->progress.batch <= most_batches &&
                 position->stretch_count <= SF_MOST_STRETCHES &&
                 position->world - 1 < SF_MAX_WORLD && position->batch_size > 0;
    for (uint32_t i = 0; valid && i < position->stretch_count; i++)
        valid = position->stretches[i].world - 1 < SF_MAX_WORLD &&
                position->stretches[i].batch_size > 0 &&
                position->stretches[i].steps <= position->progress.batch;
    return valid && earlier_steps(position) <= position->progress.batch;
}

/* A position has one hash for each of these groups of settings. */
static const char *hashed_with(const char *setting)
{
    if (strcmp(setting, "slots") == 0)
        return " (or `label`, `extra` or `transforms`)";
    if (strcmp(setting, "format") == 0)
        return " (or another key on how to read, such as `pipe_command`)";
    return strcmp(setting, "split") == 0 ? " (or sampling)" : "";
}

int sf_plan_resume(struct sf_plan *plan, const struct sf_position *saved, struct sf_error *err)
{
    struct sf_position *start = &plan->start;
    const char *changed = sf_identity_difference(&start->identity, &saved->identity);
    if (!changed && saved->world == start->world && saved->batch_size != start->batch_size)
        changed = "batch_size";
    if (changed)
        return sf_fail(
            err, -EINVAL,
            "cannot resume: `%s`%s changed since the position was saved; change it back, "
            "or begin an epoch without the position",
            changed, hashed_with(changed));
    if (!is_well_formed(saved) || saved->progress.window >= sf_max(plan->order.windows, 1))
        return sf_fail(err, -EINVAL, "cannot resume: the position is damaged");

    struct sf_position resumed = *saved;
    resumed.file_count = start->file_count;
    resumed.world = start->world;
    resumed.batch_size = start->batch_size;
    uint64_t steps = saved->progress.batch - earlier_steps(saved);
    if (saved->world != start->world && steps > 0) {
        if (resumed.stretch_count == SF_MOST_STRETCHES)
            return sf_fail(err, -EINVAL,
                           "cannot resume: the number of ranks has changed %d times in this epoch, "
                           "the limit; use %" PRIu32 " ranks, or start the next epoch",
                           SF_MOST_STRETCHES, saved->world);
        resumed.stretches[resumed.stretch_count++] =
            (struct sf_stretch){ saved->world, saved->batch_size, steps };
        resumed.progress.window = resumed.progress.row = 0;
    }
    *start = resumed;
    return 0;
}

bool sf_plan_needs_index(const struct sf_plan *plan, uint64_t epoch)
{
    const struct sf_position *start = &plan->start;
    return start->world > 1 || (start->stretch_count > 0 && epoch == start->progress.epoch);
}

static int check_deal(const struct sf_deal *deal, bool is_rest, struct sf_error *err)
{
    if (sf_deal_is_possible(deal))
        return 0;
    return sf_fail(
        err, -EINVAL,
        "%s %" PRIu64 " records cannot give each of %" PRIu32 " ranks the same number of "
        "batches of up to %" PRIu32 " with none empty; %s",
        is_rest ? "this epoch's last" : "the", deal->records, deal->rules.world,
        deal->rules.batch_size,
        is_rest ? "resume with fewer ranks, or start the next epoch (drop_last avoids this)"
                : "set drop_last, or use fewer ranks or larger batches");
}

int sf_plan_deal(struct sf_plan *plan, uint64_t records, uint64_t largest_piece,
                 struct sf_error *err)
{
    const struct sf_position *start = &plan->start;
    const struct sf_deal_rules now = { start->world, start->batch_size, start->identity.drop_last,
                                       largest_piece };
    bool dealt = sf_deal_all(&plan->later_deal, now, records);
    for (uint32_t i = 0; dealt && i <= start->stretch_count; i++) {
        struct sf_deal_rules rules = now;
        if (i < start->stretch_count) {
            rules.world = start->stretches[i].world;
            rules.batch_size = start->stretches[i].batch_size;
        }
        dealt = i == 0 ? sf_deal_all(&plan->first_deal, rules, records)
                       : sf_deal_rest(&plan->first_deal, start->stretches[i - 1].steps, rules);
    }
    if (!dealt)
        return sf_fail_memory(err);
    plan->is_dealt = true;
    int rc = check_deal(&plan->later_deal, false, err);
    return rc < 0 ? rc : check_deal(&plan->first_deal, true, err);
}

int sf_plan_use_index(struct sf_plan *plan, const uint32_t *chunk_rows, struct sf_error *err)
{
    uint64_t records = 0;
    for (uint64_t chunk = 0; chunk < plan->order.chunks; chunk++)
        records += chunk_rows[chunk];
    uint64_t piece_chunks = plan->order.lane_width ? PIECE_CHUNKS_IN_LANES : PIECE_CHUNKS;
    uint64_t piece = piece_chunks * records / sf_max(plan->order.chunks, 1) + 1;
    plan->chunk_rows = chunk_rows;
    return sf_plan_deal(plan, records, plan->order.shuffles ? 0 : piece, err);
}

void sf_plan_free(struct sf_plan *plan)
{
    sf_deal_free(&plan->first_deal);
    sf_deal_free(&plan->later_deal);
    free(plan->window_rows[0]);
    free(plan->window_rows[1]);
    *plan = (struct sf_plan){ 0 };
}

bool sf_plan_covers(const struct sf_plan *plan, uint64_t epoch)
{
    return plan->epochs == 0 || epoch - plan->start.progress.epoch < plan->epochs;
}

const struct sf_deal *sf_plan_deal_of(const struct sf_plan *plan, uint64_t epoch)
{
    return epoch == plan->start.progress.epoch ? &plan->first_deal : &plan->later_deal;
}

uint64_t sf_plan_batches(const struct sf_plan *plan, uint64_t epoch)
{
    const struct sf_deal *deal = sf_plan_deal_of(plan, epoch);
    return deal->steps + (deal == &plan->first_deal ? earlier_steps(&plan->start) : 0);
}

uint64_t sf_plan_rows(const struct sf_plan *plan, uint64_t epoch, uint64_t index, uint64_t batches)
{
    uint64_t batch_size = plan->start.batch_size;
    if (!plan->is_dealt)
        return batches * batch_size;
    const struct sf_deal *deal = sf_plan_deal_of(plan, epoch);
    uint64_t step = index - (deal == &plan->first_deal ? earlier_steps(&plan->start) : 0);
    uint64_t before = sf_deal_taken(deal, plan->rank, step);
    while (batches > 1 && sf_deal_taken(deal, plan->rank, step + batches - 1) - before <
                              (batches - 1) * batch_size)
        batches--;
    return sf_deal_taken(deal, plan->rank, step + batches) - before;
}

struct sf_waypoint sf_plan_start(const struct sf_plan *plan, uint64_t *index,
                                 uint64_t *left_to_skip)
{
    struct sf_progress progress = plan->start.progress;
    *index = progress.batch;
    *left_to_skip = plan->is_dealt ? 0 : plan->skip;
    if (!plan->is_dealt)
        return (struct sf_waypoint){ .epoch = progress.epoch,
                                     .taken = progress.row,
                                     .window = progress.window };
    *index += sf_min(plan->skip, plan->first_deal.steps);
    uint64_t steps = *index - earlier_steps(&plan->start);
    return (struct sf_waypoint){ .epoch = progress.epoch,
                                 .taken = sf_deal_taken(&plan->first_deal, plan->rank, steps) };
}

static const uint64_t *shuffled_window_rows(struct sf_plan *plan, uint64_t epoch)
{
    uint64_t **rows = &plan->window_rows[epoch % 2];
    if (*rows && plan->counted_epochs[epoch % 2] == epoch)
        return *rows;
    *rows = *rows ? *rows : malloc(plan->order.windows * sizeof **rows);
    if (!*rows || !sf_order_count_windows(&plan->order, epoch, plan->chunk_rows, *rows))
        return NULL;
    plan->counted_epochs[epoch % 2] = epoch;
    return *rows;
}

static bool next_dealt_leg(struct sf_plan *plan, struct sf_waypoint *at, struct sf_leg *leg)
{
    const struct sf_deal *deal = sf_plan_deal_of(plan, at->epoch);
    struct sf_run run = sf_deal_next(deal, plan->rank, at->taken);
    if (run.count == 0)
        return true;
    const uint64_t *shuffled = plan->order.shuffles ? shuffled_window_rows(plan, at->epoch) : NULL;
    if (plan->order.shuffles && !shuffled)
        return false;
    for (;; at->window++, at->window_start += leg->window_rows) {
        leg->window_rows = shuffled ? shuffled[at->window] : plan->chunk_rows[at->window];
        if (run.first < at->window_start + leg->window_rows)
            break;
    }
    leg->window = at->window;
    leg->first = run.first - at->window_start;
    leg->end = sf_min(leg->first + run.count, leg->window_rows);
    at->taken += leg->end - leg->first;
    leg->ends_epoch = at->taken == sf_deal_taken(deal, plan->rank, deal->steps);
    return true;
}

bool sf_plan_can_go_on(const struct sf_plan *plan, const struct sf_waypoint *at)
{
    return !plan->is_live || plan->has_end || at->window < plan->order.windows;
}

bool sf_plan_next_leg(struct sf_plan *plan, struct sf_waypoint *at, struct sf_leg *leg)
{
    *leg = (struct sf_leg){ .epoch = at->epoch, .window = at->window, .ends_epoch = true };
    if (plan->is_dealt && !next_dealt_leg(plan, at, leg))
        return false;
    if (!plan->is_dealt && at->window < plan->order.windows) {
        bool is_last = !plan->is_live && at->window + 1 == plan->order.windows;
        *leg = (struct sf_leg){ at->epoch,       at->window,      at->taken,
                                SF_UNKNOWN_ROWS, SF_UNKNOWN_ROWS, is_last };
        at->window++;
        at->taken = 0;
    }
    if (leg->ends_epoch)
        *at = (struct sf_waypoint){ .epoch = at->epoch + 1,
                                    .window = plan->is_stream ? at->window : 0 };
    return true;
}
