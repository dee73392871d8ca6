#include "producer/epoch/quota.h"

int sf_quota_check(const struct sf_quota *quota, uint64_t more, const char *or_lower,
                   struct sf_error *err)
{
    if (more <= sf_quota_left(quota))
        return 0;
    return sf_fail(err, -ENOMEM,
                   "this trainer needs at least %s, more than `trainer_memory = %s` allows; lower "
                   "%s, or raise that limit under [service]",
                   sf_size_text(quota->arenas + quota->window + more).text,
                   sf_size_text(quota->limit).text, or_lower);
}
