/* Producers that this process starts for itself: one per INI file, shared by its readers. */
#ifndef SF_CONSUMER_PRIVATE_PRODUCER_H
#define SF_CONSUMER_PRIVATE_PRODUCER_H

#include <sys/types.h>

#include "base/error.h"

struct sf_private_producer;

/*
 * A new connection to the producer for `config_path`, which is started if none is running.
 * `command` may be NULL, to search for it. Any thread may call this.
 */
int sf_private_producer_connect(const char *config_path, const char *command,
                                struct sf_private_producer **out, int *socket,
                                struct sf_error *err);

/* Once per connection, after closing it. The last call ends the producer and waits for it. */
void sf_private_producer_leave(struct sf_private_producer *producer);

pid_t sf_private_producer_pid(const struct sf_private_producer *producer);

#endif
