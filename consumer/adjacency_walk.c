/* One batch of kernels/walk for each call. */
#include <inttypes.h>

#include "consumer/adjacency.h"
#include "kernels/walk/tables.h"

static void turn_edges_round(struct slotfeed_adjacency *graph, struct sf_work *work)
{
    graph->out_edges = sf_out_edges_of(work, &graph->in_edges);
}

static void plan_uniform_walks(struct slotfeed_adjacency *graph, struct sf_work *work)
{
    graph->uniform_walks = sf_plain_walk_rules(work, &graph->out_edges, false);
}

static void plan_weighted_walks(struct slotfeed_adjacency *graph, struct sf_work *work)
{
    graph->weighted_walks = sf_plain_walk_rules(work, &graph->out_edges, true);
}

static int need_tables(struct sf_adjacency_turn *turn)
{
    struct slotfeed_adjacency *graph = turn->graph;
    int rc = sf_adjacency_need(graph, SF_OUT_EDGES, turn_edges_round, &turn->err);
    if (rc < 0)
        return rc;
    return turn->is_weighted
               ? sf_adjacency_need(graph, SF_WEIGHTED_WALKS, plan_weighted_walks, &turn->err)
               : sf_adjacency_need(graph, SF_UNIFORM_WALKS, plan_uniform_walks, &turn->err);
}

static bool is_bias(double value)
{
    return value >= SF_LEAST_BIAS && value <= SF_MOST_BIAS;
}

static int check_options(const struct slotfeed_walk_options *options, size_t count,
                         struct sf_error *err)
{
    if (options->length < 1 || options->length > SF_MAX_WALK_LEN)
        return sf_fail(err, -EINVAL, "length is %" PRIu32 ", but counts nodes, from 1 to %d",
                       options->length, SF_MAX_WALK_LEN);
    if (count > INT32_MAX / options->length)
        return sf_fail(err, -EINVAL,
                       "%zu walks of %" PRIu32 " nodes have 2^31 or more; make several calls",
                       count, options->length);
    if (!is_bias(options->p) || !is_bias(options->q))
        return sf_fail(err, -EINVAL, "p is %g and q is %g, but each must be from %g to %g",
                       options->p, options->q, SF_LEAST_BIAS, SF_MOST_BIAS);
    return 0;
}

static struct sf_walk_job job_for(const struct sf_adjacency_turn *turn,
                                  const struct slotfeed_walk_options *options)
{
    const struct slotfeed_adjacency *graph = turn->graph;
    uint32_t count = (uint32_t)turn->call->count;
    struct sf_walk_job job = {
        .rules = turn->is_weighted ? graph->weighted_walks : graph->uniform_walks,
        .contents.output = SF_OUTPUT_WALKS,
        .walks = count,
        .batch_size = count,
        .run_count = 1,
        .totals = &graph->tables->walk_nodes,
    };
    job.rules.start_nodes = turn->nodes.to;
    job.rules.start_count = count;
    job.rules.walk_len = options->length;
    job.rules.bias = sf_walk_bias_of(options->p, options->q);
    job.rules.is_biased = options->p != 1 || options->q != 1;
    job.place = sf_walk_place_for(&job.contents, count, (uint64_t)count * options->length, 0);
    sf_walk_choose_epoch(&job, turn->call->seed, 0, false, count);
    return job;
}

/* On a GPU, a start outside the graph walks from node 0, so that the walks need not wait. */
static int queue_walks(struct sf_adjacency_turn *turn, const struct sf_walk_job *job)
{
    if (job->walks == 0)
        return sf_array_fill(turn->device, turn->stream,
                             job->offsets ? (void *)job->offsets
                                          : job->lone_place + job->place.walk_offsets_at,
                             0, sizeof(int32_t), &turn->err);
    bool may_go_ahead = sf_device_is_asynchronous(turn->device) && turn->graph->node_count > 0;
    int rc = may_go_ahead ? 0 : sf_adjacency_wait(turn, "start");
    if (rc == 0)
        rc = sf_adjacency_need_scratch(turn, sf_walk_scratch_bytes(turn->device, job));
    return rc < 0 ? rc
                  : sf_make_walks(turn->device, turn->stream, job, turn->graph->scratch.memory,
                                  &turn->err);
}

/* It waits for the walks only if dead ends make the number of nodes unknown. */
static int take_walks(struct sf_adjacency_turn *turn, const struct sf_walk_job *job,
                      uint64_t *nodes)
{
    struct sf_event *starts_taken = turn->graph->operation.done; /* free until the turn ends */
    int rc;
    if (job->walks && job->rules.may_end_early) {
        if ((rc = queue_walks(turn, job)) == 0 && (rc = sf_adjacency_wait(turn, "start")) == 0)
            *nodes = *job->totals;
        return rc;
    }
    *nodes = job->place.most_items;
    if ((rc = sf_event_record(turn->device, starts_taken, turn->stream, &turn->err)) < 0 ||
        (rc = queue_walks(turn, job)) < 0 ||
        (rc = sf_event_wait(turn->device, starts_taken, &turn->err)) < 0)
        return rc;
    return sf_adjacency_check_nodes(turn, "start");
}

static int walk(struct sf_adjacency_turn *turn, const struct slotfeed_walk_options *options,
                int32_t *offsets, struct slotfeed_walks *out)
{
    int rc = sf_adjacency_take_nodes(turn, turn->call->count, 0);
    if (rc < 0)
        return rc;
    struct sf_walk_job job = job_for(turn, options);
    job.offsets = offsets;
    uint8_t *block;
    uint64_t nodes;
    if ((rc = sf_reach_argument(&turn->graph->operation, "offsets", &job.offsets, offsets != NULL,
                                sizeof *offsets, &turn->err)) < 0 ||
        (rc = sf_adjacency_allocate(turn, job.place.bytes, &block, &job.lone_place)) < 0 ||
        (rc = take_walks(turn, &job, &nodes)) != 0)
        return rc;
    *out = (struct slotfeed_walks){ nodes, (int64_t *)block,
                                    offsets ? offsets
                                            : (int32_t *)(block + job.place.walk_offsets_at) };
    return 0;
}

int slotfeed_adjacency_walk_into(struct slotfeed_adjacency *graph,
                                 const struct slotfeed_adjacency_call *call,
                                 const struct slotfeed_walk_options *options, int32_t *offsets,
                                 struct slotfeed_walks *out, struct slotfeed_error *err)
{
    struct sf_adjacency_turn turn;
    int rc = sf_adjacency_begin(&turn, graph, call);
    if (rc == 0 && (rc = check_options(options, call->count, &turn.err)) == 0 &&
        (rc = need_tables(&turn)) == 0)
        rc = walk(&turn, options, offsets, out);
    return sf_adjacency_end(&turn, rc, err);
}

int slotfeed_adjacency_walk(struct slotfeed_adjacency *graph,
                            const struct slotfeed_adjacency_call *call,
                            const struct slotfeed_walk_options *options, struct slotfeed_walks *out,
                            struct slotfeed_error *err)
{
    return slotfeed_adjacency_walk_into(graph, call, options, NULL, out, err);
}
