/* Where a tensor's elements lie. */
#ifndef SF_CONSUMER_TENSOR_EXTENT_H
#define SF_CONSUMER_TENSOR_EXTENT_H

#include "shm/dtypes.h"
#include "slotfeed.h"

static inline size_t sf_element_bytes(enum slotfeed_dtype dtype)
{
    return sf_dtype_info(dtype)->bytes;
}

/* A vector counts as rows of one element. */
static inline size_t sf_row_bytes(const struct slotfeed_tensor *tensor)
{
    return (size_t)(tensor->ndim == 2 ? tensor->shape[1] : 1) * sf_element_bytes(tensor->dtype);
}

static inline size_t sf_row_stride_bytes(const struct slotfeed_tensor *tensor)
{
    return (size_t)tensor->strides[0] * sf_element_bytes(tensor->dtype);
}

/* From the start of the first element to the end of the last. */
static inline size_t sf_extent_bytes(const struct slotfeed_tensor *tensor)
{
    if (tensor->shape[0] == 0 || sf_row_bytes(tensor) == 0)
        return 0;
    return (size_t)(tensor->shape[0] - 1) * sf_row_stride_bytes(tensor) + sf_row_bytes(tensor);
}

#endif
