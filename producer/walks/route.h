/* A pipeline's paths in a graph's terms, on the host. */
#ifndef SF_PRODUCER_WALKS_ROUTE_H
#define SF_PRODUCER_WALKS_ROUTE_H

#include "producer/config/walks_config.h"
#include "producer/graph/graph.h"

#define SF_ANY_EDGE UINT32_MAX
#define SF_NO_LAYER UINT32_MAX

/* Hops that take one edge type but go on differently need different links, so different layers. */
struct sf_route_hop {
    struct sf_hop hop; /* without its table */
    uint32_t edge_type;
    uint32_t layer;   /* SF_NO_LAYER for a hop that is never taken */
    bool fills_layer; /* no earlier hop has the same edges in it */
};

struct sf_route {
    struct sf_route_hop *hops;
    uint32_t hop_count;
    uint32_t layer_count;
    struct sf_path *paths;
    uint32_t *path_starts;
    uint32_t path_count;
    uint32_t start_count;
    uint64_t hop_hash;   /* of what the layers hold */
    uint64_t start_hash; /* of all of it */
};

/* The caller frees `out` whatever the outcome. */
int sf_route_plan(const struct sf_walks_config *walks, const struct sf_graph *graph,
                  struct sf_route *out, struct sf_error *err);
void sf_route_free(struct sf_route *route);

#endif
