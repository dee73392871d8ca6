/* The service's configuration as one reading of its file gave it. Any thread may use it. */
#ifndef SF_PRODUCER_SERVICE_GENERATION_H
#define SF_PRODUCER_SERVICE_GENERATION_H

#include <stdatomic.h>

#include "producer/config/config.h"

struct sf_generation {
    atomic_uint references;
    atomic_bool is_replaced;
    struct sf_config config;
};

int sf_generation_load(const char *path, struct sf_generation **out, struct sf_error *err);
/* These three may be given NULL. */
struct sf_generation *sf_generation_retain(struct sf_generation *generation);
void sf_generation_release(struct sf_generation *generation);
void sf_generation_install(struct sf_generation *generation);

/* The one installed last, for the caller to release. A private producer has none. */
struct sf_generation *sf_generation_current(void);

#endif
