/* Cuts single lines of delimited text into cells, for those who judge a file by its first lines. */
#ifndef SF_PRODUCER_SLOTS_CELLS_H
#define SF_PRODUCER_SLOTS_CELLS_H

#include "kernels/parse/parse.h"
#include "shm/limits.h"

struct sf_text {
    const char *at;
    uint32_t length;
};

struct sf_text sf_text_trimmed(struct sf_text text);
/* Takes the text before the next `separator`. After the last, rest->at is NULL. */
struct sf_text sf_text_cut(struct sf_text *rest, char separator);

struct sf_cut_cell {
    struct sf_text text; /* without its padding and quotes */
    bool is_quoted;
    bool is_sound; /* no quote is left open, and no text follows the closing one */
};

/* The same for a cell. */
struct sf_cut_cell sf_cell_cut(struct sf_text *rest, struct sf_dialect dialect);

/* What a header's cell is called, whether or not the records have quotes; "" if it is too long. */
void sf_cell_name(struct sf_cut_cell cell, struct sf_dialect dialect, char name[SF_NAME_BYTES]);

enum sf_row_names { SF_NO_ROW_NAMES, SF_LIKELY_ROW_NAMES, SF_CERTAIN_ROW_NAMES };

/* Whether records open with a name that has no cell in the header, as R's write.table has it. */
enum sf_row_names sf_find_row_names(struct sf_text header, const struct sf_text *records,
                                    size_t count, struct sf_dialect dialect);

#endif
