/* With transforms, a batch's slots are not a row's. Each is laid out, and programs join the two. */
#ifndef SF_PRODUCER_SLOTS_TRANSFORMED_SCHEMA_H
#define SF_PRODUCER_SLOTS_TRANSFORMED_SCHEMA_H

#include "producer/slots/schema.h"

/* Leaves nothing to free after a failure. */
int sf_transformed_schema_init(struct sf_schema *schema, const struct sf_pipeline_config *pipeline,
                               struct sf_error *err);

#endif
