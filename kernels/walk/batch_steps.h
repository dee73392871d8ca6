/* The steps that turn a job's walks into its batches' tensors, in the order in which they run. */
#ifndef SF_KERNELS_WALK_BATCH_STEPS_H
#define SF_KERNELS_WALK_BATCH_STEPS_H

#include "kernels/walk/table_steps.h"
#include "kernels/walk/work.h"

/* Opens the element function of a step whose arguments are the work. */
#define SF_BATCH_STEP(name, index)                                                                 \
    struct name {                                                                                  \
        struct sf_walk_work work;                                                                  \
    };                                                                                             \
    SF_EACH_DECLARE(name)                                                                          \
    SF_SHARED void name##_on(const struct sf_walk_work *work, const struct sf_walk_job *job,       \
                             uint64_t index);                                                      \
    SF_SHARED void name##_at(const struct name *step, uint64_t i)                                  \
    {                                                                                              \
        name##_on(&step->work, &step->work.job, i);                                                \
    }                                                                                              \
    SF_SHARED void name##_on(const struct sf_walk_work *work, const struct sf_walk_job *job,       \
                             uint64_t index)

SF_SHARED uint64_t *sf_totals_of(const struct sf_walk_job *job, uint64_t batch)
{
    return job->totals + batch * sf_totals_per_batch(&job->contents);
}

/* For each batch or run, whichever there are more of: brings the host's tables to the device. */
SF_BATCH_STEP(sf_open_batches, i)
{
    const struct sf_job_run from_the_start = { 0, 0 };
    if (i < job->run_count)
        work->runs[i] = job->lone_place ? from_the_start : job->runs[i];
    if (i >= sf_walk_batches(job))
        return;
    if (i == 0)
        *work->sum_end = 0;
    work->batches[i].place = job->lone_place ? job->lone_place : job->places[i];
    *(int32_t *)(work->batches[i].place + job->place.slots.offsets_at) = 0;
    if (!work->nodes)
        sf_totals_of(job, i)[0] = work->batches[i].items =
            sf_walks_in_batch(job, (uint32_t)i) * job->rules.walk_len;
}

/* A centre, and the part of its walk that its contexts lie in. */
struct sf_centre {
    const uint32_t *nodes;
    const int64_t *labels; /* by a context's type, where some are excluded */
    uint32_t at;
    uint32_t from;
    uint32_t to;
};

SF_SHARED const int64_t *sf_labels_from(const struct sf_walk_job *job, uint32_t centre)
{
    const struct sf_topology *graph = &job->rules.graph;
    return job->contents.pair_labels +
           (size_t)sf_type_of_node(graph, centre) * graph->node_type_count;
}

SF_SHARED struct sf_centre sf_centre_at(const struct sf_walk_work *work, uint32_t index)
{
    const struct sf_walk_job *job = &work->job;
    uint32_t walk = index / job->rules.walk_len;
    uint32_t at = index % job->rules.walk_len;
    struct sf_centre centre = { work->nodes + index - at, NULL, at, 0, 0 };
    if (at >= work->lengths[walk])
        return centre;
    uint32_t radius = job->contents.window;
    if (job->contents.shrinks_window)
        radius = 1 + (uint32_t)sf_share_of(
                         sf_wide_word(sf_draw(job->key, SF_DRAW_RADIUS, work->numbers[walk], at)),
                         radius);
    centre.from = at > radius ? at - radius : 0;
    centre.to = (uint32_t)sf_min(at + radius + 1, work->lengths[walk]);
    centre.labels = job->contents.excludes_pairs ? sf_labels_from(job, centre.nodes[at]) : NULL;
    return centre;
}

SF_SHARED bool sf_is_context(const struct sf_walk_job *job, const struct sf_centre *centre,
                             uint32_t at)
{
    return at != centre->at &&
           (!centre->labels ||
            centre->labels[sf_type_of_node(&job->rules.graph, centre->nodes[at])] !=
                SF_EXCLUDED_PAIR);
}

/* For each place in each walk. */
SF_BATCH_STEP(sf_count_pairs, i)
{
    struct sf_centre centre = sf_centre_at(work, (uint32_t)i);
    uint32_t pairs = centre.labels || centre.to == 0 ? 0 : centre.to - centre.from - 1;
    for (uint32_t at = centre.from; centre.labels && at < centre.to; at++)
        pairs += sf_is_context(job, &centre, at);
    work->items_before[i] = pairs;
}

