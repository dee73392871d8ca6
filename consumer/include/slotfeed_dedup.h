/* libslotfeed's deduplication of any int64 keys, on a GPU or the CPU. Errors are as in slotfeed.h.
 */
#ifndef SLOTFEED_DEDUP_H
#define SLOTFEED_DEDUP_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from SLOTFEED_DEDUP_CALL_INIT. Arrays are on the device, or in pinned host memory. */
struct slotfeed_dedup_call {
    size_t size;                 /* of this struct, so that it can grow */
    enum slotfeed_device device; /* CPU or CUDA */
    int device_index;
    unsigned threads; /* on the CPU; 0 is the caller's alone */
    void *stream;     /* a cudaStream_t */
    const int64_t *keys;
    size_t count; /* up to 2^30 */
    /* The results, which overlap nothing. The arrays have room for `count`. */
    int64_t *distinct;       /* each key once, in the order in which they first occur */
    int32_t *inverse;        /* keys[i] is distinct[inverse[i]] */
    int32_t *distinct_count; /* one number */
};

#define SLOTFEED_DEDUP_CALL_INIT                                                                   \
    {                                                                                              \
        .size = sizeof(struct slotfeed_dedup_call)                                                 \
    }

/* Any thread may call it. On a GPU it queues its work on `stream`, and does not wait. */
SLOTFEED_API int slotfeed_dedup(const struct slotfeed_dedup_call *call, struct slotfeed_error *err);

#ifdef __cplusplus
}
#endif
#endif
