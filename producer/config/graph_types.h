/* The keys that name a graph's files, and the types in them. */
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

/*
 * Reads `key`, whose files are of the graph's node types or of its edge types. Every entry gets
 * one: it may be left out where `edges` names only one. The caller frees `out` whatever the
 * outcome.
 */
int sf_graph_node_files_read(const struct sf_setting *setting, const char *key,
                             const struct sf_graph_config *graph, struct sf_graph_files *out,
                             struct sf_error *err);
int sf_graph_edge_files_read(const struct sf_setting *setting, const char *key,
                             const struct sf_graph_config *graph, struct sf_graph_files *out,
                             struct sf_error *err);

/* Whether the name has the form src2dst or src2relation2dst. */
bool sf_is_edge_type_name(const char *name);

#endif
