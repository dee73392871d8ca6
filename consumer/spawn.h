/* Starting and reaping `slotfeed serve --private`. */
#ifndef SF_CONSUMER_SPAWN_H
#define SF_CONSUMER_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* `command` may be NULL, to search for it. The child gets a copy of `control`. */
int sf_spawn_producer(const char *command, int control, pid_t *pid, struct sf_error *err);

/* Whether it has ended. Never waits. */
bool sf_try_to_reap_producer(pid_t pid);

/* Waits for a producer that was told to end, and kills one that does not. */
void sf_reap_producer(pid_t pid);

#endif
