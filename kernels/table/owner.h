/* How ranks divide a table's keys. */
#ifndef SF_KERNELS_TABLE_OWNER_H
#define SF_KERNELS_TABLE_OWNER_H

#include "kernels/arrays/spread.h"
#include "kernels/transform/steps.h"

SF_SHARED uint32_t sf_owner_of(uint64_t key, uint32_t world)
{
    return sf_spread(sf_scramble(key ^ 0x6f776e6572736869), world);
}

#endif
