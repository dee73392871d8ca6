/* Graphs and nodes in a caller's own arrays, of which nothing is trusted. */
#ifndef SF_KERNELS_GRAPH_GIVEN_H
#define SF_KERNELS_GRAPH_GIVEN_H

#include "kernels/arrays/integers.h"
#include "kernels/graph/topology.h"
#include "kernels/graph/work.h"

#define SF_MAX_GIVEN_NODES ((uint64_t)1 << 31)
#define SF_MAX_GIVEN_EDGES SF_MAX_NODES
#define SF_NO_FAULT UINT64_MAX

/* One end of every edge: its node, or else where each node's edges start, and one more. */
struct sf_given_ends {
    struct sf_integers numbers;
    bool are_offsets;
};

struct sf_given_edges {
    uint32_t node_count;
    uint32_t count;
    struct sf_given_ends sources;
    struct sf_given_ends targets;
    const float *weights; /* may be NULL */
};

/*
 * A graph of in-edges in the work's memory, whose edge ids are places in the arrays; or -EINVAL,
 * naming their first fault. It has a node even if they have none.
 */
struct sf_topology sf_in_edges_of(struct sf_work *work, const struct sf_given_edges *given);

/* The out-edges of such a graph. */
struct sf_topology sf_out_edges_of(struct sf_work *work, const struct sf_topology *in_edges);

/* Copies nodes. Past their count, and for one outside the graph, it writes `filler`. */
struct sf_node_taking {
    struct sf_integers from;
    uint64_t count;
    uint32_t node_count;
    uint32_t filler;
    uint32_t *to;
    uint32_t stride;
    uint64_t *first_fault; /* SF_NO_FAULT, until it is the first place of a node outside */
};

/* Writes `room` nodes. It does not wait. */
int sf_take_given_nodes(struct sf_device *device, struct sf_stream *stream,
                        const struct sf_node_taking *taking, uint64_t room, struct sf_error *err);

/* Fails, naming that node as `what` and its place. The nodes have been taken. */
int sf_refuse_given_node(struct sf_device *device, const struct sf_node_taking *taking,
                         const char *what, uint64_t place, struct sf_error *err);

/* Replaces each place with the id that stands there. It does not wait. */
int sf_give_ids(struct sf_device *device, struct sf_stream *stream, struct sf_integers ids,
                int64_t *places, uint64_t count, struct sf_error *err);

#endif
