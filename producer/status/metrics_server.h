/* Answers GET /metrics, on a thread that sleeps until someone connects. */
#ifndef SF_PRODUCER_STATUS_METRICS_SERVER_H
#define SF_PRODUCER_STATUS_METRICS_SERVER_H

#include "base/error.h"
#include "producer/config/address.h"

struct sf_metrics_server;

/* *out is NULL if there is no address. */
int sf_metrics_server_start(const struct sf_address *address, struct sf_metrics_server **out,
                            struct sf_error *err);
/* May be given NULL. */
void sf_metrics_server_stop(struct sf_metrics_server *server);

#endif
