/* The steps of one hop along one edge type, in the order in which they run. Seeds share the last.
 */
#ifndef SF_KERNELS_SAMPLE_HOP_STEPS_H
#define SF_KERNELS_SAMPLE_HOP_STEPS_H

#include "kernels/arrays/each.h"
#include "kernels/sample/numbering.h"

/* Up to this many picks are one thread's work. */
enum { SF_FEW_PICKS = 128 };

struct sf_sample_hop {
    struct sf_sample_work work;
    struct sf_hidden hidden;
    struct sf_node_type type; /* of the frontier, or of the seeds */
    struct sf_node_list frontier;
    struct sf_node_list neighbors;
    struct sf_edge_list edges;
    const uint32_t *seeds; /* NULL for edges */
    uint32_t rank;
    uint32_t fanout;
    uint32_t hop;   /* from 0 */
    uint32_t depth; /* of the nodes that it finds; 0 for seeds */
    uint32_t frontier_room;
    uint32_t room;
};

/* Opens the element function of a step whose arguments are the hop. */
#define SF_HOP_STEP(name, per_batch)                                                               \
    struct name {                                                                                  \
        struct sf_sample_hop hop;                                                                  \
    };                                                                                             \
    SF_EACH_DECLARE(name)                                                                          \
    SF_SHARED void name##_on(const struct sf_sample_hop *hop, const struct sf_sample_work *work,   \
                             struct sf_part part, uint64_t i);                                     \
    SF_SHARED void name##_at(const struct name *step, uint64_t i)                                  \
    {                                                                                              \
        name##_on(&step->hop, &step->hop.work, sf_part_of(i, step->hop.per_batch), i);             \
    }                                                                                              \
    SF_SHARED void name##_on(const struct sf_sample_hop *hop, const struct sf_sample_work *work,   \
                             struct sf_part part, uint64_t i)

/* The number of the frontier's node, or SF_NO_NODE past its end. */
SF_SHARED uint32_t sf_frontier_number(const struct sf_sample_hop *hop, struct sf_part part)
{
    const uint32_t *counts = sf_counts_of(&hop->work, part.batch, hop->frontier.counts_at);
    return part.at < counts[hop->hop] ? sf_sum_of(counts, hop->hop) + part.at : SF_NO_NODE;
}

SF_SHARED struct sf_choice_of_edges sf_choice_of(const struct sf_sample_hop *hop, uint32_t batch,
                                                 uint32_t number)
{
    uint32_t node = hop->frontier.nodes[(uint64_t)batch * hop->frontier.room + number];
    return sf_choice_in_row(&hop->work.graph, sf_hidden_in(hop->hidden, batch),
                            sf_first_row_of(hop->type, node) + hop->rank);
}

/* Where the hop starts in the batch's list of edges. */
SF_SHARED uint64_t sf_first_edge_of(const struct sf_sample_hop *hop, uint32_t batch)
{
    return (uint64_t)batch * hop->edges.room +
           sf_sum_of(sf_counts_of(&hop->work, batch, hop->edges.counts_at), hop->hop);
}

SF_SHARED uint32_t sf_edges_in_hop(const struct sf_sample_hop *hop, uint32_t batch)
{
    return hop->seeds ? hop->room : sf_counts_of(&hop->work, batch, hop->edges.counts_at)[hop->hop];
}

SF_HOP_STEP(sf_count_picks, frontier_room)
{
    uint32_t number = sf_frontier_number(hop, part);
    work->edges_before[i] =
        number == SF_NO_NODE ? 0 : sf_min(sf_choice_of(hop, part.batch, number).shown, hop->fanout);
}

/* Whether sf_pick_edges leaves a node's picks to sf_pick_many_edges. */
SF_SHARED bool sf_has_many_picks(const struct sf_sample_hop *hop, uint32_t shown)
{
    return sf_min(shown, hop->fanout) > SF_FEW_PICKS && !(hop->work.masses && shown > hop->fanout);
}

/* Once `edges_before` has been summed. */
SF_HOP_STEP(sf_pick_edges, frontier_room)
{
    const uint64_t *before = work->edges_before + i - part.at;
    uint64_t total = before[hop->frontier_room] - before[0];
    if (part.at == 0) {
        sf_report(work, part.batch, hop->edges.counts_at + hop->hop, total);
        sf_counts_of(work, part.batch, hop->edges.counts_at)[hop->hop] =
            total <= hop->room ? (uint32_t)total : 0;
    }
    uint32_t wanted = (uint32_t)(before[part.at + 1] - before[part.at]);
    if (wanted == 0 || total > hop->room)
        return;
    uint32_t number = sf_frontier_number(hop, part);
    const struct sf_choice_of_edges choice = sf_choice_of(hop, part.batch, number);
    if (sf_has_many_picks(hop, choice.shown))
        return;
    uint64_t first = sf_first_edge_of(hop, part.batch) + before[part.at] - before[0];
    uint64_t *picks = hop->edges.positions + first;
    uint64_t key = work->batches[part.batch].key;
    if (wanted == choice.shown)
        for (uint32_t k = 0; k < wanted; k++)
            picks[k] = sf_edge_with_ticket(&choice, NULL, k);
    else if (work->masses)
        sf_pick_by_weight(choice, work->masses, key, wanted, picks);
    else
        sf_pick_uniformly(&choice, key, wanted, picks);
    for (uint32_t k = 0; k < wanted; k++)
        hop->edges.owners[first + k] = number;
}

