#include "producer/graph/summary.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memfd.h"
#include "producer/graph/features.h"
#include "shm/graph_summary.h"

struct node_data {
    struct sf_node_rows *features;
    struct sf_node_rows *labels;
};

static struct sf_rows_summary summarise(const struct sf_node_rows *rows)
{
    return rows ? (struct sf_rows_summary){ rows->ndim, rows->dtype, rows->width }
                : (struct sf_rows_summary){ 0 };
}

/* Gives the end of the names. */
static char *add_node_data(struct sf_type_summary *type, struct node_data data, char *names)
{
    type->features = summarise(data.features);
    type->labels = summarise(data.labels);
    type->class_count = data.labels ? data.labels->class_count : 0;
    type->has_class_names = data.labels && data.labels->class_names;
    return type->has_class_names
               ? mempcpy(names, data.labels->class_names, data.labels->class_name_bytes)
               : names;
}

static int seal(const struct sf_graph *graph, bool gives_original_ids, const struct node_data *data,
                int *fd, struct sf_error *err)
{
    const struct sf_topology *topology = &graph->topology;
    size_t names_at = sf_graph_summary_bytes(topology->node_type_count, graph->edge_type_count);
    size_t bytes = names_at;
    for (uint32_t i = 0; i < topology->node_type_count; i++)
        bytes += data[i].labels ? data[i].labels->class_name_bytes : 0;
    void *base = NULL;
    int rc = sf_memfd_create("slotfeed-graph", bytes, false, fd, &base, err);
    if (rc < 0)
        return rc;
    struct sf_graph_summary *summary = base;
    *summary = (struct sf_graph_summary){ topology->node_count,      topology->edge_count,
                                          topology->node_type_count, graph->edge_type_count,
                                          graph->has_string_ids,     gives_original_ids };
    struct sf_type_summary *type = summary->types;
    char *names = (char *)base + names_at;
    for (uint32_t i = 0; i < topology->node_type_count; i++, type++) {
        snprintf(type->name, sizeof type->name, "%s", graph->node_type_names[i]);
        type->count = graph->node_types[i].node_count;
        type->first_node = graph->node_types[i].first_node;
        names = add_node_data(type, data[i], names);
    }
    for (uint32_t i = 0; i < graph->edge_type_count; i++, type++) {
        snprintf(type->name, sizeof type->name, "%s", graph->edge_type_names[i]);
        type->count = graph->edge_counts[i];
        type->source = graph->edge_types[i].source;
        type->target = graph->edge_types[i].target;
    }
    munmap(base, bytes);
    return 0;
}

int sf_graph_seal_summary(struct sf_graph *graph, const struct sf_graph_config *config,
                          const struct sf_index_means *means, int *fd, struct sf_error *err)
{
    struct node_data data[SF_MAX_NODE_TYPES] = { 0 };
    int rc = 0;
    for (uint32_t i = 0; means && rc == 0 && i < graph->topology.node_type_count; i++) {
        rc = sf_node_rows_open(graph, config, SF_NODE_FEATURES, i, means, &data[i].features, err);
        if (rc == 0)
            rc = sf_node_rows_open(graph, config, SF_NODE_LABELS, i, means, &data[i].labels, err);
    }
    if (rc == 0)
        rc = seal(graph, config->gives_original_ids, data, fd, err);
    for (size_t i = 0; i < SF_COUNT_OF(data); i++) {
        sf_node_rows_release(data[i].features);
        sf_node_rows_release(data[i].labels);
    }
    return rc;
}