/* For each batch, once `items_before` has been summed. */
SF_BATCH_STEP(sf_measure_batches, i)
{
    struct sf_walk_batch *batch = &work->batches[i];
    bool has_pairs = job->contents.output == SF_OUTPUT_PAIRS;
    uint64_t stride = has_pairs ? job->rules.walk_len : 1;
    uint64_t first = i * job->batch_size;
    batch->items_before = work->items_before[first * stride];
    uint64_t items = work->items_before[(first + sf_walks_in_batch(job, (uint32_t)i)) * stride] -
                     batch->items_before;
    sf_totals_of(job, i)[0] = items;
    batch->items = items <= job->place.most_items ? (uint32_t)items : 0;
    batch->position = sf_position_of(work, (uint32_t)first);
    batch->order = sf_draw_permutation(job->key, SF_DRAW_PAIR_ORDER, batch->position, batch->items);
}

/* For each place in each walk, as is the next. */
SF_BATCH_STEP(sf_place_walks, i)
{
    uint32_t walk = (uint32_t)i / job->rules.walk_len;
    uint32_t at = (uint32_t)i % job->rules.walk_len;
    const struct sf_walk_batch *batch = &work->batches[walk / job->batch_size];
    uint32_t first = (uint32_t)(work->items_before[walk] - batch->items_before);
    if (at < work->lengths[walk])
        ((uint64_t *)batch->place)[first + at] = work->nodes[i];
    if (at == 0)
        sf_set_walk_offsets(work, walk, first, work->lengths[walk]);
}

struct __attribute__((aligned(16))) sf_pair {
    uint64_t centre;
    uint64_t context;
};

SF_BATCH_STEP(sf_place_pairs, i)
{
    const struct sf_walk_batch *batch =
        &work->batches[(uint32_t)i / job->rules.walk_len / job->batch_size];
    const struct sf_permutation order = batch->order;
    struct sf_pair *pairs = (struct sf_pair *)batch->place;
    struct sf_centre centre = sf_centre_at(work, (uint32_t)i);
    uint32_t number = (uint32_t)(work->items_before[i] - batch->items_before);
    for (uint32_t at = centre.from; order.count && at < centre.to; at++) {
        if (!sf_is_context(job, &centre, at))
            continue;
        const struct sf_pair pair = { centre.nodes[centre.at], centre.nodes[at] };
        pairs[sf_permute(&order, number++)] = pair;
    }
}

/* Draws among the nodes of one type, which has some. */
struct sf_lottery {
    struct sf_node_type type;
    const uint64_t *sums; /* NULL where all are equally likely */
    const uint32_t *guide;
    uint64_t tickets;
    uint64_t share;
};

SF_SHARED struct sf_lottery sf_lottery_of(const struct sf_walk_job *job, uint32_t type)
{
    struct sf_node_type nodes = job->rules.graph.node_types[type];
    struct sf_lottery lottery = { nodes, NULL, NULL, nodes.node_count, 1 };
    if (!job->contents.lottery_sums)
        return lottery;
    lottery.sums = job->contents.lottery_sums + nodes.first_node;
    lottery.guide = job->contents.lottery_guide + nodes.first_node;
    lottery.tickets = lottery.sums[nodes.node_count] - lottery.sums[0];
    lottery.share = sf_lottery_share(lottery.sums, nodes.node_count);
    return lottery;
}

struct sf_ticket {
    uint64_t number;
    uint32_t share; /* its place in the guide */
};

SF_SHARED struct sf_ticket sf_draw_ticket(const struct sf_lottery *lottery, uint64_t word)
{
    struct sf_ticket ticket = { sf_share_of(word, lottery->tickets), 0 };
    if (lottery->sums)
        ticket.share = (uint32_t)(ticket.number / lottery->share);
    return ticket;
}

SF_SHARED uint32_t sf_holder_of(const struct sf_lottery *lottery, struct sf_ticket ticket)
{
    if (!lottery->sums)
        return lottery->type.first_node + (uint32_t)ticket.number;
    uint32_t count = lottery->type.node_count;
    uint32_t first = lottery->guide[ticket.share];
    uint32_t last = ticket.share + 1 < count ? lottery->guide[ticket.share + 1] : count - 1;
    return lottery->type.first_node + first +
           sf_find_wide_run(lottery->sums + first, last - first + 1,
                            lottery->sums[0] + ticket.number);
}

/* A trainer can write to its places at any time, so a node is read from one once, and checked. */
SF_SHARED uint32_t sf_node_in_place(const struct sf_walk_job *job, const uint64_t *word)
{
    uint32_t node = (uint32_t) * (const volatile uint64_t *)word;
    return node < job->rules.graph.node_count ? node : 0;
}

SF_SHARED uint32_t sf_type_of_context(const struct sf_walk_job *job,
                                      const struct sf_walk_batch *batch, uint32_t pair)
{
    return sf_type_of_node(
        &job->rules.graph,
        sf_node_in_place(job, &((const struct sf_pair *)batch->place)[pair].context));
}

