/* A configuration's graphs, and which of them a pipeline uses. */
#ifndef SF_PRODUCER_CONFIG_GRAPHS_H
#define SF_PRODUCER_CONFIG_GRAPHS_H

#include "producer/config/graph_config.h"
#include "producer/config/layers.h"

/* Reads every [graph.NAME]. After a failure, `config` still holds what must be freed. */
int sf_graphs_read(const struct sf_ini *file, struct sf_config *config, struct sf_error *err);

/*
 * Sets pipeline->graph. `given` is NULL unless a trainer's settings are for this pipeline; any that
 * are a graph's then leave its layers, and make it a graph of its own.
 */
int sf_graphs_choose(struct sf_config *config, const struct sf_layers *layers, struct sf_ini *given,
                     struct sf_pipeline_config *pipeline, struct sf_error *err);

#endif
