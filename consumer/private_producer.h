/* The producer that this process starts for itself, shared by all readers that name no socket. */
#ifndef SF_CONSUMER_PRIVATE_PRODUCER_H
#define SF_CONSUMER_PRIVATE_PRODUCER_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct sf_private_producer;

/*
 * A new connection, kept from children, for the sealed `recipe`. Starts a producer if none is
 * running; `command` may be NULL, to search for it. Any thread may call these.
 */
int sf_private_producer_connect(int recipe, const char *command, struct sf_private_producer **out,
                                int *socket, struct sf_error *err);

/* For one that has died or is stopping: later connections go to a new one. */
void sf_private_producer_abandon(struct sf_private_producer *producer);

/* Once per connection, after closing it. The last ends the producer, unless it is held. */
void sf_private_producer_leave(struct sf_private_producer *producer);

/* Keeps the process between connections. Unlike retaining it, that does not ask for its blocks. */
void sf_private_producer_hold(void);
void sf_private_producer_let_go(void);
bool sf_private_producer_is_retained(void);

pid_t sf_private_producer_pid(const struct sf_private_producer *producer);

#endif
