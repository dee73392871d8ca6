#include "producer/config/walk_lists.h"

#include <stdlib.h>
#include <string.h>

#include "producer/config/graph_config.h"
#include "producer/config/lists.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

struct reading {
    const struct sf_graph_config *graph;
    struct sf_walks_config *walks;
    int (*add)(struct reading *reading, char *item, struct sf_error *err);
    size_t capacity;
};

/* Paddle parts the items of these lists with semicolons. */
static int add_parts(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct reading *reading = context;
    int rc = 0;
    for (char *rest, *part = strtok_r(item.text, ";", &rest); rc == 0 && part;
         part = strtok_r(NULL, ";", &rest))
        rc = reading->add(reading, part, err);
    return rc;
}

static int read_list(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                     struct reading reading, struct sf_error *err)
{
    reading.graph = pipeline->graph;
    reading.walks = pipeline->walks;
    return sf_list_each(setting->text, setting->ini->folder, add_parts, &reading, err);
}

int sf_find_type_name(const char *name, const char *const *names, size_t count, const char *what,
                      uint32_t *out, struct sf_error *err)
{
    for (*out = 0; *out < count; ++*out)
        if (strcmp(names[*out], name) == 0)
            return 0;
    sf_error_set(err, -EINVAL, "the graph has no %s \"%s\"; it has", what,
                 sf_text_shown(name).text);
    for (size_t i = 0; i < count; i++)
        sf_error_set(err, -EINVAL, "%s%s %s", err->message, i ? "," : "",
                     sf_text_shown(names[i]).text);
    return -EINVAL;
}

int sf_find_edge_type(const struct sf_graph_config *graph, const char *name, uint32_t *out,
                      struct sf_error *err)
{
    const char *names[SF_MAX_EDGE_TYPES];
    for (uint32_t i = 0; i < graph->edge_type_count; i++)
        names[i] = graph->edge_types[i].name;
    int rc = sf_find_type_name(name, names, graph->edge_type_count, "edge type", out, err);
    if (rc < 0 && !graph->is_symmetric)
        return sf_fail(err, rc, "%s (`symmetric = yes` adds their reverses)", err->message);
    return rc;
}

static int check_joint(const struct sf_graph_config *graph, uint32_t first, uint32_t second,
                       const char *advice, struct sf_error *err)
{
    const struct sf_edge_type_config *from = &graph->edge_types[first];
    const struct sf_edge_type_config *to = &graph->edge_types[second];
    if (from->target == to->source)
        return 0;
    return sf_fail(err, -EINVAL, "the path does not chain: %s ends at %s, but %s starts at %s%s",
                   from->name, graph->node_type_names[from->target], to->name,
                   graph->node_type_names[to->source], advice);
}

static int add_path(struct reading *reading, char *path, struct sf_error *err)
{
    struct sf_walks_config *walks = reading->walks;
    size_t first = walks->hop_count;
    for (const char *name; (name = strsep(&path, "-"));) {
        if (walks->hop_count == SF_MAX_HOPS)
            return sf_fail(err, -EINVAL, "the paths have more than %d hops, the limit",
                           SF_MAX_HOPS);
        if (!sf_grow(&walks->hops, &reading->capacity, walks->hop_count + 1, sizeof *walks->hops))
            return sf_fail_memory(err);
        struct sf_hop_config *hop = &walks->hops[walks->hop_count];
        hop->starts_path = walks->hop_count++ == first;
        int rc = sf_find_edge_type(reading->graph, name, &hop->edge_type, err);
        if (rc == 0 && !hop->starts_path)
            rc = check_joint(reading->graph, hop[-1].edge_type, hop->edge_type, "", err);
        if (rc < 0)
            return rc;
    }
    if (walks->walk_len - 1 <= walks->hop_count - first)
        return 0;
    return check_joint(reading->graph, walks->hops[walks->hop_count - 1].edge_type,
                       walks->hops[first].edge_type,
                       "; a path that is shorter than its walks must end where it starts", err);
}

int sf_meta_paths_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                       struct sf_error *err)
{
    return read_list(setting, pipeline, (struct reading){ .add = add_path }, err);
}