/* One draw serves two neighbouring negatives of a batch. */
SF_SHARED void sf_draw_couple(uint64_t key, uint64_t batch_position, uint32_t couple,
                              uint64_t *even, uint64_t *odd)
{
    const philox4x32_ctr_t drawn = sf_draw(key, SF_DRAW_NEGATIVE, batch_position, couple);
    const philox4x32_ctr_t rest = { { drawn.v[2], drawn.v[3] } };
    *even = sf_wide_word(drawn);
    *odd = sf_wide_word(rest);
}

/* For the most negatives that each batch can have. */
SF_BATCH_STEP(sf_draw_negatives, i)
{
    uint64_t most = job->place.most_items * job->contents.negatives;
    const struct sf_walk_batch *batch = &work->batches[i / most];
    uint32_t number = (uint32_t)(i % most);
    uint32_t pair = number / job->contents.negatives;
    if (pair >= batch->items)
        return;
    const struct sf_lottery lottery = sf_lottery_of(job, sf_type_of_context(job, batch, pair));
    uint64_t even;
    uint64_t odd;
    sf_draw_couple(job->key, batch->position, number / 2, &even, &odd);
    ((uint64_t *)(batch->place + job->place.negatives_at))[number] =
        sf_holder_of(&lottery, sf_draw_ticket(&lottery, number % 2 ? odd : even));
}

/* For the most items that each batch can have. */
SF_BATCH_STEP(sf_label_items, i)
{
    const struct sf_walk_batch *batch = &work->batches[i / job->place.most_items];
    uint64_t item = i % job->place.most_items;
    uint32_t width = sf_nodes_per_item(&job->contents);
    if (item >= batch->items)
        return;
    for (uint32_t k = 0; job->contents.has_show_clk && k < width; k++) {
        ((int64_t *)(batch->place + job->place.shows_at))[item * width + k] = 1;
        ((int64_t *)(batch->place + job->place.clicks_at))[item * width + k] = 1;
    }
    if (!job->contents.has_labels)
        return;
    uint32_t centre = sf_node_in_place(job, &((const struct sf_pair *)batch->place)[item].centre);
    ((int64_t *)(batch->place + job->place.labels_at))[item] =
        sf_labels_from(job, centre)[sf_type_of_context(job, batch, (uint32_t)item)];
}

SF_SHARED uint64_t sf_most_listed(const struct sf_walk_job *job)
{
    return sf_listed_nodes(&job->contents, job->place.most_items);
}

/* NULL past the last. */
SF_SHARED uint64_t *sf_listed_node(const struct sf_walk_job *job, const struct sf_walk_batch *batch,
                                   uint64_t number)
{
    uint64_t in_items = (uint64_t)batch->items * sf_nodes_per_item(&job->contents);
    if (number >= sf_listed_nodes(&job->contents, batch->items))
        return NULL;
    return number < in_items
               ? (uint64_t *)batch->place + number
               : (uint64_t *)(batch->place + job->place.negatives_at) + number - in_items;
}

/* For the most nodes that each batch can list, as is the next. */
SF_BATCH_STEP(sf_list_nodes, i)
{
    uint64_t most = sf_most_listed(job);
    const struct sf_walk_batch *batch = &work->batches[i / most];
    const uint64_t *node = sf_listed_node(job, batch, i % most);
    job->listed[i] = node ? sf_node_in_place(job, node) : SF_NO_NODE;
    if (!work->slots.listings || i % most)
        return;
    const struct sf_listing listing = { batch->place, sf_totals_of(job, i / most) + 1,
                                        (uint32_t)sf_listed_nodes(&job->contents, batch->items) };
    work->slots.listings[i / most] = listing;
}

SF_BATCH_STEP(sf_restore_ids, i)
{
    uint64_t most = sf_most_listed(job);
    uint64_t *node = sf_listed_node(job, &work->batches[i / most], i % most);
    if (node)
        *node = job->rules.graph.ids[sf_node_in_place(job, node)];
}

#define SF_WALK_BATCH_STEPS(STEP)                                                                  \
    STEP(sf_open_batches)                                                                          \
    STEP(sf_count_pairs)                                                                           \
    STEP(sf_measure_batches)                                                                       \
    STEP(sf_place_walks)                                                                           \
    STEP(sf_label_items)                                                                           \
    STEP(sf_list_nodes)                                                                            \
    STEP(sf_restore_ids)

/* The host loops over these in pairs_cpu.c. */
#define SF_WALK_PAIR_STEPS(STEP) STEP(sf_place_pairs) STEP(sf_draw_negatives)

#endif
