/*
 * The order of an epoch: a list of windows, each a set of chunks whose rows are permuted together.
 * The chunks are cut into equal stretches, and each window takes one from every stretch. Where
 * seeking is dear, neighbouring stretches make one lane, which the windows go through in sequence.
 * All of it is computed from the seed and the epoch.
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
    uint32_t lane_width; /* in stretches; 0 where any chunk can be read at no cost */
};

/* Without shuffling, window k is chunk k. `most_lanes` is 0 for none. */
struct sf_order sf_order_of(uint64_t chunks, bool shuffles, uint32_t shuffle_window, uint64_t seed,
                            uint32_t most_lanes);

/* In an order that has lanes. */
uint32_t sf_order_lane(const struct sf_order *order, uint64_t chunk);

/* Lists a window's chunks, and returns how many it has. */
uint32_t sf_order_chunks(const struct sf_order *order, uint64_t epoch, uint64_t window,
                         uint64_t *chunks);

/* Each window's rows in a shuffled epoch, given each chunk's. False without host memory. */
bool sf_order_count_windows(const struct sf_order *order, uint64_t epoch,
                            const uint32_t *chunk_rows, uint64_t *window_rows);

struct sf_permutation sf_order_rows(const struct sf_order *order, uint64_t epoch, uint64_t window,
                                    uint32_t rows);

#endif
