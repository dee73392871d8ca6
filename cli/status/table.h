#ifndef SF_CLI_STATUS_TABLE_H
#define SF_CLI_STATUS_TABLE_H

#include <jansson.h>
#include <stdio.h>

/* A service's report, for people. */
void sf_print_status_table(FILE *out, const json_t *report);

#endif
