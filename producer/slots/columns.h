/* The columns of a file that has no header, and what all columns have in common. */
#ifndef SF_PRODUCER_SLOTS_COLUMNS_H
#define SF_PRODUCER_SLOTS_COLUMNS_H

#include "producer/slots/header.h"

/* In declared order; in a keyed format, the leading ones first and a table of keys last. */
int sf_columns_by_position(const struct sf_pipeline_config *pipeline,
                           const struct sf_schema *schema, struct sf_header *header,
                           struct sf_error *err);

/* Adds what follows from the format and from the columns' order. */
void sf_columns_finish(const struct sf_pipeline_config *pipeline, struct sf_header *header);

#endif
