/* Runs of bytes, and the ways in which the oracle cuts them up. */
#ifndef SF_TESTS_SPAN_H
#define SF_TESTS_SPAN_H

#include "tests/support/testing.h"

struct span {
    const char *start;
    size_t size;
};

/* The caller provides the room. */
struct spans {
    struct span *items;
    size_t count;
};

struct span span_from(struct span text, size_t first);

/* `blanks` is the set of bytes to drop. */
struct span span_trim_front(struct span text, const char *blanks);
struct span span_trim_end(struct span text, const char *blanks);
struct span span_trim(struct span text, const char *blanks);

bool span_starts_with(struct span text, char byte);
bool span_equals(struct span text, const char *word);
bool span_equals_in_any_case(struct span text, const char *word);

/* What lies either side of `mark`, a byte of `text`. False if that is NULL. */
bool span_cut(struct span text, const char *mark, struct span *before, struct span *after);

/* Keeps empty parts. A negative separator never occurs. */
void span_split(struct span text, int separator, struct spans *parts);
/* The runs of bytes that are not among `gaps`. */
void span_words(struct span text, const char *gaps, struct spans *words);

#endif
