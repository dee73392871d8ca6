/* A graph's types and counts, sent as a sealed memfd. */
#ifndef SF_SHM_GRAPH_SUMMARY_H
#define SF_SHM_GRAPH_SUMMARY_H

#include <stdint.h>

#include "shm/limits.h"

struct sf_rows_summary {
    uint32_t ndim; /* 0: there are none */
    uint32_t dtype;
    uint64_t width;
};

struct sf_type_summary {
    char name[SF_NAME_BYTES];
    uint64_t count;
    uint32_t first_node; /* of a node type */
    uint32_t source;     /* of an edge type, as is the next */
    uint32_t target;
    uint32_t has_class_names; /* of a node type, as are the rest */
    uint64_t class_count;
    struct sf_rows_summary features;
    struct sf_rows_summary labels;
};

struct sf_graph_summary {
    uint64_t node_count;
    uint64_t edge_count;
    uint32_t node_type_count;
    uint32_t edge_type_count;
    uint32_t has_string_ids;
    uint32_t gives_original_ids;
    /* Of nodes, then of edges. The names of all classes follow, each with a NUL. */
    struct sf_type_summary types[];
};

static inline uint64_t sf_graph_summary_bytes(uint64_t node_types, uint64_t edge_types)
{
    return sizeof(struct sf_graph_summary) +
           (node_types + edge_types) * sizeof(struct sf_type_summary);
}

#endif
