/* Lines of bare values and then pairs: slot:value, value:slot, libsvm and libffm. */
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/distinct.h"
#include "cli/guess/guess.h"

#define BLANKS " \t\r"
#define GAPS BLANKS ","
#define NOT_KEYED SIZE_MAX

static bool next_token(struct sf_text *line, struct sf_text *token)
{
    return sf_text_next_word(line, GAPS, token) && *token->at != '#';
}

struct outline {
    size_t bare; /* NOT_KEYED if one comes after a pair, or colons part a table */
    size_t pairs;
};

static struct outline outline_of(struct sf_text line)
{
    struct outline outline = { 0 };
    for (struct sf_text token; next_token(&line, &token);) {
        bool is_pair = sf_text_has(token, ":");
        if ((outline.pairs && !is_pair) || (is_pair && memmem(token.at, token.length, "::", 2)))
            return (struct outline){ .bare = NOT_KEYED };
        outline.pairs += is_pair;
        outline.bare += !is_pair;
    }
    return outline;
}

/* The two sides of the pairs' first colons. */
struct sides {
    struct sf_evidence left, right;
    struct sf_distinct left_kinds, right_kinds;
    uint64_t triples;  /* field:index:value */
    uint64_t repeats;  /* of the left side before */
    uint64_t descents; /* below it */
    bool has_qid;
};

static bool add_side(struct sf_evidence *evidence, struct sf_distinct *kinds, struct sf_text text)
{
    uint64_t hash = 0;
    sf_evidence_add(evidence, text);
    sf_text_converts(text, SF_SLOT_TEXT, &hash);
    return sf_distinct_add(kinds, hash);
}

static bool is_triple(struct sf_text token)
{
    uint64_t word;
    return sf_text_is_count(sf_text_cut(&token, ':'), &word) && token.at &&
           sf_text_is_count(sf_text_cut(&token, ':'), &word) && token.at &&
           sf_text_converts(token, SF_SLOT_FLOAT, &word);
}

static bool add_pairs(struct sides *sides, struct sf_text line)
{
    bool is_first = true;
    for (struct sf_text right; next_token(&line, &right);) {
        sides->triples += is_triple(right);
        struct sf_text left = sf_text_cut(&right, ':');
        bool is_qid = is_first && sf_text_is(left, "qid");
        sides->has_qid |= is_qid;
        if (!right.at || is_qid)
            continue;
        uint64_t before = sides->left.last;
        if (!add_side(&sides->left, &sides->left_kinds, left) ||
            !add_side(&sides->right, &sides->right_kinds, right))
            return false;
        sides->repeats += !is_first && sides->left.last == before;
        sides->descents += !is_first && sides->left.last < before;
        is_first = false;
    }
    return true;
}

static bool looks_like_libsvm(const struct sides *sides)
{
    enum { WIDEST_COUNT = 3 };
    uint64_t pairs = sides->left.values;
    if (!sf_are_nearly_all(pairs - sides->left.not_plain, pairs) ||
        !sf_are_nearly_all(pairs - sides->right.not_float, pairs))
        return false;
    if (sides->has_qid || !sides->right.not_one)
        return true;
    bool has_fractions = sides->right.not_plain > sides->right.not_float;
    return !sides->repeats &&
           (has_fractions || (!sides->descents && sides->right.widest <= WIDEST_COUNT));
}

/* Slots are words, or else whole numbers, and there are fewer of them than of values. */
static enum sf_format choose_format(const struct sides *sides, size_t leading)
{
    const struct sf_evidence *left = &sides->left;
    const struct sf_evidence *right = &sides->right;
    if (leading && sf_are_nearly_all(sides->triples, left->values))
        return SF_FORMAT_LIBFFM;
    if (leading && looks_like_libsvm(sides))
        return SF_FORMAT_LIBSVM;
    uint64_t left_kinds = sf_distinct_count(&sides->left_kinds);
    uint64_t right_kinds = sf_distinct_count(&sides->right_kinds);
    bool is_reversed = right_kinds < left_kinds;
    bool either_could_name = left_kinds <= SF_MAX_SLOTS && right_kinds <= SF_MAX_SLOTS;
    if (either_could_name && 2 * left->not_float > left->values && !right->not_float)
        is_reversed = false;
    else if (either_could_name && 2 * right->not_float > right->values && !left->not_float)
        is_reversed = is_reversed || left->values <= 2 * left_kinds;
    else if (!left->not_float && !right->not_float && !left->not_plain != !right->not_plain)
        is_reversed = left->not_plain;
    return is_reversed ? SF_FORMAT_VALUE_SLOT : SF_FORMAT_SLOT_VALUE;
}

