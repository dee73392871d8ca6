/* Operations on whole arrays in device memory. None waits for its stream. */
#ifndef SF_KERNELS_ARRAYS_H
#define SF_KERNELS_ARRAYS_H

#include "kernels/device/device.h"

#ifdef __cplusplus
extern "C" {
#endif

int sf_array_fill(struct sf_device *device, struct sf_stream *stream, void *memory, uint8_t byte,
                  size_t bytes, struct sf_error *err);

/* Enough for any count up to this one. Scratch is device memory, aligned to 256 bytes. */
size_t sf_array_sum_scratch_bytes(const struct sf_device *device, uint64_t count);
/* Replaces each value with the sum of those before it. For the total, add one more of any value. */
int sf_array_sum(struct sf_device *device, struct sf_stream *stream, uint64_t *values,
                 uint64_t count, void *scratch, struct sf_error *err);

/* The spares are as long as the arrays, and may have changed places with them afterwards. */
struct sf_sorting {
    uint64_t *keys;
    uint64_t *spare_keys;
    uint32_t *values; /* NULL for none */
    uint32_t *spare_values;
    uint64_t count;
    uint32_t key_bits; /* the higher ones are carried along, and not compared */
};

size_t sf_array_sort_scratch_bytes(const struct sf_device *device,
                                   const struct sf_sorting *sorting);
/* Rising; equal keys keep their order. */
int sf_array_sort(struct sf_device *device, struct sf_stream *stream, struct sf_sorting *sorting,
                  void *scratch, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
