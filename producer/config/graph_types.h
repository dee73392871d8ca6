/* A graph's `edges` and `nodes`, and the types that they name. */
#ifndef SF_PRODUCER_CONFIG_GRAPH_TYPES_H
#define SF_PRODUCER_CONFIG_GRAPH_TYPES_H

#include "producer/config/graph_config.h"
#include "producer/config/layers.h"

/* After a failure of these, `graph` still holds what must be freed. */
int sf_graph_edges_read(const struct sf_setting *setting, struct sf_graph_config *graph,
                        struct sf_error *err);
int sf_graph_nodes_read(const struct sf_setting *setting, struct sf_graph_config *graph,
                        struct sf_error *err);
int sf_graph_add_reverse_types(struct sf_graph_config *graph, struct sf_error *err);

/* Whether the name has the form src2dst or src2relation2dst. */
bool sf_is_edge_type_name(const char *name);

#endif
