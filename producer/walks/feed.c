#include "producer/walks/feed.h"

#include <math.h>
#include <stdlib.h>

#include "producer/walks/layout.h"

struct walk_feed {
    struct sf_feed base;
    const struct sf_walker *walker;
    struct sf_claim claim; /* of next to nothing: it counts the trainer when arenas are sized */
    struct sf_waypoint at;
    struct sf_walk_job job; /* in the current turn, if it has walks */
};

static struct walk_feed *own_part(struct sf_feed *feed)
{
    return (struct walk_feed *)feed;
}

/* For pairs: what whole walks give on average, and so much more that no batch is likely to pass it.
 */
static uint64_t guess_items(const struct sf_walk_job *job)
{
    const struct sf_walk_contents *contents = &job->contents;
    uint64_t length = job->rules.walk_len;
    if (contents->output != SF_OUTPUT_PAIRS)
        return job->batch_size * length;
    double most = 0;
    double mean = 0;
    uint64_t reach = sf_min(contents->window, length - 1);
    for (uint64_t distance = 1; distance <= reach; distance++) {
        double pairs = 2.0 * job->batch_size * (double)(length - distance);
        most += pairs;
        mean += pairs * (double)(contents->window - distance + 1) / contents->window;
    }
    double margin = 6 * (double)reach * sqrt((double)(job->batch_size * length));
    return (uint64_t)(contents->shrinks_window ? fmin(most, mean + margin) : most);
}

static int start_arena(struct walk_feed *feed, uint64_t items, uint64_t values,
                       struct sf_error *err)
{
    struct sf_walk_job *job = &feed->job;
    double listed = (double)items * (sf_nodes_per_item(&job->contents) + job->contents.negatives);
    if (listed * fmax(job->contents.feature_slots, 1) >= INT32_MAX || values > INT32_MAX ||
        (uint64_t)job->batch_size * job->rules.walk_len > INT32_MAX)
        return sf_fail(err, -E2BIG,
                       "a batch holds more than 2^31 nodes or values; lower batch_size");
    job->place = sf_walk_place_for(&job->contents, job->batch_size, items, values);
    return sf_feed_start_arena(&feed->base, job->place.bytes, err);
}

static int advance(struct sf_feed *base, struct sf_error *err)
{
    return sf_feed_advance_in_deal(base, &own_part(base)->at);
}

/* Counts the runs that the job's walks lie in, and lists them unless `runs` is NULL. */
static uint32_t list_runs(const struct walk_feed *feed, struct sf_walk_run *runs)
{
    const struct sf_plan *plan = feed->base.plan;
    uint32_t count = 0;
    for (uint64_t start = 0; start < feed->job.walks; count++) {
        struct sf_run run =
            sf_deal_next(sf_plan_deal_of(plan, feed->at.epoch), plan->rank, feed->at.taken + start);
        if (runs)
            runs[count] = (struct sf_walk_run){ run.first, (uint32_t)start };
        start += run.count;
    }
    return count;
}

/* Gives the job as many of the burst's batches as the usual scratch takes, and at least one. */
static uint64_t size_job(struct walk_feed *feed)
{
    struct sf_feed *base = &feed->base;
    struct sf_walk_job *job = &feed->job;
    uint64_t batches =
        sf_min(sf_feed_burst(base), INT32_MAX / ((uint64_t)job->batch_size * job->rules.walk_len));
    for (;;) {
        job->walks = (uint32_t)sf_plan_rows(base->plan, feed->at.epoch, base->batch_index, batches);
        job->run_count = list_runs(feed, NULL);
        uint64_t scratch = sf_walk_scratch_bytes(&base->workspace->device, job);
        uint64_t usual = sf_workspace_usual_scratch(base->workspace);
        if (scratch <= usual || job->walks <= job->batch_size)
            return scratch;
        batches = sf_max(sf_walk_batches(job) * usual / scratch, 1);
    }
}

static int fill_tables(struct walk_feed *feed, struct sf_error *err)
{
    struct sf_walk_job *job = &feed->job;
    size_t batches = sf_walk_batches(job);
    size_t total_count = batches * sf_totals_per_batch(&job->contents);
    int rc = sf_feed_need_tables(&feed->base,
                                 total_count * sizeof *job->totals + batches * sizeof(uint8_t *) +
                                     job->run_count * sizeof *job->runs,
                                 err);
    if (rc < 0)
        return rc;
    job->totals = feed->base.tables;
    uint8_t **places = (uint8_t **)(job->totals + total_count);
    struct sf_walk_run *runs = (struct sf_walk_run *)(places + batches);
    for (uint32_t batch = 0; batch < batches; batch++)
        places[batch] = sf_outlet_place(feed->base.outlet, batch);
    list_runs(feed, runs);
    job->places = places;
    job->runs = runs;
    return 0;
}

