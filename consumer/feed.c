/* Taking batches, waiting for them and giving them back. */
#include <math.h>

#include "base/clock.h"
#include "base/sizes.h"
#include "consumer/reader.h"

/* A dead producer wakes nobody, and neither does an event. */
static const double liveness_seconds = 0.05;
static const double fence_poll_seconds = 100e-6;

void sf_reader_fail(struct slotfeed_reader *reader, const struct sf_error *failure)
{
    if (reader->ending.code != 0)
        return;
    reader->ending = *failure;
    /* These tell the caller to carry on, which a failure must never do. */
    if (failure->code == -ENODATA || failure->code == -ETIMEDOUT || failure->code == -ENOBUFS)
        reader->ending.code = -EIO;
}

static void settle(struct slotfeed_reader *reader, bool eager)
{
    struct sf_error failure;
    if (sf_loans_settle(reader, eager, &failure) < 0)
        sf_reader_fail(reader, &failure);
}

enum progress { NOTHING_READY, GOT_BATCH, GOT_EPOCH_END, LOOK_AGAIN };

/* Acts on the ring's next entry. Returns an enum progress, or a failure that ends the feed. */
static int take_entry(struct slotfeed_reader *reader, struct slotfeed_batch **out,
                      struct sf_error *err)
{
    struct sf_entry *entry = sf_loans_blank_entry(reader);
    if (!entry)
        return sf_fail_memory(err);
    int rc = sf_ring_take(reader->ring, entry, err);
    if (rc <= 0)
        return rc < 0 ? rc : NOTHING_READY;
    switch (entry->kind) {
    case SF_ENTRY_BATCH:
        rc = sf_loans_hold(reader, out, err);
        return rc < 0 ? rc : GOT_BATCH;
    case SF_ENTRY_ARENA:
        rc = sf_loans_replace_arena(reader, entry, err);
        return rc < 0 ? rc : LOOK_AGAIN;
    case SF_ENTRY_EPOCH_END:
        return GOT_EPOCH_END;
    case SF_ENTRY_FINISHED:
        sf_error_set(&reader->ending, -ENODATA, "all the epochs that were asked for have ended");
        return LOOK_AGAIN;
    default:
        return sf_fail(err, -EPROTO, "the producer sent an entry of unknown kind %u", entry->kind);
    }
}

/* As take_entry(), but an empty ring whose producer is gone is a failure. */
static int take_from_live_producer(struct slotfeed_reader *reader, struct slotfeed_batch **out,
                                   struct sf_error *err)
{
    int progress = take_entry(reader, out, err);
    if (progress != NOTHING_READY || sf_now() < reader->next_check)
        return progress;
    if (sf_connection_check(&reader->connection, err) == 0) {
        reader->next_check = sf_now() + liveness_seconds;
        return NOTHING_READY;
    }
    /* It may have published its last entries, or its failure, since we looked. */
    progress = take_entry(reader, out, err);
    return progress == NOTHING_READY ? -EPIPE : progress;
}

/* While many of our batches wait in its GPU's queue, a trainer can wait for a large refill. */
static bool is_idle(const struct sf_loans *loans)
{
    return loans->released < sf_max(2, loans->arena ? loans->arena->places / 4 : 0);
}

/* Sleeps for one slice, or says why the caller should not wait. */
static int wait_briefly(struct slotfeed_reader *reader, double deadline, struct sf_error *err)
{
    const struct sf_borrowed_arena *arena = reader->loans.arena;
    settle(reader, true);
    if (reader->ending.code != 0)
        return 0;
    if (arena && arena->held >= arena->places)
        return sf_fail(err, -ENOBUFS,
                       "the trainer holds all %u batches that fit its arena; release one first",
                       arena->places);
    if (is_idle(&reader->loans) && sf_ring_starve(reader->ring))
        sf_connection_ring_doorbell(&reader->connection);

    double left = deadline - sf_now();
    if (left <= 0)
        return sf_fail(err, -ETIMEDOUT, "no batch is ready yet");
    double slice = sf_loans_are_pending(&reader->loans) ? fence_poll_seconds : liveness_seconds;
    sf_ring_sleep(reader->ring, (uint32_t)((left < slice ? left : slice) * 1e6) + 1);
    return 0;
}

static int next_batch(struct slotfeed_reader *reader, int timeout_ms, struct slotfeed_batch **out,
                      struct sf_error *err)
{
    double deadline = 0; /* set at the first wait: a ready batch needs no clock */
    while (reader->ending.code == 0) {
        int progress = take_from_live_producer(reader, out, err);
        if (progress == GOT_BATCH)
            return 0;
        if (progress == GOT_EPOCH_END)
            return sf_fail(err, -ENODATA, "the epoch has ended");
        if (progress < 0)
            sf_reader_fail(reader, err);
        if (progress != NOTHING_READY)
            continue;
        if (deadline == 0)
            deadline = timeout_ms < 0 ? INFINITY : sf_now() + timeout_ms * 1e-3;
        int rc = wait_briefly(reader, deadline, err);
        if (rc < 0)
            return rc;
    }
    settle(reader, true);
    *err = reader->ending;
    return err->code;
}

int slotfeed_reader_next(struct slotfeed_reader *reader, int timeout_ms,
                         struct slotfeed_batch **out, struct slotfeed_error *err)
{
    struct sf_error failure;
    *out = NULL;
    return sf_report(next_batch(reader, timeout_ms, out, &failure), &failure, err);
}

int slotfeed_batch_record_stream(struct slotfeed_batch *batch, void *stream,
                                 struct slotfeed_error *err)
{
    struct sf_error failure;
    int rc = batch->is_held ? sf_loans_fence(batch, stream, &failure)
                            : sf_fail(&failure, -EINVAL, "the batch has already been released");
    return sf_report(rc, &failure, err);
}

int slotfeed_batch_release(struct slotfeed_batch *batch, void *stream, struct slotfeed_error *err)
{
    int rc = slotfeed_batch_record_stream(batch, stream, err);
    if (rc < 0)
        return rc;
    sf_loans_release(batch);
    settle(batch->reader, false);
    return 0;
}
