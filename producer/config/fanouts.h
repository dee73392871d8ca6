/* The `fanouts` key: a number for each hop, for all edge types or after TYPE: for one. */
#ifndef SF_PRODUCER_CONFIG_FANOUTS_H
#define SF_PRODUCER_CONFIG_FANOUTS_H

#include "producer/config/layers.h"
#include "producer/config/neighbors_config.h"

/* Needs `is_weighted`. Sets `hops` and `fanouts`. */
int sf_fanouts_read(const struct sf_setting *setting, const struct sf_graph_config *graph,
                    struct sf_neighbors_config *neighbors, struct sf_error *err);

#endif