/* A hub's edges are shared among threads. */
SF_HOP_STEP(sf_pick_many_edges, room)
{
    if (part.at >= sf_edges_in_hop(hop, part.batch))
        return;
    const uint64_t *before = work->edges_before + (uint64_t)part.batch * hop->frontier_room;
    struct sf_part owner = { part.batch,
                             sf_find_wide_run(before, hop->frontier_room, before[0] + part.at) };
    if (before[owner.at + 1] - before[owner.at] <= SF_FEW_PICKS)
        return;
    uint32_t number = sf_frontier_number(hop, owner);
    const struct sf_choice_of_edges choice = sf_choice_of(hop, part.batch, number);
    if (!sf_has_many_picks(hop, choice.shown))
        return;
    uint32_t rank = (uint32_t)(before[0] + part.at - before[owner.at]);
    if (choice.shown > hop->fanout)
        rank = sf_pick_among_many(choice.row, choice.shown, work->batches[part.batch].key, rank);
    uint64_t at = sf_first_edge_of(hop, part.batch) + part.at;
    hop->edges.positions[at] = sf_edge_with_ticket(&choice, NULL, rank);
    hop->edges.owners[at] = number;
}

/* A core would wait out each miss behind the atomic operation before it. */
SF_SHARED void sf_fetch_ahead(const struct sf_sample_hop *hop, uint32_t batch,
                              const uint64_t *positions, uint32_t left)
{
#ifndef __CUDA_ARCH__
    enum { AHEAD = 24 };
    const uint32_t *targets = hop->work.graph.targets;
    if (left <= 2 * AHEAD)
        return;
    __builtin_prefetch(targets + positions[2 * AHEAD]);
    __builtin_prefetch(
        sf_table_of(&hop->work, batch) + sf_home_cell(&hop->work, targets[positions[AHEAD]]), 1);
#endif
}

/* Once `repeats_before` has been cleared. */
SF_HOP_STEP(sf_claim_nodes, room)
{
    if (part.at == 0)
        work->first_numbers[part.batch] =
            sf_sum_of(sf_counts_of(work, part.batch, hop->neighbors.counts_at), hop->depth + 1);
    uint32_t count = sf_edges_in_hop(hop, part.batch);
    if (part.at >= count)
        return;
    uint64_t at = sf_first_edge_of(hop, part.batch) + part.at;
    uint32_t node = hop->seeds ? hop->seeds[i] : work->graph.targets[hop->edges.positions[at]];
    if (!hop->seeds) {
        sf_fetch_ahead(hop, part.batch, hop->edges.positions + at, count - part.at);
    } else if (node - hop->type.first_node >= hop->type.node_count) {
        work->repeats_before[i] = 1;
        return;
    }
    work->found[i] = node;
    hop->edges.reached[at] = sf_claim_node(work, part, node, work->repeats_before + i - part.at);
}

/* Once `repeats_before` has been summed. */
SF_HOP_STEP(sf_number_nodes, room)
{
    const uint64_t *before = work->repeats_before + i - part.at;
    uint32_t count = sf_edges_in_hop(hop, part.batch);
    if (part.at == 0) {
        uint32_t *found = sf_counts_of(work, part.batch, hop->neighbors.counts_at) + hop->depth;
        *found += count - (uint32_t)(before[count] - before[0]);
        sf_report(work, part.batch, hop->neighbors.counts_at + hop->depth, *found);
    }
    if (part.at >= count || before[part.at + 1] != before[part.at])
        return;
    uint32_t number =
        work->first_numbers[part.batch] + part.at - (uint32_t)(before[part.at] - before[0]);
    uint32_t *reached = hop->edges.reached + sf_first_edge_of(hop, part.batch) + part.at;
    hop->neighbors.nodes[(uint64_t)part.batch * hop->neighbors.room + number] = work->found[i];
    sf_table_of(work, part.batch)[*reached] = sf_cell_of(work->found[i], number);
    *reached = SF_NUMBERED + number;
}

#define SF_SAMPLE_HOP_STEPS(STEP)                                                                  \
    STEP(sf_count_picks)                                                                           \
    STEP(sf_pick_edges)                                                                            \
    STEP(sf_pick_many_edges)                                                                       \
    STEP(sf_claim_nodes)                                                                           \
    STEP(sf_number_nodes)

#endif
