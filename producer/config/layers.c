#include "producer/config/layers.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/suggest.h"
#include "producer/config/text.h"

/* Bounds the time for a file in which every pipeline extends the one before. */
enum { MAX_ANCESTORS = 64 };

static const char *name_after(const struct sf_ini_section *section, const char *prefix)
{
    size_t length = strlen(prefix);
    bool matches = strncasecmp(section->name, prefix, length) == 0 && section->name[length];
    return matches ? section->name + length : NULL;
}

const char *sf_pipeline_name_of(const struct sf_ini_section *section)
{
    return name_after(section, "pipeline.");
}

const char *sf_graph_name_of(const struct sf_ini_section *section)
{
    return name_after(section, "graph.");
}

static int add_layer(struct sf_layers *layers, struct sf_layer layer, struct sf_error *err)
{
    if (!sf_grow(&layers->items, &layers->capacity, layers->count + 1, sizeof layer))
        return sf_fail_memory(err);
    layers->items[layers->count++] = layer;
    return 0;
}

int sf_layers_start(const struct sf_layer *given, struct sf_layer own, struct sf_layers *out,
                    struct sf_error *err)
{
    *out = (struct sf_layers){ .own = given ? 1 : 0 };
    int rc = given ? add_layer(out, *given, err) : 0;
    return rc < 0 ? rc : add_layer(out, own, err);
}

void sf_layers_free(struct sf_layers *layers)
{
    free(layers->items);
    *layers = (struct sf_layers){ 0 };
}

static struct sf_setting find_from(const struct sf_layers *layers, size_t depth, const char *key)
{
    for (; depth < layers->count; depth++) {
        const struct sf_ini_entry *entry = sf_ini_find(layers->items[depth].section, key);
        if (entry)
            return (struct sf_setting){ .text = entry->value,
                                        .was_quoted = entry->was_quoted,
                                        .line = entry->line,
                                        .ini = layers->items[depth].ini,
                                        .depth = depth };
    }
    struct sf_layer own = layers->items[layers->own];
    return (struct sf_setting){ .line = own.section->line, .ini = own.ini, .depth = SIZE_MAX };
}

struct sf_setting sf_layers_find(const struct sf_layers *layers, const char *key)
{
    return find_from(layers, 0, key);
}

bool sf_layers_outranks(const struct sf_layers *layers, const char *key,
                        const struct sf_setting *setting)
{
    return sf_layers_find(layers, key).depth < setting->depth;
}

static int find_parent(const struct sf_ini *ini, const char *name,
                       const struct sf_ini_section **out, struct sf_error *err)
{
    struct sf_suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < ini->section_count; i++) {
        const char *candidate = sf_pipeline_name_of(&ini->sections[i]);
        if (candidate && strcasecmp(candidate, name) == 0) {
            *out = &ini->sections[i];
            return 0;
        }
    }
    for (size_t i = 0; i < ini->section_count; i++)
        if (sf_pipeline_name_of(&ini->sections[i]))
            sf_suggestion_consider(&suggestion, sf_pipeline_name_of(&ini->sections[i]));
    if (suggestion.nearest)
        return sf_fail(err, -EINVAL, "no pipeline is called \"%s\"; did you mean \"%s\"?",
                       sf_text_shown(name).text, sf_text_shown(suggestion.nearest).text);
    return sf_fail(err, -EINVAL, "no pipeline is called \"%s\"; name one of the same INI file",
                   sf_text_shown(name).text);
}

/* The layers from `first` on, which lead back to it. */
static int fail_circle(const struct sf_layers *layers, size_t first, struct sf_error *err)
{
    sf_error_set(err, -EINVAL, "a pipeline cannot extend itself:");
    for (size_t i = first; i < layers->count; i++)
        sf_error_set(err, -EINVAL, "%s %s extends", err->message,
                     sf_text_shown(sf_pipeline_name_of(layers->items[i].section)).text);
    return sf_fail(err, -EINVAL, "%s %s", err->message,
                   sf_text_shown(sf_pipeline_name_of(layers->items[first].section)).text);
}

static int add_parent(struct sf_layers *layers, const char *name, struct sf_error *err)
{
    struct sf_layer parent = { .ini = layers->items[layers->own].ini };
    int rc = find_parent(parent.ini, name, &parent.section, err);
    if (rc < 0)
        return rc;
    for (size_t i = layers->own; i < layers->count; i++)
        if (layers->items[i].section == parent.section)
            return fail_circle(layers, i, err);
    if (layers->count - layers->own > MAX_ANCESTORS)
        return sf_fail(err, -EINVAL, "a pipeline inherits from at most %d others", MAX_ANCESTORS);
    return add_layer(layers, parent, err);
}

int sf_layers_inherit(struct sf_layers *layers, struct sf_error *err)
{
    struct sf_setting link = sf_layers_find(layers, "extends");
    for (; link.text; link = find_from(layers, layers->count - 1, "extends")) {
        if (add_parent(layers, link.text, err) < 0) {
            sf_error_set(err, err->code, "extends: %s", err->message);
            return sf_text_blame(link.ini->path, link.line, err);
        }
    }
    return 0;
}