static int submit(struct sf_feed *base, struct sf_error *err)
{
    struct walk_feed *feed = own_part(base);
    struct sf_workspace *workspace = base->workspace;
    const struct sf_identity *identity = &base->plan->start.identity;
    int rc = sf_workspace_need_scratch(workspace, size_job(feed), err);
    if (rc < 0) {
        feed->job.walks = 0;
        return sf_pool_is_being_written(workspace->pool) ? 0 : rc;
    }
    sf_walk_choose_epoch(&feed->job, identity->seed, feed->at.epoch, identity->shuffle,
                         feed->walker->epoch_walks);
    rc = fill_tables(feed, err);
    return rc < 0 ? rc
                  : sf_make_walks(&workspace->device, workspace->stream, &feed->job,
                                  workspace->scratch.memory, err);
}

struct batch_size {
    uint64_t items;
    uint64_t values;
};

static struct batch_size size_of(const struct sf_walk_job *job, uint32_t batch)
{
    const uint64_t *totals = job->totals + (size_t)batch * sf_totals_per_batch(&job->contents);
    uint32_t slots = job->contents.feature_slots;
    return (struct batch_size){ totals[0], slots ? totals[1 + slots] : 0 };
}

static uint64_t enlarged(uint64_t room, uint64_t needed)
{
    return needed <= room ? room : sf_max(needed, sf_min(needed + needed / 4, INT32_MAX));
}

static int finish(struct sf_feed *base, struct sf_error *err)
{
    struct walk_feed *feed = own_part(base);
    struct sf_walk_job *job = &feed->job;
    if (job->walks == 0)
        return 0;
    struct batch_size size = { 0 };
    bool fits = true;
    for (uint32_t batch = 0; batch < sf_walk_batches(job); batch++) {
        size = size_of(job, batch);
        fits = size.items <= job->place.most_items && size.values <= job->place.most_values;
        if (!fits)
            break;
        uint64_t place_at;
        struct sf_entry *entry = sf_feed_lend(base, feed->at.epoch, &place_at);
        sf_walk_describe_batch(job, batch, place_at, entry);
        feed->at.taken += entry->batch.rows;
    }
    sf_feed_publish(base);
    job->walks = 0;
    return fits ? 0
                : start_arena(feed, enlarged(job->place.most_items, size.items),
                              enlarged(job->place.most_values, size.values), err);
}

static void destroy(struct sf_feed *base, bool has_failed)
{
    sf_pool_claim(base->workspace->pool, &own_part(base)->claim, 0);
}

int sf_walk_feed_create(struct sf_feed common, const struct sf_walker *walker, struct sf_feed **out,
                        struct sf_error *err)
{
    static const struct sf_feed_ops ops = { advance, NULL, submit, finish, destroy };
    struct walk_feed *feed = malloc(sizeof *feed);
    if (!feed)
        return sf_fail_memory(err);
    const struct sf_plan *plan = common.plan;
    *feed = (struct walk_feed){
        .base = common,
        .walker = walker,
        .job = { .rules = walker->rules,
                 .contents = walker->contents,
                 /* A batch cannot outgrow the epoch. */
                 .batch_size = (uint32_t)sf_clamp(walker->epoch_walks, 1, plan->start.batch_size) },
    };
    feed->base.ops = &ops;
    feed->base.useful_places = 2 * plan->later_deal.steps;
    feed->at = sf_plan_start(plan, &feed->base.batch_index, &(uint64_t){ 0 });
    sf_pool_claim(common.workspace->pool, &feed->claim, 1);

    uint64_t items = guess_items(&feed->job);
    double values_per_node =
        (double)walker->feature_values / (double)sf_max(walker->rules.graph.node_count, 1);
    double values = 1.25 * values_per_node * (double)sf_listed_nodes(&walker->contents, items);
    int rc = start_arena(feed, items, (uint64_t)fmin(values, INT32_MAX), err);
    if (rc < 0)
        sf_feed_destroy(&feed->base, false);
    else
        *out = &feed->base;
    return rc;
}
