#include "producer/epoch/cursor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

enum {
    /* A burst is read, measured and filled in successive turns, while earlier ones are consumed. */
    BURSTS_AHEAD = 6,
    MOST_CHUNKS_AHEAD = 1 << 15,
    MOST_CHUNKS_NEEDED = 1 << 21,
    MOST_SETBACKS = 100,
};

static const char *what_to_lower(const struct sf_plan *plan)
{
    return plan->is_sifted
               ? "batch_size (records left out by a random split or by sampling are held too)"
           : plan->order.shuffles ? "shuffle_window or batch_size"
                                  : "batch_size";
}

static int refuse(const struct sf_cursor *cursor, uint64_t block_bytes, struct sf_error *err)
{
    return sf_pool_refuse(cursor->pool, "the data that one batch is drawn from",
                          sf_pool_claim_cost(block_bytes), what_to_lower(cursor->plan), err);
}

static int count_against_quota(struct sf_plan *plan, uint64_t block_bytes, struct sf_error *err)
{
    uint64_t more = sf_excess(sf_pool_claim_cost(block_bytes), plan->quota.window);
    int rc = sf_quota_check(&plan->quota, more, what_to_lower(plan), err);
    plan->quota.window += rc == 0 ? more : 0;
    return rc;
}

int sf_cursor_init(struct sf_cursor *cursor, struct sf_pool *pool, uint64_t source,
                   struct sf_plan *plan, struct sf_waypoint start, struct sf_cursor_sizes sizes,
                   struct sf_error *err)
{
    const struct sf_order *order = &plan->order;
    *cursor =
        (struct sf_cursor){ .pool = pool,
                            .plan = plan,
                            .sizes = sizes,
                            .claim = { .source = source,
                                       .source_bytes = order->chunks * sizes.chunk_block_bytes },
                            .epoch = start.epoch,
                            .queue_end = start,
                            .chunks = calloc(order->stretches, sizeof *cursor->chunks) };
    /* On far more than the pool holds, they would be lost before the next epoch anyway. */
    cursor->claim.spends_blocks =
        plan->reads_once ||
        cursor->claim.source_bytes / plan->start.world / 2 >= sf_pool_memory(pool);
    /* A batch may begin at the very end of a window. */
    uint64_t chunks = sf_round_up(sizes.batch_chunks, order->stretches) + order->stretches;
    uint64_t bytes = sf_min(chunks, order->chunks) * sizes.chunk_block_bytes + 1;
    if (!cursor->chunks)
        return sf_fail_memory(err);
    if (count_against_quota(plan, bytes, err) < 0)
        return err->code;
    return sf_pool_claim(pool, &cursor->claim, bytes) ? 0 : refuse(cursor, bytes, err);
}

/* Keeps the first `legs` of the queue, which hold `blocks`. */
static void shorten(struct sf_cursor *cursor, size_t legs, size_t blocks)
{
    if (legs < cursor->leg_count)
        cursor->queue_end = cursor->legs[legs].before;
    while (cursor->block_count > blocks)
        sf_pool_unwant(cursor->pool, cursor->blocks[--cursor->block_count]);
    cursor->leg_count = legs;
}

void sf_cursor_free(struct sf_cursor *cursor)
{
    if (!cursor->pool)
        return;
    shorten(cursor, 0, 0);
    sf_pool_claim(cursor->pool, &cursor->claim, 0);
    free(cursor->legs);
    free(cursor->blocks);
    free(cursor->chunks);
    *cursor = (struct sf_cursor){ 0 };
}

static int queue_leg(struct sf_cursor *cursor, struct sf_error *err)
{
    const struct sf_order *order = &cursor->plan->order;
    struct sf_queued_leg queued = { .before = cursor->queue_end };
    if (!sf_grow(&cursor->legs, &cursor->leg_capacity, cursor->leg_count + 1,
                 sizeof *cursor->legs) ||
        !sf_grow(&cursor->blocks, &cursor->block_capacity, cursor->block_count + order->stretches,
                 sizeof(struct sf_block *)) ||
        !sf_plan_next_leg(cursor->plan, &cursor->queue_end, &queued.leg))
        return sf_fail_memory(err);

    queued.owns_skips = queued.leg.first == 0;
    if (queued.leg.window_rows)
        queued.blocks.count =
            sf_order_chunks(order, queued.leg.epoch, queued.leg.window, cursor->chunks);
    size_t wanted = sf_pool_want(cursor->pool, cursor->claim.source, cursor->chunks,
                                 queued.blocks.count, cursor->blocks + cursor->block_count);
    cursor->block_count += wanted;
    cursor->legs[cursor->leg_count++] = queued;
    return wanted < queued.blocks.count ? sf_fail_memory(err) : 0;
}

