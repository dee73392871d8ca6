#include "producer/config/graphs.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "producer/config/given.h"
#include "producer/config/sections.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

/* Bounds the memory that a file of many sections can take. */
enum { MAX_GRAPHS = 256 };

static int add_graph(struct sf_config *config, const struct sf_layer *over, struct sf_layer own,
                     struct sf_error *err)
{
    struct sf_graph_config *graph = &config->graphs[config->graph_count++];
    graph->name = strdup(sf_graph_name_of(own.section));
    if (!graph->name)
        return sf_fail_memory(err);
    if (sf_value_name(graph->name, err) < 0)
        return sf_text_blame(own.ini->path, own.section->line, err);
    struct sf_layers layers;
    int rc = sf_layers_start(over, own, &layers, err);
    if (rc == 0)
        rc = sf_keys_read(sf_graph_keys, &layers, graph, err);
    sf_layers_free(&layers);
    return rc;
}

int sf_graphs_read(const struct sf_ini *file, struct sf_config *config, struct sf_error *err)
{
    config->graphs = calloc(sf_min(file->section_count, MAX_GRAPHS) + 1, sizeof *config->graphs);
    int rc = config->graphs ? 0 : sf_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < file->section_count; i++) {
        if (!sf_graph_name_of(&file->sections[i]))
            continue;
        if (config->graph_count == MAX_GRAPHS) {
            sf_error_set(err, -EINVAL, "a file has at most %d graphs", MAX_GRAPHS);
            return sf_text_blame(file->path, file->sections[i].line, err);
        }
        rc = add_graph(config, NULL, (struct sf_layer){ file, &file->sections[i] }, err);
    }
    return rc;
}

/* With no name, the only one. NULL if there is none such, and then `err` lists them all. */
static const struct sf_ini_section *find_section(const struct sf_ini *file, const char *name,
                                                 size_t *index, struct sf_error *err)
{
    const struct sf_ini_section *only = NULL;
    if (name)
        sf_error_set(err, -EINVAL, "graph: none is called \"%s\"", sf_text_shown(name).text);
    else
        sf_error_set(err, -EINVAL, "the pipeline names no graph");
    *index = 0;
    for (size_t i = 0; i < file->section_count; i++) {
        const char *own = sf_graph_name_of(&file->sections[i]);
        if (!own)
            continue;
        only = &file->sections[i];
        if (name && strcasecmp(own, name) == 0)
            return only;
        sf_error_set(err, -EINVAL, "%s%s %s", err->message,
                     (*index)++ ? "," : "; set `graph` to one of:", own);
    }
    if (*index == 0)
        sf_error_set(err, -EINVAL, "%s; add a section [graph.NAME] with edges", err->message);
    if (name || *index != 1)
        return NULL;
    *index = 0;
    return only;
}

int sf_graphs_choose(struct sf_config *config, const struct sf_layers *layers, struct sf_ini *given,
                     struct sf_pipeline_config *pipeline, struct sf_error *err)
{
    static const struct sf_ini_section implicit = { .name = "graph.default" };
    if (given && sf_given_part_graph(given, err) < 0)
        return err->code;
    const struct sf_layer over = { given, given ? &given->sections[SF_GIVEN_GRAPH] : NULL };
    const struct sf_setting name = sf_layers_find(layers, "graph");
    struct sf_layer own = { .ini = layers->items[layers->own].ini };
    size_t index;
    own.section = find_section(own.ini, name.text, &index, err);
    if (!own.section && given && !name.text &&
        (!own.ini->path || sf_ini_find(over.section, "edges")))
        own.section = &implicit;
    if (!own.section)
        return sf_text_blame(name.ini->path, name.line, err);

    bool is_own = given && (over.section->entry_count > 0 || own.section == &implicit);
    pipeline->graph = &config->graphs[is_own ? config->graph_count : index];
    return is_own ? add_graph(config, &over, own, err) : 0;
}
