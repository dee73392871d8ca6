#include "producer/neighbors/feed.h"

#include <stdlib.h>

#include "kernels/arrays/layout.h"
#include "producer/neighbors/layout.h"

struct neighbor_feed {
    struct sf_feed base;
    const struct sf_sampler *sampler;
    struct sf_claim claim; /* of next to nothing: it counts the trainer when arenas are sized */
    struct sf_waypoint at;
    uint32_t batch_size;
    struct sf_sampling sampling;
    struct sf_sample_place place;
    struct sf_buffer scratch; /* for jobs that are too large for the workspace's */

    /* The current turn's, if it has rows. */
    uint64_t rows;
    struct sf_sample_job job;
    const uint32_t *positions;
    void *gather_scratch;
};

static struct neighbor_feed *own_part(struct sf_feed *feed)
{
    return (struct neighbor_feed *)feed;
}

static int start_arena(struct neighbor_feed *feed, struct sf_error *err)
{
    sf_sample_lay_out(feed->sampler, &feed->sampling, feed->batch_size, &feed->place);
    return sf_feed_start_arena(&feed->base, feed->place.bytes, err);
}

static int advance(struct sf_feed *base, struct sf_error *err)
{
    return sf_feed_advance_in_deal(base, &own_part(base)->at);
}

/* Returns the bytes used. Without `memory`, that is all that it does. */
static uint64_t lay_out_scratch(struct neighbor_feed *feed, void *memory)
{
    struct sf_sample_job *job = &feed->job;
    uint64_t gather_bytes = 0;
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; type < feed->sampler->rules.graph.node_type_count; type++) {
            const struct sf_node_rows *rows = feed->sampler->node_rows[data][type];
            uint32_t room = feed->sampling.node_places[type].room;
            gather_bytes = sf_max(gather_bytes, rows ? sf_node_rows_scratch_bytes(rows, room) : 0);
        }
    uint64_t used = 0;
    job->seeds =
        sf_carve(memory, &used, sizeof *job->seeds * job->batch_count * feed->sampling.seed_room);
    job->scratch = sf_carve(
        memory, &used, sf_sample_scratch_bytes(job->device, &feed->sampling, job->batch_count));
    feed->gather_scratch = sf_carve(memory, &used, gather_bytes);
    return used;
}

/* A job takes dozens of launches, so it gets more scratch than others, to be of several batches. */
static uint64_t size_job(struct neighbor_feed *feed)
{
    struct sf_feed *base = &feed->base;
    uint64_t limit = 4 * base->workspace->burst_bytes;
    for (uint64_t batches = sf_feed_burst(base);;) {
        feed->rows = sf_plan_rows(base->plan, feed->at.epoch, base->batch_index, batches);
        feed->job.batch_count = (uint32_t)sf_divide_up(feed->rows, feed->batch_size);
        uint64_t bytes = lay_out_scratch(feed, NULL);
        if (bytes <= limit || feed->job.batch_count == 1)
            return bytes;
        batches = sf_max(feed->job.batch_count * limit / bytes, 1);
    }
}

static int find_scratch(struct neighbor_feed *feed, uint64_t bytes, struct sf_error *err)
{
    struct sf_workspace *workspace = feed->base.workspace;
    bool is_usual = bytes <= sf_workspace_usual_scratch(workspace);
    int rc = is_usual ? sf_workspace_need_scratch(workspace, bytes, err)
             : bytes > feed->scratch.bytes
                 ? sf_buffer_resize(workspace->pool, &feed->scratch, bytes, "sampling", err)
                 : 0;
    if (rc == 0)
        lay_out_scratch(feed, is_usual ? workspace->scratch.memory : feed->scratch.memory);
    return rc;
}

static uint64_t rows_in_batch(const struct neighbor_feed *feed, uint64_t batch)
{
    return sf_min(feed->batch_size, feed->rows - batch * feed->batch_size);
}

