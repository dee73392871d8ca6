/* The oracle's work on one line: the values that its format gives each slot, turned into a row. */
#ifndef SF_TESTS_RECORD_H
#define SF_TESTS_RECORD_H

#include "tests/support/feed.h"
#include "tests/support/span.h"
#include "tests/support/table.h"

#define DIGITS "0123456789"

struct record {
    const struct feed *feed;
    struct table *table;
    char *room; /* for the longest line, and a NUL */
    size_t faults;
    const struct slot *bad_slot; /* with the last value that could not be read */
    struct span bad_value;
};

/* Digits and nothing else. */
bool record_read_count(struct record *record, struct span text, uint64_t *count);

/* Adds the slot's cell to the row; a logkey's adds its three derived ones too. */
void record_add(struct record *record, const struct slot *slot, struct spans texts);
void record_add_weights(struct record *record, const struct slot *slot, struct spans texts);

#endif
