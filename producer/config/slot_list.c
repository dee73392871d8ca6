#include "producer/config/slot_list.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/lists.h"
#include "producer/config/suggest.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

struct declarations {
    struct sf_pipeline_config *pipeline;
    size_t capacity;
    uint64_t dense_values;
    bool has_used_slot;
    struct sf_slot_config model; /* the type and width of the names now being added */
};

static bool is_dense(enum sf_slot_type type)
{
    return type == SF_SLOT_FLOAT || type == SF_SLOT_INT;
}

static int read_type(char *text, struct sf_slot_config *slot, struct sf_error *err)
{
    static const struct sf_choice types[] = {
        { "id", SF_SLOT_ID, false },     { "hex", SF_SLOT_HEX, false },
        { "text", SF_SLOT_TEXT, false }, { "float", SF_SLOT_FLOAT, false },
        { "int", SF_SLOT_INT, false },   { "floats", SF_SLOT_FLOATS, false },
        { "skip", SF_SLOT_SKIP, false }, { 0 },
    };
    char *width = text;
    int type;
    int rc = sf_value_choice(strsep(&width, "["), types, &type, err);
    if (rc < 0)
        return rc;
    *slot = (struct sf_slot_config){ .type = (enum sf_slot_type)type, .width = 1 };
    if (!width)
        return 0;

    char *close = strchr(width, ']');
    if (!is_dense(slot->type) || !close || close[1])
        return sf_fail(err, -EINVAL, "a width is written float[n] or int[n], with no blanks");
    *close = '\0';
    return sf_value_count(width, SF_MAX_DENSE_VALUES, &slot->width, err);
}

static int add_slot(void *context, struct sf_list_item name, struct sf_error *err)
{
    struct declarations *declared = context;
    struct sf_pipeline_config *pipeline = declared->pipeline;
    struct sf_slot_config slot = declared->model;
    int rc = sf_value_name(name.text, err);
    if (rc < 0)
        return rc;
    if (pipeline->slot_count == SF_MAX_SLOTS)
        return sf_fail(err, -EINVAL, "\"%s\" is past the limit of %d slots",
                       sf_text_shown(name.text).text, SF_MAX_SLOTS);
    declared->dense_values += is_dense(slot.type) ? slot.width : 0;
    if (declared->dense_values > SF_MAX_DENSE_VALUES)
        return sf_fail(err, -EINVAL,
                       "\"%s\" is past the limit of %d float and int values in a record",
                       sf_text_shown(name.text).text, SF_MAX_DENSE_VALUES);

    if (!sf_grow(&pipeline->slots, &declared->capacity, pipeline->slot_count + 1, sizeof slot))
        return sf_fail_memory(err);
    slot.name = strdup(name.text);
    if (!slot.name)
        return sf_fail_memory(err);
    pipeline->slots[pipeline->slot_count++] = slot;
    declared->has_used_slot |= slot.type != SF_SLOT_SKIP;
    return 0;
}

static int declare(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct declarations *declared = context;
    struct sf_excerpt written = sf_text_shown(item.text);
    char *colon = strrchr(item.text, ':');
    if (!colon || colon == item.text || !colon[1])
        return sf_fail(err, -EINVAL,
                       "found \"%s\", expected name:type with no blanks, such as price:float or "
                       "\"user id\":hex",
                       written.text);
    *colon = '\0';
    int rc = read_type(colon + 1, &declared->model, err);
    if (rc < 0)
        return sf_fail(err, rc, "the type of \"%s\": %s", written.text, err->message);
    return sf_range_each(item, add_slot, declared, err);
}

static int compare_name_to_slot(const void *name, const void *slot)
{
    return strcasecmp(name, (*(struct sf_slot_config *const *)slot)->name);
}

static int compare_slots(const void *a, const void *b)
{
    return compare_name_to_slot((*(struct sf_slot_config *const *)a)->name, b);
}

