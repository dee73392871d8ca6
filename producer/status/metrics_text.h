#ifndef SF_PRODUCER_STATUS_METRICS_TEXT_H
#define SF_PRODUCER_STATUS_METRICS_TEXT_H

#include <jansson.h>
#include <stdio.h>

/* A report in Prometheus' text format, version 0.0.4. */
void sf_print_metrics(FILE *out, const json_t *report);

#endif
