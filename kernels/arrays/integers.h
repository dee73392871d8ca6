/* A caller's array of int64 or int32, in memory that the device's kernels can read. */
#ifndef SF_KERNELS_ARRAYS_INTEGERS_H
#define SF_KERNELS_ARRAYS_INTEGERS_H

#include "base/sizes.h"

struct sf_integers {
    const void *values;
    bool are_wide;
};

SF_SHARED size_t sf_integer_bytes(struct sf_integers integers)
{
    return integers.are_wide ? sizeof(int64_t) : sizeof(int32_t);
}

SF_SHARED int64_t sf_integer_at(struct sf_integers integers, uint64_t i)
{
    return integers.are_wide ? ((const int64_t *)integers.values)[i]
                             : ((const int32_t *)integers.values)[i];
}

#endif
