/* How a trainer sees a batch of walks: its tensors, and its slots, which are views of those. */
#ifndef SF_PRODUCER_WALKS_LAYOUT_H
#define SF_PRODUCER_WALKS_LAYOUT_H

#include "kernels/walk/walk.h"
#include "producer/graph/graph.h"
#include "shm/catalogue.h"
#include "shm/ring.h"

/* The caller frees its tensors and fields, whatever the outcome. */
int sf_walk_catalogue(const struct sf_walk_contents *contents, const struct sf_graph *graph,
                      struct sf_catalogue *out, struct sf_error *err);

/* Fills in the tensors and ranges of batch number `batch` of a finished job. The catalogue is the
 * walks', or one that starts as theirs. */
void sf_walk_describe_batch(const struct sf_catalogue *catalogue, const struct sf_walk_job *job,
                            uint32_t batch, uint64_t place_at, struct sf_entry *entry);

#endif
