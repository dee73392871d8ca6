#include "kernels/sample/view.h"

#include "kernels/arrays/layout.h"
#include "kernels/sample/view_steps.h"

SF_SAMPLE_VIEW_STEPS(SF_EACH_DEFINE)

uint64_t sf_split_seeds(struct sf_work *work, const struct sf_seed_list *list,
                        const struct sf_split *split, uint32_t *chosen)
{
    uint64_t count = list->count;
    uint64_t *keys = sf_work_alloc(work, count * sizeof *keys);
    uint32_t *places = sf_work_alloc(work, count * sizeof *places);
    SF_WORK_RUN(work, sf_key_seeds, count, *list, keys, places);
    sf_work_sort(work, &keys, &places, count, list->has_links ? 64 : list->nodes ? 32 : 0);

    uint32_t *firsts = sf_work_alloc(work, count * sizeof *firsts);
    uint64_t *distinct_before = sf_work_alloc(work, (count + 1) * sizeof *distinct_before);
    SF_WORK_RUN(work, sf_find_first_seeds, count, keys, places, firsts, distinct_before);
    uint64_t distinct = sf_work_sum(work, distinct_before, count);
    sf_work_free(work, keys);
    sf_work_free(work, places);

    uint64_t *marks = sf_work_alloc(work, (count + 1) * sizeof *marks);
    SF_WORK_RUN(work, sf_mark_seeds, count, firsts, distinct_before,
                sf_draw_permutation(split->seed, SF_DRAW_SPLIT, 0, split->is_random ? distinct : 0),
                distinct * split->from / split->whole, distinct * split->to / split->whole,
                split->is_inverted, marks);
    uint64_t marked = sf_work_sum(work, marks, count);
    SF_WORK_RUN(work, sf_list_marks, count, marks, chosen, NULL, NULL);
    sf_work_free(work, marks);
    sf_work_free(work, firsts);
    sf_work_free(work, distinct_before);
    return marked;
}

uint64_t *sf_mark_edges(struct sf_work *work, const struct sf_topology *graph, bool only_weighty)
{
    uint64_t *marks = sf_work_alloc(work, (graph->edge_count + 1) * sizeof *marks);
    SF_WORK_RUN(work, sf_set_marks, graph->edge_count, only_weighty ? graph->weights : NULL, marks);
    return marks;
}

void sf_unmark_links(struct sf_work *work, const struct sf_topology *graph,
                     struct sf_rows_of_type rows, const struct sf_seed_list *links, bool is_reverse,
                     uint64_t *marks)
{
    SF_WORK_RUN(work, sf_clear_marks, links->count, *graph, rows, *links, is_reverse, marks);
}

uint64_t sf_list_marked(struct sf_work *work, const struct sf_topology *graph,
                        struct sf_rows_of_type rows, uint64_t *marks, uint32_t *links)
{
    SF_WORK_RUN(work, sf_keep_marks_of_type, graph->edge_count, *graph, rows, marks);
    uint64_t count = sf_work_sum(work, marks, graph->edge_count);
    uint64_t *ids = sf_work_alloc(work, count * sizeof *ids);
    uint32_t *edges = sf_work_alloc(work, count * sizeof *edges);
    SF_WORK_RUN(work, sf_list_marks, graph->edge_count, marks, edges, graph->edge_ids, ids);
    sf_work_free(work, marks);
    sf_work_sort(work, &ids, &edges, count, 32);
    SF_WORK_RUN(work, sf_link_ends, count, *graph, rows.target_type, edges, links);
    return count;
}

static struct sf_topology lay_out_view(const struct sf_topology *graph, void *view, uint64_t *used)
{
    struct sf_topology own = *graph;
    own.row_starts = sf_carve(view, used, (graph->row_count + 1ULL) * sizeof *own.row_starts);
    own.targets = sf_carve(view, used, (graph->edge_count + 1) * sizeof *own.targets);
    own.edge_ids = sf_carve(view, used, graph->edge_count * sizeof *own.edge_ids);
    own.weights = sf_carve(view, used, graph->weights ? graph->edge_count * sizeof(float) : 0);
    return own;
}

uint64_t sf_view_bytes(const struct sf_topology *graph)
{
    uint64_t used = 0;
    lay_out_view(graph, NULL, &used);
    return used;
}

struct sf_topology sf_view_of(const struct sf_topology *graph, void *view, uint64_t edge_count)
{
    struct sf_topology own = lay_out_view(graph, view, &(uint64_t){ 0 });
    own.edge_count = edge_count;
    return own;
}

uint64_t sf_copy_marked(struct sf_work *work, const struct sf_topology *graph, uint64_t *marks,
                        void *view)
{
    uint64_t count = sf_work_sum(work, marks, graph->edge_count);
    SF_WORK_RUN(work, sf_copy_edges, sf_max(graph->edge_count, graph->row_count) + 1, *graph,
                sf_view_of(graph, view, count), marks);
    return count;
}

void sf_weigh_edges(struct sf_work *work, const struct sf_topology *graph, uint64_t *masses)
{
    SF_WORK_RUN(work, sf_weigh_row, graph->row_count, *graph, masses);
    /* The sum wraps around, which no difference within a row notices. */
    sf_work_sum(work, masses, graph->edge_count);
}
