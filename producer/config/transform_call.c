#include "producer/config/transform_call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/transform/steps.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

enum needs { ANYTHING, FLOATS, INTEGERS, LIST };

struct signature {
    const char *usage;
    enum needs needs;
    uint32_t least;
    uint32_t most;
    /* A letter per argument, the last one repeating: a value of the slot's type, a count, a
     * modulus, any unsigned number, a name or a side. */
    const char *types;
};

static const struct sf_choice names[] = {
    { "fill", SF_TRANSFORM_FILL, false },
    { "add", SF_TRANSFORM_ADD, false },
    { "clip", SF_TRANSFORM_CLIP, false },
    { "log1p", SF_TRANSFORM_LOG1P, false },
    { "scale", SF_TRANSFORM_SCALE, false },
    { "standardize", SF_TRANSFORM_STANDARDIZE, false },
    { "bucketize", SF_TRANSFORM_BUCKETIZE, false },
    { "mod", SF_TRANSFORM_MOD, false },
    { "hash", SF_TRANSFORM_HASH, false },
    { "vocab", SF_TRANSFORM_VOCAB, false },
    { "drop_zeros", SF_TRANSFORM_DROP_ZEROS, false },
    { "first", SF_TRANSFORM_FIRST, false },
    { "last", SF_TRANSFORM_LAST, false },
    { "pad", SF_TRANSFORM_PAD, false },
    { "salt", SF_TRANSFORM_SALT, false },
    { 0 },
};

static const struct signature signatures[] = {
    [SF_TRANSFORM_FILL] = { "fill(value)", ANYTHING, 1, 1, "v" },
    [SF_TRANSFORM_ADD] = { "add(value)", ANYTHING, 1, 1, "v" },
    [SF_TRANSFORM_CLIP] = { "clip(low) or clip(low,high)", ANYTHING, 1, 2, "v" },
    [SF_TRANSFORM_LOG1P] = { "log1p", FLOATS, 0, 0, "" },
    [SF_TRANSFORM_SCALE] = { "scale(factor)", FLOATS, 1, 1, "v" },
    [SF_TRANSFORM_STANDARDIZE] = { "standardize", FLOATS, 0, 0, "" },
    [SF_TRANSFORM_BUCKETIZE] = { "bucketize(edge,edge,...), with up to 65536 edges", FLOATS, 1,
                                 SF_MAX_EDGES, "v" },
    [SF_TRANSFORM_MOD] = { "mod(n)", INTEGERS, 1, 1, "m" },
    [SF_TRANSFORM_HASH] = { "hash(n) or hash(n,salt)", INTEGERS, 1, 2, "mu" },
    [SF_TRANSFORM_VOCAB] = { "vocab, vocab(floor) or vocab(floor,name)", INTEGERS, 0, 2, "mn" },
    [SF_TRANSFORM_DROP_ZEROS] = { "drop_zeros", LIST, 0, 0, "" },
    [SF_TRANSFORM_FIRST] = { "first(n)", LIST, 1, 1, "c" },
    [SF_TRANSFORM_LAST] = { "last(n)", LIST, 1, 1, "c" },
    [SF_TRANSFORM_PAD] = { "pad(n), pad(n,value) or pad(n,value,left)", LIST, 1, 3, "cvs" },
    [SF_TRANSFORM_SALT] = { "salt or salt(name)", INTEGERS, 0, 1, "n" },
};

const char *sf_transform_name(enum sf_transform_kind kind)
{
    return names[kind].word;
}

static int read_float(const char *text, uint64_t *out, struct sf_error *err)
{
    char *end;
    float value = strtof(text, &end);
    if (end == text || *end || isnan(value))
        return sf_fail(err, -EINVAL, "found \"%s\", expected a number", sf_text_shown(text).text);
    *out = sf_word_of(value);
    return 0;
}

static int read_integer(const char *text, uint64_t *out, struct sf_error *err)
{
    bool is_negative = *text == '-';
    if (sf_value_number(text + is_negative, 0, is_negative ? 1ULL << 63 : UINT64_MAX, out, err) < 0)
        return sf_fail(err, -EINVAL, "found \"%s\", expected an integer, as the slot holds those",
                       sf_text_shown(text).text);
    *out = is_negative ? -*out : *out;
    return 0;
}

static int read_name(const char *text, uint64_t *out, struct sf_error *err)
{
    *out = sf_hash_name(text);
    return sf_value_name(text, err);
}

static int read_side(const char *text, uint64_t *out, struct sf_error *err)
{
    static const struct sf_choice sides[] = { { "right", 0, false }, { "left", 1, false }, { 0 } };
    int is_left = 0;
    int rc = sf_value_choice(text, sides, &is_left, err);
    *out = (uint64_t)is_left;
    return rc;
}

