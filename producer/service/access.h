/* Who may use the service, and for which pipelines. The kernel says who a client is. */
#ifndef SF_PRODUCER_SERVICE_ACCESS_H
#define SF_PRODUCER_SERVICE_ACCESS_H

#include "producer/config/config.h"
#include "producer/service/client.h"

/* The service's own user, or root: they may read and see everything. */
bool sf_access_is_owner(const struct sf_client *client);
/* Whether it may read this pipeline, or learn that it exists. */
bool sf_access_allows(const struct sf_client *client, const struct sf_pipeline_config *pipeline);

/* Refuses a client that may read no pipeline. A private producer's `config` is NULL. */
int sf_access_check_entry(const struct sf_client *client, const struct sf_config *config,
                          struct sf_error *err);

/* sf_config_find_pipeline, as if there were only those that the client may read. */
int sf_access_find_pipeline(const struct sf_client *client, const struct sf_config *config,
                            const char *name, size_t *index, struct sf_error *err);

/* Opens the socket to other users if some pipeline has `groups`, and else closes it to them. */
int sf_access_set_socket_mode(const struct sf_config *config, struct sf_error *err);

#endif
