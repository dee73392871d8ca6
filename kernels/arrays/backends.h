/* The GPU's side of arrays.h. */
#ifndef SF_KERNELS_ARRAYS_BACKENDS_H
#define SF_KERNELS_ARRAYS_BACKENDS_H

#include "kernels/arrays/arrays.h"

#ifdef __cplusplus
extern "C" {
#endif

int sf_array_fill_cuda(struct sf_device *device, struct sf_stream *stream, void *memory,
                       uint8_t byte, size_t bytes, struct sf_error *err);
size_t sf_array_sum_scratch_bytes_cuda(const struct sf_device *device, uint64_t count);
int sf_array_sum_cuda(struct sf_device *device, struct sf_stream *stream, uint64_t *values,
                      uint64_t count, void *scratch, struct sf_error *err);
size_t sf_array_sort_scratch_bytes_cuda(const struct sf_device *device,
                                        const struct sf_sorting *sorting);
int sf_array_sort_cuda(struct sf_device *device, struct sf_stream *stream,
                       struct sf_sorting *sorting, void *scratch, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
