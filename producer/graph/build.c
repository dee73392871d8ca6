/* A graph's files to its arrays: on its device, or on the host where that has no room. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernels/transform/steps.h"
#include "producer/graph/faults.h"
#include "producer/graph/reading.h"
#include "producer/graph/stored.h"

struct build {
    struct sf_stored_graph *stored;
    const struct sf_graph_inputs *inputs;
    const struct sf_index_means *means;
    struct sf_node_type_names types;
    uint32_t reverse_types[SF_MAX_EDGE_TYPES];
    uint64_t slot_salts[SF_MAX_NODE_SLOTS];
};

static struct sf_graph_plan make_plan(struct build *build)
{
    static const enum sf_merging mergings[] = { [SF_REPEATS_KEEP] = SF_MERGE_NOTHING,
                                                [SF_REPEATS_MERGE] = SF_MERGE_ADDING,
                                                [SF_REPEATS_FIRST] = SF_MERGE_TO_FIRST };
    const struct sf_graph_config *config = build->inputs->config;
    struct sf_graph_facts *facts = &build->stored->facts;
    for (uint32_t i = 0; i < config->edge_type_count; i++) {
        const struct sf_edge_type_config *type = &config->edge_types[i];
        facts->edge_types[i] = (struct sf_edge_type){ type->source, type->target, 0 };
        build->reverse_types[i] = type->reverse;
    }
    for (uint32_t i = 0; i < config->node_slot_count; i++)
        build->slot_salts[i] = sf_hash_name(config->node_slots[i]);
    return (struct sf_graph_plan){ build->types.count,
                                   facts->node_types,
                                   config->edge_type_count,
                                   facts->edge_types,
                                   config->is_symmetric ? build->reverse_types : NULL,
                                   mergings[config->repeats],
                                   facts->edge_counts,
                                   build->stored->graph.is_incoming,
                                   config->salts_node_slots ? build->slot_salts : NULL };
}

static void refuse_repeated_node(struct sf_draft *draft, const struct build *build,
                                 const struct sf_finished_graph *finished)
{
    struct sf_work *work = draft->work;
    uint64_t node = finished->repeated_node;
    const uint64_t *names = finished->names;
    struct sf_excerpt id;
    if (names)
        id = sf_excerpt((const char *)(names + finished->topology.node_count + 1) + names[node],
                        names[node + 1] - names[node]);
    else
        snprintf(id.text, sizeof id.text, "%" PRIu64,
                 sf_work_read(work, finished->topology.ids + node));
    uint32_t wanted = (uint32_t)node;
    uint64_t row = sf_work_find(work, draft->line_nodes, 0, draft->line_count, wanted);
    row = sf_work_find(work, draft->line_nodes, row + 1, draft->line_count, wanted);
    if (work->rc)
        return;
    sf_error_set(work->err, -EBADMSG,
                 "the node %s has an earlier line too, so its slots are unclear; keep one",
                 id.text);
    work->rc = sf_graph_blame_node_row(build->inputs, work->device, build->means, row, work->err);
}

static void note_facts(struct build *build, const struct sf_finished_graph *finished)
{
    const struct sf_topology *topology = &finished->topology;
    struct sf_graph_facts *facts = &build->stored->facts;
    uint64_t cells = (uint64_t)topology->node_count * topology->feature_slot_count;
    /* An array that the graph has is never empty, so that its pointer is not NULL. */
    const uint64_t bytes[SF_GRAPH_ARRAYS] = {
        [SF_GRAPH_NODE_TYPES] = topology->node_type_count * sizeof(struct sf_node_type),
        [SF_GRAPH_ROW_STARTS] = 8 * ((uint64_t)topology->row_count + 1),
        [SF_GRAPH_TARGETS] = sf_max(4 * topology->edge_count, 1),
        [SF_GRAPH_WEIGHTS] = topology->weights ? sf_max(4 * topology->edge_count, 1) : 0,
        [SF_GRAPH_EDGE_IDS] = topology->edge_ids ? sf_max(4 * topology->edge_count, 1) : 0,
        [SF_GRAPH_IDS] = topology->ids ? 8 * (uint64_t)topology->node_count : 0,
        [SF_GRAPH_FEATURE_STARTS] = cells ? 8 * (cells + 1) : 0,
        [SF_GRAPH_FEATURE_VALUES] = cells ? sf_max(8 * finished->feature_value_count, 1) : 0,
    };
    memcpy(facts->array_bytes, bytes, sizeof bytes);
    memcpy(facts->node_type_names, build->types.names, sizeof facts->node_type_names);
    facts->edge_count = topology->edge_count;
    facts->input_bytes = build->inputs->bytes;
    facts->fingerprint = build->inputs->fingerprint;
    facts->name_bytes = finished->name_bytes;
    facts->node_count = topology->node_count;
    facts->node_type_count = topology->node_type_count;
    facts->row_count = topology->row_count;
    facts->has_colliding_ids = finished->has_colliding_ids;
}

