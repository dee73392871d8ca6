/* What the operations on a caller's arrays share: a device, and the order of calls on it. */
#ifndef SF_CONSUMER_OPERATION_H
#define SF_CONSUMER_OPERATION_H

#include <pthread.h>

#include "kernels/arrays/integers.h"
#include "kernels/device/device.h"
#include "slotfeed.h"

struct sf_operation {
    struct sf_device device;
    unsigned fork_generation;
    pthread_mutex_t lock;
    struct sf_event *done; /* the last call's work */
};

/* Close it even on failure. */
int sf_operation_open(struct sf_operation *operation, enum slotfeed_device kind, int index,
                      unsigned threads, struct sf_error *err);
void sf_operation_close(struct sf_operation *operation);

/*
 * For calls that keep no state: an operation that all callers with these arguments share, and that
 * lasts as long as the process. Take no turns on it.
 */
int sf_operation_share(enum slotfeed_device kind, int index, unsigned threads,
                       struct sf_operation **out, struct sf_error *err);

/* Whether a fork has left this process a copy, which it must neither use nor close. */
bool sf_operation_is_inherited(const struct sf_operation *operation);
/* Makes such a copy its own, without threads; unless that is on a GPU, or was in use. */
bool sf_operation_adopt(struct sf_operation *operation);

/* Puts `stream` behind the last call. sf_end_turn() must follow, whatever the outcome. */
int sf_take_turn(struct sf_operation *operation, struct sf_stream *stream, struct sf_error *err);
int sf_end_turn(struct sf_operation *operation, struct sf_stream *stream, int rc,
                struct sf_error *err);

int sf_check_key_count(size_t count, uint64_t most, struct sf_error *err);
/* The work space of a call on `count` keys; give it to sf_stream_free(). */
int sf_scratch_for_keys(struct sf_operation *operation, struct sf_stream *stream, size_t count,
                        size_t bytes, void **out, struct sf_error *err);

/* Makes an argument, given the address of its pointer, one that kernels can use. */
int sf_reach_argument(struct sf_operation *operation, const char *name, void *pointer,
                      uint64_t count, size_t alignment, struct sf_error *err);
int sf_reach_integers(struct sf_operation *operation, const char *name,
                      struct slotfeed_integers given, uint64_t count, struct sf_integers *out,
                      struct sf_error *err);
/* The same for integers that the host will read. */
int sf_host_integers(const char *name, struct slotfeed_integers given, uint64_t count,
                     struct sf_integers *out, struct sf_error *err);

#endif
