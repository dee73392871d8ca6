#include "producer/slots/step_list.h"

#include <stdlib.h>

int sf_step_list_init(struct sf_step_list *list, const struct sf_transforms *transforms,
                      struct sf_error *err)
{
    *list = (struct sf_step_list){ .fitted_path = transforms->fitted_path };
    int rc = list->fitted_path ? sf_fitted_load(list->fitted_path, &list->fitted, err) : 0;
    list->vocabularies = calloc(list->fitted.entry_count + 1, sizeof *list->vocabularies);
    return rc < 0 || list->vocabularies ? rc : sf_fail_memory(err);
}

void sf_step_list_free(struct sf_step_list *list)
{
    free(list->steps);
    free(list->tables);
    free(list->vocabularies);
    sf_fitted_free(&list->fitted);
}

/* Zeroed words, whose place becomes the step's `a`. */
static uint64_t *add_table(struct sf_step_list *list, size_t words, struct sf_step *step)
{
    if (!sf_grow(&list->tables, &list->table_capacity, list->table_words + words, 8))
        return NULL;
    step->a = list->table_words;
    list->table_words += words;
    return memset(list->tables + step->a, 0, 8 * words);
}

static int add_edges(struct sf_step_list *list, const struct sf_transform *transform,
                     struct sf_step *step, struct sf_error *err)
{
    uint64_t *edges = add_table(list, transform->argument_count, step);
    if (!edges)
        return sf_fail_memory(err);
    memcpy(edges, transform->arguments, transform->argument_count * sizeof *edges);
    step->b = transform->argument_count;
    return 0;
}

static int add_vocabulary(struct sf_step_list *list, const struct sf_fitted_entry *entry,
                          struct sf_step *step, struct sf_error *err)
{
    const struct sf_fitted_entry *first = list->fitted.entries;
    while (first->first_word != entry->first_word || first->word_count != entry->word_count)
        first++;
    struct sf_step *built = &list->vocabularies[first - list->fitted.entries];
    if (built->b == 0) {
        uint64_t size = 2;
        while (size <= entry->word_count + entry->word_count / 2)
            size *= 2;
        uint64_t *pairs = add_table(list, 2 * size, built);
        if (!pairs)
            return sf_fail_memory(err);
        built->b = size - 1;
        /* The most frequent ids come first, so they are found at the first try. */
        for (uint64_t i = 0; i < entry->word_count; i++) {
            uint64_t id = list->fitted.words[entry->first_word + i];
            uint64_t *pair = pairs + sf_find_pair(pairs, built->b, id);
            pair[0] = id;
            pair[1] = i + 1;
        }
    }
    step->a = built->a;
    step->b = built->b;
    step->c = entry->word_count;
    return 0;
}

static int use_fitted(struct sf_step_list *list, const struct sf_slot_config *slot,
                      const struct sf_chain *chain, struct sf_step *step, struct sf_error *err)
{
    uint64_t key = sf_fitted_key(slot, chain);
    for (uint64_t i = 0; i < list->fitted.entry_count; i++) {
        const struct sf_fitted_entry *entry = &list->fitted.entries[i];
        if (entry->key == key && step->operation == SF_STEP_VOCAB)
            return add_vocabulary(list, entry, step, err);
        if (entry->key == key && entry->word_count == 2) {
            step->a = list->fitted.words[entry->first_word];
            step->b = list->fitted.words[entry->first_word + 1];
            return 0;
        }
    }
    return sf_fail(err, -EINVAL,
                   "slot %s: its %s is not in %s, or the slot or the transforms before it have "
                   "changed; run `slotfeed fit` again",
                   slot->name, sf_transform_name(sf_chain_fitted(chain)->kind), list->fitted_path);
}

