/* What a trainer is told of a graph. */
#ifndef SF_PRODUCER_GRAPH_SUMMARY_H
#define SF_PRODUCER_GRAPH_SUMMARY_H

#include "producer/graph/graph.h"

/* A sealed memfd with an sf_graph_summary, the caller's to close. */
int sf_graph_seal_summary(const struct sf_graph *graph, bool gives_original_ids, int *fd,
                          struct sf_error *err);

#endif