static void list_positions(const struct neighbor_feed *feed, uint32_t *positions)
{
    const struct sf_plan *plan = feed->base.plan;
    for (uint64_t row = 0; row < feed->rows;) {
        struct sf_run run =
            sf_deal_next(sf_plan_deal_of(plan, feed->at.epoch), plan->rank, feed->at.taken + row);
        for (uint64_t i = 0; i < run.count && row < feed->rows; i++)
            positions[row++] = (uint32_t)(run.first + i);
    }
}

static int fill_tables(struct neighbor_feed *feed, uint64_t epoch_key, struct sf_error *err)
{
    struct sf_sample_job *job = &feed->job;
    size_t total_count = (size_t)job->batch_count * sf_sampling_total_count(&feed->sampling);
    int rc = sf_feed_need_tables(&feed->base,
                                 total_count * sizeof *job->totals +
                                     job->batch_count * sizeof *job->batches +
                                     feed->rows * sizeof *feed->positions,
                                 err);
    if (rc < 0)
        return rc;
    job->totals = feed->base.tables;
    struct sf_sample_batch *batches = (struct sf_sample_batch *)(job->totals + total_count);
    uint32_t *positions = (uint32_t *)(batches + job->batch_count);
    list_positions(feed, positions);
    for (uint32_t batch = 0; batch < job->batch_count; batch++) {
        uint32_t links = feed->sampling.link_room ? (uint32_t)rows_in_batch(feed, batch) : 0;
        batches[batch] = (struct sf_sample_batch){
            .place = sf_outlet_place(feed->base.outlet, batch),
            .key = sf_wide_word(sf_draw(epoch_key, SF_DRAW_SAMPLE_KEY,
                                        positions[(size_t)batch * feed->batch_size], 0)),
            .links = links,
            .link_span = links * (1 + feed->sampler->seeds.negatives),
        };
    }
    job->batches = batches;
    feed->positions = positions;
    return 0;
}

static int choose_seeds(const struct neighbor_feed *feed, uint64_t epoch_key, struct sf_error *err)
{
    const struct sf_identity *identity = &feed->base.plan->start.identity;
    const struct sf_sample_job *job = &feed->job;
    const struct sf_seed_rules *rules = &feed->sampler->seeds;
    const struct sf_choose_seeds step = {
        .rules = *rules,
        .order = sf_draw_permutation(epoch_key, SF_DRAW_WALK_ORDER, 0,
                                     identity->shuffle ? rules->list.count : 0),
        .negatives_key = feed->sampler->has_fixed_negatives ? identity->seed : epoch_key,
        .batch_size = feed->batch_size,
        .seeds = (uint32_t *)job->seeds,
        .input_ids_at = feed->place.input_ids_at,
        .labels_at = feed->place.edge_labels_at,
        .positions = feed->positions,
        .batches = job->batches,
    };
    int rc = sf_array_fill(job->device, job->stream, step.seeds, 0xff,
                           sizeof *step.seeds * job->batch_count * feed->sampling.seed_room, err);
    return rc < 0 ? rc
                  : sf_choose_seeds(job->device, job->stream, &step,
                                    feed->rows * (1 + rules->negatives), err);
}

static int gather_rows(const struct neighbor_feed *feed, int data, uint32_t type,
                       struct sf_error *err)
{
    const struct sf_sample_job *job = &feed->job;
    struct sf_node_rows *rows = feed->sampler->node_rows[data][type];
    int rc = 0;
    for (uint32_t batch = 0; rows && rc == 0 && batch < job->batch_count; batch++) {
        struct sf_keys nodes = sf_sample_nodes_of(job, batch, type);
        const struct sf_node_gather gather = {
            .nodes = nodes.values,
            .count = nodes.count.exact,
            .capacity = (uint32_t)nodes.count.most,
            .out = job->batches[batch].place + feed->place.node_rows_at[data][type],
            .scratch = feed->gather_scratch,
        };
        rc =
            gather.capacity ? sf_node_rows_gather(rows, job->device, job->stream, &gather, err) : 0;
    }
    return rc;
}

