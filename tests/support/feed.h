/* A pipeline and its files as the tests see them, from which its INI section is written. */
#ifndef SF_TESTS_FEED_H
#define SF_TESTS_FEED_H

#include "tests/support/buffer.h"

enum { FEED_MAX_SLOTS = 5000, FEED_MAX_FILES = 64, FEED_WHOLE = 1000000000 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum format { MULTISLOT, DELIMITED, SLOT_VALUE, VALUE_SLOT, LIBSVM, LIBFFM };

enum slot_type {
    SLOT_ID,
    SLOT_HEX,
    SLOT_TEXT,
    SLOT_FLOAT,
    SLOT_INT,
    SLOT_FLOATS,
    SLOT_SKIP,
    SLOT_STRING,
    SLOT_LOGKEY
};

enum prefix { PREFIX_INS_ID = 1, PREFIX_CONTENT = 2, PREFIX_LOGKEY = 4, ALL_PREFIXES = 7 };

enum { LOGKEY_PARTS = 3 }; /* the int slots that follow a logkey */

struct slot {
    const char *name;
    enum slot_type type;
    uint32_t width; /* of a dense slot */
    bool is_label;
    bool is_extra;
    bool is_text_list;
    bool is_prefix; /* it comes from `prefixes`, not `slots` */
    bool has_weights;
    uint32_t field;   /* of a slot with weights; 0 in libsvm */
    uint32_t leading; /* its place among a keyed line's bare values, from 1; else 0 */
};

struct feed {
    const char *name;
    enum format format;
    struct slot *slots;
    size_t slot_count;
    const char *files[FEED_MAX_FILES]; /* paths */
    size_t preambles[FEED_MAX_FILES];  /* in a generated file, the bytes that show its layout */
    size_t file_count;
    size_t bytes;
    char separator;
    char list_separator; /* 0: the default */
    bool has_header;
    bool ignores_quotes;
    unsigned prefixes;
    uint32_t batch_size;
    bool shuffle;
    bool drop_last;
    uint64_t seed;
    uint32_t chunk_size;     /* 0: the default */
    uint32_t shuffle_window; /* 0: the default */
    uint32_t split_from;     /* in parts of FEED_WHOLE */
    uint32_t split_to;       /* 0: no split */
    bool splits_at_random;
    uint64_t split_seed;
    const char *more_settings; /* lines that the oracle does not heed; may be NULL */
};

/* No slots or files yet; tab-separated, in file order, 64 rows a batch. */
struct feed *feed_create(const char *name, enum format format);
struct feed *feed_copy(const struct feed *feed, const char *name);

/* Slots are named s0, s1 and so on. */
struct slot *feed_add_slot(struct feed *feed, enum slot_type type);
/* Before any other slot. */
void feed_add_prefixes(struct feed *feed, unsigned prefixes);
void feed_add_file(struct feed *feed, const struct buffer *content);

/* The byte that parts the values in a cell of this slot, or -1 if nothing does. */
int feed_list_separator(const struct feed *feed, const struct slot *slot);

bool feed_can_hold_list(const struct feed *feed, const struct slot *slot);

/* Its `key = value` lines. */
const char *feed_settings(const struct feed *feed);

bool feed_is_keyed(const struct feed *feed);
bool feed_has_weights(const struct feed *feed);
bool feed_has_dense_label(const struct feed *feed);
/* Whether `#` lines at the top of its files are passed over. */
bool feed_allows_comments(const struct feed *feed);
/* The slot of a keyed line's token number `place`, if that is a bare value; else NULL. */
const struct slot *feed_leading_slot(const struct feed *feed, size_t place);

bool slot_is_string(const struct slot *slot);
bool slot_is_dense(const struct slot *slot);
bool slot_is_float(const struct slot *slot);

#endif
