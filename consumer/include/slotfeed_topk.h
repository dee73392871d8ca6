/*
 * libslotfeed's top-k pooling: the k largest values of each plane's valid region, or of each ragged
 * row, in falling order, on a GPU or the CPU.
 *
 * Every NaN is above infinity, and -0.0 equals 0.0. Of equal values the lowest index comes first.
 * A region with fewer than k values is filled up with 0, whose index is -1.
 *
 * Errors are as in slotfeed.h. Arrays are on the pooler's device, or in pinned host memory. On a
 * GPU a call queues its work on `stream`, a cudaStream_t, and its arrays must last until that is
 * done. Any threads and streams may share a pooler.
 */
#ifndef SLOTFEED_TOPK_H
#define SLOTFEED_TOPK_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

struct slotfeed_topk;

/* Start from SLOTFEED_TOPK_OPTIONS_INIT. */
struct slotfeed_topk_options {
    size_t size;                 /* of this struct, so that it can grow */
    enum slotfeed_device device; /* CPU or CUDA */
    int device_index;
    unsigned threads; /* on the CPU; 0 is the caller's alone */
};

#define SLOTFEED_TOPK_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(struct slotfeed_topk_options)                                               \
    }

/*
 * Plane [n, c] is valid in its first heights[n] rows and widths[n] columns. An index is
 * row * W + column. N * C and H * W are below 2^31.
 */
struct slotfeed_topk_planes {
    const void *values;
    enum slotfeed_dtype dtype; /* a float, or INT16, INT32 or INT64 */
    uint64_t shape[4];         /* N, C, H, W */
    const uint64_t *strides;   /* four, in values; NULL: contiguous. A plane spans under 2^32 */
    struct slotfeed_integers heights;
    struct slotfeed_integers widths;
};

/* Row i is the values from offsets[i] to before offsets[i + 1]. An index counts from its start. */
struct slotfeed_topk_rows {
    const void *values;
    enum slotfeed_dtype dtype;
    uint64_t value_count;
    uint64_t row_count; /* below 2^31, as is each one's length */
    struct slotfeed_integers offsets;
};

/* Where the heights and widths, or the offsets, are. No way reads outside an array. */
enum slotfeed_topk_sizes {
    /* A bad one gives -EINVAL. The call waits for the stream's earlier work, but not for its own.
     */
    SLOTFEED_TOPK_SIZES_ON_DEVICE,
    /* In any host memory, and read before the call returns. A bad one gives -EINVAL. No wait. */
    SLOTFEED_TOPK_SIZES_ON_HOST,
    /* On the device. No wait. A bad one gives values with all bits set, a NaN, and indices of -1.
     */
    SLOTFEED_TOPK_SIZES_UNCHECKED,
};

struct slotfeed_topk_call {
    uint64_t k;       /* below 2^31 */
    void *results;    /* [N, C, k] or [rows, k], of the values' dtype */
    int64_t *indices; /* the same shape; may be NULL, except for a backward pass */
    enum slotfeed_topk_sizes sizes;
    void *stream;
};

SLOTFEED_API int slotfeed_topk_create(const struct slotfeed_topk_options *options,
                                      struct slotfeed_topk **out, struct slotfeed_error *err);
/* Takes NULL. Work that is queued goes on. */
SLOTFEED_API void slotfeed_topk_destroy(struct slotfeed_topk *pooler);

/* These fill in the call's results and indices. After a failure those mean nothing. */
SLOTFEED_API int slotfeed_topk_pool_planes(struct slotfeed_topk *pooler,
                                           const struct slotfeed_topk_planes *planes,
                                           const struct slotfeed_topk_call *call,
                                           struct slotfeed_error *err);
SLOTFEED_API int slotfeed_topk_pool_rows(struct slotfeed_topk *pooler,
                                         const struct slotfeed_topk_rows *rows,
                                         const struct slotfeed_topk_call *call,
                                         struct slotfeed_error *err);

/*
 * The backward pass. The call has the pooling's indices, and the results' gradient as its results.
 * Fills in all of `gradient`, which has the values' shape and is contiguous. Of planes it uses the
 * dtype and the shape; of rows, all but the values. An index outside is left out. Does not wait.
 */
SLOTFEED_API int slotfeed_topk_planes_backward(struct slotfeed_topk *pooler,
                                               const struct slotfeed_topk_planes *planes,
                                               const struct slotfeed_topk_call *call,
                                               void *gradient, struct slotfeed_error *err);
SLOTFEED_API int slotfeed_topk_rows_backward(struct slotfeed_topk *pooler,
                                             const struct slotfeed_topk_rows *rows,
                                             const struct slotfeed_topk_call *call, void *gradient,
                                             struct slotfeed_error *err);

#ifdef __cplusplus
}
#endif
#endif
