#include "producer/config/config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "producer/config/sections.h"
#include "producer/config/suggest.h"
#include "producer/config/text.h"

#define SERVICE "service"
#define PIPELINE "pipeline"

/* NAME, if the section is [kind.NAME]; else NULL. */
static const char *name_within(const struct sf_ini_section *section, const char *kind)
{
    size_t length = strlen(kind);
    const char *title = section->name;
    bool matches = strncasecmp(title, kind, length) == 0 && title[length] == '.';
    return matches && title[length + 1] ? title + length + 1 : NULL;
}

static int fail_unknown_section(const struct sf_ini *ini, const struct sf_ini_section *section,
                                struct sf_error *err)
{
    struct sf_excerpt title = sf_text_shown(section->name);
    struct sf_excerpt kind = title;
    size_t kind_length = strcspn(kind.text, ".: ");
    kind.text[kind_length] = '\0';
    const char *name = title.text + kind_length + strspn(title.text + kind_length, ".: ");

    struct sf_suggestion suggestion = { .typed = kind.text };
    sf_suggestion_consider(&suggestion, SERVICE);
    sf_suggestion_consider(&suggestion, PIPELINE);
    sf_error_set(err, -EINVAL, "unknown section [%s]", title.text);
    if (!suggestion.nearest)
        sf_error_set(err, -EINVAL, "%s; expected [service] or [pipeline.NAME]", err->message);
    else if (strcmp(suggestion.nearest, SERVICE) == 0)
        sf_error_set(err, -EINVAL, "%s; did you mean [service]?", err->message);
    else
        sf_error_set(err, -EINVAL, "%s; did you mean [pipeline.%s]?", err->message,
                     *name ? name : "NAME");
    return sf_text_blame(ini->path, section->line, err);
}

static int read_sections(const struct sf_ini *ini, struct sf_config *config, struct sf_error *err)
{
    config->pipelines = calloc(ini->section_count + 1, sizeof *config->pipelines);
    if (!config->pipelines)
        return sf_fail_memory(err);

    bool has_service = false;
    for (size_t i = 0; i < ini->section_count; i++) {
        const struct sf_ini_section *section = &ini->sections[i];
        const char *pipeline_name = name_within(section, PIPELINE);
        int rc;
        if (pipeline_name) {
            rc = sf_pipeline_section_read(ini, section, pipeline_name,
                                          &config->pipelines[config->pipeline_count++], err);
        } else if (strcasecmp(section->name, SERVICE) == 0) {
            has_service = true;
            rc = sf_service_section_read(ini, section, config, err);
        } else {
            rc = fail_unknown_section(ini, section, err);
        }
        if (rc < 0)
            return rc;
    }
    if (config->pipeline_count == 0)
        return sf_fail(err, -EINVAL,
                       "%s has no pipeline; add a section [pipeline.NAME] with files and slots",
                       ini->path);
    const struct sf_ini_section all_defaults = { .name = SERVICE };
    return has_service ? 0 : sf_service_section_read(ini, &all_defaults, config, err);
}

int sf_config_load(const char *path, struct sf_config *out, struct sf_error *err)
{
    struct sf_ini ini;
    int rc = sf_ini_read(path, &ini, err);
    if (rc < 0)
        return rc;
    struct sf_config config = { 0 };
    rc = read_sections(&ini, &config, err);
    sf_ini_free(&ini);
    if (rc < 0) {
        sf_config_free(&config);
        return rc;
    }
    *out = config;
    return 0;
}

static void free_pipeline(struct sf_pipeline_config *pipeline)
{
    for (size_t i = 0; i < pipeline->pattern_count; i++)
        free(pipeline->patterns[i]);
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        free(pipeline->slots[i].name);
    free(pipeline->patterns);
    free(pipeline->slots);
    free(pipeline->folder);
    free(pipeline->origin);
    free(pipeline->name);
}

void sf_config_free(struct sf_config *config)
{
    for (size_t i = 0; i < config->pipeline_count; i++)
        free_pipeline(&config->pipelines[i]);
    free(config->pipelines);
    free(config->socket);
    *config = (struct sf_config){ 0 };
}

int sf_config_find_pipeline(const struct sf_config *config, const char *name, size_t *index,
                            struct sf_error *err)
{
    bool takes_the_only_one = !*name && config->pipeline_count == 1;
    for (size_t i = 0; i < config->pipeline_count; i++) {
        if (takes_the_only_one || strcasecmp(config->pipelines[i].name, name) == 0) {
            *index = i;
            return 0;
        }
    }
    if (*name)
        sf_error_set(err, -ENOENT,
                     "no pipeline is called \"%s\"; choose from:", sf_text_shown(name).text);
    else
        sf_error_set(err, -EINVAL, "there are several pipelines; name one of:");
    for (size_t i = 0; i < config->pipeline_count; i++)
        sf_error_set(err, err->code, "%s%s %s", err->message, i ? "," : "",
                     config->pipelines[i].name);
    return err->code;
}
