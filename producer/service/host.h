/* A configuration in service: its pipelines' sources, and an engine for each device in use. */
#ifndef SF_PRODUCER_SERVICE_HOST_H
#define SF_PRODUCER_SERVICE_HOST_H

#include "producer/config/config.h"
#include "producer/service/client.h"

struct sf_host;

int sf_host_create(const char *config_path, struct sf_host **out, struct sf_error *err);
void sf_host_destroy(struct sf_host *host);
const struct sf_config *sf_host_config(const struct sf_host *host);

/* Opens every pipeline and the likeliest device now, so that no trainer waits for that. */
int sf_host_warm_up(struct sf_host *host, struct sf_error *err);

/* Takes over the client: it gets its batches, or a refusal. */
void sf_host_greet(struct sf_host *host, const struct sf_client *client,
                   const struct sf_hello *hello);

#endif
