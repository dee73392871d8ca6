/* Pairs and negatives on the host's cores: many at a time, for SIMD and so that reads overlap. */
#include "kernels/walk/batch_steps.h"

enum { GROUP = 128 };

/* Pairs of one batch with the numbers from `first` on, before they are shuffled. */
struct pair_group {
    const struct sf_walk_batch *batch;
    uint32_t first;
    uint32_t count;
    struct sf_pair pairs[GROUP];
};

SF_SHARED void place_group(struct pair_group *group)
{
    const struct sf_permutation order = group->batch->order;
    uint32_t places[GROUP];
    for (uint32_t done = 0, count; done < group->count; done += count) {
        uint32_t row = (group->first + done) / order.width;
        uint32_t column = (group->first + done) % order.width;
        count = (uint32_t)sf_min(group->count - done, order.width - column);
        uint32_t *own = places + done;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t y = row;
            uint32_t x = column + i;
            sf_feistel_pass(&order, &y, &x);
            own[i] = y * order.width + x;
        }
    }
    struct sf_pair *pairs = (struct sf_pair *)group->batch->place;
    for (uint32_t i = 0; i < group->count; i++) {
        places[i] = places[i] < order.count ? places[i] : sf_permute(&order, places[i]);
        __builtin_prefetch(&pairs[places[i]], 1);
    }
    for (uint32_t i = 0; i < group->count; i++)
        pairs[places[i]] = group->pairs[i];
    group->first += group->count;
    group->count = 0;
}

/* For the places in walks from `begin` to `end`, which are one batch's. */
SF_SHARED void place_pairs(const struct sf_walk_work *work, const struct sf_walk_batch *batch,
                           uint32_t begin, uint32_t end)
{
    struct pair_group group = { .batch = batch,
                                .first =
                                    (uint32_t)(work->items_before[begin] - batch->items_before) };
    for (uint32_t i = begin; i < end; i++) {
        struct sf_centre centre = sf_centre_at(work, i);
        for (uint32_t at = centre.from; at < centre.to; at++) {
            group.pairs[group.count] =
                (struct sf_pair){ centre.nodes[centre.at], centre.nodes[at] };
            group.count += sf_is_context(&work->job, &centre, at);
            if (group.count == GROUP)
                place_group(&group);
        }
    }
    place_group(&group);
}

SF_FOR_EACH_PROCESSOR static void sf_place_pairs_run(const void *context, uint64_t begin,
                                                     uint64_t end)
{
    const struct sf_walk_work work = ((const struct sf_place_pairs *)context)->work;
    uint64_t each = (uint64_t)work.job.batch_size * work.job.rules.walk_len;
    for (uint64_t i = begin / each; i * each < end; i++)
        if (work.batches[i].items)
            place_pairs(&work, &work.batches[i], (uint32_t)sf_max(begin, i * each),
                        (uint32_t)sf_min(end, (i + 1) * each));
}

/* `first` is even. */
SF_SHARED void draw_group(const struct sf_walk_job *job, const struct sf_walk_batch *batch,
                          const struct sf_lottery *by_type, uint32_t first, uint32_t count)
{
    uint64_t words[GROUP];
    for (size_t i = 0; i < GROUP / 2; i++)
        sf_draw_couple(job->key, batch->position, first / 2 + (uint32_t)i, &words[2 * i],
                       &words[2 * i + 1]);

    const struct sf_lottery *lotteries[GROUP];
    struct sf_ticket tickets[GROUP];
    uint32_t each = job->contents.negatives;
    for (uint32_t i = 0, pair = first / each; i < count; pair++) {
        const struct sf_lottery *lottery = &by_type[sf_type_of_context(job, batch, pair)];
        for (uint64_t end = sf_min((pair + 1) * each - first, count); i < end; i++) {
            lotteries[i] = lottery;
            tickets[i] = sf_draw_ticket(lottery, words[i]);
            if (lottery->guide)
                __builtin_prefetch(lottery->guide + tickets[i].share);
        }
    }
    for (uint32_t i = 0; job->contents.lottery_sums && i < count; i++)
        __builtin_prefetch(lotteries[i]->sums + lotteries[i]->guide[tickets[i].share] + 1);
    uint64_t *negatives = (uint64_t *)(batch->place + job->place.negatives_at) + first;
    for (uint32_t i = 0; i < count; i++)
        negatives[i] = sf_holder_of(lotteries[i], tickets[i]);
}

SF_FOR_EACH_PROCESSOR static void sf_draw_negatives_run(const void *context, uint64_t begin,
                                                        uint64_t end)
{
    const struct sf_walk_work work = ((const struct sf_draw_negatives *)context)->work;
    const struct sf_walk_job *job = &work.job;
    struct sf_lottery by_type[SF_MAX_NODE_TYPES];
    for (uint32_t type = 0; type < job->rules.graph.node_type_count; type++)
        if (job->rules.graph.node_types[type].node_count)
            by_type[type] = sf_lottery_of(job, type);
    uint64_t each = job->place.most_items * job->contents.negatives;
    for (uint64_t i = begin < end ? begin / each : 0; i * each < end; i++) {
        const struct sf_walk_batch *batch = &work.batches[i];
        /* A run takes the whole groups that start in it. */
        uint64_t count = (uint64_t)batch->items * job->contents.negatives;
        for (uint64_t first = sf_round_up(sf_excess(begin, i * each), GROUP);
             first < sf_min(count, end - i * each); first += GROUP)
            draw_group(job, batch, by_type, (uint32_t)first,
                       (uint32_t)sf_min(GROUP, count - first));
    }
}

SF_WALK_PAIR_STEPS(SF_EACH_DEFINE_WITH_RUN)
