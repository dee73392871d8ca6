/* A pipeline's graph, as its trainers see it. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memfd.h"
#include "base/sizes.h"
#include "consumer/describe.h"
#include "consumer/reader.h"
#include "shm/dtypes.h"
#include "shm/graph_summary.h"

struct mapping {
    void *base;
    size_t bytes;
};

struct graph {
    struct slotfeed_graph public;
    struct mapping summary;
    struct mapping ids;
    const char **class_names; /* of all types */
};

static bool has_sound_ids(const struct sf_graph_summary *summary, struct mapping ids)
{
    const uint64_t *words = ids.base;
    uint64_t count = summary->node_count;
    if (ids.bytes / sizeof *words < count + summary->has_string_ids)
        return false;
    return !summary->has_string_ids || words[count] <= ids.bytes - (count + 1) * sizeof *words;
}

static bool is_sound(const struct graph *graph)
{
    const struct sf_graph_summary *summary = graph->summary.base;
    if (graph->summary.bytes < sizeof *summary ||
        graph->summary.bytes <
            sf_graph_summary_bytes(summary->node_type_count, summary->edge_type_count))
        return false;
    for (size_t i = 0; i < (size_t)summary->node_type_count + summary->edge_type_count; i++) {
        const struct sf_type_summary *type = &summary->types[i];
        if (!memchr(type->name, '\0', sizeof type->name) ||
            sf_max(type->source, type->target) >= summary->node_type_count ||
            sf_max(type->features.dtype, type->labels.dtype) >= SF_DTYPES)
            return false;
    }
    return has_sound_ids(summary, graph->ids);
}

static struct slotfeed_node_data data_of(struct sf_rows_summary rows)
{
    return (struct slotfeed_node_data){ (int)rows.ndim, (enum slotfeed_dtype)rows.dtype,
                                        rows.width };
}

static int read_class_names(struct graph *graph, struct slotfeed_node_type *nodes,
                            struct sf_error *err)
{
    const struct sf_graph_summary *summary = graph->summary.base;
    const char *at = (const char *)summary +
                     sf_graph_summary_bytes(summary->node_type_count, summary->edge_type_count);
    const char *end = (const char *)summary + graph->summary.bytes;
    const char **name = graph->class_names = calloc((size_t)(end - at) + 1, sizeof *name);
    if (!name)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < summary->node_type_count; i++) {
        nodes[i].class_names = summary->types[i].has_class_names ? name : NULL;
        for (uint64_t k = 0; nodes[i].class_names && k < nodes[i].class_count; k++) {
            if (!memchr(at, '\0', (size_t)(end - at)))
                return sf_fail(err, -EPROTO, "the producer sent a malformed graph");
            *name++ = at;
            at += strlen(at) + 1;
        }
    }
    return 0;
}

static int read_summary(struct graph *graph, struct sf_error *err)
{
    const struct sf_graph_summary *summary = graph->summary.base;
    struct slotfeed_node_type *nodes = calloc(summary->node_type_count + 1, sizeof *nodes);
    struct slotfeed_edge_type *edges = calloc(summary->edge_type_count + 1, sizeof *edges);
    graph->public = (struct slotfeed_graph){ .node_count = summary->node_count,
                                             .edge_count = summary->edge_count,
                                             .node_types = nodes,
                                             .node_type_count = summary->node_type_count,
                                             .edge_types = edges,
                                             .edge_type_count = summary->edge_type_count,
                                             .batches_have_ids = summary->gives_original_ids };
    if (!nodes || !edges)
        return sf_fail_memory(err);
    const struct sf_type_summary *type = summary->types;
    for (uint32_t i = 0; i < summary->node_type_count; i++, type++)
        nodes[i] = (struct slotfeed_node_type){ type->name,
                                                type->first_node,
                                                type->count,
                                                data_of(type->features),
                                                data_of(type->labels),
                                                .class_count = type->class_count };
    for (uint32_t i = 0; i < summary->edge_type_count; i++, type++)
        edges[i] =
            (struct slotfeed_edge_type){ type->name, type->source, type->target, type->count };
    if (summary->has_string_ids) {
        graph->public.id_offsets = graph->ids.base;
        graph->public.id_text = (const char *)(graph->public.id_offsets + summary->node_count + 1);
    } else {
        graph->public.ids = graph->ids.base;
    }
    return read_class_names(graph, nodes, err);
}

static int read_graph(void *context, const struct sf_hello *hello, const struct sf_answer *answer,
                      struct sf_error *err)
{
    struct graph *graph = context;
    int rc = sf_memfd_map(answer->fds[0], false, &graph->summary.base, &graph->summary.bytes, err);
    if (rc == 0)
        rc = sf_memfd_map(answer->fds[1], false, &graph->ids.base, &graph->ids.bytes, err);
    if (rc == 0 && !is_sound(graph))
        rc = sf_fail(err, -EPROTO, "the producer sent a malformed graph");
    return rc < 0 ? rc : read_summary(graph, err);
}

int slotfeed_graph_open(const struct slotfeed_options *options, struct slotfeed_graph **out,
                        struct slotfeed_error *err)
{
    struct sf_error failure;
    struct graph *graph = calloc(1, sizeof *graph);
    int rc = graph ? sf_ask(options, SF_HELLO_GRAPH, read_graph, graph, &failure)
                   : sf_fail_memory(&failure);
    *out = rc == 0 ? &graph->public : NULL;
    if (rc < 0)
        slotfeed_graph_close((struct slotfeed_graph *)graph);
    return sf_report(rc, &failure, err);
}

void slotfeed_graph_close(struct slotfeed_graph *public)
{
    struct graph *graph = (struct graph *)public;
    if (!graph)
        return;
    if (graph->summary.base)
        munmap(graph->summary.base, graph->summary.bytes);
    if (graph->ids.base)
        munmap(graph->ids.base, graph->ids.bytes);
    free((void *)public->node_types);
    free((void *)public->edge_types);
    free((void *)graph->class_names);
    free(graph);
}
