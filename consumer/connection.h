/* A reader's socket to its producer, be that a service or a private one. */
#ifndef SF_CONSUMER_CONNECTION_H
#define SF_CONSUMER_CONNECTION_H

#include <stdbool.h>

#include "consumer/private_producer.h"
#include "consumer/target.h"
#include "shm/message.h"

struct sf_connection {
    int socket;
    int pidfd; /* the producer's, or -1 */
    pid_t pid; /* 0 when unknown */
    struct sf_private_producer *private_producer;
};

int sf_connection_open(struct sf_connection *connection, const struct sf_target *target,
                       struct sf_error *err);
void sf_connection_close(struct sf_connection *connection);

/* Its producer has died or is stopping, so no later connection should go to it. */
void sf_connection_abandon_producer(struct sf_connection *connection);

/* Succeeds even if the producer has hung up, because it may have left a refusal to read. */
int sf_connection_send(struct sf_connection *connection, const struct sf_message *message,
                       struct sf_error *err);

/* Whether, within `seconds`, a message arrives or the producer goes. */
bool sf_connection_wait(struct sf_connection *connection, double seconds);

/* Takes a message that must be there by now. A refusal in its place becomes the error. */
int sf_connection_expect(struct sf_connection *connection, enum sf_message_kind kind,
                         struct sf_message *message, int *fds, struct sf_error *err);

void sf_connection_ring_doorbell(struct sf_connection *connection);

/* 0 while the producer is there, else -EPIPE. Makes a system call. */
int sf_connection_check(struct sf_connection *connection, struct sf_error *err);

#endif
