/* The steps that check and copy a caller's arrays. */
#ifndef SF_KERNELS_GRAPH_GIVEN_STEPS_H
#define SF_KERNELS_GRAPH_GIVEN_STEPS_H

#include "kernels/graph/given.h"
#include "kernels/graph/row_steps.h"

struct sf_copy_given_nodes {
    struct sf_node_taking of;
};

SF_SHARED void sf_copy_given_nodes_at(const struct sf_copy_given_nodes *step, uint64_t i)
{
    const struct sf_node_taking *of = &step->of;
    uint64_t node = i < of->count ? (uint64_t)sf_integer_at(of->from, i) : UINT64_MAX;
    of->to[i * of->stride] = node < of->node_count ? (uint32_t)node : of->filler;
    if (node >= of->node_count && i < of->count)
        sf_atomic_lower(of->first_fault, i);
}

/* For each node, and one more. */
struct sf_copy_given_offsets {
    struct sf_integers from;
    uint32_t node_count;
    uint32_t edge_count;
    uint64_t *to;
    uint64_t *first_fault;
};

SF_SHARED void sf_copy_given_offsets_at(const struct sf_copy_given_offsets *step, uint64_t i)
{
    int64_t offset = sf_integer_at(step->from, i);
    bool follows = i == 0 ? offset == 0 : offset >= sf_integer_at(step->from, i - 1);
    step->to[i] = (uint64_t)offset;
    if (!follows || (i == step->node_count && step->to[i] != step->edge_count))
        sf_atomic_lower(step->first_fault, i);
}

/* For each edge, as are the next two. Writes every other number. */
struct sf_spell_out_rows {
    const uint64_t *row_starts;
    uint32_t row_count;
    uint32_t *to;
};

SF_SHARED void sf_spell_out_rows_at(const struct sf_spell_out_rows *step, uint64_t i)
{
    step->to[2 * i] = (uint32_t)sf_first_at_least(step->row_starts, 0, step->row_count, i + 1) - 1;
}

struct sf_check_given_weights {
    const float *weights;
    uint64_t *first_fault;
};

SF_SHARED void sf_check_given_weights_at(const struct sf_check_given_weights *step, uint64_t i)
{
    if (!(step->weights[i] >= 0 && step->weights[i] <= FLT_MAX))
        sf_atomic_lower(step->first_fault, i);
}

struct sf_order_given_weights {
    const float *from;
    const uint32_t *places;
    float *to;
};

SF_SHARED void sf_order_given_weights_at(const struct sf_order_given_weights *step, uint64_t i)
{
    step->to[i] = step->from[step->places[i]];
}

struct sf_look_up_given_ids {
    struct sf_integers ids;
    int64_t *places;
};

SF_SHARED void sf_look_up_given_ids_at(const struct sf_look_up_given_ids *step, uint64_t i)
{
    step->places[i] = sf_integer_at(step->ids, (uint64_t)step->places[i]);
}

/* clang-format off */
#define SF_GIVEN_STEPS(X) \
    X(sf_copy_given_nodes) \
    X(sf_copy_given_offsets) \
    X(sf_spell_out_rows) \
    X(sf_check_given_weights) \
    X(sf_order_given_weights) \
    X(sf_look_up_given_ids)
/* clang-format on */
SF_GIVEN_STEPS(SF_EACH_DECLARE)

#endif
