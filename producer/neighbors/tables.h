/* A sampler's seeds, and its graph without the edges that it must not see. */
#ifndef SF_PRODUCER_NEIGHBORS_TABLES_H
#define SF_PRODUCER_NEIGHBORS_TABLES_H

#include "producer/neighbors/sampler.h"

/* Completes its `rules` and `seeds`, and sets the `split` of its identity. */
int sf_sampler_add_tables(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                          const struct sf_index_means *means, struct sf_error *err);

#endif
