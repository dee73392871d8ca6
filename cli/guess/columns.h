/* The evidence of a table's columns, gathered on all cores. */
#ifndef SF_CLI_GUESS_COLUMNS_H
#define SF_CLI_GUESS_COLUMNS_H

#include "cli/guess/table.h"

struct sf_table_column {
    struct sf_cut_cell first; /* may be empty */
    struct sf_evidence below;
    bool first_recurs;
};

/*
 * Adds to `columns` the lines from `begin` to `end` that the table holds, and their number to
 * *records. False when out of memory.
 */
bool sf_table_add_lines(const struct sf_table *table, const struct sf_text *begin,
                        const struct sf_text *end, char list_separator,
                        struct sf_table_column *columns, uint64_t *records);

#endif
