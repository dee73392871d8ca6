/* Finds a finished graph's nodes by their ids, on the host. */
#ifndef SF_PRODUCER_GRAPH_FINDER_H
#define SF_PRODUCER_GRAPH_FINDER_H

#include "producer/graph/graph.h"
#include "producer/slots/cells.h"

struct sf_node_id {
    uint64_t number;
    struct sf_text text; /* instead, where the graph's ids are strings */
};

/* In the order of their bytes, as nodes are numbered. */
int sf_compare_texts(struct sf_text a, struct sf_text b);

struct sf_node_finder {
    const struct sf_graph *graph;
    bool has_types;
    const uint64_t *ids; /* as sf_graph_seal_ids gives them */
    size_t bytes;
};

/* The caller closes `out` whatever the outcome. */
int sf_node_finder_open(struct sf_graph *graph, const struct sf_graph_config *config,
                        struct sf_node_finder *out, struct sf_error *err);
void sf_node_finder_close(struct sf_node_finder *finder);

/* SF_NO_NODE if the type has none with that id. */
uint32_t sf_find_node(const struct sf_node_finder *finder, uint32_t type, struct sf_node_id id);
struct sf_node_id sf_id_of_node(const struct sf_node_finder *finder, uint32_t node);

/* "the node 7", or "the node 7 of type user" */
struct sf_node_words {
    char text[384];
};
struct sf_node_words sf_name_node(const struct sf_node_finder *finder, uint32_t type,
                                  struct sf_node_id id);
/* Leaves out the place. */
int sf_fail_outside(const struct sf_node_finder *finder, uint32_t type, struct sf_node_id id,
                    struct sf_error *err);

#endif
