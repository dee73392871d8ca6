#include "producer/config/transforms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/lists.h"
#include "producer/config/text.h"
#include "producer/config/transform_call.h"

struct reading {
    const struct sf_setting *setting;
    const struct sf_slot_index *index;
    struct sf_pipeline_config *pipeline;
    bool passes_over_absent;
    uint64_t padded_values;
    /* A list is cut at every comma and blank, so an entry is joined up until its parentheses
     * close. */
    char *entry;
    size_t length;
    size_t capacity;
    size_t calls_at;
    bool was_quoted;
    bool is_open;
};

const struct sf_transform *sf_chain_find(const struct sf_chain *chain, enum sf_transform_kind kind)
{
    for (uint32_t i = 0; i < chain->count; i++)
        if (chain->transforms[i].kind == kind)
            return &chain->transforms[i];
    return NULL;
}

const struct sf_transform *sf_chain_fitted(const struct sf_chain *chain)
{
    const struct sf_transform *found = sf_chain_find(chain, SF_TRANSFORM_STANDARDIZE);
    return found ? found : sf_chain_find(chain, SF_TRANSFORM_VOCAB);
}

static struct sf_slot_form form_after(const struct sf_slot_config *slot,
                                      const struct sf_chain *chain)
{
    bool is_bucketized = sf_chain_find(chain, SF_TRANSFORM_BUCKETIZE);
    return (struct sf_slot_form){
        .name = slot->name,
        .is_float = !is_bucketized && (slot->type == SF_SLOT_FLOAT || slot->type == SF_SLOT_FLOATS),
        .is_list = is_bucketized || !sf_slot_is_dense(slot),
    };
}

static int check_name_is_free(const struct sf_slot_index *index, const char *slot,
                              const char *suffix, struct sf_error *err)
{
    char name[SF_NAME_BYTES];
    if (snprintf(name, sizeof name, "%s%s", slot, suffix) >= (int)sizeof name)
        return sf_fail(err, -EINVAL, "pad adds %s to the slot's name; shorten that", suffix);
    if (sf_slot_index_find(index, name))
        return sf_fail(err, -EINVAL, "pad adds a slot \"%s\", but there is one already; rename it",
                       sf_text_shown(name).text);
    return 0;
}

/* Whether a transform may follow those in `before`. */
static int check_order(struct reading *reading, const struct sf_slot_config *slot,
                       const struct sf_chain *before, const struct sf_transform *next,
                       struct sf_error *err)
{
    bool needs_fitting = next->kind == SF_TRANSFORM_VOCAB || next->kind == SF_TRANSFORM_STANDARDIZE;
    if (sf_chain_find(before, SF_TRANSFORM_PAD))
        return sf_fail(err, -EINVAL, "pad must come last");
    if (needs_fitting && sf_chain_fitted(before))
        return sf_fail(err, -EINVAL, "a slot can have only one vocab or standardize");
    if (next->kind == SF_TRANSFORM_DROP_ZEROS && sf_chain_find(before, next->kind))
        return sf_fail(err, -EINVAL, "a slot can have only one drop_zeros");
    if (next->kind != SF_TRANSFORM_PAD)
        return 0;
    reading->padded_values += next->arguments[0];
    if (reading->padded_values > SF_MAX_DENSE_VALUES)
        return sf_fail(err, -EINVAL, "pad is past the limit of %d padded values in a record",
                       SF_MAX_DENSE_VALUES);
    int rc = check_name_is_free(reading->index, slot->name, SF_LENGTH_SUFFIX, err);
    return rc < 0 || !slot->has_weights
               ? rc
               : check_name_is_free(reading->index, slot->name, SF_WEIGHTS_SUFFIX, err);
}

