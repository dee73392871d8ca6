/* The keys for sampling neighbours, which walks with `fanouts` have too. See docs/neighbors.md. */
#ifndef SF_PRODUCER_CONFIG_NEIGHBORS_CONFIG_H
#define SF_PRODUCER_CONFIG_NEIGHBORS_CONFIG_H

#include "kernels/sample/sample.h"
#include "producer/config/graph_config.h"

struct sf_neighbors_config {
    uint32_t hops;
    uint32_t *fanouts; /* [hops, the graph's edge types] */
    bool is_weighted;
    bool uses_any_weights; /* as `is_weighted`, if the graph has weights */
    char *weighted_origin; /* "FILE:LINE", or "settings"; for messages */
    bool has_degrees;
    bool has_slot_features;
    bool has_show_clk;

    bool has_links;
    uint32_t seed_type;          /* of nodes, or of links; SF_NO_TYPE for all nodes */
    struct sf_graph_files seeds; /* none: all of that type */
    struct sf_graph_files held_out;
    bool is_named_reverse[SF_MAX_EDGE_TYPES];
    bool guesses_no_reverses;
    uint32_t graph_split_from; /* the links that the graph keeps, in parts of SF_SPLIT_WHOLE */
    uint32_t graph_split_to;
    uint32_t negatives;
    bool has_fixed_negatives;
};

/* With all nodes as seeds. NULL if there is no memory. */
struct sf_neighbors_config *sf_neighbors_config_create(void);
void sf_neighbors_config_free(struct sf_neighbors_config *neighbors);

#endif
