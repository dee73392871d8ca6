/*
 * The device, memory and first failure of one graph's building. After a failure every call does
 * nothing, so a caller looks at `rc` only before it uses a result on the host.
 */
#ifndef SF_KERNELS_GRAPH_WORK_H
#define SF_KERNELS_GRAPH_WORK_H

#include "kernels/arrays/arrays.h"

struct sf_allocation {
    void *memory;
    uint64_t bytes;
};

struct sf_work {
    struct sf_device *device;
    struct sf_stream *stream;
    uint64_t budget; /* passing it is -ENOMEM */
    uint64_t used;
    struct sf_allocation *allocations;
    size_t allocation_count;
    size_t allocation_capacity;
    int rc;
    struct sf_error *err;
};

void sf_work_start(struct sf_work *work, struct sf_device *device, uint64_t budget,
                   struct sf_error *err);
/* Frees all that was not kept. */
void sf_work_end(struct sf_work *work);

/* Runs a step of each.h, given the members of its arguments. */
#define SF_WORK_RUN(work, step, count, ...)                                                        \
    ((work)->rc = (work)->rc ? (work)->rc                                                          \
                             : step((work)->device, (work)->stream, &(struct step){ __VA_ARGS__ }, \
                                    count, (work)->err))

#define sf_work_fail(work, ...)                                                                    \
    ((work)->rc = (work)->rc ? (work)->rc : sf_fail((work)->err, __VA_ARGS__))

void *sf_work_alloc(struct sf_work *work, uint64_t bytes);
void *sf_work_filled(struct sf_work *work, uint64_t bytes, uint8_t byte);
void *sf_work_upload(struct sf_work *work, const void *from, uint64_t bytes);
/* Memory of at least `bytes` that opens with the first `kept` of `memory`, which may be NULL. */
void *sf_work_reserve(struct sf_work *work, void *memory, uint64_t kept, uint64_t bytes);
void sf_work_free(struct sf_work *work, const void *memory);
/* Makes memory the caller's to free. */
struct sf_allocation sf_work_keep(struct sf_work *work, const void *memory);

void sf_work_fill(struct sf_work *work, void *memory, uint8_t byte, uint64_t bytes);
/* Between any two memories. It waits, as do all that give a number. */
void sf_work_copy(struct sf_work *work, void *to, const void *from, uint64_t bytes);
uint64_t sf_work_read(struct sf_work *work, const uint64_t *at);

/* The first place from `begin` on that holds `value`, or else `end`. The host does the looking. */
uint64_t sf_work_find(struct sf_work *work, const uint32_t *values, uint64_t begin, uint64_t end,
                      uint32_t value);

/* Makes `count` counts into starts, and gives the total, which it also puts after them. */
uint64_t sf_work_sum(struct sf_work *work, uint64_t *counts, uint64_t count);
/* Replaces *keys, and *values unless that is NULL, with sorted arrays. */
void sf_work_sort(struct sf_work *work, uint64_t **keys, uint32_t **values, uint64_t count,
                  uint32_t key_bits);

#endif
