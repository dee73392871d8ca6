/* What a feed's files mean, worked out the slow way with the C library and libxxhash. */
#ifndef SF_TESTS_ORACLE_H
#define SF_TESTS_ORACLE_H

#include "tests/support/feed.h"
#include "tests/support/table.h"

struct bad_record {
    const char *place;  /* "PATH:LINE: " */
    size_t rows_before; /* good ones */
    const char *slot;   /* NULL unless one bad value is all that is wrong with it */
    const char *value;
};

struct verdict {
    struct table table; /* every good record, in file order */
    size_t bad_count;
    struct bad_record first_bad;
    bool has_open_quote;
};

struct verdict oracle_judge(const struct feed *feed);

/* For files that are meant to be good. */
struct table oracle_read(const struct feed *feed);

/* The same, but only the part that the feed's split in order takes. */
struct table oracle_read_part(const struct feed *feed);

#endif
