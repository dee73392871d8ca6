/* Makes nodes of the ids in a graph's features and labels, without parsing their values. */
#ifndef SF_PRODUCER_GRAPH_NAMED_NODES_H
#define SF_PRODUCER_GRAPH_NAMED_NODES_H

#include "kernels/graph/draft.h"
#include "producer/graph/inputs.h"

/* Sets draft->work->rc. Two strings with one hash are -EAGAIN. */
void sf_add_named_nodes(const struct sf_graph_config *config, const struct sf_index_means *means,
                        struct sf_draft *draft);

#endif
