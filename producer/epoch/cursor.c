#include "producer/epoch/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

enum {
    /* A burst is read, measured and filled in successive turns, while earlier ones are consumed. */
    BURSTS_AHEAD = 6,
    MOST_CHUNKS_AHEAD = 1 << 15,
    MOST_CHUNKS_NEEDED = 1 << 22,
    MOST_SETBACKS = 100,
};

static const char smaller_settings[] = "shuffle_window or batch_size";

uint64_t sf_cursor_first_reservation(const struct sf_cursor_settings *settings)
{
    uint64_t chunks = settings->order.stretches + settings->batch_chunks;
    return sf_min(chunks, settings->order.chunks) * settings->chunk_block_bytes + 1;
}

void sf_cursor_init(struct sf_cursor *cursor, struct sf_pool *pool,
                    const struct sf_cursor_settings *settings)
{
    *cursor = (struct sf_cursor){ .settings = *settings,
                                  .pool = pool,
                                  .epoch = settings->first_epoch,
                                  .next_to_queue = { settings->first_epoch, 0 } };
    sf_pool_reserve(pool, &cursor->reserved, sf_cursor_first_reservation(settings));
}

/* Keeps the first `windows` of the queue, which hold `blocks`. */
static void shorten(struct sf_cursor *cursor, size_t windows, size_t blocks)
{
    if (windows < cursor->window_count)
        cursor->next_to_queue = cursor->windows[windows].id;
    while (cursor->block_count > blocks)
        sf_pool_unwant(cursor->pool, cursor->blocks[--cursor->block_count]);
    cursor->window_count = windows;
}

void sf_cursor_free(struct sf_cursor *cursor)
{
    if (!cursor->pool)
        return;
    shorten(cursor, 0, 0);
    sf_pool_reserve(cursor->pool, &cursor->reserved, 0);
    free(cursor->windows);
    free(cursor->blocks);
    *cursor = (struct sf_cursor){ 0 };
}

static bool is_asked_for(const struct sf_cursor *cursor, uint64_t epoch)
{
    const struct sf_cursor_settings *settings = &cursor->settings;
    return settings->epochs == 0 || epoch - settings->first_epoch < settings->epochs;
}

static bool can_queue_more(const struct sf_cursor *cursor)
{
    uint64_t epoch = cursor->next_to_queue.epoch;
    return cursor->settings.order.windows > 0 && epoch - cursor->epoch <= 1 &&
           is_asked_for(cursor, epoch);
}

static int queue_window(struct sf_cursor *cursor, struct sf_error *err)
{
    const struct sf_order *order = &cursor->settings.order;
    struct sf_window_id id = cursor->next_to_queue;
    if (!sf_grow(&cursor->windows, &cursor->window_capacity, cursor->window_count + 1,
                 sizeof *cursor->windows) ||
        !sf_grow(&cursor->blocks, &cursor->block_capacity, cursor->block_count + order->stretches,
                 sizeof(struct sf_block *)))
        return sf_fail_memory(err);

    struct sf_window *window = &cursor->windows[cursor->window_count++];
    *window = (struct sf_window){ .id = id };
    for (uint32_t stretch = 0; stretch < order->stretches; stretch++) {
        uint64_t chunk;
        if (!sf_order_chunk(order, id.epoch, id.window, stretch, &chunk))
            continue;
        struct sf_block *block = sf_pool_want(cursor->pool, cursor->settings.source, chunk);
        if (!block)
            return sf_fail_memory(err);
        cursor->blocks[cursor->block_count++] = block;
        window->block_count++;
    }
    cursor->next_to_queue = id.window + 1 < order->windows
                                ? (struct sf_window_id){ id.epoch, id.window + 1 }
                                : (struct sf_window_id){ id.epoch + 1, 0 };
    return 0;
}

/* Running sums over the front of the queue. */
struct tally {
    size_t windows;
    size_t blocks;
    size_t ready;
    uint64_t rows;
    uint64_t known_bytes;
    size_t unknown;
    bool has_fault;
};

static int tally_window(struct sf_cursor *cursor, struct tally *tally, struct sf_error *err)
{
    int rc = tally->windows == cursor->window_count ? queue_window(cursor, err) : 0;
    if (rc < 0)
        return rc;
    for (uint32_t left = cursor->windows[tally->windows++].block_count; left > 0; left--) {
        const struct sf_block *block = cursor->blocks[tally->blocks++];
        tally->ready += block->state == SF_BLOCK_READY;
        tally->unknown += !block->has_size;
        tally->rows += block->has_size ? block->rows : 0;
        tally->known_bytes += block->has_size ? block->bytes : 0;
        tally->has_fault |= block->fault != NULL;
    }
    return 0;
}

static bool has_next_window(const struct sf_cursor *cursor, const struct tally *tally)
{
    return !tally->has_fault && (tally->windows < cursor->window_count || can_queue_more(cursor));
}

static uint64_t next_epoch(const struct sf_cursor *cursor, const struct tally *tally)
{
    return tally->windows < cursor->window_count ? cursor->windows[tally->windows].id.epoch
                                                 : cursor->next_to_queue.epoch;
}

