/* The keys of [graph.NAME]. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "producer/config/graph_types.h"
#include "producer/config/lists.h"
#include "producer/config/sections.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

static struct sf_graph_config *graph_of(void *target)
{
    return target;
}

static int read_edges(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_graph_edges_read(setting, target, err);
}

static int read_nodes(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return *setting->text ? sf_graph_nodes_read(setting, target, err) : 0;
}

static int read_either(const char *text, const char *no, const char *yes, bool *out,
                       struct sf_error *err)
{
    const struct sf_choice words[] = { { no, false, false }, { yes, true, false }, { 0 } };
    int meaning = 0;
    int rc = sf_value_choice(text, words, &meaning, err);
    *out = meaning;
    return rc;
}

static int read_format(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return read_either(setting->text, "edges", "adjacency", &graph_of(target)->is_adjacency, err);
}

static int read_node_ids(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    return read_either(setting->text, "index", "original", &graph->gives_original_ids, err);
}

static int read_salt(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_flag(setting->text, &graph_of(target)->salts_node_slots, err);
}

static int read_symmetric(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    int rc = sf_value_flag(setting->text, &graph->is_symmetric, err);
    return rc == 0 && graph->is_symmetric ? sf_graph_add_reverse_types(graph, err) : rc;
}

static int read_repeats(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice ways[] = { { "keep", SF_REPEATS_KEEP, false },
                                             { "merge", SF_REPEATS_MERGE, false },
                                             { "first", SF_REPEATS_FIRST, false },
                                             { 0 } };
    int way = 0;
    int rc = sf_value_choice(setting->text, ways, &way, err);
    graph_of(target)->repeats = (enum sf_repeats)way;
    return rc;
}

static int read_id_type(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice types[] = { { "auto", SF_IDS_AUTO, false },
                                              { "number", SF_IDS_NUMBER, false },
                                              { "text", SF_IDS_TEXT, false },
                                              { 0 } };
    int type = 0;
    int rc = sf_value_choice(setting->text, types, &type, err);
    graph_of(target)->id_type = (enum sf_id_type)type;
    return rc;
}

static int read_flag_or_auto(const char *text, enum sf_header_choice *out, struct sf_error *err)
{
    static const struct sf_choice ways[] = {
        { "auto", SF_HEADER_AUTO, false }, { "yes", SF_HEADER_YES, false },
        { "no", SF_HEADER_NO, false },     { "true", SF_HEADER_YES, true },
        { "false", SF_HEADER_NO, true },   { 0 }
    };
    int way = 0;
    int rc = sf_value_choice(text, ways, &way, err);
    *out = (enum sf_header_choice)way;
    return rc;
}

static int read_header(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return read_flag_or_auto(setting->text, &graph_of(target)->header, err);
}

static int read_comments(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return read_flag_or_auto(setting->text, &graph_of(target)->comments, err);
}

static int read_pipe_command(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    graph->pipe_command = *setting->text ? strdup(setting->text) : NULL;
    return graph->pipe_command || !*setting->text ? 0 : sf_fail_memory(err);
}

static int read_separator(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_separator(setting->text, true, &graph_of(target)->separator, err);
}

static bool has_column(const struct sf_graph_config *graph, int column)
{
    return memchr(graph->columns, column, graph->column_count);
}

static int add_column(void *context, struct sf_list_item item, struct sf_error *err)
{
    static const struct sf_choice columns[] = { { "source", SF_EDGE_SOURCE, false },
                                                { "target", SF_EDGE_TARGET, false },
                                                { "weight", SF_EDGE_WEIGHT, false },
                                                { "skip", SF_EDGE_SKIP, false },
                                                { 0 } };
    struct sf_graph_config *graph = context;
    int column = 0;
    int rc = sf_value_choice(item.text, columns, &column, err);
    if (rc < 0)
        return rc;
    if (column != SF_EDGE_SKIP && has_column(graph, column))
        return sf_fail(err, -EINVAL, "%s is there twice; list it once", item.text);
    if (graph->column_count == SF_MAX_EDGE_COLUMNS)
        return sf_fail(err, -EINVAL, "an edge list has at most %d columns", SF_MAX_EDGE_COLUMNS);
    graph->columns[graph->column_count++] = (uint8_t)column;
    return 0;
}

static int read_columns(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    if (strcasecmp(setting->text, "auto") == 0)
        return 0;
    int rc = sf_list_each(setting->text, setting->ini->folder, add_column, target, err);
    if (rc == 0 && !(has_column(target, SF_EDGE_SOURCE) && has_column(target, SF_EDGE_TARGET)))
        return sf_fail(err, -EINVAL, "it must have source and target, as in: source target skip");
    return rc;
}

static int add_node_slot(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct sf_graph_config *graph = context;
    int rc = sf_value_name(item.text, err);
    if (rc < 0)
        return rc;
    for (uint32_t i = 0; i < graph->node_slot_count; i++)
        if (strcasecmp(graph->node_slots[i], item.text) == 0)
            return sf_fail(err, -EINVAL, "%s is there twice; list it once", item.text);
    if (graph->node_slot_count == SF_MAX_NODE_SLOTS)
        return sf_fail(err, -EINVAL, "a node has at most %d slots", SF_MAX_NODE_SLOTS);
    char *copy = graph->node_slots[graph->node_slot_count++] = strdup(item.text);
    return copy ? 0 : sf_fail_memory(err);
}

static int add_node_slots(void *context, struct sf_list_item item, struct sf_error *err)
{
    return sf_range_each(item, add_node_slot, context, err);
}

static int read_node_slots(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    graph->node_slots = calloc(SF_MAX_NODE_SLOTS, sizeof(char *));
    int rc = graph->node_slots
                 ? sf_list_each(setting->text, setting->ini->folder, add_node_slots, graph, err)
                 : sf_fail_memory(err);
    if (rc == 0 && graph->node_slot_count && !graph->nodes.count)
        return sf_fail(err, -EINVAL, "slots are read from node files; name those in `nodes`");
    return rc;
}

static int read_device_memory(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    if (strcasecmp(setting->text, "auto") == 0)
        return 0;
    return sf_value_size(setting->text, 1, SF_MIB * SF_GIB, &graph_of(target)->device_memory, err);
}

static int read_features(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    return *setting->text
               ? sf_graph_node_files_read(setting, "features", graph, &graph->features, err)
               : 0;
}

static int read_labels(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_graph_config *graph = target;
    return *setting->text ? sf_graph_node_files_read(setting, "labels", graph, &graph->labels, err)
                          : 0;
}

static int read_row_format(const char *text, bool may_be_names, enum sf_row_format *out,
                           struct sf_error *err)
{
    const struct sf_choice formats[] = { { "auto", SF_ROWS_AUTO, false },
                                         { "dense", SF_ROWS_DENSE, false },
                                         { "positions", SF_ROWS_POSITIONS, false },
                                         { may_be_names ? "names" : NULL, SF_ROWS_NAMES, false },
                                         { 0 } };
    int format = 0;
    int rc = sf_value_choice(text, formats, &format, err);
    *out = (enum sf_row_format)format;
    return rc;
}

static int read_feature_format(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return read_row_format(setting->text, false, &graph_of(target)->feature_format, err);
}

static int read_label_format(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return read_row_format(setting->text, true, &graph_of(target)->label_format, err);
}

static int read_features_in(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice places[] = { { "auto", SF_PLACE_AUTO, false },
                                               { "device", SF_PLACE_DEVICE, false },
                                               { "host", SF_PLACE_HOST, false },
                                               { "file", SF_PLACE_FILE, false },
                                               { 0 } };
    int place = 0;
    int rc = sf_value_choice(setting->text, places, &place, err);
    graph_of(target)->feature_placement = (enum sf_placement)place;
    return rc;
}

static int read_feature_cache(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    uint64_t *bytes = &graph_of(target)->feature_cache;
    *bytes = strcasecmp(setting->text, "auto") == 0 ? SF_AUTO_SIZE : 0;
    if (*bytes || strcmp(setting->text, "0") == 0)
        return 0;
    return sf_value_size(setting->text, 1, SF_MIB * SF_GIB, bytes, err);
}

static bool lists_edges(const void *target)
{
    return !((const struct sf_graph_config *)target)->is_adjacency;
}

static const struct sf_condition if_edges = { "format", "edges", lists_edges };

const struct sf_key sf_graph_keys[] = {
    { .name = "edges", .read = read_edges, .example = "edges.txt" },
    { .name = "symmetric", .read = read_symmetric, .fallback = "no" },
    { .name = "nodes", .read = read_nodes, .may_be_empty = true },
    { .name = "node_slots", .read = read_node_slots, .may_be_empty = true },
    { .name = "salt_node_slots", .read = read_salt, .fallback = "no" },
    { .name = "features", .read = read_features, .may_be_empty = true },
    { .name = "labels", .read = read_labels, .may_be_empty = true },
    { .name = "feature_format", .read = read_feature_format, .fallback = "auto" },
    { .name = "label_format", .read = read_label_format, .fallback = "auto" },
    { .name = "features_in", .read = read_features_in, .fallback = "auto" },
    { .name = "feature_cache", .read = read_feature_cache, .fallback = "auto" },
    { .name = "node_ids", .read = read_node_ids, .fallback = "index" },
    { .name = "repeated_edges", .read = read_repeats, .fallback = "keep" },
    { .name = "format", .read = read_format, .fallback = "edges" },
    { .name = "id_type", .read = read_id_type, .fallback = "auto" },
    { .name = "header", .read = read_header, .fallback = "auto" },
    { .name = "comments", .read = read_comments, .fallback = "auto" },
    { .name = "pipe_command", .read = read_pipe_command, .may_be_empty = true },
    { .name = "separator", .read = read_separator },
    { .name = "columns", .read = read_columns, .condition = &if_edges },
    { .name = "device_memory", .read = read_device_memory },
    { 0 },
};

void sf_graph_files_free(struct sf_graph_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->entries[i].pattern);
    free(files->entries);
    free(files->folder);
    free(files->origin);
    *files = (struct sf_graph_files){ 0 };
}

void sf_graph_config_free(struct sf_graph_config *graph)
{
    for (uint32_t i = 0; i < graph->node_type_count; i++)
        free(graph->node_type_names[i]);
    for (uint32_t i = 0; i < graph->edge_type_count; i++)
        free(graph->edge_types[i].name);
    for (uint32_t i = 0; i < graph->node_slot_count; i++)
        free(graph->node_slots[i]);
    free(graph->node_type_names);
    free(graph->edge_types);
    free(graph->node_slots);
    sf_graph_files_free(&graph->edges);
    sf_graph_files_free(&graph->nodes);
    sf_graph_files_free(&graph->features);
    sf_graph_files_free(&graph->labels);
    free(graph->pipe_command);
    free(graph->name);
    *graph = (struct sf_graph_config){ 0 };
}
