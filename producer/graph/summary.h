/* What a trainer is told of a graph. */
#ifndef SF_PRODUCER_GRAPH_SUMMARY_H
#define SF_PRODUCER_GRAPH_SUMMARY_H

#include "producer/graph/graph.h"

/*
 * A sealed memfd with an sf_graph_summary, the caller's to close. It tells of features and labels,
 * and so loads them, unless `means` is NULL.
 */
int sf_graph_seal_summary(struct sf_graph *graph, const struct sf_graph_config *config,
                          const struct sf_index_means *means, int *fd, struct sf_error *err);

#endif
