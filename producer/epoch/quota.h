/* What one trainer keeps from the others of a device's memory, against `trainer_memory`. */
#ifndef SF_PRODUCER_EPOCH_QUOTA_H
#define SF_PRODUCER_EPOCH_QUOTA_H

#include "base/error.h"
#include "base/sizes.h"

struct sf_quota {
    uint64_t limit;  /* 0: none */
    uint64_t arenas; /* all that it may still map */
    uint64_t window; /* the blocks that one batch is drawn from */
};

static inline uint64_t sf_quota_left(const struct sf_quota *quota)
{
    return quota->limit ? sf_excess(quota->limit, quota->arenas + quota->window) : UINT64_MAX;
}

/* Fails naming `trainer_memory`, unless there is room for `more`. */
int sf_quota_check(const struct sf_quota *quota, uint64_t more, const char *or_lower,
                   struct sf_error *err);

#endif
