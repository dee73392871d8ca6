/* What a walk's rules are worked out from. */
#ifndef SF_KERNELS_WALK_TABLES_H
#define SF_KERNELS_WALK_TABLES_H

#include "kernels/graph/work.h"
#include "kernels/walk/rules.h"

struct sf_hop_table;

/* node2vec's p and q are from SF_LEAST_BIAS to SF_MOST_BIAS. */
struct sf_walk_bias sf_walk_bias_of(double p, double q);

uint32_t sf_block_mask_for(const struct sf_topology *graph);

/* With the links and aliases that its rules ask for, up to the edge `end`. It does not wait. */
int sf_fill_hop_table(struct sf_device *device, struct sf_stream *stream,
                      const struct sf_hop_table *of, uint64_t end, struct sf_error *err);

/*
 * For walks along any edge of a graph without types, with their tables in the work's memory. The
 * caller adds the length, the bias and the starts.
 */
struct sf_walk_rules sf_plain_walk_rules(struct sf_work *work, const struct sf_topology *graph,
                                         bool is_weighted);

#endif
