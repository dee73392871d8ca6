/* Writes lists as a configuration reads them. */
#ifndef SF_CLI_LIST_TEXT_H
#define SF_CLI_LIST_TEXT_H

#include <stdio.h>

#include "producer/config/config.h"

/* In quotes, if it needs them. */
void sf_write_item(FILE *out, const char *item);

/* name:type for each, with ranges such as C1..C26. `gap` stands between lines' worths of them. */
void sf_write_slots(FILE *out, const struct sf_slot_config *slots, size_t count, const char *gap);

#endif
