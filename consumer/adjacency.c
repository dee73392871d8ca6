#include "consumer/adjacency.h"

#include <inttypes.h>
#include <stdlib.h>

#include "consumer/reader.h"

static int reach_ends(struct slotfeed_adjacency *graph, const char *name,
                      struct slotfeed_integers given, const struct sf_given_edges *edges,
                      struct sf_given_ends *ends, struct sf_error *err)
{
    uint64_t count = ends->are_offsets ? edges->node_count + 1ULL : edges->count;
    return sf_reach_integers(&graph->operation, name, given, count, &ends->numbers, err);
}

static int reach_edges(struct slotfeed_adjacency *graph,
                       const struct slotfeed_adjacency_options *options,
                       struct sf_given_edges *edges, struct sf_error *err)
{
    if (options->node_count > SF_MAX_GIVEN_NODES || options->edge_count > SF_MAX_GIVEN_EDGES)
        return sf_fail(err, -EINVAL,
                       "the graph has %" PRIu64 " nodes and %" PRIu64
                       " edges, but the limits are 2^31 and 2^32 - 2",
                       options->node_count, options->edge_count);
    if ((unsigned)options->form > SLOTFEED_EDGE_CSR)
        return sf_fail(err, -EINVAL, "form must be SLOTFEED_EDGE_LIST, _CSC or _CSR");
    *edges = (struct sf_given_edges){ .node_count = (uint32_t)options->node_count,
                                      .count = (uint32_t)options->edge_count,
                                      .sources.are_offsets = options->form == SLOTFEED_EDGE_CSR,
                                      .targets.are_offsets = options->form == SLOTFEED_EDGE_CSC,
                                      .weights = options->weights };
    int rc;
    if ((rc = reach_ends(graph, "sources", options->sources, edges, &edges->sources, err)) < 0 ||
        (rc = reach_ends(graph, "targets", options->targets, edges, &edges->targets, err)) < 0 ||
        (rc = sf_reach_integers(&graph->operation, "edge_ids", options->edge_ids,
                                options->edge_ids.values ? edges->count : 0, &graph->edge_ids,
                                err)) < 0)
        return rc;
    return sf_reach_argument(&graph->operation, "weights", &edges->weights,
                             edges->weights ? edges->count : 0, sizeof(float), err);
}

static void free_part(struct sf_work *work)
{
    sf_work_end(work);
    *work = (struct sf_work){ 0 };
}

static int finish_part(struct sf_work *work, struct sf_error *err)
{
    int rc = work->rc < 0 ? work->rc : sf_stream_wait(work->device, work->stream, err);
    if (rc == -ENOMEM)
        sf_error_set(err, rc, "there is no room on the %s for the graph's tables",
                     work->device->name);
    if (rc < 0)
        free_part(work);
    return rc;
}

int sf_adjacency_need(struct slotfeed_adjacency *graph, enum sf_adjacency_part part,
                      void (*make)(struct slotfeed_adjacency *graph, struct sf_work *work),
                      struct sf_error *err)
{
    struct sf_work *work = &graph->parts[part];
    if (work->device)
        return 0;
    sf_work_start(work, &graph->operation.device, UINT64_MAX, err);
    make(graph, work);
    return finish_part(work, err);
}

static int set_up(struct slotfeed_adjacency *graph,
                  const struct slotfeed_adjacency_options *options, struct sf_error *err)
{
    struct sf_device *device = &graph->operation.device;
    struct sf_given_edges edges;
    int rc;
    if ((rc = sf_operation_open(&graph->operation, options->device, options->device_index,
                                options->threads, err)) < 0 ||
        (rc = reach_edges(graph, options, &edges, err)) < 0 ||
        (rc = sf_pinned_alloc(device, sizeof *graph->tables, (void **)&graph->tables, err)) < 0 ||
        (rc = sf_stream_wait(device, options->stream, err)) < 0)
        return rc;
    struct sf_work *work = &graph->parts[SF_IN_EDGES];
    sf_work_start(work, device, UINT64_MAX, err);
    graph->node_count = edges.node_count;
    graph->in_edges = sf_in_edges_of(work, &edges);
    graph->node_type =
        (struct sf_node_type){ .node_count = graph->in_edges.node_count, .rows_per_node = 1 };
    if (graph->edge_ids.values)
        graph->edge_ids.values = sf_work_upload(work, graph->edge_ids.values,
                                                edges.count * sf_integer_bytes(graph->edge_ids));
    return finish_part(work, err);
}

int slotfeed_adjacency_create(const struct slotfeed_adjacency_options *options,
                              struct slotfeed_adjacency **out, struct slotfeed_error *err)
{
    struct sf_error failure;
    *out = NULL;
    if (options->size != sizeof *options)
        return sf_report(sf_fail(&failure, -EINVAL, "start from SLOTFEED_ADJACENCY_OPTIONS_INIT"),
                         &failure, err);
    struct slotfeed_adjacency *graph = calloc(1, sizeof *graph);
    int rc = graph ? set_up(graph, options, &failure) : sf_fail_memory(&failure);
    if (rc < 0)
        slotfeed_adjacency_destroy(graph);
    else
        *out = graph;
    return sf_report(rc, &failure, err);
}

static void free_buffer(struct slotfeed_adjacency *graph, struct sf_stream *stream,
                        struct sf_adjacency_buffer *buffer)
{
    sf_stream_free(&graph->operation.device, stream, buffer->memory);
    *buffer = (struct sf_adjacency_buffer){ NULL, 0 };
}

