/* Sorts a draft's edges into rows, merging repeats and adding reverses on the way. */
#include "kernels/graph/draft.h"
#include "kernels/graph/row_steps.h"

static void lay_out_rows(struct sf_work *work, const struct sf_graph_plan *plan,
                         struct sf_topology *topology)
{
    for (uint32_t i = 0; i < plan->edge_type_count; i++)
        plan->edge_types[i].rank = plan->node_types[plan->edge_types[i].source].rows_per_node++;
    uint64_t rows = 0;
    for (uint32_t i = 0; i < plan->node_type_count; i++) {
        plan->node_types[i].first_row = (uint32_t)rows;
        rows += (uint64_t)plan->node_types[i].node_count * plan->node_types[i].rows_per_node;
    }
    if (rows > SF_MAX_NODES)
        sf_work_fail(work, -EFBIG,
                     "its nodes times the edge types that %s at them pass %u, the limit",
                     plan->is_incoming ? "end" : "start", SF_MAX_NODES);
    topology->row_count = (uint32_t)rows;
    topology->node_types =
        sf_work_upload(work, plan->node_types, plan->node_type_count * sizeof *plan->node_types);
}

static void sort_edges(struct sf_work *work, struct sf_edge_keys *edges, uint32_t row_count)
{
    uint32_t key_bits = edges->target_bits + sf_bits_for(row_count);
    uint32_t *weights = (uint32_t *)edges->weights;
    /* A sort carries one array along, and puts equal keys in the same order every time. */
    if (weights && edges->ids) {
        uint64_t *keys = sf_work_upload(work, edges->keys, 8 * edges->count);
        sf_work_sort(work, &keys, &weights, edges->count, key_bits);
        sf_work_free(work, keys);
    }
    sf_work_sort(work, &edges->keys, edges->ids ? &edges->ids : &weights, edges->count, key_bits);
    edges->weights = (float *)weights;
}

static struct sf_edge_keys allocate_like(struct sf_work *work, struct sf_edge_keys model,
                                         uint64_t count)
{
    return (struct sf_edge_keys){ sf_work_alloc(work, 8 * count),
                                  model.weights ? sf_work_alloc(work, 4 * count) : NULL, count,
                                  model.target_bits,
                                  model.ids ? sf_work_alloc(work, 4 * count) : NULL };
}

static void replace(struct sf_work *work, struct sf_edge_keys *edges, struct sf_edge_keys with)
{
    sf_work_free(work, edges->keys);
    sf_work_free(work, edges->weights);
    sf_work_free(work, edges->ids);
    *edges = with;
}

static void merge_repeats(struct sf_work *work, struct sf_edge_keys *edges, bool adds_weights)
{
    uint64_t *starts = sf_work_alloc(work, 8 * (edges->count + 1));
    SF_WORK_RUN(work, sf_count_distinct, edges->count, edges->keys, starts);
    struct sf_edge_keys merged =
        allocate_like(work, *edges, sf_work_sum(work, starts, edges->count));
    SF_WORK_RUN(work, sf_merge_repeats, edges->count, *edges, merged, starts, adds_weights);
    sf_work_free(work, starts);
    replace(work, edges, merged);
}

static struct sf_reversal plan_reversal(struct sf_work *work, const struct sf_graph_plan *plan,
                                        const struct sf_topology *topology)
{
    uint32_t rank_starts[SF_MAX_NODE_TYPES + 1] = { 0 };
    struct sf_edge_type reverses[SF_MAX_EDGE_TYPES] = { 0 };
    for (uint32_t i = 0; i < plan->node_type_count; i++)
        rank_starts[i + 1] = rank_starts[i] + plan->node_types[i].rows_per_node;
    for (uint32_t i = 0; i < plan->edge_type_count; i++)
        reverses[rank_starts[plan->edge_types[i].source] + plan->edge_types[i].rank] =
            plan->edge_types[plan->reverse_types[i]];
    return (struct sf_reversal){
        topology->node_types, plan->node_type_count,
        sf_work_upload(work, rank_starts, plan->node_type_count * sizeof *rank_starts),
        sf_work_upload(work, reverses, plan->edge_type_count * sizeof *reverses)
    };
}

/* Returns whether any was missing. They are not in order yet. */
static bool add_reverses(struct sf_work *work, struct sf_edge_keys *edges,
                         struct sf_reversal reversal, const uint64_t *row_starts)
{
    uint64_t *starts = sf_work_alloc(work, 8 * (edges->count + 1));
    SF_WORK_RUN(work, sf_count_unanswered, edges->count, *edges, reversal, row_starts, starts);
    uint64_t missing = sf_work_sum(work, starts, edges->count);
    if (missing) {
        struct sf_edge_keys all = allocate_like(work, *edges, edges->count + missing);
        SF_WORK_RUN(work, sf_add_reverses, edges->count, *edges, all, reversal, starts);
        replace(work, edges, all);
    }
    sf_work_free(work, starts);
    return missing;
}

