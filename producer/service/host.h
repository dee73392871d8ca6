/* What a producer holds for its trainers: open sources, and an engine for each device in use. */
#ifndef SF_PRODUCER_SERVICE_HOST_H
#define SF_PRODUCER_SERVICE_HOST_H

#include "producer/config/config.h"
#include "producer/service/client.h"

struct sf_host;

/* `config` must outlive it. A private producer has none: each of its clients brings a recipe. */
int sf_host_create(const struct sf_config *config, struct sf_host **out, struct sf_error *err);
void sf_host_destroy(struct sf_host *host);

/* Opens every pipeline and the likeliest device now, so that no trainer waits for that. */
int sf_host_warm_up(struct sf_host *host, struct sf_error *err);

/*
 * Takes over the client and the memfd `recipe` (or -1), unless it fails. The answer comes from
 * another thread, because it may need an index built.
 */
int sf_host_greet(struct sf_host *host, const struct sf_client *client,
                  const struct sf_hello *hello, int recipe, struct sf_error *err);

#endif
