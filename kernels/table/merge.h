/* The launches of merge_steps.h. None waits for its stream. */
#ifndef SF_KERNELS_TABLE_MERGE_H
#define SF_KERNELS_TABLE_MERGE_H

#include "kernels/arrays/arrays.h"
#include "kernels/table/merge_steps.h"

struct sf_merge {
    struct sf_sum_keys step;
    struct sf_sorting sorting;
    void *sort_scratch;
    uint64_t sort_bytes;
};

/* Given the job but for its scratch, carves that: first without memory, then with it. */
void sf_merge_lay_out(const struct sf_device *device, struct sf_merge *merge, void *memory,
                      uint64_t *used);
int sf_merge_gradients(struct sf_device *device, struct sf_stream *stream, struct sf_merge *merge,
                       struct sf_error *err);

#endif
