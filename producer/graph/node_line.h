/* Lines that open with a node's id: those of lists of nodes, of features and of labels. */
#ifndef SF_PRODUCER_GRAPH_NODE_LINE_H
#define SF_PRODUCER_GRAPH_NODE_LINE_H

#include "producer/graph/finder.h"

/* Where a line has a label of one cell. */
enum sf_label_place { SF_LABEL_NOWHERE, SF_LABEL_LAST, SF_LABEL_IN_COLUMN, SF_LABEL_ALONE };

/* How one file's lines are written. */
struct sf_line_form {
    uint8_t separator;
    uint32_t id_column;    /* those before it are passed over */
    uint32_t id_shift;     /* unless the id stands so many further on, and is moved there first */
    uint32_t column_count; /* of a list of nodes */
    bool has_string_ids;
    bool has_float_ids;
    bool has_comments;         /* at the ends of lines */
    bool has_list;             /* the values are in one cell, or in brackets */
    enum sf_row_format values; /* dense or positions; SF_ROWS_AUTO where there are none */
    uint32_t width;            /* of dense values */
    enum sf_label_place label_place;
    uint32_t label_column; /* from the one after the id */
    bool has_class_names;
    bool ends_in_words; /* mostly; a number at the end of a line is then no label */
};

struct sf_node_line {
    const struct sf_line_form *form;
    struct sf_node_id id;
    struct sf_text rest; /* after the id; its `at` may be NULL */
};

/* Takes a cell without its quotes. After the last, rest->at is NULL. */
struct sf_text sf_take_cell(struct sf_text *rest, uint8_t separator);
uint32_t sf_count_cells(struct sf_text rest, uint8_t separator);
/* The same, with what a doubled quote stands for written over it. */
struct sf_text sf_take_name(struct sf_text *rest, uint8_t separator);
/* Leaves the last cell out of `rest`, and gives it with its quotes. */
struct sf_text sf_take_last_cell(struct sf_text *rest, uint8_t separator);

bool sf_take_value(const struct sf_line_form *form, struct sf_text *rest, struct sf_text *value);
uint32_t sf_count_values(const struct sf_line_form *form, struct sf_text rest);
/* Whether a cell is empty, or opens with a number or a word for one. */
bool sf_cell_has_values(struct sf_text cell);

/* Takes the label out of line->rest. It is empty where the line has none. */
struct sf_text sf_take_label(struct sf_node_line *line);

/* NA, NaN and null give NaN. */
bool sf_word_to_float(struct sf_text word, float *out);
bool sf_word_to_integer(struct sf_text word, int64_t *out);
bool sf_word_is_missing(struct sf_text word);

/* Whether it has only empty cells, as a spreadsheet's empty row has. */
bool sf_line_is_empty(const struct sf_line_form *form, struct sf_text whole);
/* Writes over `rest`, which opens at the form's id_column. */
void sf_shift_id(const struct sf_line_form *form, struct sf_text rest);
/* Without the blanks around it, and any comment. */
struct sf_text sf_line_content(const struct sf_line_form *form, struct sf_text whole);
/* `whole` may be written over. A message leaves out the place. */
int sf_node_line_cut(const struct sf_line_form *form, struct sf_text whole,
                     struct sf_node_line *out, struct sf_error *err);

#endif
