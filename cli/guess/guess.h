/* A pipeline's settings, as guessed from a sample of its files. */
#ifndef SF_CLI_GUESS_H
#define SF_CLI_GUESS_H

#include <stdio.h>

#include "cli/guess/evidence.h"

struct sf_guessed_slot {
    char name[SF_NAME_BYTES]; /* empty until one is found or made up */
    struct sf_evidence evidence;
    enum sf_slot_type type;
    bool is_label;
    bool is_extra;
    bool is_leading;
    bool is_text_list;
};

/* Large, so not for the stack. */
struct sf_guess {
    enum sf_format format;
    uint64_t records;
    struct sf_guessed_slot slots[SF_MAX_SLOTS];
    size_t slot_count;
    bool made_up_names;
    const char *prefixes; /* or NULL */
    char separator;       /* 0 where the files differ */
    char list_separator;  /* 0: the default */
    bool has_header;
    bool has_row_names;
    bool ignores_quotes;
    bool has_backslashes;
    uint32_t skip_lines;
    size_t unit_rows; /* in all the files */
    size_t columns_left_out;
};

/* Each fills a zeroed guess and returns 1, or returns 0 if the sample is of another format. */
int sf_guess_keyed(const struct sf_sample *sample, struct sf_guess *guess, struct sf_error *err);
int sf_guess_multislot(const struct sf_sample *sample, struct sf_guess *guess,
                       struct sf_error *err);
int sf_guess_delimited(const struct sf_sample *sample, struct sf_guess *guess,
                       struct sf_error *err);

/* Whether `some` are enough of `all` to go by, so that a few bad records mislead no guess. */
bool sf_are_nearly_all(uint64_t some, uint64_t all);

/* Finds the number that most lines give, if more than half give one. Starts zeroed. */
struct sf_vote {
    size_t leader;
    size_t lead;
};
void sf_vote_cast(struct sf_vote *vote, size_t number);

/* Appends a slot. An empty `name` is to be made up. */
int sf_guess_add_slot(struct sf_guess *guess, struct sf_text name, struct sf_error *err);
void sf_guess_drop_slots(struct sf_guess *guess, size_t first, size_t count);

/* Once the evidence is in: types, then the label, whose type is float. */
void sf_guess_types(struct sf_guess *guess);
void sf_guess_label(struct sf_guess *guess);
/* For a table's column, whose slot so far has the type that its values suggest. */
enum sf_slot_type sf_guess_type_of_numbers(const struct sf_guessed_slot *slot);
bool sf_guess_holds_text_lists(const struct sf_guessed_slot *slot);
/* Calls the slots still unnamed `stem` and a number from 1, or the floats `float_stem`, if given.
 */
void sf_guess_make_up_names(struct sf_guess *guess, const char *stem, const char *float_stem);

#endif
