/* A graph in the making, in the memory of an sf_work. Files add to it in their order. */
#ifndef SF_KERNELS_GRAPH_DRAFT_H
#define SF_KERNELS_GRAPH_DRAFT_H

#include "kernels/graph/id_steps.h"
#include "kernels/graph/topology.h"
#include "kernels/graph/work.h"

/* Neighbouring edges of one type. */
struct sf_edge_run {
    uint32_t type;
    uint64_t first;
    uint64_t count;
};

struct sf_draft {
    struct sf_work *work;
    bool has_strings;
    struct sf_id_table table;
    struct sf_id_piece piece;
    struct sf_reading_state state; /* the host's copy */

    uint64_t *pairs; /* a source's number, then its target's */
    float *weights;  /* NULL until a file has some */
    uint64_t edge_count;
    uint64_t expected_edges; /* a guess, which saves growing */
    struct sf_edge_run *runs;
    size_t run_count;
    size_t run_capacity;

    /* The lines of node files, where there are slots. */
    uint32_t slot_count;
    uint64_t line_count;
    uint32_t *line_nodes;
    uint8_t *line_types;
    uint64_t *slot_lengths;
    uint64_t *slot_values;
    uint64_t value_count;
};

/* `most_types` is of nodes. Another `seed` gives strings other hashes. */
void sf_draft_start(struct sf_draft *draft, struct sf_work *work, uint32_t most_types,
                    bool has_strings, uint64_t seed);
void sf_draft_end(struct sf_draft *draft);

/* Makes draft->piece room for `count` ids, and forgets any fault. */
void sf_draft_start_piece(struct sf_draft *draft, uint64_t count);
/* Makes the piece's ids known. `text_bytes` is no less than their strings take. */
void sf_draft_add_ids(struct sf_draft *draft, uint64_t count, uint64_t text_bytes);
/* Writes their numbers. Returns whether the piece is sound; if not, see draft->state.fault. */
bool sf_draft_find_ids(struct sf_draft *draft, uint64_t count, uint32_t *numbers);
/* The same answer for the steps so far. */
bool sf_draft_check(struct sf_draft *draft);

/* Adds edges for the caller to write, with their weights if it has them. Gives the first. */
uint64_t sf_draft_add_edges(struct sf_draft *draft, uint32_t type, uint64_t count,
                            bool has_weights);

enum sf_merging { SF_MERGE_NOTHING, SF_MERGE_ADDING, SF_MERGE_TO_FIRST };

/* What to make of a draft. Finishing fills in the arrays of types, which are host memory. */
struct sf_graph_plan {
    uint32_t node_type_count;
    struct sf_node_type *node_types;
    uint32_t edge_type_count;
    struct sf_edge_type *edge_types; /* with their ends set */
    const uint32_t *reverse_types;   /* NULL unless it is to be symmetric */
    enum sf_merging merging;
    uint64_t *edge_counts;
    bool is_incoming;           /* rows are to hold in-edges, with their ids */
    const uint64_t *slot_salts; /* NULL unless the node slots are salted */
};

/* Its arrays are the work's. */
struct sf_finished_graph {
    struct sf_topology topology;
    uint64_t feature_value_count;
    uint64_t *names; /* for strings, malloc'd: node_count + 1 offsets, then the text */
    uint64_t name_bytes;
    bool has_colliding_ids;
    /* UINT64_MAX, or one with slots on two lines. The draft then keeps its `line_nodes`. */
    uint64_t repeated_node;
};

/* In this order. The first makes nodes of all the draft's numbers. */
void sf_draft_finish_nodes(struct sf_draft *draft, const struct sf_graph_plan *plan,
                           struct sf_finished_graph *out);
void sf_draft_finish_edges(struct sf_draft *draft, const struct sf_graph_plan *plan,
                           struct sf_finished_graph *out);

#endif
