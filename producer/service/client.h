/* A connection to a trainer. */
#ifndef SF_PRODUCER_SERVICE_CLIENT_H
#define SF_PRODUCER_SERVICE_CLIENT_H

#include "producer/epoch/plan.h"
#include "producer/slots/source.h"
#include "shm/message.h"
#include "shm/socket.h"

struct sf_client {
    int socket;
    struct sf_peer peer;
};

/* What every answer to a hello says. */
struct sf_welcome sf_welcome_to(const struct sf_source *source, const struct sf_plan *plan);

void sf_client_close(const struct sf_client *client);
/* Tells the client why, and closes it. */
void sf_client_refuse(const struct sf_client *client, const struct sf_error *reason);

#endif
