#include "consumer/fences.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

struct sf_fence {
    struct sf_event *event;
    struct slotfeed_batch *batch;
    bool owns_event; /* of neighbours that share one, the last does */
};

static struct sf_fence_queue *queue_for(struct sf_fences *fences, struct sf_stream *stream)
{
    struct sf_fence_queue *unused = NULL;
    for (size_t i = 0; i < fences->queue_count; i++) {
        if (fences->queues[i].stream == stream)
            return &fences->queues[i];
        if (fences->queues[i].count == 0)
            unused = &fences->queues[i];
    }
    if (!unused) {
        if (!sf_grow((void *)&fences->queues, &fences->queue_capacity, fences->queue_count + 1,
                     sizeof *fences->queues))
            return NULL;
        unused = &fences->queues[fences->queue_count++];
        *unused = (struct sf_fence_queue){ 0 };
    }
    unused->stream = stream;
    return unused;
}

static int ensure_spare_event(struct sf_fences *fences, struct sf_error *err)
{
    if (fences->spare_count > 0)
        return 0;
    if (!sf_grow((void *)&fences->spare_events, &fences->spare_capacity, fences->pending + 1,
                 sizeof(struct sf_event *)))
        return sf_fail_memory(err);
    int rc = sf_event_create(fences->device, &fences->spare_events[0], err);
    if (rc == 0)
        fences->spare_count = 1;
    return rc;
}

static bool make_room(struct sf_fence_queue *queue)
{
    return sf_grow((void *)&queue->fences, &queue->capacity, queue->count + 1,
                   sizeof *queue->fences);
}

/* Records one event for the last `count` fences of `queue`. */
static int record(struct sf_fences *fences, struct sf_fence_queue *queue, size_t count,
                  struct sf_error *err)
{
    int rc = ensure_spare_event(fences, err);
    if (rc < 0)
        return rc;
    struct sf_event *event = fences->spare_events[fences->spare_count - 1];
    rc = queue == &fences->all_streams ? sf_event_record_all(fences->device, event, err)
                                       : sf_event_record(fences->device, event, queue->stream, err);
    if (rc < 0)
        return rc;
    fences->spare_count--;
    fences->pending += count;
    for (size_t i = queue->count - count; i < queue->count; i++)
        queue->fences[i].event = event;
    queue->fences[queue->count - 1].owns_event = true;
    return 0;
}

int sf_fences_add(struct sf_fences *fences, struct sf_stream *stream, struct slotfeed_batch *batch,
                  struct sf_error *err)
{
    struct sf_fence_queue *queue = queue_for(fences, stream);
    if (!queue || !make_room(queue))
        return sf_fail_memory(err);
    queue->fences[queue->count++] = (struct sf_fence){ .batch = batch };
    int rc = record(fences, queue, 1, err);
    if (rc < 0)
        queue->count--;
    return rc;
}

int sf_fences_defer(struct sf_fences *fences, struct slotfeed_batch *batch, struct sf_error *err)
{
    struct sf_fence_queue *queue = &fences->all_streams;
    if (!make_room(queue))
        return sf_fail_memory(err);
    queue->fences[queue->count++] = (struct sf_fence){ .batch = batch };
    fences->deferred++;
    return 0;
}

int sf_fences_record_deferred(struct sf_fences *fences, struct sf_error *err)
{
    int rc = fences->deferred ? record(fences, &fences->all_streams, fences->deferred, err) : 0;
    if (rc == 0)
        fences->deferred = 0;
    return rc;
}

/* From 0 up to and including queue_count. */
static struct sf_fence_queue *queue_at(struct sf_fences *fences, size_t index)
{
    return index < fences->queue_count ? &fences->queues[index] : &fences->all_streams;
}

/*
 * How many of a queue's oldest fences have been passed. On the default stream, and on all streams,
 * one event vouches for all before it, which allows bisection. Any other handle may have named
 * several streams (it can be per thread, or reused after its stream was destroyed), so there each
 * event is asked.
 */
static int count_passed(const struct sf_fences *fences, const struct sf_fence_queue *queue,
                        size_t *out, struct sf_error *err)
{
    size_t passed = 0;
    size_t limit = queue->count - (queue == &fences->all_streams ? fences->deferred : 0);
    const struct sf_event *last_asked = NULL;
    int done = 0;
    while (passed < limit) {
        size_t asked = queue->stream ? passed : passed + (limit - passed) / 2;
        struct sf_event *event = queue->fences[asked].event;
        if (event != last_asked && (done = sf_event_done(fences->device, event, err)) < 0)
            return done;
        last_asked = event;
        if (done)
            passed = asked + 1;
        else
            limit = asked;
    }
    *out = passed;
    return 0;
}

int sf_fences_poll(struct sf_fences *fences, void (*passed)(struct slotfeed_batch *),
                   struct sf_error *err)
{
    for (size_t q = 0; q <= fences->queue_count; q++) {
        struct sf_fence_queue *queue = queue_at(fences, q);
        size_t count = 0;
        int rc = count_passed(fences, queue, &count, err);
        if (rc < 0)
            return rc;
        if (count == 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            if (queue->fences[i].owns_event)
                fences->spare_events[fences->spare_count++] = queue->fences[i].event;
            passed(queue->fences[i].batch);
        }
        fences->pending -= count;
        queue->count -= count;
        memmove(queue->fences, queue->fences + count, queue->count * sizeof *queue->fences);
    }
    return 0;
}

int sf_fences_wait(struct sf_fences *fences, struct sf_error *err)
{
    int rc = 0;
    for (size_t q = 0; q <= fences->queue_count; q++) {
        const struct sf_fence_queue *queue = queue_at(fences, q);
        for (size_t i = 0; rc == 0 && i < queue->count; i++)
            if (queue->fences[i].owns_event)
                rc = sf_event_wait(fences->device, queue->fences[i].event, err);
    }
    return rc;
}

void sf_fences_destroy(struct sf_fences *fences)
{
    /* After a failure the device runs nothing more, so there is nothing to wait for. */
    struct sf_error ignored;
    sf_fences_record_deferred(fences, &ignored);
    sf_fences_wait(fences, &ignored);
    for (size_t q = 0; q <= fences->queue_count; q++) {
        struct sf_fence_queue *queue = queue_at(fences, q);
        for (size_t i = 0; i < queue->count; i++)
            if (queue->fences[i].owns_event)
                sf_event_destroy(fences->device, queue->fences[i].event);
        free(queue->fences);
    }
    for (size_t i = 0; i < fences->spare_count; i++)
        sf_event_destroy(fences->device, fences->spare_events[i]);
    free(fences->queues);
    free((void *)fences->spare_events);
}
