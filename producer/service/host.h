/* What a producer holds for its trainers: open sources, and an engine for each device in use. */
#ifndef SF_PRODUCER_SERVICE_HOST_H
#define SF_PRODUCER_SERVICE_HOST_H

#include "producer/config/config.h"
#include "producer/service/client.h"

struct sf_host;

/* Serves the current generation. Where there is none, each client brings a recipe. */
int sf_host_create(struct sf_host **out, struct sf_error *err);
/* Cancels long work, and tells the trainers. */
void sf_host_ask_to_stop(struct sf_host *host);
/* Waits for them to leave, at most SF_STOP_GRACE_SECONDS. */
void sf_host_destroy(struct sf_host *host);

/* Opens every pipeline and the likeliest device now, so that no trainer waits for that. */
int sf_host_warm_up(struct sf_host *host, const struct sf_config *config, struct sf_error *err);
/* Whether it could serve this instead. Any thread may call it, and the next. */
int sf_host_try_config(struct sf_host *host, const struct sf_config *config, struct sf_error *err);
/* Lets go of the data that this has no use for. */
void sf_host_keep_only(struct sf_host *host, const struct sf_config *config);

/* Whether every engine has answered the last such call. Never waits. */
bool sf_host_is_well(struct sf_host *host);

/*
 * Takes over the client and the memfd `recipe` (or -1), unless it fails. The answer comes from
 * another thread, because it may need an index built.
 */
int sf_host_greet(struct sf_host *host, const struct sf_client *client,
                  const struct sf_hello *hello, int recipe, struct sf_error *err);

#endif
