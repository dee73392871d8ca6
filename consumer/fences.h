/* Events recorded on a trainer's streams, each telling when a stream is done with one batch. */
#ifndef SF_CONSUMER_FENCES_H
#define SF_CONSUMER_FENCES_H

#include "kernels/device/device.h"

struct slotfeed_batch;

/* Oldest first. */
struct sf_fence_queue {
    struct sf_stream *stream;
    struct sf_fence *fences;
    size_t count;
    size_t capacity;
};

/* Start from zero, with `device` set. */
struct sf_fences {
    struct sf_device *device;
    size_t pending;  /* fences that have an event */
    size_t deferred; /* the last ones of `all_streams`, which have none yet */
    struct sf_fence_queue all_streams;
    struct sf_fence_queue *queues; /* one per stream in use, so that a slow one delays no other */
    size_t queue_count;
    size_t queue_capacity;
    struct sf_event **spare_events; /* has room for the pending ones too */
    size_t spare_count;
    size_t spare_capacity;
};

/* Marks the work now queued on `stream`. Allocates only to reach a new peak. */
int sf_fences_add(struct sf_fences *fences, struct sf_stream *stream, struct slotfeed_batch *batch,
                  struct sf_error *err);

/* Notes that `batch` needs a fence on every stream, and makes no call to the device. */
int sf_fences_defer(struct sf_fences *fences, struct slotfeed_batch *batch, struct sf_error *err);
/* Marks the work now queued on every stream, with one event for all the batches noted. */
int sf_fences_record_deferred(struct sf_fences *fences, struct sf_error *err);

/* Until every pending fence has been passed. They stay, for sf_fences_poll() to drop. */
int sf_fences_wait(struct sf_fences *fences, struct sf_error *err);

/* Drops the fences that their streams have passed, calling `passed` for each. Never waits. */
int sf_fences_poll(struct sf_fences *fences, void (*passed)(struct slotfeed_batch *),
                   struct sf_error *err);

/* Waits for every fence, deferred ones too, then frees everything. */
void sf_fences_destroy(struct sf_fences *fences);

#endif