static int find_format(const struct sf_sample *sample, size_t leading, enum sf_format *format,
                       struct sf_error *err)
{
    struct sides sides = { 0 };
    bool has_memory = true;
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        has_memory = has_memory && add_pairs(&sides, *line);
    *format = choose_format(&sides, leading);
    sf_distinct_free(&sides.left_kinds);
    sf_distinct_free(&sides.right_kinds);
    return has_memory ? 0 : sf_fail_memory(err);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

/* `tree` holds the slots' names, with which they begin. */
static int find_slot(struct sf_guess *guess, void **tree, struct sf_text name,
                     struct sf_guessed_slot **out, struct sf_error *err)
{
    char key[SF_NAME_BYTES] = { 0 };
    memcpy(key, name.at, name.length);
    void *const *node = tfind(key, tree, compare_names);
    if (!node && sf_guess_add_slot(guess, name, err) < 0)
        return err->code;
    node = node ? node : tsearch(guess->slots[guess->slot_count - 1].name, tree, compare_names);
    if (!node)
        return sf_fail_memory(err);
    *out = *node;
    return 0;
}

static struct sf_text cut_name(enum sf_format format, struct sf_text *token)
{
    if (format == SF_FORMAT_VALUE_SLOT) {
        const char *end = token->at + token->length;
        const char *colon = memrchr(token->at, ':', token->length);
        token->length = (uint32_t)(colon - token->at);
        return (struct sf_text){ colon + 1, (uint32_t)(end - colon - 1) };
    }
    struct sf_text name = sf_text_cut(token, ':');
    if (format == SF_FORMAT_LIBSVM && !sf_text_is(name, "qid"))
        return (struct sf_text){ "features", (uint32_t)strlen("features") };
    return name;
}

static int add_record(struct sf_guess *guess, void **tree, struct sf_text line, size_t leading,
                      struct sf_error *err)
{
    struct sf_text token;
    for (size_t i = 0; next_token(&line, &token); i++) {
        struct sf_guessed_slot *slot = i < leading ? &guess->slots[i] : NULL;
        struct sf_text name = slot ? token : cut_name(guess->format, &token);
        if (!slot && (!name.length || name.length >= SF_NAME_BYTES))
            continue;
        if (!slot && find_slot(guess, tree, name, &slot, err) < 0)
            return err->code;
        if (!sf_text_is_missing(token))
            sf_evidence_add(&slot->evidence, token);
    }
    for (size_t i = 0; i < guess->slot_count; i++)
        sf_evidence_end_cell(&guess->slots[i].evidence);
    guess->records++;
    return 0;
}

static void keep_name(void *name)
{
}

static int add_records(const struct sf_sample *sample, size_t leading, struct sf_guess *guess,
                       struct sf_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < leading; i++) {
        rc = sf_guess_add_slot(guess, (struct sf_text){ 0 }, err);
        guess->slots[guess->slot_count - 1].is_leading = true;
    }
    void *tree = NULL;
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        if (rc == 0 && outline_of(*line).bare == leading)
            rc = add_record(guess, &tree, *line, leading, err);
    tdestroy(tree, keep_name);
    return rc;
}

/* Words first, and numbers in order, so that they make ranges. */
static int compare_slots(const void *a, const void *b)
{
    const char *first = ((const struct sf_guessed_slot *)a)->name;
    const char *second = ((const struct sf_guessed_slot *)b)->name;
    int by_kind = !!isdigit((unsigned char)*first) - !!isdigit((unsigned char)*second);
    return by_kind ? by_kind : strverscmp(first, second);
}

