#include "producer/graph/stored.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memfd.h"
#include "producer/graph/derived.h"
#include "producer/slots/fingerprint.h"

static struct sf_stored_graph *stored_of(struct sf_graph *graph)
{
    return (struct sf_stored_graph *)graph;
}

int sf_stored_create(const struct sf_graph_config *config, const struct sf_device_id *device,
                     struct sf_stored_graph **out, struct sf_error *err)
{
    struct sf_stored_graph *stored = calloc(1, sizeof *stored);
    if (!stored)
        return sf_fail_memory(err);
    stored->references = 1;
    pthread_mutex_init(&stored->graph.derived_lock, NULL);
    snprintf(stored->name, sizeof stored->name, "%s", config->name);
    int rc = sf_device_open(&stored->graph.device, device, NULL, err);
    /* The other half is the trainers'. */
    stored->budget =
        config->device_memory ? config->device_memory : stored->graph.device.memory_bytes / 2;
    stored->graph.edge_type_count = config->edge_type_count;
    stored->graph.topology.feature_slot_count = config->node_slot_count;
    for (uint32_t i = 0; rc == 0 && i < config->edge_type_count; i++)
        rc = (stored->edge_type_names[i] = strdup(config->edge_types[i].name))
                 ? 0
                 : sf_fail_memory(err);
    for (uint32_t i = 0; rc == 0 && i < config->node_slot_count; i++)
        rc = (stored->slot_names[i] = strdup(config->node_slots[i])) ? 0 : sf_fail_memory(err);
    if (rc < 0)
        sf_graph_release(&stored->graph);
    else
        *out = stored;
    return rc;
}

struct sf_graph *sf_graph_retain(struct sf_graph *graph)
{
    stored_of(graph)->references++;
    return graph;
}

void sf_graph_release(struct sf_graph *graph)
{
    struct sf_stored_graph *stored = stored_of(graph);
    if (!graph || --stored->references > 0)
        return;
    sf_derived_free_all(graph);
    sf_stored_free_arrays(stored);
    for (size_t i = 0; i < SF_MAX_EDGE_TYPES; i++)
        free(stored->edge_type_names[i]);
    for (size_t i = 0; i < SF_MAX_NODE_SLOTS; i++)
        free(stored->slot_names[i]);
    free(stored->names);
    free(stored);
}

static int allocate_on_device(struct sf_stored_graph *stored, uint64_t bytes,
                              struct sf_graph_table *out, struct sf_error *err)
{
    struct sf_graph_table table = { .bytes = sf_max(bytes, 1) };
    int rc = atomic_fetch_add(&stored->used, table.bytes) + table.bytes > stored->budget
                 ? sf_fail(err, -ENOMEM, "graph %s needs more than its device_memory, %s",
                           stored->name, sf_size_text(stored->budget).text)
                 : sf_device_alloc(&stored->graph.device, table.bytes, &table.memory, err);
    if (rc < 0)
        stored->used -= table.bytes;
    else
        *out = table;
    return rc;
}

static int allocate_on_host(struct sf_stored_graph *stored, uint64_t bytes,
                            struct sf_graph_table *out, struct sf_error *err)
{
    struct sf_graph_table table = { .bytes = sf_max(bytes, 1), .is_in_host_memory = true };
    int rc = sf_pinned_alloc(&stored->graph.device, table.bytes, &table.memory, err);
    if (rc == -ENOMEM)
        return sf_fail(err, rc, "graph %s: cannot allocate %s of host memory", stored->name,
                       sf_size_text(bytes).text);
    if (rc == 0)
        *out = table;
    return rc;
}

int sf_graph_table_alloc(struct sf_graph *graph, uint64_t bytes, bool is_essential,
                         struct sf_graph_table *out, struct sf_error *err)
{
    int rc = allocate_on_device(stored_of(graph), bytes, out, err);
    return rc == -ENOMEM && is_essential ? allocate_on_host(stored_of(graph), bytes, out, err) : rc;
}

int sf_graph_table_pin(struct sf_graph *graph, uint64_t bytes, struct sf_graph_table *out,
                       struct sf_error *err)
{
    return allocate_on_host(stored_of(graph), bytes, out, err);
}

int sf_graph_table_write(struct sf_graph *graph, struct sf_graph_table *table, uint64_t offset,
                         const void *from, uint64_t bytes, struct sf_error *err)
{
    if (bytes == 0)
        return 0;
    struct sf_stream *stream = NULL;
    int rc = sf_stream_create(&graph->device, &stream, err);
    if (rc == 0)
        rc = sf_stream_copy(&graph->device, stream, (char *)table->memory + offset, from, bytes,
                            err);
    if (rc == 0)
        rc = sf_stream_wait(&graph->device, stream, err);
    sf_stream_destroy(&graph->device, stream);
    return rc;
}

uint64_t sf_graph_spare_bytes(struct sf_graph *graph)
{
    return sf_excess(stored_of(graph)->budget, stored_of(graph)->used);
}

uint64_t sf_graph_used_bytes(struct sf_graph *graph)
{
    return stored_of(graph)->used;
}

