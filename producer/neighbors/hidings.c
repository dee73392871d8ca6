#include "producer/neighbors/hidings.h"

#include <string.h>

static bool runs_against(const struct sf_edge_type_config *a, const struct sf_edge_type_config *b)
{
    return a->source == b->target && a->target == b->source;
}

/* As u2buy2i and i2buy2u are. */
static bool are_mirrored(const struct sf_edge_type_config *a, const struct sf_edge_type_config *b)
{
    const char *relation = strchr(a->name, '2');
    const char *other = strchr(b->name, '2');
    ptrdiff_t length = strrchr(relation, '2') - relation;
    return runs_against(a, b) && length == strrchr(other, '2') - other &&
           memcmp(relation, other, (size_t)length) == 0;
}

/* A type that runs the other way is taken for the reverse, unless its name makes it another's. */
static bool may_be_reverse(const struct sf_graph_config *graph, uint32_t type, uint32_t link_type)
{
    const struct sf_edge_type_config *types = graph->edge_types;
    for (uint32_t other = 0; other < graph->edge_type_count; other++)
        if (are_mirrored(&types[type], &types[other]))
            return other == link_type;
    return true;
}

uint32_t sf_list_hidings(const struct sf_pipeline_config *pipeline, uint32_t link_type,
                         struct sf_hiding *out)
{
    const struct sf_graph_config *graph = pipeline->graph;
    uint32_t count = 0;
    out[count++] = (struct sf_hiding){ link_type, false };
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        if (runs_against(&graph->edge_types[type], &graph->edge_types[link_type]) &&
            (pipeline->neighbors->is_named_reverse[type] || may_be_reverse(graph, type, link_type)))
            out[count++] = (struct sf_hiding){ type, true };
    return count;
}
