/* A random permutation of [0, count) that is computed one element at a time, with no table. */
#ifndef SF_KERNELS_GATHER_PERMUTATION_H
#define SF_KERNELS_GATHER_PERMUTATION_H

#include <math.h>

#include "base/sizes.h"

enum { SF_PERMUTATION_ROUNDS = 8 };

/* A Feistel network on a grid of height * width cells, which is barely more than `count`. */
struct sf_permutation {
    uint64_t count;
    uint32_t height;
    uint32_t width;
    uint32_t keys[SF_PERMUTATION_ROUNDS];
};

/* Without its keys. */
SF_SHARED struct sf_permutation sf_permutation_over(uint64_t count)
{
    uint32_t width = (uint32_t)sf_max(1, (uint64_t)ceil(sqrt((double)count)));
    struct sf_permutation permutation = {
        count, (uint32_t)sf_max(1, sf_divide_up(count, width)), width, { 0 }
    };
    return permutation;
}

/* (value + a hash of `other`) modulo `modulus`. */
SF_SHARED uint32_t sf_feistel_round(uint32_t value, uint32_t modulus, uint32_t other, uint32_t key)
{
    uint32_t hash = (other ^ key) * 0x9E3779B1U;
    hash = (hash ^ hash >> 15) * 0x85EBCA77U;
    value += (uint32_t)((uint64_t)hash * modulus >> 32);
    return value >= modulus ? value - modulus : value;
}

SF_SHARED void sf_feistel_pass(const struct sf_permutation *permutation, uint32_t *y, uint32_t *x)
{
    for (int round = 0; round < SF_PERMUTATION_ROUNDS; round += 2) {
        *y = sf_feistel_round(*y, permutation->height, *x, permutation->keys[round]);
        *x = sf_feistel_round(*x, permutation->width, *y, permutation->keys[round + 1]);
    }
}

SF_SHARED uint64_t sf_permute_cell(const struct sf_permutation *permutation, uint32_t y, uint32_t x)
{
    /* A cell beyond the count is passed through again, which keeps the mapping one to one. */
    do
        sf_feistel_pass(permutation, &y, &x);
    while ((uint64_t)y * permutation->width + x >= permutation->count);
    return (uint64_t)y * permutation->width + x;
}

SF_SHARED uint32_t sf_permute(const struct sf_permutation *permutation, uint32_t index)
{
    return (uint32_t)sf_permute_cell(permutation, index / permutation->width,
                                     index % permutation->width);
}

SF_SHARED uint64_t sf_permute_wide(const struct sf_permutation *permutation, uint64_t index)
{
    return sf_permute_cell(permutation, (uint32_t)(index / permutation->width),
                           (uint32_t)(index % permutation->width));
}

#endif
