/* Deduplicates keys that lie in the places of a job's batches, whose counts only the device knows.
 */
#ifndef SF_KERNELS_DEDUP_PLACES_H
#define SF_KERNELS_DEDUP_PLACES_H

#include "kernels/dedup/dedup.h"

/* Keys at byte `at` of a place: `factor` times the sum of some of the batch's totals. */
struct sf_key_run {
    uint64_t at;
    uint64_t room;
    uint32_t first_total;
    uint32_t total_count;
    uint32_t factor;
};

struct sf_key_counts {
    uint32_t keys;
    uint32_t distinct;
};

/* A batch's keys are its runs, end to end. If one is longer than its room, the batch has none. */
struct sf_place_keys {
    uint32_t batch_count;
    uint32_t run_count;
    uint64_t room; /* of all runs */
    uint64_t most_distinct;
    uint64_t inverse_at;
    uint64_t distinct_at;
    uint32_t totals_per_batch;
    /* In pinned memory: */
    const struct sf_key_run *runs;
    uint8_t *const *places;
    const uint64_t *totals;       /* which earlier work in the stream writes */
    struct sf_key_counts *counts; /* the result, once the stream has finished */
};

/* For each batch, at most. */
size_t sf_dedup_places_scratch_bytes(const struct sf_device *device,
                                     const struct sf_place_keys *job);
int sf_dedup_places(struct sf_device *device, struct sf_stream *stream,
                    const struct sf_place_keys *job, void *scratch, struct sf_error *err);

#endif