static int build_index(const struct sf_pipeline_config *pipeline, struct sf_slot_index *index,
                       struct sf_error *err)
{
    index->by_name = calloc(pipeline->slot_count, sizeof(struct sf_slot_config *));
    if (!index->by_name)
        return sf_fail_memory(err);
    index->count = pipeline->slot_count;
    for (uint32_t i = 0; i < index->count; i++)
        index->by_name[i] = &pipeline->slots[i];
    qsort(index->by_name, index->count, sizeof(struct sf_slot_config *), compare_slots);

    for (uint32_t i = 1; i < index->count; i++) {
        const struct sf_slot_config *a = index->by_name[i - 1];
        const struct sf_slot_config *b = index->by_name[i];
        bool both_skipped = a->type == SF_SLOT_SKIP && b->type == SF_SLOT_SKIP;
        if (!both_skipped && strcasecmp(a->name, b->name) == 0)
            return sf_fail(err, -EINVAL,
                           "\"%s\" is declared twice (letter case does not count); only skipped "
                           "slots may share a name",
                           sf_text_shown(b->name).text);
    }
    return 0;
}

int sf_slot_list_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                      struct sf_slot_index *index, struct sf_error *err)
{
    struct declarations declared = { .pipeline = pipeline };
    int rc = sf_list_each(setting->text, setting->ini->folder, declare, &declared, err);
    if (rc < 0)
        return rc;
    if (!declared.has_used_slot)
        return sf_fail(err, -EINVAL, "declare at least one slot that is not skipped");
    return build_index(pipeline, index, err);
}

void sf_slot_index_free(struct sf_slot_index *index)
{
    free(index->by_name);
    *index = (struct sf_slot_index){ 0 };
}

struct sf_slot_config *sf_slot_index_find(const struct sf_slot_index *index, const char *name)
{
    struct sf_slot_config **found = bsearch(name, index->by_name, index->count,
                                            sizeof(struct sf_slot_config *), compare_name_to_slot);
    return found ? *found : NULL;
}

struct selection {
    const struct sf_slot_index *index;
    struct sf_slot_visitor visitor;
};

static int fail_unknown_slot(const struct sf_slot_index *index, const char *name,
                             struct sf_error *err)
{
    struct sf_suggestion suggestion = { .typed = name };
    for (uint32_t i = 0; i < index->count; i++)
        sf_suggestion_consider(&suggestion, index->by_name[i]->name);
    if (suggestion.nearest)
        return sf_fail(err, -EINVAL, "no slot is called \"%s\"; did you mean \"%s\"?",
                       sf_text_shown(name).text, sf_text_shown(suggestion.nearest).text);
    return sf_fail(err, -EINVAL, "no slot is called \"%s\"; declare it in slots",
                   sf_text_shown(name).text);
}

static int select_name(void *context, struct sf_list_item name, struct sf_error *err)
{
    const struct selection *selection = context;
    struct sf_slot_config *slot = sf_slot_index_find(selection->index, name.text);
    if (selection->visitor.passes_over_absent && (!slot || slot->type == SF_SLOT_SKIP))
        return 0;
    if (!slot)
        return fail_unknown_slot(selection->index, name.text, err);
    if (slot->type == SF_SLOT_SKIP)
        return sf_fail(err, -EINVAL, "slot \"%s\" is skipped; give it another type in slots",
                       sf_text_shown(slot->name).text);
    return selection->visitor.visit(selection->visitor.context, slot, err);
}

static int select_range(void *context, struct sf_list_item item, struct sf_error *err)
{
    return sf_range_each(item, select_name, context, err);
}

int sf_slot_index_each(const struct sf_slot_index *index, const struct sf_setting *names,
                       struct sf_slot_visitor visitor, struct sf_error *err)
{
    struct selection selection = { .index = index, .visitor = visitor };
    /* Quotes around a whole value are gone by now, and may have held one name together. */
    struct sf_slot_config *whole =
        names->was_quoted ? sf_slot_index_find(index, names->text) : NULL;
    if (whole)
        return select_name(&selection, (struct sf_list_item){ .text = whole->name }, err);
    return sf_list_each(names->text, names->ini->folder, select_range, &selection, err);
}
