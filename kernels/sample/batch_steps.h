/* The steps before a job's first hop, and after its last. */
#ifndef SF_KERNELS_SAMPLE_BATCH_STEPS_H
#define SF_KERNELS_SAMPLE_BATCH_STEPS_H

#include "kernels/arrays/each.h"
#include "kernels/sample/numbering.h"

/* For each batch: brings the host's table to the device. */
struct sf_open_samples {
    struct sf_sample_work work;
    const struct sf_sample_batch *from;
};

SF_SHARED void sf_open_samples_at(const struct sf_open_samples *step, uint64_t i)
{
    step->work.batches[i] = step->from[i];
    step->work.written[i] = 0;
}
SF_EACH_DECLARE(sf_open_samples)

/* For the most links that each batch can have. */
struct sf_find_hidden {
    struct sf_sample_work work;
    struct sf_hidden hidden;
    struct sf_node_type row_type;
    const uint32_t *seeds;
    uint32_t seed_room;
    uint32_t link_room;
    uint32_t first_run; /* among the batch's */
    uint32_t rank;
    bool is_reverse;
};

SF_SHARED void sf_find_hidden_at(const struct sf_find_hidden *step, uint64_t i)
{
    struct sf_part link = sf_part_of(i, step->link_room);
    const struct sf_sample_batch *batch = &step->work.batches[link.batch];
    const uint32_t *ends = step->seeds + (uint64_t)link.batch * step->seed_room + link.at;
    struct sf_edge_run run = { 0, 0 };
    if (link.at < batch->links) {
        uint32_t source = ends[step->is_reverse ? batch->link_span : 0];
        uint32_t target = ends[step->is_reverse ? 0 : batch->link_span];
        run = sf_edges_from(&step->work.graph, sf_first_row_of(step->row_type, target) + step->rank,
                            source);
    }
    uint64_t at = (uint64_t)link.batch * step->hidden.count + step->first_run + link.at;
    step->hidden.firsts[at] =
        link.batch * (SF_LAST_POSITION + 1) + (run.count ? run.first : SF_LAST_POSITION);
    step->hidden.lengths[at] = run.count;
}
SF_EACH_DECLARE(sf_find_hidden)

/* For each run, once they are sorted. */
struct sf_measure_hidden {
    struct sf_hidden hidden;
    const uint64_t *masses;
    uint64_t count;
};

SF_SHARED void sf_measure_hidden_at(const struct sf_measure_hidden *step, uint64_t i)
{
    const struct sf_hidden *hidden = &step->hidden;
    bool is_repeated = i + 1 < step->count && hidden->firsts[i + 1] == hidden->firsts[i];
    uint32_t length = is_repeated ? 0 : hidden->lengths[i];
    uint64_t first = length ? hidden->firsts[i] & SF_LAST_POSITION : 0;
    hidden->edges_before[i] = length;
    hidden->mass_before[i] =
        sf_measure_before(step->masses, first + length) - sf_measure_before(step->masses, first);
}
SF_EACH_DECLARE(sf_measure_hidden)

SF_SHARED uint64_t *sf_tensor_at(const struct sf_sample_work *work, uint32_t batch, uint64_t at)
{
    return (uint64_t *)(work->batches[batch].place + at);
}

/* For each batch's room for seeds. */
struct sf_write_seeds {
    struct sf_sample_work work;
    struct sf_edge_list list;
    const uint32_t *seeds;
    uint64_t at;
};

SF_SHARED void sf_write_seeds_at(const struct sf_write_seeds *step, uint64_t i)
{
    struct sf_part seed = sf_part_of(i, step->list.room);
    if (step->seeds[i] != SF_NO_NODE)
        sf_tensor_at(&step->work, seed.batch, step->at)[seed.at] =
            sf_number_reached(&step->work, seed.batch, step->list.reached[i]);
}
SF_EACH_DECLARE(sf_write_seeds)

/* For each batch's room in its place, or its hops if they are more, as is the next. */
struct sf_write_nodes {
    struct sf_sample_work work;
    struct sf_node_list list;
    struct sf_nodes_place place;
    const uint64_t *ids; /* NULL to write the graph's numbers */
    uint32_t hops;
    uint32_t per_batch;
};

