/* Some of a graph's nodes or edges, as files list them: in their order, with repeats. */
#ifndef SF_PRODUCER_GRAPH_LISTS_H
#define SF_PRODUCER_GRAPH_LISTS_H

#include "producer/graph/derived.h"

/* Its arrays are memory that the device's kernels can read. Zeroed is empty. */
struct sf_graph_list {
    const uint32_t *nodes; /* [count]; for edges [count][2], a source and then a target */
    const float *labels;   /* [count], or NULL. An edge from a file without labels has 1. */
    uint64_t count;
    uint64_t fingerprint; /* the same for copies on other machines */
    struct sf_derived *derived;
};

/*
 * Each reads those of `files` that have the type, and gives an empty list if there are none. It is
 * shared until they change. Reading them is -EINPROGRESS unless `may_take_long`. Any thread may.
 */
int sf_node_list_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      const struct sf_graph_files *files, uint32_t node_type,
                      const struct sf_index_means *means, struct sf_graph_list *out,
                      struct sf_error *err);
int sf_edge_list_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      const struct sf_graph_files *files, uint32_t edge_type,
                      const struct sf_index_means *means, struct sf_graph_list *out,
                      struct sf_error *err);
/* Before the graph is released. */
void sf_graph_list_close(struct sf_graph_list *list);

#endif
