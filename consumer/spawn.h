/* Starting and reaping `slotfeed serve --private`. */
#ifndef SF_CONSUMER_SPAWN_H
#define SF_CONSUMER_SPAWN_H

#include <sys/types.h>

#include "base/error.h"

/* `command` may be NULL, to search for it. The child gets a copy of `control`. */
int sf_spawn_producer(const char *command, const char *config_path, int control, pid_t *pid,
                      struct sf_error *err);

/* Waits for a producer that was told to end, and kills one that does not. */
void sf_reap_producer(pid_t pid);

#endif
