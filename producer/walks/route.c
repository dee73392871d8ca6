#include "producer/walks/route.h"

#include <stdlib.h>

#include "producer/config/walk_lists.h"
#include "producer/slots/fingerprint.h"

static struct sf_route_hop hop_along(const struct sf_graph *graph, uint32_t edge_type,
                                     uint32_t next)
{
    struct sf_route_hop own = { .hop.next = next, .edge_type = edge_type };
    if (edge_type == SF_ANY_EDGE)
        return own;
    const struct sf_edge_type *edges = &graph->edge_types[edge_type];
    struct sf_node_type type = graph->node_types[edges->source];
    own.hop.rows_per_node = type.rows_per_node;
    own.hop.row_offset = sf_first_row_of(type, 0) + edges->rank;
    return own;
}

static int add_path(struct sf_route *route, struct sf_node_type type, uint32_t first_hop,
                    struct sf_error *err)
{
    if (type.node_count > SF_MAX_NODES - route->start_count)
        return sf_fail(err, -EINVAL, "the paths have more than 2^32 start nodes in all, the limit");
    route->paths[route->path_count] = (struct sf_path){ type.first_node, first_hop };
    route->path_starts[route->path_count++] = route->start_count;
    route->start_count += type.node_count;
    return 0;
}

static int plan_plain(const struct sf_walks_config *walks, const struct sf_graph *graph,
                      struct sf_route *route, struct sf_error *err)
{
    uint32_t type_count = graph->topology.node_type_count;
    bool has_one_row = type_count == 1 && graph->edge_type_count == 1;
    route->hops[route->hop_count++] = hop_along(graph, has_one_row ? 0 : SF_ANY_EDGE, 0);
    bool is_named[SF_MAX_NODE_TYPES] = { false };
    for (size_t i = 0; i < walks->start_type_count; i++) {
        uint32_t type = 0;
        if (sf_find_type_name(walks->start_types[i], graph->node_type_names, type_count,
                              "node type", &type, err) < 0)
            return sf_fail(err, -EINVAL, "%s: start_types: %s", walks->start_types_origin,
                           err->message);
        is_named[type] = true;
    }
    int rc = 0;
    for (uint32_t type = 0; rc == 0 && type < type_count; type++)
        if (is_named[type] || walks->start_type_count == 0)
            rc = add_path(route, graph->node_types[type], 0, err);
    return rc;
}

/* After the paths' hops comes one that stands for the end of a path that cannot go round again. */
static int plan_meta_paths(const struct sf_walks_config *walks, const struct sf_graph *graph,
                           struct sf_route *route, struct sf_error *err)
{
    uint32_t count = (uint32_t)walks->hop_count;
    int rc = 0;
    for (uint32_t i = 0, first = 0; rc == 0 && i < count; i++) {
        const struct sf_edge_type *own = &graph->edge_types[walks->hops[i].edge_type];
        first = walks->hops[i].starts_path ? i : first;
        bool is_last = i + 1 == count || walks->hops[i + 1].starts_path;
        bool closes = own->target == graph->edge_types[walks->hops[first].edge_type].source;
        route->hops[i] = hop_along(graph, walks->hops[i].edge_type,
                                   !is_last ? i + 1
                                   : closes ? first
                                            : count);
        rc = i == first ? add_path(route, graph->node_types[own->source], i, err) : 0;
    }
    route->hops[count] = hop_along(graph, SF_ANY_EDGE, count);
    route->hops[count].layer = SF_NO_LAYER;
    route->hop_count = count + 1;
    return rc;
}

static void choose_layer(struct sf_route *route, struct sf_route_hop *own)
{
    own->fills_layer = true;
    for (const struct sf_route_hop *other = route->hops; own->fills_layer && other < own; other++) {
        if (other->edge_type != own->edge_type || !other->fills_layer)
            continue;
        own->fills_layer =
            route->hops[other->hop.next].edge_type != route->hops[own->hop.next].edge_type;
        own->layer = other->layer + own->fills_layer;
    }
    route->layer_count = (uint32_t)sf_max(route->layer_count, own->layer + 1);
}

int sf_route_plan(const struct sf_walks_config *walks, const struct sf_graph *graph,
                  struct sf_route *out, struct sf_error *err)
{
    size_t most = sf_max(walks->hop_count, graph->topology.node_type_count) + 1;
    *out = (struct sf_route){ .hops = calloc(most, sizeof *out->hops),
                              .paths = calloc(most, sizeof *out->paths),
                              .path_starts = calloc(most, sizeof *out->path_starts) };
    if (!out->hops || !out->paths || !out->path_starts)
        return sf_fail_memory(err);
    int rc = (walks->hop_count ? plan_meta_paths : plan_plain)(walks, graph, out, err);
    for (struct sf_route_hop *own = out->hops; rc == 0 && own < out->hops + out->hop_count; own++) {
        if (own->layer != SF_NO_LAYER)
            choose_layer(out, own);
        out->hop_hash =
            sf_fingerprint_number(out->hop_hash, (uint64_t)own->edge_type << 32 | own->hop.next);
    }
    out->start_hash = out->hop_hash;
    for (const struct sf_path *path = out->paths; path < out->paths + out->path_count; path++)
        out->start_hash = sf_fingerprint_number(out->start_hash,
                                                (uint64_t)path->first_node << 32 | path->first_hop);
    out->start_hash = sf_fingerprint_number(out->start_hash, out->start_count);
    return rc;
}

void sf_route_free(struct sf_route *route)
{
    free(route->hops);
    free(route->paths);
    free(route->path_starts);
}