static void count_edges(struct sf_work *work, const struct sf_graph_plan *plan,
                        const struct sf_topology *topology)
{
    uint64_t *degrees = sf_work_alloc(work, 8 * ((uint64_t)topology->node_count + 1));
    for (uint32_t i = 0; !work->rc && i < plan->edge_type_count; i++) {
        struct sf_node_type type = plan->node_types[plan->edge_types[i].source];
        uint32_t first_row = type.node_count ? type.first_row + plan->edge_types[i].rank : 0;
        SF_WORK_RUN(work, sf_take_degrees, type.node_count, topology->row_starts + first_row,
                    type.rows_per_node, degrees);
        plan->edge_counts[i] = sf_work_sum(work, degrees, type.node_count);
    }
    sf_work_free(work, degrees);
}

static void check_degrees(struct sf_work *work, const struct sf_graph_plan *plan,
                          const uint64_t *row_starts)
{
    uint64_t *least = sf_work_filled(work, sizeof *least, 0xff);
    for (const struct sf_node_type *type = plan->node_types;
         type < plan->node_types + plan->node_type_count; type++)
        SF_WORK_RUN(work, sf_find_overfull, type->node_count, row_starts + type->first_row,
                    type->rows_per_node, least);
    if (sf_work_read(work, least) != UINT64_MAX)
        sf_work_fail(work, -EFBIG, "a node has more than %u edges, the limit", SF_MAX_NODES);
}

static struct sf_edge_keys make_keys(struct sf_draft *draft, const struct sf_graph_plan *plan,
                                     uint32_t node_count)
{
    struct sf_work *work = draft->work;
    struct sf_edge_keys edges = { draft->pairs, draft->weights, draft->edge_count,
                                  sf_bits_for(node_count),
                                  plan->is_incoming ? sf_work_alloc(work, 4 * draft->edge_count)
                                                    : NULL };
    uint64_t counts[SF_MAX_EDGE_TYPES] = { 0 };
    for (size_t i = 0; !work->rc && i < draft->run_count; i++) {
        struct sf_edge_run run = draft->runs[i];
        struct sf_edge_type type = plan->edge_types[run.type];
        if (edges.ids && counts[run.type] + run.count > UINT32_MAX)
            sf_work_fail(work, -EFBIG,
                         "it has more than %u edges of one type, the limit for sampling neighbours",
                         UINT32_MAX);
        SF_WORK_RUN(work, sf_make_keys, run.count, edges.keys + run.first, edges.target_bits,
                    plan->node_types[type.source], type.rank,
                    edges.ids ? edges.ids + run.first : NULL, (uint32_t)counts[run.type]);
        counts[run.type] += run.count;
    }
    return edges;
}

static void make_rows(struct sf_draft *draft, const struct sf_graph_plan *plan,
                      struct sf_topology *topology)
{
    struct sf_work *work = draft->work;
    lay_out_rows(work, plan, topology);
    struct sf_edge_keys edges = make_keys(draft, plan, topology->node_count);
    sort_edges(work, &edges, topology->row_count);
    if (plan->merging != SF_MERGE_NOTHING)
        merge_repeats(work, &edges, plan->merging == SF_MERGE_ADDING);

    uint64_t starts = (uint64_t)topology->row_count + 1;
    uint64_t *row_starts = sf_work_alloc(work, 8 * starts);
    SF_WORK_RUN(work, sf_find_rows, starts, edges, row_starts);
    if (plan->reverse_types &&
        add_reverses(work, &edges, plan_reversal(work, plan, topology), row_starts)) {
        sort_edges(work, &edges, topology->row_count);
        SF_WORK_RUN(work, sf_find_rows, starts, edges, row_starts);
    }

    uint32_t *targets = sf_work_alloc(work, 4 * edges.count);
    float *weights = edges.weights ? sf_work_alloc(work, 4 * edges.count) : NULL;
    SF_WORK_RUN(work, sf_take_targets, edges.count, edges, targets, weights);
    topology->edge_count = edges.count;
    topology->row_starts = row_starts;
    topology->targets = targets;
    topology->weights = weights;
    topology->edge_ids = edges.ids;
    edges.ids = NULL;
    replace(work, &edges, (struct sf_edge_keys){ 0 });
    count_edges(work, plan, topology);
    if (topology->edge_count > SF_MAX_NODES)
        check_degrees(work, plan, row_starts);
}

static void swap_ends(const struct sf_graph_plan *plan)
{
    for (uint32_t i = 0; i < plan->edge_type_count; i++) {
        struct sf_edge_type type = plan->edge_types[i];
        plan->edge_types[i] = (struct sf_edge_type){ type.target, type.source, type.rank };
    }
}

void sf_draft_finish_edges(struct sf_draft *draft, const struct sf_graph_plan *plan,
                           struct sf_finished_graph *out)
{
    /* In-edges are the out-edges of the graph turned round. */
    if (plan->is_incoming)
        swap_ends(plan);
    make_rows(draft, plan, &out->topology);
    if (plan->is_incoming)
        swap_ends(plan);
}