static bool is_ready(const struct sf_cursor *cursor, const struct sf_queued_leg *queued)
{
    return queued->blocks.ready == queued->blocks.count &&
           queued->losses == sf_pool_losses(cursor->pool);
}

/* A ready block changes only by being lost, so a ready leg need seldom be looked at again. */
static void tally_leg(struct sf_cursor *cursor, struct sf_queued_leg *queued, size_t first_block)
{
    if (is_ready(cursor, queued))
        return;
    struct sf_block_tally tally = { .count = queued->blocks.count };
    for (size_t i = 0; i < tally.count; i++) {
        const struct sf_block *block = cursor->blocks[first_block + i];
        tally.ready += block->state == SF_BLOCK_READY;
        tally.sized += block->has_size;
        tally.skipped += queued->owns_skips ? block->skipped : 0;
        tally.rows += block->has_size ? block->rows : 0;
        tally.bytes += block->has_size ? block->bytes : 0;
        tally.faulty = !tally.faulty && block->fault ? block : tally.faulty;
    }
    /* A fault beyond the leg's end is another leg's concern, unless the rows are mixed. */
    if (!cursor->plan->order.shuffles && tally.ready && queued->leg.end <= tally.rows)
        tally.faulty = NULL;
    queued->blocks = tally;
    queued->losses = sf_pool_losses(cursor->pool);
    queued->rows = sf_excess(sf_min(queued->leg.end, tally.rows), queued->leg.first);
}

/* Running sums over the front of the queue. */
struct front {
    size_t legs;
    struct sf_block_tally blocks;
    uint64_t rows;
};

static int extend_front(struct sf_cursor *cursor, struct front *front, struct sf_error *err)
{
    int rc = front->legs == cursor->leg_count ? queue_leg(cursor, err) : 0;
    if (rc < 0)
        return rc;
    struct sf_queued_leg *queued = &cursor->legs[front->legs++];
    tally_leg(cursor, queued, front->blocks.count);
    bool repeats_window = front->legs > 1 && queued[-1].leg.window == queued->leg.window;
    front->blocks.count += queued->blocks.count;
    front->blocks.ready += queued->blocks.ready;
    front->blocks.sized += queued->blocks.sized;
    front->blocks.rows += queued->blocks.rows;
    front->blocks.bytes +=
        repeats_window && queued[-1].leg.epoch == queued->leg.epoch ? 0 : queued->blocks.bytes;
    front->blocks.faulty = queued->blocks.faulty;
    front->rows += queued->rows;
    return 0;
}

/* Whether a leg follows the front, at most `epochs_on` after the current epoch. */
static bool can_extend(const struct sf_cursor *cursor, const struct front *front,
                       uint64_t epochs_on)
{
    bool is_queued = front->legs < cursor->leg_count;
    uint64_t epoch = is_queued ? cursor->legs[front->legs].leg.epoch : cursor->queue_end.epoch;
    if (!is_queued && !sf_plan_can_go_on(cursor->plan, &cursor->queue_end))
        return false;
    /* Until a faulty block is ready, it is not known whether the fault matters. */
    return !(front->blocks.faulty && front->blocks.ready == front->blocks.count) &&
           epoch - cursor->epoch <= epochs_on && sf_plan_covers(cursor->plan, epoch);
}

