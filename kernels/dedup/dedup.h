/* A list's distinct keys, in the order in which they first occur. No call waits for its stream. */
#ifndef SF_KERNELS_DEDUP_H
#define SF_KERNELS_DEDUP_H

#include "kernels/rows/rows.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SF_DEDUP_MOST_KEYS ((uint64_t)1 << 30)

/* All in device memory, with room for keys.count.most. */
struct sf_dedup {
    struct sf_keys keys;
    uint64_t *distinct;
    uint32_t *distinct_count;
    uint32_t *inverse; /* key i is distinct[inverse[i]] */
};

/* Enough for any count up to this one. Scratch is device memory, aligned to 256 bytes. */
size_t sf_dedup_scratch_bytes(const struct sf_device *device, uint64_t count);
int sf_dedup(struct sf_device *device, struct sf_stream *stream, const struct sf_dedup *job,
             void *scratch, struct sf_error *err);

/* Lists that have nothing to do with each other, in as many launches as one. */
struct sf_dedup_lists {
    const struct sf_dedup *lists; /* in device memory, so that an earlier step can describe them */
    uint32_t count;
    uint64_t most_keys;     /* of any one, as is the next */
    uint64_t most_distinct; /* a low bound saves memory and time; a false one spoils the results */
};

size_t sf_dedup_lists_scratch_bytes(const struct sf_device *device,
                                    const struct sf_dedup_lists *job);
int sf_dedup_lists(struct sf_device *device, struct sf_stream *stream,
                   const struct sf_dedup_lists *job, void *scratch, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