/* The windows that the next batch certainly needs must be held, whatever the guesses were. */
static int hold_needed(struct sf_cursor *cursor, struct tally *tally, struct sf_error *err)
{
    while (has_next_window(cursor, tally) && next_epoch(cursor, tally) == cursor->epoch &&
           !tally->unknown && tally->rows < cursor->rows_taken + cursor->settings.batch_size) {
        int rc = tally_window(cursor, tally, err);
        if (rc < 0)
            return rc;
    }
    if (tally->blocks > MOST_CHUNKS_NEEDED)
        return sf_fail(err, -ENOMEM, "a batch spans more than %d chunks; raise chunk_size",
                       MOST_CHUNKS_NEEDED);
    if (tally->rows > INT32_MAX)
        return sf_fail(err, -ENOMEM, "a window holds more than 2^31 records; lower shuffle_window");

    /* Losing needed blocks again and again means that buffers have grown into their room. */
    cursor->setbacks += tally->ready < cursor->ready_before;
    cursor->ready_before = tally->ready;
    bool fits = tally->known_bytes <= cursor->reserved ||
                sf_pool_reserve(cursor->pool, &cursor->reserved, tally->known_bytes);
    if (fits && cursor->setbacks < MOST_SETBACKS)
        return 0;
    return sf_pool_refuse(cursor->pool, "the data that one batch is drawn from",
                          sf_pool_reservation_cost(tally->known_bytes), smaller_settings, err);
}

int sf_cursor_look_ahead(struct sf_cursor *cursor, struct sf_error *err)
{
    const struct sf_cursor_settings *settings = &cursor->settings;
    struct tally tally = { 0 };
    int rc = hold_needed(cursor, &tally, err);

    uint64_t allowance = sf_pool_allowance(cursor->pool, cursor->reserved);
    size_t most_blocks =
        tally.blocks + sf_min(settings->batch_chunks + cursor->reach, MOST_CHUNKS_AHEAD);
    uint32_t step = settings->order.stretches;
    while (rc == 0 && has_next_window(cursor, &tally) && tally.blocks + step <= most_blocks &&
           tally.known_bytes + (tally.unknown + step) * settings->chunk_block_bytes <= allowance)
        rc = tally_window(cursor, &tally, err);
    if (rc == 0)
        shorten(cursor, tally.windows, tally.blocks);
    return rc;
}

struct sf_survey sf_cursor_survey(struct sf_cursor *cursor, uint64_t enough_rows)
{
    const struct sf_order *order = &cursor->settings.order;
    struct sf_survey survey = { .ends_epoch = order->windows == 0 };
    struct sf_block *const *blocks = cursor->blocks;
    uint64_t rows = 0;
    while (survey.windows < cursor->window_count && !survey.ends_epoch && !survey.faulty &&
           rows <= cursor->rows_taken + enough_rows) {
        struct sf_window *window = &cursor->windows[survey.windows];
        const struct sf_block *faulty = NULL;
        uint32_t ready = 0;
        for (window->rows = 0;
             ready < window->block_count && blocks[ready]->state == SF_BLOCK_READY; ready++) {
            window->rows += blocks[ready]->rows;
            faulty = !faulty && blocks[ready]->fault ? blocks[ready] : faulty;
        }
        if (ready < window->block_count || rows + window->rows > INT32_MAX)
            break;
        survey.faulty = faulty;
        /* A shuffled window's order depends on all of its rows. */
        if (faulty && order->shuffles)
            break;
        rows += window->rows;
        blocks += ready;
        survey.windows++;
        survey.ends_epoch = !faulty && window->id.window + 1 == order->windows;
    }
    survey.rows = sf_excess(rows, cursor->rows_taken);
    return survey;
}

static void drop_front(struct sf_cursor *cursor, size_t windows)
{
    const struct sf_cursor_settings *settings = &cursor->settings;
    size_t blocks = 0;
    for (size_t i = 0; i < windows; i++)
        blocks += cursor->windows[i].block_count;
    for (size_t i = 0; i < blocks; i++)
        sf_pool_unwant(cursor->pool, cursor->blocks[i]);
    cursor->window_count -= windows;
    cursor->block_count -= blocks;
    if (windows > 0) {
        memmove(cursor->windows, cursor->windows + windows,
                cursor->window_count * sizeof *cursor->windows);
        memmove(cursor->blocks, cursor->blocks + blocks,
                cursor->block_count * sizeof(struct sf_block *));
    }

    cursor->setbacks = 0;
    cursor->ready_before = 0;
    /* Little at first, so that the first batch does not queue behind reading ahead. */
    cursor->reach = sf_min(4 * cursor->reach + settings->burst_chunks,
                           BURSTS_AHEAD * settings->burst_chunks + settings->order.stretches);
}

void sf_cursor_take(struct sf_cursor *cursor, const struct sf_survey *survey, uint64_t rows)
{
    /* The last window stays when it ends the epoch, as the survey's evidence of that. */
    size_t droppable =
        survey->windows - (survey->windows && (survey->ends_epoch || survey->faulty));
    size_t done = 0;
    cursor->rows_taken += rows;
    while (done < droppable && cursor->windows[done].rows <= cursor->rows_taken)
        cursor->rows_taken -= cursor->windows[done++].rows;
    drop_front(cursor, done);
}

bool sf_cursor_end_epoch(struct sf_cursor *cursor, const struct sf_survey *survey)
{
    drop_front(cursor, survey->windows);
    cursor->rows_taken = 0;
    return is_asked_for(cursor, ++cursor->epoch);
}
