/* A caller's graph, and what sampling it and walking it share. */
#ifndef SF_CONSUMER_ADJACENCY_H
#define SF_CONSUMER_ADJACENCY_H

#include "consumer/operation.h"
#include "kernels/graph/given.h"
#include "kernels/sample/sample.h"
#include "kernels/walk/walk.h"
#include "slotfeed_adjacency.h"

/* All but the first are made when first needed. */
enum sf_adjacency_part {
    SF_IN_EDGES,
    SF_WEIGHTY_EDGES,
    SF_OUT_EDGES,
    SF_UNIFORM_WALKS,
    SF_WEIGHTED_WALKS,
    SF_ADJACENCY_PARTS
};

/* The rooms that calls with like arguments have learnt. */
struct sf_sample_habit {
    struct sf_sample_rules rules;
    uint32_t fanouts[SF_MAX_SAMPLED_HOPS];
    struct sf_sampling sampling; /* zeroed while it is free */
    uint64_t last_use;
};

enum { SF_SAMPLE_HABITS = 8 };

struct sf_adjacency_tables {
    struct sf_sample_batch to_draw;
    uint64_t first_fault;
    uint64_t totals[2 * SF_MAX_SAMPLED_HOPS + 1];
    /* An earlier call's kernels may still use these, until this call has waited. */
    struct sf_sample_batch to_write;
    uint64_t walk_nodes;
};

/* Device memory for a call. A small one is kept for the next, which allocating would slow down. */
struct sf_adjacency_buffer {
    void *memory;
    uint64_t bytes;
};

struct slotfeed_adjacency {
    struct sf_operation operation;
    struct sf_adjacency_tables *tables;       /* pinned */
    struct sf_work parts[SF_ADJACENCY_PARTS]; /* each holds its memory; zeroed until it is made */
    struct sf_adjacency_buffer given_nodes;
    struct sf_adjacency_buffer scratch;
    uint32_t node_count;
    struct sf_integers edge_ids;
    struct sf_node_type node_type;
    struct sf_topology in_edges;
    struct sf_topology weighty_edges;
    const uint64_t *masses;
    struct sf_topology out_edges;
    struct sf_walk_rules uniform_walks;
    struct sf_walk_rules weighted_walks;
    struct sf_sample_habit habits[SF_SAMPLE_HABITS];
    uint64_t samples;
};

/* Calls `make`, unless the part is there. */
int sf_adjacency_need(struct slotfeed_adjacency *graph, enum sf_adjacency_part part,
                      void (*make)(struct slotfeed_adjacency *graph, struct sf_work *work),
                      struct sf_error *err);

/* One call, while it is its turn. */
struct sf_adjacency_turn {
    struct slotfeed_adjacency *graph;
    const struct slotfeed_adjacency_call *call;
    struct sf_device *device;
    struct sf_stream *stream;
    bool is_weighted;
    struct sf_node_taking nodes;
    bool holds_lock;
    struct sf_error err;
};

/* sf_adjacency_end() must follow, whatever the outcome. It gives what the public call returns. */
int sf_adjacency_begin(struct sf_adjacency_turn *turn, struct slotfeed_adjacency *graph,
                       const struct slotfeed_adjacency_call *call);
int sf_adjacency_end(struct sf_adjacency_turn *turn, int rc, struct slotfeed_error *err);

/* Into turn->nodes.to, with `filler` up to `room` and for those that the next will refuse. */
int sf_adjacency_take_nodes(struct sf_adjacency_turn *turn, uint64_t room, uint32_t filler);
/* Waits for the stream, and refuses a node outside the graph, calling it `what`. */
int sf_adjacency_wait(struct sf_adjacency_turn *turn, const char *what);
/* The same, for one who knows otherwise that the nodes have been taken. */
int sf_adjacency_check_nodes(struct sf_adjacency_turn *turn, const char *what);

/* Makes the graph's scratch this large. What it held may be lost. */
int sf_adjacency_need_scratch(struct sf_adjacency_turn *turn, uint64_t bytes);
/* The caller's block, and the address that kernels know it by. */
int sf_adjacency_allocate(struct sf_adjacency_turn *turn, uint64_t bytes, uint8_t **block,
                          uint8_t **place);

#endif
