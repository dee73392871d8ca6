/* Lays arrays out one after another in a block of device memory. */
#ifndef SF_KERNELS_ARRAYS_LAYOUT_H
#define SF_KERNELS_ARRAYS_LAYOUT_H

#include "base/sizes.h"

enum { SF_ARRAY_ALIGNMENT = 256 };

/* Gives the offset of the next `bytes`. */
static inline uint64_t sf_set_aside(uint64_t *used, uint64_t bytes)
{
    uint64_t at = *used;
    *used += sf_round_up(bytes, SF_ARRAY_ALIGNMENT);
    return at;
}

/* NULL for no bytes, or with no memory. */
static inline void *sf_carve(void *memory, uint64_t *used, uint64_t bytes)
{
    uint64_t at = sf_set_aside(used, bytes);
    return memory && bytes ? (uint8_t *)memory + at : NULL;
}

#endif
