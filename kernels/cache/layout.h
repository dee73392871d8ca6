/* Where a cache's tables and a call's scratch arrays lie. */
#ifndef SF_KERNELS_CACHE_LAYOUT_H
#define SF_KERNELS_CACHE_LAYOUT_H

#include "kernels/cache/work.h"

struct sf_cache {
    struct sf_device *device;
    struct sf_cache_tables tables; /* one allocation, which starts with the state */
    uint64_t bytes;
    uint64_t age; /* since the counts of uses were halved, in keys */
};

struct sf_cache_work sf_cache_work_for(const struct sf_cache *cache,
                                       const struct sf_cache_call *call);

#endif
