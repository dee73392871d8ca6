/* The steps that see a batch's nodes as one list, type after type. They follow the last hop. */
#ifndef SF_KERNELS_SAMPLE_JOINED_STEPS_H
#define SF_KERNELS_SAMPLE_JOINED_STEPS_H

#include "kernels/sample/batch_steps.h"

/* How many of a batch's nodes are of the types before this one. */
SF_SHARED uint32_t sf_nodes_before(const struct sf_sample_work *work, uint32_t batch, uint32_t type,
                                   uint32_t hops)
{
    return sf_sum_of(sf_counts_of(work, batch, 0), type * (hops + 1));
}

/* For each batch's room for seeds. */
struct sf_write_seed_places {
    struct sf_write_seeds seeds;
    uint32_t hops;
};

SF_SHARED void sf_write_seed_places_at(const struct sf_write_seed_places *step, uint64_t i)
{
    const struct sf_sample_work *work = &step->seeds.work;
    struct sf_part seed = sf_part_of(i, step->seeds.list.room);
    uint32_t node = step->seeds.seeds[i];
    if (node != SF_NO_NODE)
        sf_tensor_at(work, seed.batch, step->seeds.at)[seed.at] =
            sf_nodes_before(work, seed.batch, sf_type_of_node(&work->graph, node), step->hops) +
            sf_number_reached(work, seed.batch, step->seeds.list.reached[i]);
}
SF_EACH_DECLARE(sf_write_seed_places)

/* For each batch. One whose nodes do not fit lists none. */
struct sf_open_listings {
    struct sf_sample_work work;
    struct sf_slots_job slots;
    uint64_t *totals;
    uint32_t hops;
};

SF_SHARED void sf_open_listings_at(const struct sf_open_listings *step, uint64_t i)
{
    const struct sf_sample_work *work = &step->work;
    uint32_t count = sf_nodes_before(work, (uint32_t)i, work->graph.node_type_count, step->hops);
    const struct sf_listing listing = { work->batches[i].place,
                                        step->totals + i * (step->slots.slots + 1),
                                        count == work->written[i] ? count : 0 };
    step->slots.listings[i] = listing;
}
SF_EACH_DECLARE(sf_open_listings)

/* For each batch's room in its place for the nodes of one type. */
struct sf_join_nodes {
    struct sf_sample_work work;
    struct sf_slots_job slots;
    struct sf_node_list list;
    uint32_t type;
    uint32_t hops;
    uint32_t per_batch;
    bool has_show_clk;
    uint64_t shows_at;
    uint64_t clicks_at;
};

SF_SHARED void sf_join_nodes_at(const struct sf_join_nodes *step, uint64_t i)
{
    const struct sf_sample_work *work = &step->work;
    struct sf_part part = sf_part_of(i, step->per_batch);
    if (part.at >= step->list.lengths[part.batch] || step->slots.listings[part.batch].count == 0)
        return;
    uint32_t number = sf_nodes_before(work, part.batch, step->type, step->hops) + part.at;
    step->slots.nodes[(uint64_t)part.batch * step->slots.room + number] =
        step->list.nodes[(uint64_t)part.batch * step->list.room + part.at];
    if (step->has_show_clk) {
        sf_tensor_at(work, part.batch, step->shows_at)[number] = 1;
        sf_tensor_at(work, part.batch, step->clicks_at)[number] = 1;
    }
}
SF_EACH_DECLARE(sf_join_nodes)

#define SF_SAMPLE_JOINED_STEPS(STEP)                                                               \
    STEP(sf_write_seed_places)                                                                     \
    STEP(sf_open_listings)                                                                         \
    STEP(sf_join_nodes)

#endif
