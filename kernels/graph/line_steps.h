/* Parsed lines, and arrays of integers, to pieces of ids. */
#ifndef SF_KERNELS_GRAPH_LINE_STEPS_H
#define SF_KERNELS_GRAPH_LINE_STEPS_H

#include <float.h>

#include "kernels/graph/id_steps.h"
#include "kernels/parse/block.h"
#include "kernels/parse/integer.h"
#include "kernels/parse/parse.h"

/* The cells of a row. Each kind of file has a spare one, and a node's slots follow its own. */
enum { SF_SOURCE_CELL, SF_TARGET_CELL };
enum { SF_NODE_CELL, SF_TYPE_CELL, SF_FIRST_SLOT_CELL };

/* The rows of some blocks, numbered through. */
struct sf_lines {
    const uint8_t *const *blocks;
    const uint32_t *starts;
    uint32_t block_count;
    struct sf_row_layout layout;
};

SF_SHARED const uint8_t *sf_line_at(const struct sf_lines *lines, uint64_t line)
{
    uint32_t block = sf_find_run(lines->starts, lines->block_count, (uint32_t)line);
    return lines->blocks[block] + (line - lines->starts[block]) * lines->layout.bytes;
}

SF_SHARED struct sf_id_text sf_cell_text(const uint8_t *row, struct sf_row_layout layout,
                                         uint32_t cell)
{
    uint32_t words = sf_cell_length(row, layout, cell);
    struct sf_id_text text = { (const uint8_t *)sf_cell_values(row, cell, words), 8ULL * words };
    while (text.length && !text.bytes[text.length - 1])
        text.length--;
    return text;
}

SF_SHARED void sf_put_text(const struct sf_id_piece *piece, uint64_t i, struct sf_id_text text)
{
    piece->texts[i] = text;
    piece->keys[i] = sf_hash_id(text, piece->seed);
}

SF_SHARED void sf_put_cell(const struct sf_id_piece *piece, uint64_t i, const uint8_t *row,
                           struct sf_row_layout layout, uint32_t cell, uint32_t type)
{
    piece->types[i] = (uint8_t)type;
    if (piece->texts)
        sf_put_text(piece, i, sf_cell_text(row, layout, cell));
    else
        piece->keys[i] = ((const uint64_t *)row)[cell];
}

struct sf_edge_ends {
    uint32_t source; /* a node type, as is the next */
    uint32_t target;
};

struct sf_take_edges {
    struct sf_lines lines;
    struct sf_id_piece piece;
    struct sf_edge_ends ends;
    float *weights; /* NULL for a file without any */
    uint32_t weight_at;
    bool are_labels; /* which may be negative */
};

SF_SHARED void sf_take_edges_at(const struct sf_take_edges *step, uint64_t i)
{
    const uint8_t *row = sf_line_at(&step->lines, i);
    sf_put_cell(&step->piece, 2 * i, row, step->lines.layout, SF_SOURCE_CELL, step->ends.source);
    sf_put_cell(&step->piece, 2 * i + 1, row, step->lines.layout, SF_TARGET_CELL,
                step->ends.target);
    if (!step->weights)
        return;
    float weight = *(const float *)(row + step->weight_at);
    step->weights[i] = weight > 0 || step->are_labels ? weight : 0;
    if (!step->are_labels && !(weight >= 0 && weight <= FLT_MAX))
        sf_report(step->piece.state, 2 * i + 1, SF_ID_BAD_WEIGHT);
}

struct sf_fill_weights {
    float *weights;
};

SF_SHARED void sf_fill_weights_at(const struct sf_fill_weights *step, uint64_t i)
{
    step->weights[i] = 1;
}

/* For each end of each edge. */
struct sf_take_integers {
    const uint8_t *bytes;
    uint64_t edge_stride; /* in integers, as is the next */
    uint64_t end_stride;
    uint32_t width;
    bool is_signed;
    bool is_big_endian;
    bool has_targets_first;
    struct sf_id_piece piece;
    struct sf_edge_ends ends;
};

SF_SHARED void sf_take_integers_at(const struct sf_take_integers *step, uint64_t i)
{
    const uint8_t *at = step->bytes + (i / 2 * step->edge_stride +
                                       (i + step->has_targets_first) % 2 * step->end_stride) *
                                          step->width;
    uint64_t value = 0;
    for (uint32_t k = 0; k < step->width; k++)
        value |= (uint64_t)at[step->is_big_endian ? step->width - 1 - k : k] << 8 * k;
    uint64_t sign = step->is_signed ? 1ULL << (8 * step->width - 1) % 64 : 0;
    step->piece.keys[i] = (value ^ sign) - sign;
    step->piece.types[i] = (uint8_t)(i % 2 ? step->ends.target : step->ends.source);
}

/* A line of an adjacency list is one string, since a cell cannot hold a list of them. */
struct sf_adjacency {
    struct sf_lines lines;
    uint8_t separator;     /* which parts ids as blanks do */
    bool ends_at_comments; /* also within a line */
    uint64_t *starts;      /* of each line's ids in the piece */
};

