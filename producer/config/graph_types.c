#include "producer/config/graph_types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "producer/config/patterns.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

#define PATH_HINT "; put ./ before a file name that has a colon"

struct listing {
    struct sf_graph_config *graph; /* changed only by `edges` and `nodes` */
    struct sf_graph_files *files;
    size_t capacity;
    uint32_t type; /* of the item before, which one without a type continues */
};

bool sf_is_edge_type_name(const char *name)
{
    size_t joints = 0;
    for (const char *at = name; (at = strchr(at, '2')); at++, joints++)
        if (at == name || at[1] == '2' || !at[1])
            return false;
    /* A meta path is joined by -, and stands in a list. */
    return joints >= 1 && joints <= 2 && !strpbrk(name, "-,:;*?[\"' \t");
}

static uint32_t find_node_type(const struct sf_graph_config *graph, const char *name, size_t length)
{
    for (uint32_t i = 0; i < graph->node_type_count; i++)
        if (strncmp(graph->node_type_names[i], name, length) == 0 &&
            !graph->node_type_names[i][length])
            return i;
    return SF_NO_TYPE;
}

static int need_node_type(struct sf_graph_config *graph, const char *name, size_t length,
                          uint32_t *out, struct sf_error *err)
{
    *out = find_node_type(graph, name, length);
    if (*out != SF_NO_TYPE)
        return 0;
    if (graph->node_type_count == SF_MAX_NODE_TYPES)
        return sf_fail(err, -EINVAL, "a graph has at most %d node types", SF_MAX_NODE_TYPES);
    *out = graph->node_type_count++;
    graph->node_type_names[*out] = strndup(name, length);
    return graph->node_type_names[*out] ? 0 : sf_fail_memory(err);
}

static int need_edge_type(struct sf_graph_config *graph, const char *name, uint32_t *out,
                          struct sf_error *err)
{
    for (*out = 0; *out < graph->edge_type_count; ++*out)
        if (strcmp(graph->edge_types[*out].name, name) == 0)
            return 0;
    if (graph->edge_type_count == SF_MAX_EDGE_TYPES)
        return sf_fail(err, -EINVAL, "a graph has at most %d edge types", SF_MAX_EDGE_TYPES);
    struct sf_edge_type_config *type = &graph->edge_types[graph->edge_type_count++];
    *type = (struct sf_edge_type_config){ .name = strdup(name), .reverse = SF_NO_TYPE };
    const char *target = strrchr(name, '2') + 1;
    int rc = type->name ? need_node_type(graph, name, strcspn(name, "2"), &type->source, err)
                        : sf_fail_memory(err);
    return rc < 0 ? rc : need_node_type(graph, target, strlen(target), &type->target, err);
}

/* Cuts TYPE: off an item, or gives NULL. */
static const char *take_type(char **item)
{
    char *type = *item;
    char *colon = type + strcspn(type, ":/");
    if (*colon != ':')
        return NULL;
    *colon = '\0';
    *item = colon + 1;
    return type;
}

static int add_entry(struct listing *listing, const char *pattern, struct sf_error *err)
{
    struct sf_graph_files *files = listing->files;
    if (!*pattern)
        return sf_fail(err, -EINVAL, "a file's name is missing; write no blank after TYPE:");
    char *copy = strdup(pattern);
    if (!copy ||
        !sf_grow(&files->entries, &listing->capacity, files->count + 1, sizeof *files->entries)) {
        free(copy);
        return sf_fail_memory(err);
    }
    files->entries[files->count++] = (struct sf_graph_entry){ copy, listing->type };
    return 0;
}

static int add_edge_entry(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct listing *listing = context;
    struct sf_graph_config *graph = listing->graph;
    const char *type = take_type(&item.text);
    if (type && !sf_is_edge_type_name(type))
        return sf_fail(err, -EINVAL,
                       "found the type \"%s\", expected src2dst or src2relation2dst, such as "
                       "user2click2item, with no other 2 and no - in it" PATH_HINT,
                       sf_text_shown(type).text);
    if (type && graph->edges.count && !graph->has_types)
        return sf_fail(err, -EINVAL, "%s has no type, while later files do; write TYPE:%s",
                       graph->edges.entries->pattern, graph->edges.entries->pattern);
    graph->has_types |= type != NULL;
    int rc = type ? sf_value_name(type, err) : 0;
    if (rc == 0 && (type || !graph->has_types))
        rc = need_edge_type(graph, type ? type : SF_PLAIN_EDGE_TYPE, &listing->type, err);
    return rc < 0 ? rc : add_entry(listing, item.text, err);
}

static int add_node_entry(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct listing *listing = context;
    const char *type = take_type(&item.text);
    if (type && !listing->graph->has_types)
        return sf_fail(err, -EINVAL, "found the type \"%s\", but `edges` names no types" PATH_HINT,
                       sf_text_shown(type).text);
    int rc = type ? sf_value_name(type, err) : 0;
    if (rc == 0 && type)
        rc = need_node_type(listing->graph, type, strlen(type), &listing->type, err);
    return rc < 0 ? rc : add_entry(listing, item.text, err);
}

