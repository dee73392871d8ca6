/* Reads a list of nodes into host memory: an id a line, or an array of ids, or a mask. */
#ifndef SF_PRODUCER_GRAPH_NODE_LIST_H
#define SF_PRODUCER_GRAPH_NODE_LIST_H

#include "producer/graph/node_files.h"

/* The caller sets the first two, and frees `nodes` whatever the outcome. */
struct sf_node_list {
    const struct sf_node_finder *finder;
    uint32_t type;
    uint32_t *nodes;
    size_t count;
    size_t capacity;
    uint64_t fingerprint;
};

int sf_node_list_read(const struct sf_node_files *files, const struct sf_device *host,
                      struct sf_node_list *list, struct sf_error *err);

#endif
