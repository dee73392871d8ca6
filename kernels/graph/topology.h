/*
 * A graph as kernels see it. Nodes are numbered by type, then by their id in the files.
 *
 * A node has one row of edges for each edge type that starts at its type, and its rows are
 * neighbours, so all of its edges are one run too. A row is sorted by target; repeats keep the
 * files' order.
 *
 * In a graph of in-edges, a node's rows are for the edge types that end at its type, and `targets`
 * holds the edges' sources.
 */
#ifndef SF_KERNELS_GRAPH_TOPOLOGY_H
#define SF_KERNELS_GRAPH_TOPOLOGY_H

#include "base/sizes.h"

enum { SF_MAX_NODE_TYPES = 256, SF_MAX_EDGE_TYPES = 1024 };

/* Of nodes, of rows, and of one node's edges. The next number is free to mean "none". */
#define SF_MAX_NODES (UINT32_MAX - 1)
#define SF_NO_NODE UINT32_MAX

struct sf_node_type {
    uint32_t first_node;
    uint32_t node_count;
    uint32_t first_row;
    uint32_t rows_per_node;
};

struct sf_edge_type {
    uint32_t source; /* a node type, as is the next */
    uint32_t target;
    uint32_t rank; /* which of a node's rows it is */
};

/* Its pointers are memory that the device's kernels can read. */
struct sf_topology {
    uint32_t node_count;
    uint32_t node_type_count;
    uint32_t row_count;
    uint32_t feature_slot_count;
    uint64_t edge_count;
    const struct sf_node_type *node_types;
    const uint64_t *row_starts; /* [row_count + 1] */
    const uint32_t *targets;
    const float *weights; /* finite and not negative; NULL when no file has any */
    /* With in-edges only: each edge's place among those in its type's files. An added reverse has
     * its original's, and a merged edge the first's. */
    const uint32_t *edge_ids;
    const uint64_t *ids; /* each node's in the files; NULL when they are strings */
    /* [node_count * feature_slot_count + 1], node after node. Both are NULL without slots. */
    const uint64_t *feature_starts;
    const uint64_t *feature_values;
};

SF_SHARED uint32_t sf_type_of_node(const struct sf_topology *graph, uint32_t node)
{
    uint32_t type = 0;
    for (uint32_t count = graph->node_type_count; count > 1; count -= count / 2)
        type += graph->node_types[type + count / 2].first_node <= node ? count / 2 : 0;
    return type;
}

SF_SHARED uint32_t sf_first_row_of(struct sf_node_type type, uint32_t node)
{
    return type.first_row + (node - type.first_node) * type.rows_per_node;
}

#endif
