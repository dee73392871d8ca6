/* Where a reader finds its producer. Resolved once, because the working directory may change. */
#ifndef SF_CONSUMER_TARGET_H
#define SF_CONSUMER_TARGET_H

#include <limits.h>

#include "base/error.h"
#include "slotfeed.h"

struct sf_target {
    bool is_private;
    char path[PATH_MAX]; /* a service's socket; or the producer's command, "" to search for it */
    int recipe;          /* of a private one, which is held as long as this is open */
};

int sf_target_open(struct sf_target *target, const struct slotfeed_options *options,
                   struct sf_error *err);
/* May be called again, and after a failure to open. */
void sf_target_close(struct sf_target *target);

/* A service that has answered this process before is restarting when absent, and not misspelt. */
void sf_target_remember(const struct sf_target *target);
bool sf_target_is_remembered(const struct sf_target *target);

#endif
