/* The element functions of view.h. */
#ifndef SF_KERNELS_SAMPLE_VIEW_STEPS_H
#define SF_KERNELS_SAMPLE_VIEW_STEPS_H

#include "kernels/arrays/atomics.h"
#include "kernels/arrays/each.h"
#include "kernels/sample/picks.h"
#include "kernels/sample/view.h"

/* For each seed, as are the next three. */
struct sf_key_seeds {
    struct sf_seed_list list;
    uint64_t *keys;
    uint32_t *places;
};

SF_SHARED void sf_key_seeds_at(const struct sf_key_seeds *step, uint64_t i)
{
    uint32_t source = sf_listed_end(&step->list, (uint32_t)i, false);
    uint32_t target = sf_listed_end(&step->list, (uint32_t)i, true);
    step->keys[i] = (sf_max(source, target) - sf_min(source, target)) * ((uint64_t)1 << 32) +
                    sf_min(source, target);
    step->places[i] = (uint32_t)i;
}
SF_EACH_DECLARE(sf_key_seeds)

struct sf_find_first_seeds {
    const uint64_t *keys; /* sorted */
    const uint32_t *places;
    uint32_t *firsts; /* by place: where the same seed stands first */
    uint64_t *is_first;
};

SF_SHARED void sf_find_first_seeds_at(const struct sf_find_first_seeds *step, uint64_t i)
{
    const uint64_t *keys = step->keys;
    uint64_t first = keys[0] == keys[i] ? 0
                     : keys[i - 1] != keys[i]
                         ? i
                         : sf_find_wide_run(keys, (uint32_t)i, keys[i] - 1) + 1;
    step->firsts[step->places[i]] = step->places[first];
    step->is_first[step->places[i]] = first == i;
}
SF_EACH_DECLARE(sf_find_first_seeds)

struct sf_mark_seeds {
    const uint32_t *firsts;
    const uint64_t *distinct_before;
    struct sf_permutation order; /* zeroed for the list's own */
    uint64_t from;
    uint64_t to;
    bool is_inverted;
    uint64_t *marks;
};

SF_SHARED void sf_mark_seeds_at(const struct sf_mark_seeds *step, uint64_t i)
{
    uint32_t rank = (uint32_t)step->distinct_before[step->firsts[i]];
    rank = step->order.count ? sf_permute(&step->order, rank) : rank;
    step->marks[i] = (rank >= step->from && rank < step->to) != step->is_inverted;
}
SF_EACH_DECLARE(sf_mark_seeds)

/* For each mark, once they are summed. */
struct sf_list_marks {
    const uint64_t *marks_before;
    uint32_t *places;
    const uint32_t *ids; /* may be NULL, and then so is the next */
    uint64_t *keys;
};

SF_SHARED void sf_list_marks_at(const struct sf_list_marks *step, uint64_t i)
{
    uint64_t at = step->marks_before[i];
    if (at == step->marks_before[i + 1])
        return;
    step->places[at] = (uint32_t)i;
    if (step->ids)
        step->keys[at] = step->ids[i];
}
SF_EACH_DECLARE(sf_list_marks)

/* For each edge. */
struct sf_set_marks {
    const float *weights; /* NULL to mark all */
    uint64_t *marks;
};

SF_SHARED void sf_set_marks_at(const struct sf_set_marks *step, uint64_t i)
{
    step->marks[i] = !step->weights || step->weights[i] > 0;
}
SF_EACH_DECLARE(sf_set_marks)

/* For each link. */
struct sf_clear_marks {
    struct sf_topology graph;
    struct sf_rows_of_type rows;
    struct sf_seed_list links;
    bool is_reverse;
    uint64_t *marks;
};

SF_SHARED void sf_clear_marks_at(const struct sf_clear_marks *step, uint64_t i)
{
    uint32_t place = sf_place_in_list(&step->links, i);
    uint32_t target = sf_listed_end(&step->links, place, !step->is_reverse);
    struct sf_edge_run run = sf_edges_from(
        &step->graph, sf_first_row_of(step->rows.target_type, target) + step->rows.rank,
        sf_listed_end(&step->links, place, step->is_reverse));
    /* Where a link repeats, whoever clears a mark goes on to the next. */
    bool has_weights = step->graph.weights != NULL;
    for (uint64_t edge = run.first; edge < run.first + run.count; edge++)
        if (!sf_atomic_replace(&step->marks[edge], 1, 0) &&
            !(has_weights && step->graph.weights[edge] == 0))
            return;
}
SF_EACH_DECLARE(sf_clear_marks)