static void settle_slots(struct sf_guess *guess, size_t leading)
{
    bool has_weights = guess->format == SF_FORMAT_LIBSVM || guess->format == SF_FORMAT_LIBFFM;
    qsort(guess->slots + leading, guess->slot_count - leading, sizeof *guess->slots, compare_slots);
    sf_guess_types(guess);
    for (size_t i = 0; i < guess->slot_count; i++) {
        struct sf_guessed_slot *slot = &guess->slots[i];
        if (i < leading && !sf_evidence_is_numeric(&slot->evidence))
            slot->type = i == 0 ? SF_SLOT_STRING : slot->type;
        if (i >= leading && has_weights) {
            /* What follows such a colon is a weight, and so no sign of a type or a label. */
            slot->evidence = (struct sf_evidence){ 0 };
            slot->type = SF_SLOT_ID;
            slot->is_extra = strcasecmp(slot->name, "qid") == 0;
        }
    }
    sf_guess_label(guess);
    sf_guess_make_up_names(guess, "leading", NULL);
}

/* Takes a line's first word, unless that is a pair, and adds its values. Returns how many. */
static size_t cut_labels(struct sf_text *line, struct sf_evidence *labels)
{
    struct sf_text rest = *line;
    struct sf_text word;
    if (!sf_text_next_word(&rest, BLANKS, &word) || sf_text_has(word, ":"))
        return 0;
    *line = rest;
    size_t count = 0;
    for (struct sf_text label; next_token(&word, &label); count++)
        sf_evidence_add(labels, label);
    return count;
}

/* As in 1,3 4:0.5, where nothing else has commas. */
static bool has_label_lists(const struct sf_sample *sample)
{
    struct sf_evidence labels = { 0 };
    uint64_t lists = 0;
    uint64_t records = 0;
    for (size_t i = 0; i < sample->line_count; i++) {
        struct sf_text line = sample->lines[i];
        bool is_list = cut_labels(&line, &labels) > 1;
        struct outline outline = outline_of(line);
        lists += is_list && outline.pairs;
        records += outline.bare == 0 && !sf_text_has(sf_text_cut(&line, '#'), ",");
    }
    return lists && !labels.not_float && sf_are_nearly_all(records, sample->line_count);
}

static int guess_with_label_lists(const struct sf_sample *sample, struct sf_guess *guess,
                                  struct sf_error *err)
{
    void *tree = NULL;
    struct sf_evidence labels = { 0 };
    int rc = sf_guess_add_slot(guess, (struct sf_text){ 0 }, err);
    for (size_t i = 0; rc == 0 && i < sample->line_count; i++) {
        struct sf_text line = sample->lines[i];
        cut_labels(&line, &labels);
        rc = outline_of(line).bare ? 0 : add_record(guess, &tree, line, 0, err);
    }
    tdestroy(tree, keep_name);
    if (rc < 0)
        return rc;
    settle_slots(guess, 1);
    guess->slots[0] =
        (struct sf_guessed_slot){ .name = "label",
                                  .type = labels.not_plain ? SF_SLOT_FLOATS : SF_SLOT_ID,
                                  .is_label = true,
                                  .is_leading = true };
    return 1;
}

int sf_guess_keyed(const struct sf_sample *sample, struct sf_guess *guess, struct sf_error *err)
{
    if (!sf_sample_has(sample, ':'))
        return 0;
    enum sf_format format = SF_FORMAT_DELIMITED;
    if (has_label_lists(sample) && find_format(sample, 1, &format, err) < 0)
        return err->code;
    if (format >= SF_FORMAT_LIBSVM) {
        guess->format = format;
        return guess_with_label_lists(sample, guess, err);
    }

    struct sf_vote vote = { 0 };
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++)
        sf_vote_cast(&vote, outline_of(*line).bare);
    size_t leading = vote.leader;
    uint64_t records = 0;
    uint64_t pairs = 0;
    for (const struct sf_text *line = sample->lines; line < sample->lines + sample->line_count;
         line++) {
        struct outline outline = outline_of(*line);
        records += outline.bare == leading;
        pairs += outline.pairs;
    }
    /* A table may end with a time of day or a URL. */
    bool may_be_table = sf_text_has(sample->files[0].lines[0], ",\t");
    if (!pairs || leading == NOT_KEYED || !sf_are_nearly_all(records, sample->line_count) ||
        pairs < records * leading + may_be_table)
        return 0;

    int rc = find_format(sample, leading, &guess->format, err);
    if (rc == 0)
        rc = add_records(sample, leading, guess, err);
    if (rc < 0)
        return rc;
    settle_slots(guess, leading);
    return 1;
}
