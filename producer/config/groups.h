/* `groups`: who may read a pipeline, besides the service's own user. */
#ifndef SF_PRODUCER_CONFIG_GROUPS_H
#define SF_PRODUCER_CONFIG_GROUPS_H

#include "producer/config/batch_keys.h"

int sf_read_groups(void *target, const struct sf_setting *setting, struct sf_error *err);

#endif
