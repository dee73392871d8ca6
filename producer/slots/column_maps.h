/* The distinct ways in which a source's files order their columns. */
#ifndef SF_PRODUCER_SLOTS_COLUMN_MAPS_H
#define SF_PRODUCER_SLOTS_COLUMN_MAPS_H

#include "producer/slots/header.h"
#include "producer/slots/source.h"

/* Adds the header's map to source->columns if it is new, and sets its dialect's first_column. */
int sf_column_maps_add(struct sf_source *source, struct sf_header *header, struct sf_error *err);

/* For each file in order. Fails if one without a header could be in either of two orders. */
int sf_column_maps_check(struct sf_source *source, const struct sf_source_file *file,
                         struct sf_error *err);

void sf_column_maps_free(struct sf_source *source);

#endif
