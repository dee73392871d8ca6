/* A pipeline and its files as the tests see them, from which its INI section is written. */
#ifndef SF_TESTS_FEED_H
#define SF_TESTS_FEED_H

#include "tests/support/buffer.h"

enum { FEED_MAX_SLOTS = 5000, FEED_MAX_FILES = 64, FEED_WHOLE = 1000000000 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum format { MULTISLOT, DELIMITED };

enum slot_type { SLOT_ID, SLOT_HEX, SLOT_TEXT, SLOT_FLOAT, SLOT_INT, SLOT_FLOATS, SLOT_SKIP };

struct slot {
    const char *name;
    enum slot_type type;
    uint32_t width; /* of a dense slot */
    bool is_label;
    bool is_extra;
    bool is_text_list;
};

struct feed {
    const char *name;
    enum format format;
    struct slot *slots;
    size_t slot_count;
    const char *files[FEED_MAX_FILES]; /* paths */
    size_t file_count;
    size_t bytes;
    char separator;
    char list_separator; /* 0: the default */
    bool has_header;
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
};

/* No slots or files yet; tab-separated, in file order, 64 rows a batch. */
struct feed *feed_create(const char *name, enum format format);
struct feed *feed_copy(const struct feed *feed, const char *name);

/* Slots are named s0, s1 and so on. */
struct slot *feed_add_slot(struct feed *feed, enum slot_type type);
void feed_add_file(struct feed *feed, const struct buffer *content);

/* The byte that parts the values in a cell of this slot, or -1 if nothing does. */
int feed_list_separator(const struct feed *feed, const struct slot *slot);

/* Its `key = value` lines. */
const char *feed_settings(const struct feed *feed);

bool slot_is_dense(const struct slot *slot);
bool slot_is_float(const struct slot *slot);

#endif
