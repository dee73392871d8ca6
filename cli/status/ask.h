#ifndef SF_CLI_STATUS_ASK_H
#define SF_CLI_STATUS_ASK_H

#include <jansson.h>

#include "base/error.h"

/* The report of the service on this socket, the caller's to release. */
int sf_ask_for_status(const char *path, json_t **report, struct sf_error *err);

#endif
