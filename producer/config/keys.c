#include "producer/config/keys.h"

#include <strings.h>

#include "producer/config/suggest.h"
#include "producer/config/text.h"

static int check_known(const struct sf_key *keys, const struct sf_ini_section *section,
                       const char *name, struct sf_error *err)
{
    struct sf_suggestion suggestion = { .typed = name };
    for (const struct sf_key *key = keys; key->name; key++) {
        if (strcasecmp(key->name, name) == 0)
            return 0;
        sf_suggestion_consider(&suggestion, key->name);
    }
    sf_error_set(err, -EINVAL, "unknown key \"%s\" in [%s]", sf_text_shown(name).text,
                 sf_text_shown(section->name).text);
    if (suggestion.nearest)
        return sf_fail(err, -EINVAL, "%s; did you mean \"%s\"?", err->message, suggestion.nearest);
    for (const struct sf_key *key = keys; key->name; key++)
        sf_error_set(err, -EINVAL, "%s%s%s", err->message, key == keys ? "; its keys are " : ", ",
                     key->name);
    return -EINVAL;
}

static int read_present(const struct sf_key *key, const struct sf_ini *ini,
                        const struct sf_ini_entry *entry, void *target, struct sf_error *err)
{
    const char *objection = key->objection ? key->objection(target) : NULL;
    if (objection)
        return sf_fail(err, -EINVAL, "%s %s; remove it", key->name, objection);
    if (!*entry->value && !key->may_be_empty)
        return sf_fail(err, -EINVAL,
                       "%s has no value; give it one (in quotes if it starts with ; or #) or "
                       "remove the line",
                       key->name);
    const struct sf_setting setting = {
        .text = entry->value, .was_quoted = entry->was_quoted, .line = entry->line, .ini = ini
    };
    int rc = key->read(target, &setting, err);
    return rc < 0 ? sf_fail(err, rc, "%s: %s", key->name, err->message) : 0;
}

static int read_absent(const struct sf_key *key, const struct sf_ini *ini,
                       const struct sf_ini_section *section, void *target, struct sf_error *err)
{
    if (key->example)
        return sf_fail(err, -EINVAL, "[%s] lacks the key \"%s\"; add a line such as: %s = %s",
                       sf_text_shown(section->name).text, key->name, key->name, key->example);
    const struct sf_setting setting = { .text = key->fallback, .line = section->line, .ini = ini };
    return key->fallback ? key->read(target, &setting, err) : 0;
}

int sf_keys_read(const struct sf_key *keys, const struct sf_ini *ini,
                 const struct sf_ini_section *section, void *target, struct sf_error *err)
{
    /* Unknown keys first: a misspelt one explains why another is missing. */
    for (size_t i = 0; i < section->entry_count; i++)
        if (check_known(keys, section, section->entries[i].key, err) < 0)
            return sf_text_blame(ini->path, section->entries[i].line, err);

    for (const struct sf_key *key = keys; key->name; key++) {
        const struct sf_ini_entry *entry = sf_ini_find(section, key->name);
        int rc = entry ? read_present(key, ini, entry, target, err)
                       : read_absent(key, ini, section, target, err);
        if (rc < 0)
            return sf_text_blame(ini->path, entry ? entry->line : section->line, err);
    }
    return 0;
}
