#include "producer/config/keys.h"

#include <stdio.h>
#include <strings.h>

#include "producer/config/suggest.h"
#include "producer/config/text.h"

bool sf_keys_have(const struct sf_key *keys, const char *name)
{
    while (keys->name && strcasecmp(keys->name, name) != 0)
        keys++;
    return keys->name;
}

static bool is_in_earlier_table(const struct sf_key *const *tables, const struct sf_key *const *own,
                                const char *name)
{
    while (tables < own && !sf_keys_have(*tables, name))
        tables++;
    return tables < own;
}

int sf_keys_fail_unknown(const struct sf_key *const *tables, const char *name, const char *where,
                         struct sf_error *err)
{
    struct sf_suggestion suggestion = { .typed = name };
    sf_error_set(err, -EINVAL, "unknown key \"%s\"%s", sf_text_shown(name).text, where);
    for (const struct sf_key *const *table = tables; *table; table++)
        for (const struct sf_key *key = *table; key->name; key++)
            sf_suggestion_consider(&suggestion, key->name);
    if (suggestion.nearest)
        return sf_fail(err, -EINVAL, "%s; did you mean \"%s\"?", err->message, suggestion.nearest);
    for (const struct sf_key *const *table = tables; *table; table++)
        for (const struct sf_key *key = *table; key->name; key++)
            if (!is_in_earlier_table(tables, table, key->name))
                sf_error_set(err, -EINVAL, "%s%s%s", err->message,
                             key == tables[0] ? "; its keys are " : ", ", key->name);
    return -EINVAL;
}

static int check_known(const struct sf_key *keys, struct sf_layer layer, struct sf_error *err)
{
    for (size_t i = 0; i < layer.section->entry_count; i++) {
        const struct sf_ini_entry *entry = &layer.section->entries[i];
        if (sf_keys_have(keys, entry->key))
            continue;
        char where[sizeof(struct sf_excerpt) + 8];
        snprintf(where, sizeof where, " in [%s]", sf_text_shown(layer.section->name).text);
        sf_keys_fail_unknown((const struct sf_key *[]){ keys, NULL }, entry->key, where, err);
        return sf_text_blame(layer.ini->path, entry->line, err);
    }
    return 0;
}

static int read_present(const struct sf_key *key, const struct sf_setting *setting, void *target,
                        struct sf_error *err)
{
    if (!*setting->text && !key->may_be_empty)
        return sf_fail(err, -EINVAL, "%s has no value; give it one %s", key->name,
                       setting->ini->path
                           ? "(in quotes if it starts with ; or #) or remove the line"
                           : "or leave it out");
    int rc = key->read(target, setting, err);
    return rc < 0 ? sf_fail(err, rc, "%s: %s", key->name, err->message) : 0;
}

static int read_absent(const struct sf_key *key, struct sf_layer own, void *target,
                       struct sf_error *err)
{
    if (key->example && !own.ini->path)
        return sf_fail(err, -EINVAL, "\"%s\" is missing; add a setting such as %s=%s", key->name,
                       key->name, key->example);
    if (key->example)
        return sf_fail(err, -EINVAL, "[%s] lacks the key \"%s\"; add a line such as: %s = %s",
                       sf_text_shown(own.section->name).text, key->name, key->name, key->example);
    const struct sf_setting setting = { .text = key->fallback, .ini = own.ini };
    return key->fallback ? key->read(target, &setting, err) : 0;
}

static int read_key(const struct sf_key *key, const struct sf_layers *layers, void *target,
                    struct sf_error *err)
{
    struct sf_layer own = layers->items[layers->own];
    const struct sf_setting setting = sf_layers_find(layers, key->name);
    const struct sf_condition *condition = key->condition;
    bool applies = !condition || condition->holds(target);
    int rc;
    if (setting.text && applies)
        rc = read_present(key, &setting, target, err);
    else if (setting.text && !sf_layers_outranks(layers, condition->key, &setting))
        rc = sf_fail(err, -EINVAL, "%s applies only to %s = %s; remove it", key->name,
                     condition->key, condition->wanted);
    else if (!applies && key->example)
        rc = 0;
    else
        rc = read_absent(key, own, target, err);
    if (rc == 0)
        return 0;
    if (setting.text && setting.depth > layers->own)
        sf_error_set(err, rc, "%s (as inherited by [%s])", err->message,
                     sf_text_shown(own.section->name).text);
    return sf_text_blame(setting.ini->path, setting.line, err);
}

int sf_keys_read(const struct sf_key *keys, const struct sf_layers *layers, void *target,
                 struct sf_error *err)
{
    int rc = 0;
    /* Unknown keys first: a misspelt one explains why another is missing. */
    for (size_t i = 0; rc == 0 && i < layers->count; i++)
        rc = check_known(keys, layers->items[i], err);
    for (const struct sf_key *key = keys; rc == 0 && key->name; key++)
        rc = key->read ? read_key(key, layers, target, err) : 0;
    return rc;
}
