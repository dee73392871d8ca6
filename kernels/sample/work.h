/* A sampling job's scratch memory. Each array has an equal part for each batch. */
#ifndef SF_KERNELS_SAMPLE_WORK_H
#define SF_KERNELS_SAMPLE_WORK_H

#include "kernels/sample/picks.h"
#include "kernels/sample/sample.h"

/* The nodes of one type, in the order in which they were found. */
struct sf_node_list {
    uint32_t *nodes;
    uint32_t *lengths; /* as written to the place */
    uint32_t room;
    uint32_t counts_at; /* among a batch's counts: that of its seeds, and then those of its hops */
};

/* Seeds, or the edges of one type, hop after hop. */
struct sf_edge_list {
    uint64_t *positions; /* among the graph's edges */
    uint32_t *owners;    /* the numbers of the nodes that they were drawn for */
    uint32_t *reached;   /* a node's number plus SF_NUMBERED, or else its cell of the table */
    uint32_t room;
    uint32_t counts_at;
};

#define SF_NUMBERED 0x80000000U

struct sf_sample_work {
    struct sf_topology graph;
    const uint64_t *masses;
    struct sf_sample_batch *batches;
    /* A node in the high half of each cell, and in the low half its number or a claim to one. */
    uint64_t *table;
    uint32_t cells;
    uint32_t *counts; /* as the totals, but 0 for a hop that has too little room */
    uint64_t *totals;
    uint32_t total_count;
    uint32_t *written; /* each batch's nodes, of the types that fit their rooms in its place */

    /* These serve one hop along one edge type at a time. */
    uint64_t *edges_before;   /* each node of the frontier's */
    uint64_t *repeats_before; /* each edge's: those that found no new node */
    uint32_t *found;
    uint32_t *first_numbers; /* that its new nodes get */
};

SF_SHARED uint32_t sf_node_counts_at(const struct sf_sample_rules *rules, uint32_t node_type)
{
    return node_type * (rules->hops + 1);
}

SF_SHARED uint32_t sf_edge_counts_at(const struct sf_sample_rules *rules, uint32_t edge_type)
{
    return sf_node_counts_at(rules, rules->graph.node_type_count) + edge_type * rules->hops;
}

SF_SHARED uint32_t *sf_counts_of(const struct sf_sample_work *work, uint32_t batch, uint32_t at)
{
    return work->counts + (uint64_t)batch * work->total_count + at;
}

SF_SHARED uint32_t sf_sum_of(const uint32_t *counts, uint32_t count)
{
    uint32_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += counts[i];
    return sum;
}

SF_SHARED void sf_report(const struct sf_sample_work *work, uint32_t batch, uint32_t at,
                         uint64_t total)
{
    work->totals[(uint64_t)batch * work->total_count + at] = total;
}

SF_SHARED uint64_t *sf_table_of(const struct sf_sample_work *work, uint32_t batch)
{
    return work->table + (uint64_t)batch * work->cells;
}

/* Which batch an element of a step belongs to, and which of that batch's it is. */
struct sf_part {
    uint32_t batch;
    uint32_t at;
};

SF_SHARED struct sf_part sf_part_of(uint64_t index, uint32_t per_batch)
{
    struct sf_part part = { (uint32_t)index / per_batch, (uint32_t)index % per_batch };
    return part;
}

#endif