SF_SHARED void sf_write_nodes_at(const struct sf_write_nodes *step, uint64_t i)
{
    const struct sf_sample_work *work = &step->work;
    struct sf_part part = sf_part_of(i, step->per_batch);
    const uint32_t *counts = sf_counts_of(work, part.batch, step->list.counts_at);
    uint32_t count = sf_sum_of(counts, step->hops + 1);
    count = count <= step->place.room ? count : 0;
    if (part.at == 0) {
        step->list.lengths[part.batch] = count;
        work->written[part.batch] += count;
    }
    if (part.at <= step->hops)
        sf_tensor_at(work, part.batch, step->place.hop_sizes_at)[part.at] = counts[part.at];
    if (part.at >= count)
        return;
    uint32_t node = step->list.nodes[(uint64_t)part.batch * step->list.room + part.at];
    sf_tensor_at(work, part.batch, step->place.ids_at)[part.at] =
        step->ids ? step->ids[node] : node;
}
SF_EACH_DECLARE(sf_write_nodes)

struct sf_write_edges {
    struct sf_sample_work work;
    struct sf_edge_list list;
    struct sf_edges_place place;
    uint32_t hops;
    uint32_t per_batch;
};

/* `count` is the sum of `counts`, the batch's edges in each hop. */
SF_SHARED void sf_write_edge(const struct sf_write_edges *step, struct sf_part part,
                             const uint32_t *counts, uint32_t count)
{
    const struct sf_sample_work *work = &step->work;
    if (part.at < step->hops)
        sf_tensor_at(work, part.batch, step->place.hop_sizes_at)[part.at] = counts[part.at];
    if (part.at >= count || count > step->place.room)
        return;
    uint64_t at = (uint64_t)part.batch * step->list.room + part.at;
    uint64_t position = step->list.positions[at];
    if (SF_LOOKS_AHEAD && part.at + SF_AHEAD < count) {
        uint32_t reached = step->list.reached[at + SF_AHEAD];
        sf_fetch_early(work->graph.edge_ids + step->list.positions[at + SF_AHEAD]);
        sf_fetch_early(sf_table_of(work, part.batch) + (reached < SF_NUMBERED ? reached : 0));
        if (work->graph.weights)
            sf_fetch_early(work->graph.weights + step->list.positions[at + SF_AHEAD]);
    }
    uint32_t id = work->graph.edge_ids[position];
    uint64_t *ends = sf_tensor_at(work, part.batch, step->place.ends_at);
    ends[part.at] = sf_number_reached(work, part.batch, step->list.reached[at]);
    ends[count + part.at] = step->list.owners[at];
    sf_tensor_at(work, part.batch, step->place.ids_at)[part.at] = id;
    if (work->graph.weights)
        ((float *)sf_tensor_at(work, part.batch, step->place.weights_at))[part.at] =
            work->graph.weights[position];
}

SF_SHARED void sf_write_edges_over(const struct sf_write_edges *step, uint64_t begin, uint64_t left)
{
    for (struct sf_part part = sf_part_of(begin, step->per_batch); left > 0;
         part.batch++, part.at = 0) {
        const uint32_t *counts = sf_counts_of(&step->work, part.batch, step->list.counts_at);
        const uint32_t count = sf_sum_of(counts, step->hops);
        for (; left > 0 && part.at < step->per_batch; left--, part.at++)
            sf_write_edge(step, part, counts, count);
    }
}

SF_SHARED void sf_write_edges_at(const struct sf_write_edges *step, uint64_t i)
{
    struct sf_part part = sf_part_of(i, step->per_batch);
    const uint32_t *counts = sf_counts_of(&step->work, part.batch, step->list.counts_at);
    sf_write_edge(step, part, counts, sf_sum_of(counts, step->hops));
}
SF_EACH_DECLARE(sf_write_edges)

/* For each batch's room in its place for the nodes that an edge type ends at. */
struct sf_write_degrees {
    struct sf_sample_work work;
    struct sf_hidden hidden;
    struct sf_node_list list;
    struct sf_node_type type;
    uint32_t rank;
    uint32_t per_batch;
    uint64_t at;
};

SF_SHARED void sf_write_degrees_at(const struct sf_write_degrees *step, uint64_t i)
{
    struct sf_part part = sf_part_of(i, step->per_batch);
    if (part.at >= step->list.lengths[part.batch])
        return;
    uint32_t node = step->list.nodes[(uint64_t)part.batch * step->list.room + part.at];
    sf_tensor_at(&step->work, part.batch, step->at)[part.at] =
        sf_choice_in_row(&step->work.graph, sf_hidden_in(step->hidden, part.batch),
                         sf_first_row_of(step->type, node) + step->rank)
            .shown;
}
SF_EACH_DECLARE(sf_write_degrees)

#define SF_SAMPLE_BATCH_STEPS(STEP)                                                                \
    STEP(sf_open_samples)                                                                          \
    STEP(sf_find_hidden)                                                                           \
    STEP(sf_measure_hidden)                                                                        \
    STEP(sf_write_seeds)                                                                           \
    STEP(sf_write_nodes)                                                                           \
    STEP(sf_write_degrees)

#endif
