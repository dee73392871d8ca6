/*
 * The order of an epoch: a list of windows, each a set of chunks whose rows are permuted together.
 * It is computed piece by piece from the seed and the epoch, so it takes no memory.
 */
#ifndef SF_PRODUCER_EPOCH_ORDER_H
#define SF_PRODUCER_EPOCH_ORDER_H

#include "kernels/gather/permutation.h"

struct sf_order {
    uint64_t chunks;
    uint64_t windows;
    uint32_t stretches; /* the most chunks in a window */
    bool shuffles;
    uint64_t seed;
};

/* Without shuffling, window k is chunk k. */
struct sf_order sf_order_of(uint64_t chunks, bool shuffles, uint32_t shuffle_window, uint64_t seed);

/* The chunk that a window takes from a stretch. False if none: the last stretch may be short. */
bool sf_order_chunk(const struct sf_order *order, uint64_t epoch, uint64_t window, uint32_t stretch,
                    uint64_t *chunk);

struct sf_permutation sf_order_rows(const struct sf_order *order, uint64_t epoch, uint64_t window,
                                    uint32_t rows);

#endif