static int add_start_type(struct reading *reading, char *name, struct sf_error *err)
{
    struct sf_walks_config *walks = reading->walks;
    if (walks->start_type_count == SF_MAX_NODE_TYPES)
        return sf_fail(err, -EINVAL, "a graph has at most %d node types", SF_MAX_NODE_TYPES);
    char *copy = sf_grow(&walks->start_types, &reading->capacity, walks->start_type_count + 1,
                         sizeof(char *))
                     ? strdup(name)
                     : NULL;
    if (!copy)
        return sf_fail_memory(err);
    walks->start_types[walks->start_type_count++] = copy;
    return 0;
}

int sf_start_types_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                        struct sf_error *err)
{
    pipeline->walks->start_types_origin = sf_text_place(setting->ini->path, setting->line);
    return pipeline->walks->start_types_origin
               ? read_list(setting, pipeline, (struct reading){ .add = add_start_type }, err)
               : sf_fail_memory(err);
}

static int add_rule(struct reading *reading, size_t at, struct sf_pair_rule rule,
                    struct sf_error *err)
{
    struct sf_walks_config *walks = reading->walks;
    size_t count = walks->pair_rule_count;
    if (count == (size_t)SF_MAX_NODE_TYPES * SF_MAX_NODE_TYPES)
        return sf_fail(err, -EINVAL, "there are more rules than pairs of node types");
    if (!sf_grow(&walks->pair_rules, &reading->capacity, count + 1, sizeof rule))
        return sf_fail_memory(err);
    memmove(walks->pair_rules + at + 1, walks->pair_rules + at, (count - at) * sizeof rule);
    walks->pair_rules[at] = rule;
    walks->pair_rule_count++;
    return 0;
}

static int read_type_pair(const struct sf_graph_config *graph, char *text, struct sf_pair_rule *out,
                          struct sf_error *err)
{
    const char *const *names = (const char *const *)graph->node_type_names;
    char *joint = strchr(text, '2');
    if (!joint || strchr(joint + 1, '2'))
        return sf_fail(err, -EINVAL, "found \"%s\", expected two node types, as in user2item",
                       sf_text_shown(text).text);
    *joint = '\0';
    int rc = sf_find_type_name(text, names, graph->node_type_count, "node type", &out->centre, err);
    return rc < 0 ? rc
                  : sf_find_type_name(joint + 1, names, graph->node_type_count, "node type",
                                      &out->context, err);
}

/* The reverse pair goes first of all, so that a label of its own overrides it. */
static int add_label(struct reading *reading, char *item, struct sf_error *err)
{
    char *colon = strchr(item, ':');
    if (!colon)
        return sf_fail(err, -EINVAL, "found \"%s\", expected types and a label, as in user2item:1",
                       sf_text_shown(item).text);
    *colon = '\0';
    struct sf_pair_rule rule = { 0 };
    uint64_t label = 0;
    int rc = sf_value_number(colon + 1, 0, INT32_MAX, &label, err);
    rule.label = (int64_t)label;
    if (rc == 0 && (rc = read_type_pair(reading->graph, item, &rule, err)) == 0)
        rc = add_rule(reading, reading->walks->pair_rule_count, rule, err);
    return rc < 0 ? rc
                  : add_rule(reading, 0,
                             (struct sf_pair_rule){ rule.context, rule.centre, rule.label }, err);
}

int sf_pair_labels_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                        struct sf_error *err)
{
    return read_list(setting, pipeline, (struct reading){ .add = add_label }, err);
}

static int add_exclusion(struct reading *reading, char *item, struct sf_error *err)
{
    struct sf_pair_rule rule = { .label = SF_EXCLUDED_PAIR };
    int rc = read_type_pair(reading->graph, item, &rule, err);
    return rc < 0 ? rc : add_rule(reading, reading->walks->pair_rule_count, rule, err);
}

int sf_excluded_pairs_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                           struct sf_error *err)
{
    const struct reading reading = { .add = add_exclusion,
                                     .capacity = pipeline->walks->pair_rule_count };
    return read_list(setting, pipeline, reading, err);
}
