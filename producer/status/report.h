/* The board as JSON, from which every form of status is made. docs/monitoring.md has its keys. */
#ifndef SF_PRODUCER_STATUS_REPORT_H
#define SF_PRODUCER_STATUS_REPORT_H

#include <jansson.h>

#include "producer/config/config.h"
#include "producer/service/client.h"

/* For json_dumps(). */
#define SF_REPORT_FORMAT (JSON_COMPACT | JSON_REAL_PRECISION(15))

/*
 * With the pipelines that `config` lets this client read, or with all if `client` is NULL. Its
 * strings are printable. NULL without host memory.
 */
json_t *sf_report_make(const struct sf_client *client, const struct sf_config *config);

/* Answers a hello that asks for it, without waiting, and closes the client unless that fails. */
int sf_report_answer(const struct sf_client *client, const struct sf_config *config,
                     struct sf_error *err);

#endif
