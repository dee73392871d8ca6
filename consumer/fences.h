/* Events recorded on a trainer's streams, each telling when a stream is done with one batch. */
#ifndef SF_CONSUMER_FENCES_H
#define SF_CONSUMER_FENCES_H

#include "kernels/device/device.h"

struct slotfeed_batch;

/* Start from zero, with `device` set. */
struct sf_fences {
    struct sf_device *device;
    size_t pending;
    struct sf_fence_queue *queues; /* one for each stream handle in use */
    size_t queue_count;
    size_t queue_capacity;
    struct sf_event **spare_events; /* has room for the pending ones too */
    size_t spare_count;
    size_t spare_capacity;
};

/* Marks the work now queued on `stream`. Allocates only to reach a new peak. */
int sf_fences_add(struct sf_fences *fences, struct sf_stream *stream, struct slotfeed_batch *batch,
                  struct sf_error *err);

/* Drops the fences that their streams have passed, calling `passed` for each. Never waits. */
int sf_fences_poll(struct sf_fences *fences, void (*passed)(struct slotfeed_batch *),
                   struct sf_error *err);

/* Waits for the pending fences, then frees everything. */
void sf_fences_destroy(struct sf_fences *fences);

#endif