static int append_call(struct reading *reading, const struct sf_slot_config *slot, char *call,
                       struct sf_error *err)
{
    struct sf_chain *chain =
        &reading->pipeline->transforms->chains[slot - reading->pipeline->slots];
    if (sf_slot_is_string(slot))
        return sf_fail(err, -EINVAL, "a string cannot be transformed; declare it as text");
    if (chain->count == SF_MAX_CHAIN)
        return sf_fail(err, -EINVAL, "it is past the limit of %d transforms", SF_MAX_CHAIN);
    struct sf_transform *grown = reallocarray(chain->transforms, chain->count + 1, sizeof *grown);
    if (!grown)
        return sf_fail_memory(err);
    chain->transforms = grown;
    struct sf_transform next = { 0 };
    int rc = sf_transform_call_read(call, form_after(slot, chain), &next, err);
    if (rc == 0)
        rc = check_order(reading, slot, chain, &next, err);
    chain->transforms[chain->count++] = next;
    return rc;
}

static int append_calls(void *context, struct sf_slot_config *slot, struct sf_error *err)
{
    struct reading *reading = context;
    char *calls = strdup(reading->entry + reading->calls_at);
    int rc = calls ? 0 : sf_fail_memory(err);
    for (char *rest = calls; rc == 0 && rest;)
        rc = append_call(reading, slot, strsep(&rest, ":"), err);
    free(calls);
    return rc < 0
               ? sf_fail(err, rc, "slot \"%s\": %s", sf_text_shown(slot->name).text, err->message)
               : 0;
}

/* The colon that ends the slots. A slot's own name may hold one. */
static char *find_calls(const struct sf_slot_index *index, char *text)
{
    for (char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        bool names_slot = sf_slot_index_find(index, text);
        *colon = ':';
        if (names_slot)
            return colon;
    }
    return strchr(text, ':');
}

static int read_item(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct reading *reading = context;
    if (!reading->is_open) {
        const char *colon = find_calls(reading->index, item.text);
        if (!colon || colon == item.text || !colon[1])
            return sf_fail(err, -EINVAL,
                           "found \"%s\", expected slot:transform with no blanks, such as "
                           "I1..I13:clip(0):log1p",
                           sf_text_shown(item.text).text);
        reading->length = 0;
        reading->calls_at = (size_t)(colon + 1 - item.text);
        reading->was_quoted = item.was_quoted;
    }
    if (!sf_grow(&reading->entry, &reading->capacity, reading->length + strlen(item.text) + 2, 1))
        return sf_fail_memory(err);
    char *end = reading->entry + reading->length;
    bool needs_comma = reading->is_open && end[-1] != '(' && item.text[0] != ')';
    const char *added = reading->is_open ? end : reading->entry + reading->calls_at;
    reading->length += (size_t)sprintf(end, "%s%s", needs_comma ? "," : "", item.text);
    for (; *added; added++)
        reading->is_open = *added == '(' || (reading->is_open && *added != ')');
    if (reading->is_open)
        return 0;

    reading->entry[reading->calls_at - 1] = '\0';
    struct sf_setting slots = *reading->setting;
    slots.text = reading->entry;
    slots.was_quoted = reading->was_quoted;
    return sf_slot_index_each(
        reading->index, &slots,
        (struct sf_slot_visitor){ .visit = append_calls,
                                  .context = reading,
                                  .passes_over_absent = reading->passes_over_absent },
        err);
}

static void drop_if_empty(struct sf_pipeline_config *pipeline)
{
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        if (pipeline->transforms->chains[i].count)
            return;
    sf_transforms_free(pipeline->transforms);
    pipeline->transforms = NULL;
}

