/* What a Parquet value becomes in a slot: the same as if it were written out in a CSV file. */
#ifndef SF_PRODUCER_PARQUET_VALUES_H
#define SF_PRODUCER_PARQUET_VALUES_H

#include "kernels/parse/parse.h"
#include "producer/parquet/module.h"

/* A slot, and the leaf of some file that feeds it. */
struct sf_binding {
    struct sf_column column;
    struct sf_leaf leaf;
    uint8_t list_separator; /* 0 unless the leaf's values are strings that may hold lists */
    uint8_t time_scale;     /* the digits after the second that a time keeps */
};

enum sf_conversion {
    SF_NO_VALUE,
    SF_CONVERTED,
    SF_UNCONVERTED, /* it is bad, or is not one word: a list, or a string to keep */
};

/* A word and a conversion for each value. */
void sf_convert_values(const struct sf_binding *binding, const void *values, uint32_t count,
                       uint64_t *words, uint8_t *conversions);
/* One item of a list that is written as text. */
bool sf_convert_item(const struct sf_binding *binding, struct sf_bytes item, uint64_t *word);

struct sf_spelling {
    char text[128 + SF_TEXT_PADDING];
};

/* The text of value number `index`, which may lie in `room`. Strings lose their padding. */
struct sf_bytes sf_spell_value(const struct sf_binding *binding, const void *values, uint32_t index,
                               struct sf_spelling *room);
struct sf_bytes sf_bytes_trimmed(struct sf_bytes bytes);

/* NULL if a slot of this type can take the leaf's values; else the types that can. */
const char *sf_leaf_wants_other_type(struct sf_leaf leaf, enum sf_slot_type type);
/* As in "lists of strings". */
struct sf_excerpt sf_leaf_described(struct sf_leaf leaf);

#endif
