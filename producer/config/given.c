#include "producer/config/given.h"

#include <stdlib.h>
#include <string.h>

#include "producer/config/sections.h"
#include "producer/config/text.h"

/* Cuts `setting` in two, in place. */
static int add_setting(struct sf_ini *given, char *setting, struct sf_error *err)
{
    static const struct sf_key *const tables[] = { sf_pipeline_keys, sf_service_keys,
                                                   sf_walks_keys,    sf_neighbors_keys,
                                                   sf_graph_keys,    NULL };
    struct sf_ini_entry entry = { .value = setting };
    entry.key = strsep(&entry.value, "=");
    if (!entry.value)
        return sf_fail(err, -EINVAL, "found \"%s\", expected key=value",
                       sf_text_shown(setting).text);
    bool is_for_service = sf_keys_have(sf_service_keys, entry.key);
    const struct sf_key *const *table = tables;
    while (*table && !sf_keys_have(*table, entry.key))
        table++;
    if (!*table)
        return sf_keys_fail_unknown(tables, entry.key, "", err);
    struct sf_ini_section *section =
        &given->sections[is_for_service ? SF_GIVEN_SERVICE : SF_GIVEN_PIPELINE];
    if (sf_ini_find(section, entry.key))
        return sf_fail(err, -EINVAL, "key \"%s\" is given twice; keep one of them", entry.key);
    return sf_ini_add(section, entry, err);
}

int sf_given_read(const struct sf_recipe *recipe, struct sf_ini *out, struct sf_error *err)
{
    size_t bytes = 1;
    for (size_t i = 0; i < recipe->setting_count; i++)
        bytes += strlen(recipe->settings[i]) + 1;
    *out = (struct sf_ini){ .text = malloc(bytes),
                            .sections = calloc(SF_GIVEN_SECTIONS, sizeof *out->sections) };
    if (!out->text || !out->sections)
        return sf_fail_memory(err);
    out->section_count = SF_GIVEN_SECTIONS;
    out->sections[SF_GIVEN_PIPELINE].name = "pipeline";
    if (recipe->setting_count == 0)
        return 0;

    const char *folder = recipe->folder && *recipe->folder ? recipe->folder : ".";
    out->folder = realpath(folder, NULL);
    if (!out->folder)
        return sf_fail_errno(err, "cannot find %s, where the settings' paths start", folder);
    char *next = out->text;
    for (size_t i = 0; i < recipe->setting_count; i++) {
        char *setting = next;
        next = stpcpy(setting, recipe->settings[i]) + 1;
        if (add_setting(out, setting, err) < 0)
            return sf_text_blame(NULL, 0, err);
    }
    return 0;
}

int sf_given_part_graph(struct sf_ini *given, struct sf_error *err)
{
    struct sf_ini_section *pipeline = &given->sections[SF_GIVEN_PIPELINE];
    size_t kept = 0;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < pipeline->entry_count; i++) {
        if (sf_keys_have(sf_graph_keys, pipeline->entries[i].key))
            rc = sf_ini_add(&given->sections[SF_GIVEN_GRAPH], pipeline->entries[i], err);
        else
            pipeline->entries[kept++] = pipeline->entries[i];
    }
    pipeline->entry_count = kept;
    return rc;
}
