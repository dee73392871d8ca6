/* Records in a plain form, filled by the oracle or from batches, and ways to compare them. */
#ifndef SF_TESTS_TABLE_H
#define SF_TESTS_TABLE_H

#include "tests/support/buffer.h"

/* Start from zero. */
struct table {
    size_t rows;
    struct buffer cells;    /* of struct cell, row after row */
    struct buffer row_ends; /* of size_t: the bytes of `cells` up to the end of each row */
};

/* One slot of one record. A slot with weights has a second cell for them. */
struct cell {
    uint32_t count;
    uint32_t is_float;
    uint64_t values[]; /* a float's bits are in the low half */
};

void table_begin_cell(struct table *table, size_t count, bool is_float);
void table_add_value(struct table *table, uint64_t value);
/* A whole cell: the text in words of 8 bytes, padded with NULs. */
void table_add_string(struct table *table, const char *text, size_t size);
void table_end_row(struct table *table);
void table_add_rows(struct table *table, const struct table *from, size_t first, size_t count);
void table_add_all(struct table *table, const struct table *from);

const struct cell *table_cell(const struct table *table, size_t row, size_t slot);
float cell_float(const struct cell *cell, size_t index);

/* `rows` is such as "[7 0] [0.5]; [] [2]", for two rows of two slots. Integers are signed. */
void check_describes_as(const struct table *table, const char *rows);

/* Whether both hold the same rows in the same order. */
bool table_equals(const struct table *one, const struct table *other);

/* `found` is the run of `expected` that starts at `first_row`. */
void check_run_of(const struct table *found, const struct table *expected, size_t first_row);
void check_same_rows(const struct table *found, const struct table *expected);

/* `found` is `expected` with some rows left out. */
void check_in_order_of(const struct table *found, const struct table *expected);

/* `found` has only rows of `expected`, in any order, and none more often. */
void check_drawn_from(const struct table *found, const struct table *expected);
void check_permutation_of(const struct table *found, const struct table *expected);

#endif
