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

/*
 * Given the job but for its arrays, these carve those: first without memory, then with it. The
 * groups are what sf_group_keys() leaves for sf_merge_gradients().
 */
void sf_merge_lay_out_groups(struct sf_merge *merge, void *memory, uint64_t *used);
void sf_merge_lay_out_sorting(const struct sf_device *device, struct sf_merge *merge, void *memory,
                              uint64_t *used);
void sf_merge_lay_out_runs(struct sf_merge *merge, void *memory, uint64_t *used);

/* Unless they must stay there, the entries may end up in the memory for sorting. */
int sf_group_keys(struct sf_device *device, struct sf_stream *stream, struct sf_merge *merge,
                  bool stays_in_groups, struct sf_error *err);
int sf_merge_gradients(struct sf_device *device, struct sf_stream *stream,
                       const struct sf_merge *merge, struct sf_error *err);

#endif