/* They stay where they are, if that is where they belong. */
static int take_arrays(struct sf_stored_graph *stored, struct sf_work *work,
                       const struct sf_topology *topology, struct sf_error *err)
{
    const void *arrays[SF_GRAPH_ARRAYS] = { topology->node_types,     topology->row_starts,
                                            topology->targets,        topology->weights,
                                            topology->edge_ids,       topology->ids,
                                            topology->feature_starts, topology->feature_values };
    struct sf_device *device = &stored->graph.device;
    if (device->id.kind == work->device->id.kind &&
        (device->id.kind == SF_DEVICE_CPU || sf_stored_bytes(stored) <= stored->budget)) {
        for (size_t i = 0; i < SF_GRAPH_ARRAYS; i++) {
            struct sf_allocation own = sf_work_keep(work, arrays[i]);
            stored->arrays[i] = (struct sf_graph_table){ own.memory, own.bytes, false };
            stored->used += own.bytes;
        }
        return 0;
    }
    struct sf_stream *stream = NULL;
    int rc = sf_stored_allocate(stored, err);
    if (rc == 0)
        rc = sf_stream_create(device, &stream, err);
    for (size_t i = 0; rc == 0 && i < SF_GRAPH_ARRAYS; i++)
        if (arrays[i])
            rc = sf_stream_copy(device, stream, stored->arrays[i].memory, arrays[i],
                                stored->facts.array_bytes[i], err);
    if (rc == 0)
        rc = sf_stream_wait(device, stream, err);
    sf_stream_destroy(device, stream);
    return rc;
}

static int build_with(struct build *build, struct sf_device *device, uint64_t budget, uint64_t seed,
                      struct sf_error *err)
{
    const struct sf_graph_config *config = build->inputs->config;
    struct sf_work work;
    struct sf_draft draft;
    struct sf_finished_graph finished;
    sf_node_type_names_init(&build->types, config);
    sf_work_start(&work, device, budget, err);
    sf_draft_start(&draft, &work, build->types.most, build->inputs->has_strings, seed);
    sf_graph_read(build->inputs, build->means, &build->types, &draft);
    if (draft.state.ids == 0)
        sf_work_fail(&work, -EBADMSG, "%s: edges: the files hold no edge", config->edges.origin);

    const struct sf_graph_plan plan = make_plan(build);
    sf_draft_finish_nodes(&draft, &plan, &finished);
    if (!work.rc && finished.repeated_node != UINT64_MAX)
        refuse_repeated_node(&draft, build, &finished);
    sf_draft_finish_edges(&draft, &plan, &finished);
    int rc = work.rc;
    if (rc == 0) {
        note_facts(build, &finished);
        rc = take_arrays(build->stored, &work, &finished.topology, err);
    }
    if (rc == 0)
        build->stored->names = finished.names;
    else
        free(finished.names);
    sf_draft_end(&draft);
    sf_work_end(&work);
    return rc;
}

static int build_on(struct build *build, struct sf_device *device, uint64_t budget,
                    struct sf_error *err)
{
    enum { SEEDS = 8 };
    int rc = -EAGAIN;
    for (uint64_t seed = 0; rc == -EAGAIN && seed < SEEDS; seed++)
        rc = build_with(build, device, budget, seed, err);
    return rc;
}

static int build_anywhere(struct build *build, struct sf_device *device, struct sf_error *err)
{
    uint64_t budget = build->inputs->config->device_memory;
    if (device->id.kind != SF_DEVICE_CPU) {
        int rc = build_on(build, device, budget ? budget : UINT64_MAX, err);
        if (rc != -ENOMEM)
            return rc;
        sf_log(SF_LOG_INFO,
               "graph %s: the GPU has no room to build it (%s); building it on the host",
               build->stored->name, err->message);
    }
    struct sf_device host;
    int rc = sf_device_open(&host, &(struct sf_device_id){ 0 }, device->threads, err);
    return rc < 0 ? rc : build_on(build, &host, host.memory_bytes, err);
}

int sf_graph_build(struct sf_stored_graph *stored, const struct sf_graph_config *config,
                   const struct sf_graph_listing *listing, struct sf_device *device,
                   const struct sf_index_means *means, struct sf_error *err)
{
    struct build *build = calloc(1, sizeof *build);
    if (!build)
        return sf_fail_memory(err);
    struct sf_graph_inputs inputs;
    build->stored = stored;
    build->inputs = &inputs;
    build->means = means;
    int rc = sf_graph_inputs_open(config, listing, means, &inputs, err);
    if (rc == 0)
        rc = build_anywhere(build, device, err);
    if (rc == -ENOMEM || rc == -EFBIG)
        sf_error_set(err, rc, "graph %s: %s", config->name, err->message);
    sf_graph_inputs_close(&inputs);
    free(build);
    return rc;
}