static void free_buffers_above(struct slotfeed_adjacency *graph, struct sf_stream *stream,
                               uint64_t bytes)
{
    if (graph->given_nodes.bytes > bytes)
        free_buffer(graph, stream, &graph->given_nodes);
    if (graph->scratch.bytes > bytes)
        free_buffer(graph, stream, &graph->scratch);
}

void slotfeed_adjacency_destroy(struct slotfeed_adjacency *graph)
{
    if (!graph || sf_operation_is_inherited(&graph->operation))
        return;
    for (int part = 0; part < SF_ADJACENCY_PARTS; part++)
        free_part(&graph->parts[part]);
    free_buffers_above(graph, NULL, 0); /* freeing the parts has waited for all streams */
    for (int i = 0; i < SF_SAMPLE_HABITS; i++)
        sf_sampling_free(&graph->habits[i].sampling);
    sf_pinned_free(&graph->operation.device, graph->tables, sizeof *graph->tables);
    sf_operation_close(&graph->operation);
    free(graph);
}

int sf_adjacency_begin(struct sf_adjacency_turn *turn, struct slotfeed_adjacency *graph,
                       const struct slotfeed_adjacency_call *call)
{
    struct sf_operation *operation = &graph->operation;
    *turn = (struct sf_adjacency_turn){
        .graph = graph,
        .call = call,
        .device = &operation->device,
        .stream = call->stream,
        .is_weighted = graph->in_edges.weights && !call->ignores_weights,
        .nodes = { .count = call->count, .node_count = graph->node_count, .stride = 1 },
    };
    if (sf_operation_is_inherited(operation) && !sf_operation_adopt(operation))
        return sf_fail(&turn->err, -ECHILD,
                       "this graph was on a GPU or in use at a fork, and belongs to the parent "
                       "process; make another in the child");
    if (!call->allocate)
        return sf_fail(&turn->err, -EINVAL, "allocate is NULL");
    int rc = sf_reach_integers(&graph->operation, "nodes", call->nodes, call->count,
                               &turn->nodes.from, &turn->err);
    turn->holds_lock = rc == 0;
    return rc < 0 ? rc : sf_take_turn(operation, turn->stream, &turn->err);
}

int sf_adjacency_end(struct sf_adjacency_turn *turn, int rc, struct slotfeed_error *err)
{
    if (turn->holds_lock) {
        /* Work that was queued may use the tables, and the caller's arrays. */
        if (rc < 0)
            sf_stream_wait(turn->device, turn->stream, &(struct sf_error){ 0 });
        free_buffers_above(turn->graph, turn->stream, SF_MIB);
        rc = sf_end_turn(&turn->graph->operation, turn->stream, rc, &turn->err);
    }
    return sf_report(rc, &turn->err, err);
}

static int need_buffer(struct sf_adjacency_turn *turn, struct sf_adjacency_buffer *buffer,
                       uint64_t bytes)
{
    if (bytes <= buffer->bytes)
        return 0;
    free_buffer(turn->graph, turn->stream, buffer);
    void *memory;
    int rc = sf_stream_alloc(turn->device, turn->stream, bytes, &memory, &turn->err);
    if (rc == 0)
        *buffer = (struct sf_adjacency_buffer){ memory, bytes };
    if (rc == -ENOMEM)
        return sf_fail(&turn->err, rc, "there is no room on the %s for the %s that a call needs",
                       turn->device->name, sf_size_text(bytes).text);
    return rc;
}

int sf_adjacency_take_nodes(struct sf_adjacency_turn *turn, uint64_t room, uint32_t filler)
{
    struct sf_node_taking *nodes = &turn->nodes;
    nodes->first_fault = &turn->graph->tables->first_fault;
    *nodes->first_fault = SF_NO_FAULT;
    nodes->filler = filler;
    int rc = need_buffer(turn, &turn->graph->given_nodes, sf_max(room, 1) * sizeof *nodes->to);
    nodes->to = turn->graph->given_nodes.memory;
    return rc < 0 ? rc : sf_take_given_nodes(turn->device, turn->stream, nodes, room, &turn->err);
}

int sf_adjacency_check_nodes(struct sf_adjacency_turn *turn, const char *what)
{
    uint64_t place = turn->graph->tables->first_fault;
    return place == SF_NO_FAULT
               ? 0
               : sf_refuse_given_node(turn->device, &turn->nodes, what, place, &turn->err);
}

int sf_adjacency_wait(struct sf_adjacency_turn *turn, const char *what)
{
    int rc = sf_stream_wait(turn->device, turn->stream, &turn->err);
    return rc < 0 ? rc : sf_adjacency_check_nodes(turn, what);
}

int sf_adjacency_need_scratch(struct sf_adjacency_turn *turn, uint64_t bytes)
{
    return need_buffer(turn, &turn->graph->scratch, bytes);
}

int sf_adjacency_allocate(struct sf_adjacency_turn *turn, uint64_t bytes, uint8_t **block,
                          uint8_t **place)
{
    *place = *block = turn->call->allocate(turn->call->context, bytes);
    if (!*block)
        return sf_fail(&turn->err, -ENOMEM, "there is no room for the %s of the results",
                       sf_size_text(bytes).text);
    return sf_reach_argument(&turn->graph->operation, "the block that allocate() gave", place,
                             bytes, sizeof(int64_t), &turn->err);
}
