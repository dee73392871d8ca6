/* A connection to a trainer. */
#ifndef SF_PRODUCER_SERVICE_CLIENT_H
#define SF_PRODUCER_SERVICE_CLIENT_H

#include "shm/message.h"
#include "shm/socket.h"

struct sf_client {
    int socket;
    struct sf_peer peer;
};

/* Whether it has hung up or died. */
bool sf_client_has_gone(const struct sf_client *client);
void sf_client_close(const struct sf_client *client);
/* `what` is "refused" or "stopped". */
void sf_client_log_failure(const struct sf_client *client, const char *what,
                           const struct sf_error *reason);
/* Tells the client why, and closes it. */
void sf_client_refuse(const struct sf_client *client, const struct sf_error *reason);

#endif