/* Counts from the type's first row, and so wraps around before it. */
SF_SHARED uint32_t sf_row_of_edge(const struct sf_topology *graph, struct sf_node_type type,
                                  uint64_t edge)
{
    return sf_find_wide_run(graph->row_starts, graph->row_count, edge) - type.first_row;
}

/* For each edge. */
struct sf_keep_marks_of_type {
    struct sf_topology graph;
    struct sf_rows_of_type rows;
    uint64_t *marks;
};

SF_SHARED void sf_keep_marks_of_type_at(const struct sf_keep_marks_of_type *step, uint64_t i)
{
    struct sf_node_type type = step->rows.target_type;
    uint32_t row = sf_row_of_edge(&step->graph, type, i);
    step->marks[i] &=
        row / type.rows_per_node < type.node_count && row % type.rows_per_node == step->rows.rank;
}
SF_EACH_DECLARE(sf_keep_marks_of_type)

/* For each of `edges`. */
struct sf_link_ends {
    struct sf_topology graph;
    struct sf_node_type type;
    const uint32_t *edges;
    uint32_t *links;
};

SF_SHARED void sf_link_ends_at(const struct sf_link_ends *step, uint64_t i)
{
    step->links[2 * i] = step->graph.targets[step->edges[i]];
    step->links[2 * i + 1] =
        step->type.first_node +
        sf_row_of_edge(&step->graph, step->type, step->edges[i]) / step->type.rows_per_node;
}
SF_EACH_DECLARE(sf_link_ends)

/* For each edge or row, whichever there are more of, and one more. */
struct sf_copy_edges {
    struct sf_topology from;
    struct sf_topology to;
    const uint64_t *marks_before;
};

SF_SHARED void sf_copy_edges_at(const struct sf_copy_edges *step, uint64_t i)
{
    const struct sf_topology *from = &step->from;
    if (i <= from->row_count)
        ((uint64_t *)step->to.row_starts)[i] = step->marks_before[from->row_starts[i]];
    if (i >= from->edge_count || step->marks_before[i] == step->marks_before[i + 1])
        return;
    uint64_t at = step->marks_before[i];
    ((uint32_t *)step->to.targets)[at] = from->targets[i];
    ((uint32_t *)step->to.edge_ids)[at] = from->edge_ids[i];
    if (from->weights)
        ((float *)step->to.weights)[at] = from->weights[i];
}
SF_EACH_DECLARE(sf_copy_edges)

/* For each row. */
struct sf_weigh_row {
    struct sf_topology graph;
    uint64_t *masses;
};

SF_SHARED void sf_weigh_row_at(const struct sf_weigh_row *step, uint64_t row)
{
    struct sf_edge_run run = sf_edges_of_rows(&step->graph, (uint32_t)row, 1);
    const float *weights = step->graph.weights + run.first;
    float heaviest = 0;
    for (uint32_t edge = 0; edge < run.count; edge++)
        heaviest = weights[edge] > heaviest ? weights[edge] : heaviest;
    /* As fine as the row's sum allows, since light edges compete once the heavy ones are taken. */
    double scale = 0x1p62 / ((double)heaviest * run.count + !run.count);
    for (uint32_t edge = 0; edge < run.count; edge++)
        step->masses[run.first + edge] = (uint64_t)ceil(weights[edge] * scale);
}
SF_EACH_DECLARE(sf_weigh_row)

#define SF_SAMPLE_VIEW_STEPS(STEP)                                                                 \
    STEP(sf_key_seeds)                                                                             \
    STEP(sf_find_first_seeds)                                                                      \
    STEP(sf_mark_seeds)                                                                            \
    STEP(sf_list_marks)                                                                            \
    STEP(sf_set_marks)                                                                             \
    STEP(sf_clear_marks)                                                                           \
    STEP(sf_keep_marks_of_type)                                                                    \
    STEP(sf_link_ends)                                                                             \
    STEP(sf_copy_edges)                                                                            \
    STEP(sf_weigh_row)

#endif
