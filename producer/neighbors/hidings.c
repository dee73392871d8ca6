#include "producer/neighbors/hidings.h"

#include <string.h>

struct search {
    const struct sf_edge_type_config *types;
    uint32_t count;
    const struct sf_neighbors_config *config;
    const struct sf_edge_type_config *link; /* the way round that the files have it */
    bool has_files[SF_MAX_EDGE_TYPES];      /* or else `symmetric` added it */
};

static bool runs_with(const struct sf_edge_type_config *a, const struct sf_edge_type_config *b)
{
    return a->source == b->source && a->target == b->target;
}

static bool runs_against(const struct sf_edge_type_config *a, const struct sf_edge_type_config *b)
{
    return a->source == b->target && a->target == b->source;
}

/* With the 2 that ends it, and without the prefix that PyG gives a reverse. */
static const char *relation_of(const struct sf_edge_type_config *type)
{
    const char *relation = strchr(type->name, '2') + 1;
    return !strchr(relation, '2') ? "2" : strncmp(relation, "rev_", 4) ? relation : relation + 4;
}

/* As u2buy2i, i2buy2u and i2rev_buy2u do. */
static bool share_relation(const struct sf_edge_type_config *a, const struct sf_edge_type_config *b)
{
    const char *relation = relation_of(a);
    return strncmp(relation, relation_of(b), strcspn(relation, "2") + 1) == 0;
}

/* Files that run the other way are taken for the reverse, unless their name makes them another's.
 */
static bool may_be_reverse(const struct search *search, uint32_t type)
{
    const struct sf_edge_type_config *types = search->types;
    if (type == SF_NO_TYPE)
        return false;
    if (search->config->is_named_reverse[type])
        return true;
    if (search->config->guesses_no_reverses || !search->has_files[type] ||
        !runs_against(&types[type], search->link))
        return false;
    for (uint32_t other = 0; other < search->count; other++)
        if (other != type && search->has_files[other] &&
            runs_against(&types[type], &types[other]) &&
            share_relation(&types[type], &types[other]))
            return false;
    return true;
}

/* A type is hidden both ways round, as the half of a pair that was left would mark a link. */
uint32_t sf_list_hidings(const struct sf_pipeline_config *pipeline, uint32_t link_type,
                         struct sf_hiding *out)
{
    const struct sf_graph_config *graph = pipeline->graph;
    const struct sf_edge_type_config *link = &graph->edge_types[link_type];
    struct search search = { .types = graph->edge_types,
                             .count = graph->edge_type_count,
                             .config = pipeline->neighbors };
    for (size_t i = 0; i < graph->edges.count; i++)
        search.has_files[graph->edges.entries[i].type] = true;
    search.link = search.has_files[link_type] ? link : &search.types[link->reverse];

    uint32_t count = 0;
    for (uint32_t type = 0; type < search.count; type++) {
        const struct sf_edge_type_config *own = &search.types[type];
        if (!share_relation(own, link) && !may_be_reverse(&search, type) &&
            !may_be_reverse(&search, own->reverse))
            continue;
        if (runs_with(own, link))
            out[count++] = (struct sf_hiding){ type, false };
        if (runs_against(own, link))
            out[count++] = (struct sf_hiding){ type, true };
    }
    return count;
}
