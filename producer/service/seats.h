/* Counts the trainers of this process against `max_trainers`. Any thread may use it. */
#ifndef SF_PRODUCER_SERVICE_SEATS_H
#define SF_PRODUCER_SERVICE_SEATS_H

#include "producer/config/config.h"
#include "producer/service/client.h"

/*
 * Or refuses with -EUSERS. `flags` are its hello's. One that had a seat may still hold batches
 * through its old connection, and must not lose its place in mid-training, so it is let in up to
 * twice the limit. Trainers ask for descriptions as they go, so those are counted apart.
 */
int sf_seat_take(const struct sf_client *client, uint32_t flags, const struct sf_config *config,
                 struct sf_error *err);
/* Before its socket is closed. It need not have a seat. */
void sf_seat_leave(const struct sf_client *client);

#endif
