#include "producer/slots/live_reading.h"

#include <math.h>

#include "base/clock.h"

/* Each flush costs a busy trainer two turns of the device. */
#define FLUSH_SECONDS 0.01

static void keep_last(struct sf_live_reading *reading, uint64_t batches)
{
    if (reading->lent - reading->taken <= batches)
        return;
    reading->taken = reading->lent - batches;
    reading->place = reading->ends[(reading->taken - 1) % SF_MOST_UNTAKEN];
}

void sf_live_reading_lend(struct sf_live_reading *reading, const struct sf_entry *entry)
{
    keep_last(reading, SF_MOST_UNTAKEN - 1); /* there are more only if the trainer lies */
    reading->ends[reading->lent++ % SF_MOST_UNTAKEN] =
        (struct sf_bookmark){ entry->batch.window, entry->batch.row };
}

bool sf_live_reading_settle(struct sf_live_reading *reading, const struct sf_outlet *outlet)
{
    if (reading->taken < reading->lent) {
        keep_last(reading, sf_outlet_untaken_batches(outlet));
        sf_live_advance(reading->live, reading->place);
    }
    if (reading->is_ending && reading->taken == reading->lent) {
        sf_live_end_epoch(reading->live);
        reading->is_ending = false;
    }
    reading->alarm = 0;
    return !reading->is_ending;
}

static void follow(struct sf_live_reading *reading, const struct sf_cursor *cursor)
{
    struct sf_bookmark place = { cursor->queue_end.window, cursor->queue_end.taken };
    if (cursor->leg_count > 0)
        place = (struct sf_bookmark){ cursor->legs->leg.window, cursor->legs->leg.first };
    if (reading->taken == reading->lent)
        reading->place = place;
    struct sf_horizon horizon = sf_live_advance(reading->live, reading->place);
    cursor->plan->order.windows = horizon.chunks;
    cursor->plan->has_end = horizon.is_end;
    reading->failure = horizon.failure;
}

static bool has_queued_all(const struct sf_cursor *cursor)
{
    return cursor->queue_end.window == cursor->plan->order.windows;
}

int sf_live_reading_look_ahead(struct sf_live_reading *reading, struct sf_cursor *cursor,
                               struct sf_error *err)
{
    if (reading->live)
        follow(reading, cursor);
    int rc = sf_cursor_look_ahead(cursor, err);
    if (reading->live && has_queued_all(cursor))
        sf_live_await(reading->live);
    return rc;
}

int sf_live_reading_starve(struct sf_live_reading *reading, const struct sf_cursor *cursor,
                           const struct sf_survey *survey, struct sf_error *err)
{
    const struct sf_plan *plan = cursor->plan;
    bool has_seen_all = has_queued_all(cursor) && survey->legs == cursor->leg_count;
    if (has_seen_all && reading->failure)
        return sf_fail(err, reading->failure->code, "%s", reading->failure->message);
    if (!plan->is_stream)
        return 0;

    double now = sf_now();
    double longest_wait = plan->max_wait_ms / 1000.0;
    if (survey->rows > 0 && !plan->start.identity.drop_last) {
        reading->waiting_since = reading->waiting_since ? reading->waiting_since : now;
        reading->alarm = reading->waiting_since + longest_wait;
        reading->is_overdue = now >= reading->alarm;
    }
    if (reading->is_overdue || !has_seen_all || !sf_live_has_leftovers(reading->live))
        return reading->is_overdue;
    if (now < reading->next_flush) {
        reading->alarm = fmin(reading->alarm ? reading->alarm : INFINITY, reading->next_flush);
        return 0;
    }
    sf_live_flush(reading->live);
    reading->next_flush = now + fmin(FLUSH_SECONDS, longest_wait);
    return 1;
}

void sf_live_reading_moved(struct sf_live_reading *reading, const struct sf_cursor *cursor)
{
    reading->waiting_since = 0;
    reading->is_overdue = false;
    if (reading->live)
        follow(reading, cursor);
}