static int read_argument(char type, bool is_float, const char *text, uint64_t *out,
                         struct sf_error *err)
{
    switch (type) {
    case 'v':
        return is_float ? read_float(text, out, err) : read_integer(text, out, err);
    case 'c':
        return sf_value_number(text, 1, SF_MAX_DENSE_VALUES, out, err);
    case 'm':
        return sf_value_number(text, 1, INT64_MAX, out, err);
    case 'u':
        return sf_value_number(text, 0, UINT64_MAX, out, err);
    case 'n':
        return read_name(text, out, err);
    default:
        return read_side(text, out, err);
    }
}

static int check_form(enum needs needs, struct sf_slot_form form, struct sf_error *err)
{
    if (needs == FLOATS && !form.is_float)
        return sf_fail(err, -EINVAL,
                       "it takes floats, but the slot holds integers here; declare it as float or "
                       "floats");
    if (needs == INTEGERS && form.is_float)
        return sf_fail(err, -EINVAL,
                       "it takes ids, but the slot holds floats here; declare it as id or int, or "
                       "bucketize it first");
    if (needs == LIST && !form.is_list)
        return sf_fail(
            err, -EINVAL,
            "it takes a list, but the slot has a fixed width; declare it as id or floats");
    return 0;
}

static int check_arguments(const struct sf_transform *transform, struct sf_error *err)
{
    const uint64_t *given = transform->arguments;
    enum sf_transform_kind kind = transform->kind;
    if (kind == SF_TRANSFORM_CLIP) {
        bool rises = transform->takes_floats ? sf_float_of(given[0]) <= sf_float_of(given[1])
                                             : (int64_t)given[0] <= (int64_t)given[1];
        return rises ? 0 : sf_fail(err, -EINVAL, "the low end is above the high one; swap them");
    }
    for (uint32_t i = 0; transform->takes_floats && i < transform->argument_count; i++) {
        if (!sf_is_finite(given[i]))
            return sf_fail(err, -EINVAL, "its numbers must be within the range of a float");
        if (kind == SF_TRANSFORM_BUCKETIZE && i &&
            sf_float_of(given[i - 1]) >= sf_float_of(given[i]))
            return sf_fail(err, -EINVAL, "edge %u is not above the one before; they must rise",
                           i + 1);
    }
    return 0;
}

static int read_arguments(char *list, const char *slot, struct sf_transform *out,
                          struct sf_error *err)
{
    const struct signature *signature = &signatures[out->kind];
    size_t count = list && *list;
    for (const char *at = list; count && *at; at++)
        count += *at == ',';
    if (count < signature->least || count > signature->most)
        return sf_fail(err, -EINVAL, "write it as %s", signature->usage);

    out->argument_count = out->kind == SF_TRANSFORM_BUCKETIZE ? (uint32_t)count : signature->most;
    out->arguments = calloc(out->argument_count + 1, sizeof *out->arguments);
    if (!out->arguments)
        return sf_fail_memory(err);
    if (out->kind == SF_TRANSFORM_CLIP)
        out->arguments[1] = out->takes_floats ? sf_word_of(INFINITY) : INT64_MAX;
    if (out->kind == SF_TRANSFORM_VOCAB)
        out->arguments[0] = 1;
    if (out->kind == SF_TRANSFORM_SALT)
        out->arguments[0] = sf_hash_name(slot);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_argument(signature->types[sf_min(i, strlen(signature->types) - 1)],
                           out->takes_floats, strsep(&list, ","), &out->arguments[i], err);
    return rc < 0 ? rc : check_arguments(out, err);
}

int sf_transform_call_read(char *text, struct sf_slot_form form, struct sf_transform *out,
                           struct sf_error *err)
{
    struct sf_excerpt written = sf_text_shown(text);
    char *list = text;
    int kind = 0;
    int rc = sf_value_choice(strsep(&list, "("), names, &kind, err);
    if (rc < 0)
        return rc;
    *out = (struct sf_transform){ (enum sf_transform_kind)kind, form.is_float, 0, NULL };
    char *close = list ? strchr(list, ')') : NULL;
    if (list && (!close || close[1]))
        return sf_fail(err, -EINVAL, "%s: write it as %s", written.text, signatures[kind].usage);
    if (close)
        *close = '\0';
    rc = check_form(signatures[kind].needs, form, err);
    if (rc == 0)
        rc = read_arguments(list, form.name, out, err);
    return rc < 0 ? sf_fail(err, rc, "%s: %s", written.text, err->message) : 0;
}
