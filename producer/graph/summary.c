#include "producer/graph/summary.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/memfd.h"
#include "shm/graph_summary.h"

int sf_graph_seal_summary(const struct sf_graph *graph, bool gives_original_ids, int *fd,
                          struct sf_error *err)
{
    const struct sf_topology *topology = &graph->topology;
    size_t bytes = sf_graph_summary_bytes(topology->node_type_count, graph->edge_type_count);
    void *base = NULL;
    int rc = sf_memfd_create("slotfeed-graph", bytes, false, fd, &base, err);
    if (rc < 0)
        return rc;
    struct sf_graph_summary *summary = base;
    *summary = (struct sf_graph_summary){ topology->node_count,      topology->edge_count,
                                          topology->node_type_count, graph->edge_type_count,
                                          graph->has_string_ids,     gives_original_ids };
    struct sf_type_summary *type = summary->types;
    for (uint32_t i = 0; i < topology->node_type_count; i++, type++) {
        snprintf(type->name, sizeof type->name, "%s", graph->node_type_names[i]);
        type->count = graph->node_types[i].node_count;
        type->first_node = graph->node_types[i].first_node;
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