/* The legs that the next batch certainly needs must be held, whatever the guesses were. */
static int hold_needed(struct sf_cursor *cursor, struct front *front, struct sf_error *err)
{
    while (can_extend(cursor, front, 0) && front->blocks.sized == front->blocks.count &&
           front->rows < cursor->plan->start.batch_size) {
        int rc = extend_front(cursor, front, err);
        if (rc < 0)
            return rc;
    }
    if (front->blocks.count > MOST_CHUNKS_NEEDED)
        return sf_fail(err, -ENOMEM, "a batch spans more than %d chunks; raise chunk_size",
                       MOST_CHUNKS_NEEDED);
    if (front->blocks.rows > INT32_MAX)
        return sf_fail(err, -ENOMEM, "a window holds more than 2^31 records; lower shuffle_window");

    if (count_against_quota(cursor->plan, front->blocks.bytes, err) < 0)
        return err->code;

    /* What cannot be promised may still be free. If it is not, needed blocks keep getting lost. */
    uint64_t bytes = front->blocks.bytes;
    bool may_fit = bytes <= cursor->claim.bytes ||
                   sf_pool_claim(cursor->pool, &cursor->claim, bytes) ||
                   sf_pool_could_hold(cursor->pool, bytes);
    bool has_gained =
        front->blocks.ready > cursor->most_ready || front->blocks.ready == front->blocks.count;
    cursor->setbacks =
        has_gained ? 0 : cursor->setbacks + (cursor->losses != sf_pool_losses(cursor->pool));
    cursor->most_ready = front->blocks.ready == front->blocks.count
                             ? 0
                             : sf_max(cursor->most_ready, front->blocks.ready);
    cursor->losses = sf_pool_losses(cursor->pool);
    return may_fit && cursor->setbacks < MOST_SETBACKS ? 0 : refuse(cursor, bytes, err);
}

/* Extends the front up to `most_blocks`. Sets *is_full if that alone stopped it. */
static int fill_front(struct sf_cursor *cursor, struct front *front, uint64_t most_blocks,
                      bool *is_full, struct sf_error *err)
{
    const struct sf_block_tally *blocks = &front->blocks;
    uint32_t step = cursor->plan->order.stretches;
    *is_full = false;
    while (can_extend(cursor, front, !cursor->plan->is_live)) {
        uint64_t guessed = (blocks->count - blocks->sized + step) * cursor->sizes.chunk_block_bytes;
        *is_full = blocks->count + step > most_blocks;
        if (*is_full || blocks->bytes + guessed > cursor->allowance)
            break;
        struct front within_allowance = *front;
        int rc = extend_front(cursor, front, err);
        if (rc < 0)
            return rc;
        if (blocks->bytes > cursor->allowance) { /* the guess was too low */
            *front = within_allowance;
            break;
        }
    }
    return 0;
}

/* Going through a long queue takes time, so a full one is topped up a burst at a time. */
static bool is_worth_topping_up(const struct sf_cursor *cursor, uint64_t most_blocks)
{
    return cursor->block_count + sf_min(cursor->sizes.burst_chunks, most_blocks / 4) <= most_blocks;
}

int sf_cursor_look_ahead(struct sf_cursor *cursor, struct sf_error *err)
{
    struct front front = { 0 };
    uint64_t allowance = cursor->allowance;
    bool has_lost = cursor->losses != sf_pool_losses(cursor->pool);
    int rc = hold_needed(cursor, &front, err);
    if (rc < 0)
        return rc;
    cursor->allowance = sf_pool_allowance(cursor->pool, &cursor->claim);
    uint64_t most_blocks =
        front.blocks.count + sf_min(cursor->sizes.batch_chunks + cursor->reach, MOST_CHUNKS_AHEAD);
    bool is_full = cursor->full_at && !has_lost && cursor->allowance >= allowance;
    if (!is_full || is_worth_topping_up(cursor, most_blocks)) {
        if ((rc = fill_front(cursor, &front, most_blocks, &is_full, err)) == 0)
            shorten(cursor, front.legs, front.blocks.count);
    }
    cursor->full_at = is_full ? most_blocks : 0;
    return rc;
}

int sf_cursor_look_further(struct sf_cursor *cursor, uint64_t blocks, struct sf_error *err)
{
    struct front front = { 0 };
    /* After a loss, the legs that a job is reading would be tallied again. */
    bool is_full = cursor->full_at && cursor->losses == sf_pool_losses(cursor->pool);
    int rc = is_full && is_worth_topping_up(cursor, cursor->full_at + blocks)
                 ? fill_front(cursor, &front, cursor->full_at + blocks, &is_full, err)
                 : 0;
    cursor->full_at = is_full ? cursor->full_at : 0;
    return rc;
}

void sf_cursor_reach_further(struct sf_cursor *cursor)
{
    cursor->reach =
        sf_min(2 * cursor->reach + cursor->sizes.burst_chunks,
               BURSTS_AHEAD * cursor->sizes.burst_chunks + cursor->plan->order.stretches);
}

size_t sf_cursor_first_unready(const struct sf_cursor *cursor)
{
    size_t block = 0;
    for (size_t i = 0; i < cursor->leg_count && is_ready(cursor, &cursor->legs[i]); i++)
        block += cursor->legs[i].blocks.count;
    return block;
}