static const char *type_name(const struct sf_graph_config *graph, bool of_edges, uint32_t type)
{
    if (type >= (of_edges ? graph->edge_type_count : graph->node_type_count))
        return NULL;
    return of_edges ? graph->edge_types[type].name : graph->node_type_names[type];
}

static int add_known_entry(struct listing *listing, bool of_edges, char *item, struct sf_error *err)
{
    const struct sf_graph_config *graph = listing->graph;
    const char *type = take_type(&item);
    const char *name = NULL;
    for (uint32_t i = 0; type && (name = type_name(graph, of_edges, i)); i++) {
        listing->type = i;
        if (strcmp(name, type) == 0)
            break;
    }
    if (type ? name != NULL : listing->type != SF_NO_TYPE)
        return add_entry(listing, item, err);
    if (!graph->has_types)
        return sf_fail(err, -EINVAL, "found the type \"%s\", but `edges` names no types" PATH_HINT,
                       sf_text_shown(type).text);
    if (type)
        sf_error_set(err, -EINVAL, "found the type \"%s\", expected", sf_text_shown(type).text);
    else
        sf_error_set(err, -EINVAL, "%s has no type; write TYPE: before it, with",
                     sf_text_shown(item).text);
    for (uint32_t i = 0; (name = type_name(graph, of_edges, i)); i++)
        sf_error_set(err, -EINVAL, "%s%s %s", err->message, i ? "," : " one of:", name);
    return -EINVAL;
}

static int add_known_node_entry(void *context, struct sf_list_item item, struct sf_error *err)
{
    return add_known_entry(context, false, item.text, err);
}

static int add_known_edge_entry(void *context, struct sf_list_item item, struct sf_error *err)
{
    return add_known_entry(context, true, item.text, err);
}

static int read_files(const struct sf_setting *setting, const char *key, struct listing listing,
                      sf_list_visitor *add, struct sf_error *err)
{
    listing.files->key = key;
    listing.files->origin = sf_text_place(setting->ini->path, setting->line);
    listing.files->folder = strdup(setting->ini->folder);
    if (!listing.files->origin || !listing.files->folder)
        return sf_fail_memory(err);
    return sf_patterns_each(setting, add, &listing, err);
}

int sf_graph_edges_read(const struct sf_setting *setting, struct sf_graph_config *graph,
                        struct sf_error *err)
{
    graph->node_type_names = calloc(SF_MAX_NODE_TYPES, sizeof(char *));
    graph->edge_types = calloc(SF_MAX_EDGE_TYPES, sizeof *graph->edge_types);
    if (!graph->node_type_names || !graph->edge_types)
        return sf_fail_memory(err);
    return read_files(setting, "edges", (struct listing){ graph, &graph->edges, 0, SF_NO_TYPE },
                      add_edge_entry, err);
}

int sf_graph_nodes_read(const struct sf_setting *setting, struct sf_graph_config *graph,
                        struct sf_error *err)
{
    return read_files(setting, "nodes", (struct listing){ graph, &graph->nodes, 0, SF_NO_TYPE },
                      add_node_entry, err);
}

int sf_graph_node_files_read(const struct sf_setting *setting, const char *key,
                             const struct sf_graph_config *graph, struct sf_graph_files *out,
                             struct sf_error *err)
{
    uint32_t only = graph->node_type_count == 1 ? 0 : SF_NO_TYPE;
    *out = (struct sf_graph_files){ 0 };
    return read_files(setting, key,
                      (struct listing){ (struct sf_graph_config *)graph, out, 0, only },
                      add_known_node_entry, err);
}

int sf_graph_edge_files_read(const struct sf_setting *setting, const char *key,
                             const struct sf_graph_config *graph, struct sf_graph_files *out,
                             struct sf_error *err)
{
    uint32_t only = 0;
    for (size_t i = 0; i < graph->edges.count; i++)
        only = graph->edges.entries[i].type ? SF_NO_TYPE : only;
    *out = (struct sf_graph_files){ 0 };
    return read_files(setting, key,
                      (struct listing){ (struct sf_graph_config *)graph, out, 0, only },
                      add_known_edge_entry, err);
}

int sf_graph_add_reverse_types(struct sf_graph_config *graph, struct sf_error *err)
{
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < graph->edge_type_count; i++) {
        struct sf_edge_type_config *type = &graph->edge_types[i];
        const char *middle = strchr(type->name, '2');
        char name[SF_NAME_BYTES];
        snprintf(name, sizeof name, "%s%.*s%s", graph->node_type_names[type->target],
                 (int)(strrchr(middle, '2') + 1 - middle), middle,
                 graph->node_type_names[type->source]);
        rc = need_edge_type(graph, name, &type->reverse, err);
    }
    return rc;
}
