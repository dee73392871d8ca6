/* A section's keys, from all that can give them: a trainer, the section, and those it extends. */
#ifndef SF_PRODUCER_CONFIG_LAYERS_H
#define SF_PRODUCER_CONFIG_LAYERS_H

#include "producer/config/ini.h"

/* A trainer's settings are in an `ini` with no path. */
struct sf_layer {
    const struct sf_ini *ini;
    const struct sf_ini_section *section;
};

/* Nearest first: a key hides the same key in later layers. */
struct sf_layers {
    struct sf_layer *items;
    size_t count;
    size_t capacity;
    size_t own; /* the section being read; the layers after it are inherited */
};

/* A value on its way into a configuration. */
struct sf_setting {
    const char *text; /* NULL when no layer has the key */
    bool was_quoted;
    unsigned line;
    const struct sf_ini *ini;
    size_t depth; /* the index of its layer, or SIZE_MAX */
};

/* `given` may be NULL. The caller frees `out` whatever the outcome. */
int sf_layers_start(const struct sf_layer *given, struct sf_layer own, struct sf_layers *out,
                    struct sf_error *err);
/* Adds the pipelines that `extends` leads to. */
int sf_layers_inherit(struct sf_layers *layers, struct sf_error *err);
void sf_layers_free(struct sf_layers *layers);

/* A key that no layer has is placed at the section's first line. */
struct sf_setting sf_layers_find(const struct sf_layers *layers, const char *key);

/* Whether `key` comes from a nearer layer than `setting`, which was then not written for it. */
bool sf_layers_outranks(const struct sf_layers *layers, const char *key,
                        const struct sf_setting *setting);

/* NAME, if the section is [pipeline.NAME]; else NULL. */
const char *sf_pipeline_name_of(const struct sf_ini_section *section);
const char *sf_graph_name_of(const struct sf_ini_section *section);

#endif