/* All but what needs a table or the fitted file. */
static struct sf_step step_for(const struct sf_transform *transform)
{
    /* For integers, and for floats. */
    static const uint8_t operations[][2] = {
        [SF_TRANSFORM_FILL] = { SF_STEP_FILL, SF_STEP_FILL },
        [SF_TRANSFORM_ADD] = { SF_STEP_ADD_INTEGER, SF_STEP_ADD_FLOAT },
        [SF_TRANSFORM_CLIP] = { SF_STEP_CLIP_INTEGER, SF_STEP_CLIP_FLOAT },
        [SF_TRANSFORM_LOG1P][1] = SF_STEP_LOG1P,
        [SF_TRANSFORM_SCALE][1] = SF_STEP_SCALE,
        [SF_TRANSFORM_STANDARDIZE][1] = SF_STEP_STANDARDIZE,
        [SF_TRANSFORM_BUCKETIZE][1] = SF_STEP_BUCKETIZE,
        [SF_TRANSFORM_MOD][0] = SF_STEP_MOD,
        [SF_TRANSFORM_HASH][0] = SF_STEP_HASH,
        [SF_TRANSFORM_SALT][0] = SF_STEP_SALT,
        [SF_TRANSFORM_VOCAB][0] = SF_STEP_VOCAB,
        [SF_TRANSFORM_DROP_ZEROS] = { SF_STEP_DROP_ZEROS, SF_STEP_DROP_ZEROS },
        [SF_TRANSFORM_FIRST] = { SF_STEP_FIRST, SF_STEP_FIRST },
        [SF_TRANSFORM_LAST] = { SF_STEP_LAST, SF_STEP_LAST },
        [SF_TRANSFORM_PAD] = { SF_STEP_FIRST, SF_STEP_FIRST },
    };
    const uint64_t *given = transform->arguments;
    struct sf_step step = { .operation = operations[transform->kind][transform->takes_floats],
                            .transform = transform->kind,
                            .a = given[0],
                            .b = transform->argument_count > 1 ? given[1] : 0 };
    if (step.operation == SF_STEP_HASH)
        step.c = sf_scramble(step.b + 1);
    if (step.operation == SF_STEP_HASH || step.operation == SF_STEP_MOD)
        step.b = UINT64_MAX / step.a;
    if (step.operation == SF_STEP_DROP_ZEROS)
        step.a = transform->takes_floats ? INT32_MAX : UINT64_MAX;
    /* Padded on the left, a sequence keeps its end. */
    if (transform->kind == SF_TRANSFORM_PAD && given[2])
        step.operation = SF_STEP_LAST;
    return step;
}

/* The least and the greatest value that an integer slot can have. */
struct bounds {
    bool are_known;
    int64_t low;
    int64_t high;
};

static struct bounds widened(struct bounds bounds, int64_t value)
{
    return (struct bounds){ bounds.are_known, value < bounds.low ? value : bounds.low,
                            value > bounds.high ? value : bounds.high };
}

static struct bounds bounds_after(struct bounds bounds, const struct sf_step *step)
{
    switch (step->operation) {
    case SF_STEP_MOD:
    case SF_STEP_HASH:
        return (struct bounds){ true, 0, (int64_t)step->a - 1 };
    case SF_STEP_SALT:
        return (struct bounds){ 0 };
    case SF_STEP_BUCKETIZE:
        return (struct bounds){ true, 0, (int64_t)step->b };
    case SF_STEP_VOCAB:
        return (struct bounds){ true, 0, (int64_t)step->c };
    case SF_STEP_FILL:
        return widened(bounds, (int64_t)step->a);
    case SF_STEP_ADD_INTEGER:
        bounds.are_known &= !__builtin_add_overflow(bounds.low, (int64_t)step->a, &bounds.low) &&
                            !__builtin_add_overflow(bounds.high, (int64_t)step->a, &bounds.high);
        return bounds;
    case SF_STEP_CLIP_INTEGER:
        if (!bounds.are_known)
            bounds = (struct bounds){ true, INT64_MIN, INT64_MAX };
        bounds.low = (int64_t)sf_apply_step(SF_STEP_CLIP_INTEGER, step, NULL, (uint64_t)bounds.low);
        bounds.high =
            (int64_t)sf_apply_step(SF_STEP_CLIP_INTEGER, step, NULL, (uint64_t)bounds.high);
        return bounds;
    default:
        return bounds;
    }
}

int sf_step_list_add(struct sf_step_list *list, const struct sf_slot_config *slot,
                     const struct sf_chain *chain, uint64_t *cardinality, struct sf_error *err)
{
    struct bounds bounds = { 0 };
    if (!sf_grow(&list->steps, &list->capacity, list->count + chain->count + 1,
                 sizeof *list->steps))
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct sf_transform *transform = &chain->transforms[i];
        struct sf_step step = step_for(transform);
        if (step.operation == SF_STEP_FILL)
            step.b = slot->width;
        int rc = transform == sf_chain_fitted(chain)   ? use_fitted(list, slot, chain, &step, err)
                 : step.operation == SF_STEP_BUCKETIZE ? add_edges(list, transform, &step, err)
                                                       : 0;
        if (rc < 0)
            return rc;
        bounds = bounds_after(bounds, &step);
        /* Negative padding is no id, and a model masks it. */
        if (transform->kind == SF_TRANSFORM_PAD && (int64_t)transform->arguments[1] >= 0)
            bounds = widened(bounds, (int64_t)transform->arguments[1]);
        list->steps[list->count++] = step;
    }
    bool is_bounded = bounds.are_known && bounds.low >= 0 && bounds.high < INT64_MAX;
    *cardinality = is_bounded ? (uint64_t)bounds.high + 1 : 0;
    return 0;
}