SF_SHARED bool sf_take_word(const struct sf_adjacency *list, struct sf_id_text *rest,
                            struct sf_id_text *word)
{
    const uint8_t *end = rest->bytes + rest->length;
    const uint8_t *at = rest->bytes;
    while (at < end && (sf_is_blank(*at) || *at == list->separator))
        at++;
    word->bytes = at;
    while (at < end && !sf_is_blank(*at) && *at != list->separator)
        at++;
    word->length = (uint64_t)(at - word->bytes);
    rest->bytes = at;
    rest->length = (uint64_t)(end - at);
    return word->length && !(list->ends_at_comments && sf_is_comment_mark(*word->bytes));
}

SF_SHARED struct sf_id_text sf_adjacency_line(const struct sf_adjacency *list, uint64_t line)
{
    return sf_cell_text(sf_line_at(&list->lines, line), list->lines.layout, SF_SOURCE_CELL);
}

/* A line has at least its own node, even if that is empty and so a fault. */
struct sf_count_words {
    struct sf_adjacency list;
};

SF_SHARED void sf_count_words_at(const struct sf_count_words *step, uint64_t i)
{
    struct sf_id_text rest = sf_adjacency_line(&step->list, i);
    struct sf_id_text word;
    uint64_t count = 0;
    while (sf_take_word(&step->list, &rest, &word))
        count++;
    step->list.starts[i] = sf_max(count, 1);
}

/* A copy, since the parser reads a little past its text and a block has no padding. */
SF_SHARED bool sf_parse_word(struct sf_id_text word, uint64_t *value)
{
    enum { LONGEST = 32 };
    __attribute__((aligned(8))) uint8_t padded[LONGEST + 16] = { 0 };
    for (uint64_t k = 0; k < word.length && k < LONGEST; k++)
        padded[k] = word.bytes[k];
    return word.length <= LONGEST &&
           sf_parse_integer(padded, (uint32_t)word.length, UINT64_MAX, value);
}

struct sf_take_words {
    struct sf_adjacency list;
    struct sf_id_piece piece;
    struct sf_edge_ends ends;
};

SF_SHARED void sf_take_words_at(const struct sf_take_words *step, uint64_t i)
{
    const struct sf_id_piece *piece = &step->piece;
    struct sf_id_text rest = sf_adjacency_line(&step->list, i);
    for (uint64_t first = step->list.starts[i], at = first; at < step->list.starts[i + 1]; at++) {
        struct sf_id_text word;
        bool is_valid = sf_take_word(&step->list, &rest, &word);
        /* As in "1: 2 3". */
        word.length -= at == first && word.length > 1 && word.bytes[word.length - 1] == ':';
        piece->types[at] = (uint8_t)(at == first ? step->ends.source : step->ends.target);
        piece->keys[at] = 0;
        if (piece->texts)
            sf_put_text(piece, at, word);
        if (!is_valid || !(piece->texts || sf_parse_word(word, &piece->keys[at])))
            sf_report(piece->state, at, SF_ID_NOT_A_NUMBER);
    }
}

struct sf_pair_words {
    const uint64_t *starts;
    const uint32_t *numbers;
    uint32_t *pairs;
};

SF_SHARED void sf_pair_words_at(const struct sf_pair_words *step, uint64_t i)
{
    for (uint64_t first = step->starts[i], at = first + 1; at < step->starts[i + 1]; at++) {
        step->pairs[2 * (at - i - 1)] = step->numbers[first];
        step->pairs[2 * (at - i - 1) + 1] = step->numbers[at];
    }
}

struct sf_take_nodes {
    struct sf_lines lines;
    struct sf_id_piece piece;
    const uint64_t *type_hashes; /* NULL where all have `type` */
    uint32_t type;               /* or else how many types there are */
};

SF_SHARED void sf_take_nodes_at(const struct sf_take_nodes *step, uint64_t i)
{
    const uint8_t *row = sf_line_at(&step->lines, i);
    uint32_t type = step->type_hashes ? 0 : step->type;
    while (type < step->type && step->type_hashes[type] != ((const uint64_t *)row)[SF_TYPE_CELL])
        type++;
    if (step->type_hashes && type == step->type)
        sf_report(step->piece.state, i, SF_ID_UNKNOWN_TYPE);
    sf_put_cell(&step->piece, i, row, step->lines.layout, SF_NODE_CELL, type);
}

/* For each slot of each line. It notes lengths, or with `values` copies them to their starts. */
struct sf_take_slots {
    struct sf_lines lines;
    uint32_t slot_count;
    uint64_t *starts;
    uint64_t *values;
};

SF_SHARED void sf_take_slots_at(const struct sf_take_slots *step, uint64_t i)
{
    const uint8_t *row = sf_line_at(&step->lines, i / step->slot_count);
    uint32_t cell = SF_FIRST_SLOT_CELL + (uint32_t)(i % step->slot_count);
    uint32_t length = sf_cell_length(row, step->lines.layout, cell);
    if (!step->values)
        step->starts[i] = length;
    for (uint32_t k = 0; step->values && k < length; k++)
        step->values[step->starts[i] + k] = sf_cell_values(row, cell, length)[k];
}

/* clang-format off */
#define SF_LINE_STEPS(X) \
    X(sf_take_edges) \
    X(sf_fill_weights) \
    X(sf_take_integers) \
    X(sf_count_words) \
    X(sf_take_words) \
    X(sf_pair_words) \
    X(sf_take_nodes) \
    X(sf_take_slots)
/* clang-format on */
SF_LINE_STEPS(SF_EACH_DECLARE)

#endif