struct sf_survey sf_cursor_survey(struct sf_cursor *cursor, uint64_t enough_rows)
{
    struct sf_survey survey = { 0 };
    uint64_t source_rows = 0;
    for (size_t block = 0; survey.legs < cursor->leg_count && !survey.ends_epoch &&
                           !survey.faulty && survey.rows <= enough_rows;) {
        struct sf_queued_leg *queued = &cursor->legs[survey.legs];
        const struct sf_leg *leg = &queued->leg;
        tally_leg(cursor, queued, block);
        source_rows += queued->blocks.rows;
        if (!is_ready(cursor, queued) || source_rows > INT32_MAX)
            break;
        queued->skipped =
            (survey.legs ? queued[-1].skipped : cursor->skipped) + queued->blocks.skipped;
        survey.too_many_skipped = queued->skipped > cursor->plan->max_bad_records;
        if (survey.too_many_skipped)
            break;
        survey.faulty = queued->blocks.faulty;
        bool is_cut_short = queued->blocks.count == 1 && cursor->blocks[block]->fault;
        survey.contradicts_plan =
            !survey.faulty && !is_cut_short &&
            (leg->window_rows == SF_UNKNOWN_ROWS ? leg->first > queued->blocks.rows
                                                 : leg->window_rows != queued->blocks.rows);
        /* A shuffled window's order depends on all of its rows. */
        if (survey.contradicts_plan || (survey.faulty && cursor->plan->order.shuffles))
            break;
        survey.rows += queued->rows;
        survey.legs++;
        survey.ends_epoch = !survey.faulty && leg->ends_epoch;
        block += queued->blocks.count;
    }
    return survey;
}

int sf_cursor_refuse_skips(const struct sf_cursor *cursor, const struct sf_survey *survey,
                           struct sf_error *err)
{
    return sf_fail(err, -EBADMSG,
                   "%" PRIu64
                   " bad records so far in this epoch, more than `max_bad_records = %" PRIu64
                   "`; the producer's log names the first. Correct the files, or raise that limit",
                   cursor->legs[survey->legs].skipped, cursor->plan->max_bad_records);
}

static void drop_front(struct sf_cursor *cursor, size_t legs)
{
    size_t blocks = 0;
    for (size_t i = 0; i < legs; i++)
        blocks += cursor->legs[i].blocks.count;
    for (size_t i = 0; i < blocks; i++) {
        struct sf_block *block = cursor->blocks[i];
        cursor->plan->pool_use.hits += !block->is_unused;
        cursor->plan->pool_use.misses += block->is_unused;
        block->is_unused = false;
        sf_pool_unwant(cursor->pool, block);
    }
    cursor->leg_count -= legs;
    cursor->block_count -= blocks;
    if (legs > 0) {
        cursor->skipped = cursor->legs[legs - 1].skipped;
        memmove(cursor->legs, cursor->legs + legs, cursor->leg_count * sizeof *cursor->legs);
        memmove(cursor->blocks, cursor->blocks + blocks,
                cursor->block_count * sizeof(struct sf_block *));
    }

    cursor->setbacks = 0;
    cursor->most_ready = 0;
    sf_cursor_reach_further(cursor);
}

void sf_cursor_take(struct sf_cursor *cursor, const struct sf_survey *survey, uint64_t rows)
{
    /* A leg that ends the epoch stays even when it is used up, for the next survey to find. */
    size_t done = 0;
    for (; done < survey->legs; done++) {
        struct sf_queued_leg *queued = &cursor->legs[done];
        uint64_t taken = sf_min(rows, queued->rows);
        queued->leg.first += taken;
        queued->rows -= taken;
        rows -= taken;
        if (queued->rows > 0 || queued->leg.ends_epoch || queued->blocks.faulty)
            break;
    }
    drop_front(cursor, done);
}

uint64_t sf_cursor_end_epoch(struct sf_cursor *cursor, const struct sf_survey *survey)
{
    drop_front(cursor, survey->legs);
    if (cursor->skipped > 0)
        sf_log(SF_LOG_WARNING, "skipped %" PRIu64 " bad records in epoch %" PRIu64, cursor->skipped,
               cursor->epoch);
    uint64_t skipped = cursor->skipped;
    cursor->skipped = 0;
    cursor->epoch++;
    return skipped;
}
