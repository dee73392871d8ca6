#include "consumer/fences.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

struct fence {
    struct sf_event *event;
    struct slotfeed_batch *batch;
};

/* Oldest first. A queue for each stream keeps a slow stream from delaying the others' batches. */
struct sf_fence_queue {
    struct sf_stream *stream;
    struct fence *fences;
    size_t count;
    size_t capacity;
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

int sf_fences_add(struct sf_fences *fences, struct sf_stream *stream, struct slotfeed_batch *batch,
                  struct sf_error *err)
{
    struct sf_fence_queue *queue = queue_for(fences, stream);
    if (!queue ||
        !sf_grow((void *)&queue->fences, &queue->capacity, queue->count + 1, sizeof *queue->fences))
        return sf_fail_memory(err);
    int rc = ensure_spare_event(fences, err);
    if (rc < 0)
        return rc;
    struct sf_event *event = fences->spare_events[fences->spare_count - 1];
    rc = sf_event_record(fences->device, event, stream, err);
    if (rc < 0)
        return rc;
    fences->spare_count--;
    fences->pending++;
    queue->fences[queue->count++] = (struct fence){ event, batch };
    return 0;
}

/*
 * How many of a queue's oldest fences have been passed. On the default stream one event vouches for
 * all before it, which allows bisection. Any other handle may have named several streams (it can be
 * per thread, or reused after its stream was destroyed), so there each event is asked.
 */
static int count_passed(struct sf_device *device, const struct sf_fence_queue *queue, size_t *out,
                        struct sf_error *err)
{
    size_t passed = 0;
    size_t limit = queue->count;
    while (passed < limit) {
        size_t asked = queue->stream ? passed : passed + (limit - passed) / 2;
        int done = sf_event_done(device, queue->fences[asked].event, err);
        if (done < 0)
            return done;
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
    for (size_t q = 0; q < fences->queue_count; q++) {
        struct sf_fence_queue *queue = &fences->queues[q];
        size_t count = 0;
        int rc = count_passed(fences->device, queue, &count, err);
        if (rc < 0)
            return rc;
        if (count == 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            fences->spare_events[fences->spare_count++] = queue->fences[i].event;
            passed(queue->fences[i].batch);
        }
        fences->pending -= count;
        queue->count -= count;
        memmove(queue->fences, queue->fences + count, queue->count * sizeof *queue->fences);
    }
    return 0;
}

void sf_fences_destroy(struct sf_fences *fences)
{
    for (size_t q = 0; q < fences->queue_count; q++) {
        struct sf_fence_queue *queue = &fences->queues[q];
        for (size_t i = 0; i < queue->count; i++) {
            /* After a failure the device runs nothing more, so there is nothing to wait for. */
            struct sf_error ignored;
            sf_event_wait(fences->device, queue->fences[i].event, &ignored);
            sf_event_destroy(fences->device, queue->fences[i].event);
        }
        free(queue->fences);
    }
    for (size_t i = 0; i < fences->spare_count; i++)
        sf_event_destroy(fences->device, fences->spare_events[i]);
    free(fences->queues);
    free((void *)fences->spare_events);
}
