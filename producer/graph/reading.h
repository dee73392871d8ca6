/* Puts a graph's files into a draft. */
#ifndef SF_PRODUCER_GRAPH_READING_H
#define SF_PRODUCER_GRAPH_READING_H

#include "kernels/graph/draft.h"
#include "producer/graph/inputs.h"
#include "shm/limits.h"

/* The settings' node types, and then any that only node files have. */
struct sf_node_type_names {
    char names[SF_MAX_NODE_TYPES][SF_NAME_BYTES];
    uint32_t count;
    uint32_t most;
};

void sf_node_type_names_init(struct sf_node_type_names *types,
                             const struct sf_graph_config *config);

/* Sets draft->work->rc. Two strings with one hash are -EAGAIN: try another seed. */
void sf_graph_read(const struct sf_graph_inputs *inputs, const struct sf_index_means *means,
                   struct sf_node_type_names *types, struct sf_draft *draft);

#endif