void sf_graph_charge(struct sf_graph *graph, int64_t bytes)
{
    stored_of(graph)->used += (uint64_t)bytes;
}

void sf_graph_table_free(struct sf_graph *graph, struct sf_graph_table *table)
{
    if (table->is_in_host_memory) {
        sf_pinned_free(&graph->device, table->memory, table->bytes);
    } else {
        sf_device_free(&graph->device, table->memory, table->bytes);
        stored_of(graph)->used -= table->bytes;
    }
    *table = (struct sf_graph_table){ 0 };
}

uint64_t sf_stored_bytes(const struct sf_stored_graph *stored)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < SF_GRAPH_ARRAYS; i++)
        sum += stored->facts.array_bytes[i];
    return sum;
}

void sf_stored_free_arrays(struct sf_stored_graph *stored)
{
    for (size_t i = 0; i < SF_GRAPH_ARRAYS; i++)
        sf_graph_table_free(&stored->graph, &stored->arrays[i]);
}

static int allocate_arrays(struct sf_stored_graph *stored, bool on_host, struct sf_error *err)
{
    int rc = 0;
    sf_stored_free_arrays(stored);
    for (size_t i = 0; rc == 0 && i < SF_GRAPH_ARRAYS; i++)
        if (stored->facts.array_bytes[i])
            rc = (on_host ? allocate_on_host : allocate_on_device)(
                stored, stored->facts.array_bytes[i], &stored->arrays[i], err);
    return rc;
}

int sf_stored_allocate(struct sf_stored_graph *stored, struct sf_error *err)
{
    bool is_gpu = stored->graph.device.id.kind != SF_DEVICE_CPU;
    int rc = allocate_arrays(stored, false, err);
    stored->graph.is_in_host_memory = rc == -ENOMEM && is_gpu;
    if (stored->graph.is_in_host_memory) {
        bool passes_budget = sf_stored_bytes(stored) > stored->budget;
        sf_log(SF_LOG_WARNING,
               "graph %s takes %s, more than %s%s; serving it from pinned host memory, which is "
               "slower",
               stored->name, sf_size_text(sf_stored_bytes(stored)).text,
               passes_budget ? "its device_memory of " : "is free on the GPU",
               passes_budget ? sf_size_text(stored->budget).text : "");
    }
    return rc == -ENOMEM ? allocate_arrays(stored, true, err) : rc;
}

void sf_stored_finish(struct sf_stored_graph *stored)
{
    const struct sf_graph_facts *facts = &stored->facts;
    const struct sf_graph_table *arrays = stored->arrays;
    struct sf_graph *graph = &stored->graph;
    graph->topology = (struct sf_topology){
        .node_count = facts->node_count,
        .node_type_count = facts->node_type_count,
        .row_count = facts->row_count,
        .feature_slot_count = graph->topology.feature_slot_count,
        .edge_count = facts->edge_count,
        .node_types = arrays[SF_GRAPH_NODE_TYPES].memory,
        .row_starts = arrays[SF_GRAPH_ROW_STARTS].memory,
        .targets = arrays[SF_GRAPH_TARGETS].memory,
        .weights = arrays[SF_GRAPH_WEIGHTS].memory,
        .edge_ids = arrays[SF_GRAPH_EDGE_IDS].memory,
        .ids = arrays[SF_GRAPH_IDS].memory,
        .feature_starts = arrays[SF_GRAPH_FEATURE_STARTS].memory,
        .feature_values = arrays[SF_GRAPH_FEATURE_VALUES].memory,
    };
    for (uint32_t i = 0; i < facts->node_type_count; i++)
        stored->node_type_names[i] = facts->node_type_names[i];
    graph->node_types = facts->node_types;
    graph->node_type_names = stored->node_type_names;
    graph->edge_types = facts->edge_types;
    graph->edge_type_names = (const char *const *)stored->edge_type_names;
    graph->edge_counts = facts->edge_counts;
    graph->feature_slot_names = (const char *const *)stored->slot_names;
    graph->has_string_ids = facts->name_bytes > 0;
    graph->has_colliding_ids = facts->has_colliding_ids;
    graph->input_bytes = facts->input_bytes;
    /* Features and labels may have added nodes. */
    graph->fingerprint = sf_fingerprint_number(facts->fingerprint, facts->node_count);
}

int sf_graph_seal_ids(struct sf_graph *graph, int *fd, struct sf_error *err)
{
    const struct sf_stored_graph *stored = stored_of(graph);
    size_t bytes = stored->facts.name_bytes + stored->facts.array_bytes[SF_GRAPH_IDS];
    void *base = NULL;
    int rc = sf_memfd_create("slotfeed-ids", bytes, false, fd, &base, err);
    if (rc < 0)
        return rc;
    if (stored->names)
        memcpy(base, stored->names, bytes);
    else
        rc = sf_device_download(&graph->device, base, graph->topology.ids, bytes, err);
    munmap(base, bytes);
    if (rc < 0)
        close(*fd);
    return rc;
}
