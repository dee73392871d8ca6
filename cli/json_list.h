/* A tensor on the host as a list in JSON. */
#ifndef SF_CLI_JSON_LIST_H
#define SF_CLI_JSON_LIST_H

#include <stdbool.h>

#include "slotfeed.h"

/* The room that writing it needs. */
size_t sf_json_list_bytes(const struct slotfeed_tensor *tensor);

/* A matrix is a list of rows. Ids are unsigned. Returns the end of the text, which has no NUL. */
char *sf_put_json_list(char *out, const struct slotfeed_tensor *tensor, bool has_ids);

#endif