int sf_transforms_read(const struct sf_layers *layers, const struct sf_setting *setting,
                       const struct sf_slot_index *index, struct sf_pipeline_config *pipeline,
                       struct sf_error *err)
{
    if (strcasecmp(setting->text, "none") == 0)
        return 0;
    pipeline->transforms =
        calloc(1, sizeof *pipeline->transforms + pipeline->slot_count * sizeof(struct sf_chain));
    if (!pipeline->transforms)
        return sf_fail_memory(err);
    pipeline->transforms->slot_count = pipeline->slot_count;
    struct reading reading = { .setting = setting,
                               .index = index,
                               .pipeline = pipeline,
                               .passes_over_absent = sf_layers_outranks(layers, "slots", setting) };
    int rc = sf_list_each(setting->text, setting->ini->folder, read_item, &reading, err);
    if (rc == 0 && reading.is_open)
        rc = sf_fail(err, -EINVAL, "the parenthesis in %s is never closed",
                     sf_text_shown(reading.entry).text);
    free(reading.entry);
    drop_if_empty(pipeline);
    return rc;
}

static void shorten(struct sf_chain *chain, uint32_t count)
{
    while (chain->count > count)
        free(chain->transforms[--chain->count].arguments);
}

/* Leaves the slot with the values that its fitted transform would see. */
static void stop_before_fitted(struct sf_slot_config *slot, struct sf_chain *chain)
{
    const struct sf_transform *fitted = sf_chain_fitted(chain);
    const struct sf_transform *fill = sf_chain_find(chain, SF_TRANSFORM_FILL);
    if (!fitted)
        return;
    /* What is filled in later is still missing here, which only a list can show. */
    if (fill && fill > fitted && sf_slot_is_dense(slot) && !slot->is_derived &&
        slot->role != SF_ROLE_LABEL) {
        slot->type = slot->type == SF_SLOT_FLOAT ? SF_SLOT_FLOATS : SF_SLOT_ID;
        slot->width = 1;
    }
    shorten(chain, (uint32_t)(fitted - chain->transforms));
}

/* Named after the section that holds `transforms`, so that those which extend it find it too. */
static int choose_fitted_path(const struct sf_layers *layers, char **out, struct sf_error *err)
{
    struct sf_layer owner = layers->items[sf_layers_find(layers, "transforms").depth];
    if (!owner.ini->path)
        return sf_fail(err, -EINVAL,
                       "vocab and standardize need the file that `slotfeed fit` wrote; name it in "
                       "this setting");
    const char *file = basename(owner.ini->path);
    const char *dot = strrchr(file, '.');
    char *name;
    if (asprintf(&name, "%.*s.%s.fit", (int)(dot ? (size_t)(dot - file) : strlen(file)), file,
                 sf_pipeline_name_of(owner.section)) < 0)
        return sf_fail_memory(err);
    *out = sf_path_from(owner.ini->folder, name);
    free(name);
    return *out ? 0 : sf_fail_memory(err);
}

int sf_transforms_read_fitted(const struct sf_layers *layers, const struct sf_setting *setting,
                              struct sf_pipeline_config *pipeline, struct sf_error *err)
{
    struct sf_transforms *transforms = pipeline->transforms;
    bool is_needed = false;
    for (uint32_t i = 0; transforms && i < transforms->slot_count; i++)
        is_needed |= sf_chain_fitted(&transforms->chains[i]) != NULL;
    if (!is_needed)
        return 0;
    if (strcasecmp(setting->text, "auto") == 0)
        return choose_fitted_path(layers, &transforms->fitted_path, err);
    if (strcasecmp(setting->text, "none") != 0) {
        transforms->fitted_path = sf_path_from(setting->ini->folder, setting->text);
        return transforms->fitted_path ? 0 : sf_fail_memory(err);
    }
    for (uint32_t i = 0; i < transforms->slot_count; i++)
        stop_before_fitted(&pipeline->slots[i], &transforms->chains[i]);
    drop_if_empty(pipeline);
    return 0;
}

void sf_transforms_free(struct sf_transforms *transforms)
{
    if (!transforms)
        return;
    for (uint32_t i = 0; i < transforms->slot_count; i++) {
        shorten(&transforms->chains[i], 0);
        free(transforms->chains[i].transforms);
    }
    free(transforms->fitted_path);
    free(transforms);
}
