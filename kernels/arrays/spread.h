/* Where a hash leads in a table of any size, and where a probe goes on from there. */
#ifndef SF_KERNELS_ARRAYS_SPREAD_H
#define SF_KERNELS_ARRAYS_SPREAD_H

#include "base/sizes.h"

/* A number below `count`, from the high half of a hash. */
SF_SHARED uint32_t sf_spread(uint64_t hash, uint32_t count)
{
    return (uint32_t)((hash >> 32) * count >> 32);
}

SF_SHARED uint32_t sf_next_around(uint32_t at, uint32_t count)
{
    return at + 1 < count ? at + 1 : 0;
}

#endif