static int submit(struct sf_feed *base, struct sf_error *err)
{
    struct neighbor_feed *feed = own_part(base);
    int rc = find_scratch(feed, size_job(feed), err);
    if (rc < 0) {
        feed->rows = 0;
        return sf_pool_is_being_written(base->workspace->pool) ? 0 : rc;
    }
    uint64_t key = sf_wide_word(
        sf_draw(base->plan->start.identity.seed, SF_DRAW_EPOCH_KEY, feed->at.epoch, 0));
    rc = fill_tables(feed, key, err);
    if (rc == 0)
        rc = choose_seeds(feed, key, err);
    if (rc == 0)
        rc = sf_sample_draw(&feed->job, err);
    if (rc == 0)
        rc = sf_sample_write(&feed->job, err);
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; rc == 0 && type < feed->sampler->rules.graph.node_type_count;
             type++)
            rc = gather_rows(feed, data, type, err);
    return rc;
}

static int check_rows(const struct sf_sampler *sampler, struct sf_error *err)
{
    int rc = 0;
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; rc == 0 && type < sampler->rules.graph.node_type_count; type++)
            rc = sf_node_rows_check(sampler->node_rows[data][type], err);
    return rc;
}

static int finish(struct sf_feed *base, struct sf_error *err)
{
    struct neighbor_feed *feed = own_part(base);
    uint32_t lent = 0;
    int rc = check_rows(feed->sampler, err);
    if (rc < 0)
        return rc;
    int fit = SF_SAMPLE_FITS;
    for (; feed->rows && lent < feed->job.batch_count; lent++) {
        struct sf_sampled_batch batch = {
            .sampling = &feed->sampling,
            .place = &feed->place,
            .totals = feed->job.totals + (size_t)lent * sf_sampling_total_count(&feed->sampling),
            .rows = rows_in_batch(feed, lent),
        };
        fit = sf_sampling_learn(&feed->sampling, batch.totals, err);
        if (fit != SF_SAMPLE_FITS)
            break;
        struct sf_entry *entry = sf_feed_lend(base, feed->at.epoch, &batch.place_at);
        sf_sample_describe(feed->sampler, &batch, entry->tensors);
        entry->batch.rows = batch.rows;
        feed->at.taken += batch.rows;
    }
    if (lent)
        sf_feed_publish(base);
    feed->rows = 0;
    return fit == SF_SAMPLE_NEEDS_PLACE ? start_arena(feed, err) : fit < 0 ? fit : 0;
}

static void destroy(struct sf_feed *base, bool has_failed)
{
    struct neighbor_feed *feed = own_part(base);
    sf_pool_claim(base->workspace->pool, &feed->claim, 0);
    sf_buffer_free(base->workspace->pool, &feed->scratch);
    sf_sampling_free(&feed->sampling);
}

int sf_neighbor_feed_create(struct sf_feed common, const struct sf_sampler *sampler,
                            struct sf_feed **out, struct sf_error *err)
{
    static const struct sf_feed_ops ops = { advance, NULL, submit, finish, destroy };
    struct neighbor_feed *feed = malloc(sizeof *feed);
    if (!feed)
        return sf_fail_memory(err);
    const struct sf_plan *plan = common.plan;
    *feed = (struct neighbor_feed){
        .base = common,
        .sampler = sampler,
        /* A batch cannot outgrow the epoch. */
        .batch_size = (uint32_t)sf_clamp(sampler->seeds.list.count, 1, plan->start.batch_size),
        .job = { .device = &common.workspace->device,
                 .stream = common.workspace->stream,
                 .sampling = &feed->sampling },
    };
    feed->base.ops = &ops;
    feed->base.burst_limit = 1; /* the first batch shows how much room they need */
    feed->base.useful_places = 2 * plan->later_deal.steps;
    feed->at = sf_plan_start(plan, &feed->base.batch_index, &(uint64_t){ 0 });
    sf_pool_claim(common.workspace->pool, &feed->claim, 1);

    int rc = sf_sampling_init(&feed->sampling, &sampler->rules,
                              feed->batch_size * sf_seeds_per_row(&sampler->seeds),
                              sampler->seeds.list.has_links ? feed->batch_size : 0, err);
    if (rc == 0)
        rc = start_arena(feed, err);
    if (rc < 0)
        sf_feed_destroy(&feed->base, false);
    else
        *out = &feed->base;
    return rc;
}
