/* What becomes of one token, once its column and its place in the cell are known. */
#ifndef SF_KERNELS_PARSE_TOKEN_H
#define SF_KERNELS_PARSE_TOKEN_H

#include "kernels/parse/float.h"
#include "kernels/parse/hash.h"
#include "kernels/parse/parse.h"

/* Offsets in the text. A token starts right after the one before, so it may open with blanks. */
struct sf_token {
    uint32_t begin;
    uint32_t end;
};

/* Where one slot of one record goes. */
struct sf_cell {
    uint8_t *row;
    uint64_t *list; /* room for `length` values, if the slot is ragged and has several */
    uint32_t length;
};

SF_SHARED bool sf_is_dense(struct sf_column column)
{
    return column.type == SF_SLOT_FLOAT || column.type == SF_SLOT_INT;
}

SF_SHARED struct sf_token sf_trim_front(const uint8_t *text, struct sf_token token)
{
    while (token.begin < token.end && sf_is_white(text[token.begin]))
        token.begin++;
    return token;
}

SF_SHARED struct sf_token sf_trim_back(const uint8_t *text, struct sf_token token)
{
    while (token.begin < token.end && sf_is_blank(text[token.end - 1]))
        token.end--;
    return token;
}

SF_SHARED bool sf_convert(uint32_t type, const uint8_t *text, struct sf_token token, uint64_t *word)
{
    const uint8_t *at = text + token.begin;
    uint32_t length = token.end - token.begin;
    if (type == SF_SLOT_HEX)
        return sf_parse_hex(at, length, word);
    if (type == SF_SLOT_ID || type == SF_SLOT_INT)
        return sf_parse_integer(at, length, type == SF_SLOT_ID ? UINT64_MAX : INT64_MAX, word);
    if (type != SF_SLOT_TEXT)
        return sf_parse_float(at, length, word);
    *word = sf_hash_text(at, length);
    return true;
}

/*
 * The usual token, which is digits and nothing else, with few branches. False says nothing about a
 * token: it may still be valid.
 */
SF_SHARED bool sf_convert_digits(uint32_t type, const uint8_t *text, struct sf_token token,
                                 uint64_t *word)
{
    const uint8_t *at = text + token.begin;
    uint32_t length = token.end - token.begin;
    if (type == SF_SLOT_ID)
        return sf_parse_unsigned(at, length, word);
    bool is_hex = type == SF_SLOT_HEX;
    uint64_t digits = sf_digits(sf_load8(at), length < 8 ? length : 8);
    uint32_t value = (uint32_t)sf_join_digits(SF_NIBBLES(digits), is_hex ? 16 : 10);
    *word = is_hex || type == SF_SLOT_INT ? value : sf_float_bits((float)value);
    return length - 1 < 8 && type != SF_SLOT_TEXT &&
           !(is_hex ? SF_NOT_HEX(digits) : SF_NOT_DECIMAL(digits));
}

/* NA, NaN or null, in any letter case. */
SF_SHARED bool sf_spells_missing(const uint8_t *text, struct sf_token token)
{
    uint32_t length = token.end - token.begin;
    if (length - 2 > 2)
        return false;
    uint32_t lower = ((uint32_t)sf_load8(text + token.begin) | 0x20202020) << (32 - 8 * length);
    return lower == 0x616e0000 || lower == 0x6e616e00 || lower == 0x6c6c756e;
}

/* Checks a cell's length and records it. Done once per cell, before or after its values. */
SF_SHARED enum sf_fault_kind sf_open_cell(struct sf_cell cell, struct sf_column column,
                                          struct sf_row_layout layout)
{
    if (!sf_is_dense(column)) {
        if (cell.length > 1)
            sf_cell_set_list(cell.row, layout, column.at, cell.length, cell.list);
        else if (cell.length == 0)
            sf_cell_set_value(cell.row, layout, column.at, 0, 0);
        return SF_FAULT_NONE;
    }
    if (cell.length > 0)
        return cell.length == column.width ? SF_FAULT_NONE : SF_FAULT_WIDTH;
    uint32_t *words = (uint32_t *)(cell.row + column.at);
    SF_KEEP_ROLLED
    for (uint32_t left = column.width << (column.type == SF_SLOT_INT); left > 0; left--)
        *words++ = 0;
    return column.flags & SF_COLUMN_REQUIRED ? SF_FAULT_MISSING : SF_FAULT_NONE;
}

SF_SHARED void sf_store_value(struct sf_cell cell, struct sf_column column,
                              struct sf_row_layout layout, uint32_t index, uint64_t word)
{
    if (!sf_is_dense(column) && cell.length > 1)
        cell.list[index] = word;
    else if (!sf_is_dense(column))
        sf_cell_set_value(cell.row, layout, column.at, 1, word);
    else if (index < column.width && column.type == SF_SLOT_INT)
        ((uint64_t *)(cell.row + column.at))[index] = word;
    else if (index < column.width)
        ((uint32_t *)(cell.row + column.at))[index] = (uint32_t)word;
}

/* Value number `index` of a cell. The token is exactly the value's text. */
SF_SHARED enum sf_fault_kind sf_parse_value(const uint8_t *text, struct sf_token token,
                                            struct sf_cell cell, struct sf_column column,
                                            struct sf_row_layout layout, uint32_t index)
{
    uint64_t word = 0;
    if (!sf_convert(column.type, text, token, &word))
        return SF_FAULT_VALUE;
    sf_store_value(cell, column, layout, index, word);
    return SF_FAULT_NONE;
}

/*
 * Narrows token number `index` of a delimited cell to its value, opening the cell at the first.
 * Sets cell->length to 0 when the cell turns out to hold nothing.
 */
SF_SHARED enum sf_fault_kind sf_enter_delimited(const uint8_t *text, struct sf_token *token,
                                                struct sf_cell *cell, struct sf_column column,
                                                struct sf_row_layout layout, uint32_t index)
{
    bool is_text = column.type == SF_SLOT_TEXT;
    *token = sf_trim_back(text, sf_trim_front(text, *token));
    if (index > 0)
        return SF_FAULT_NONE;

    uint8_t first = token->begin < token->end ? text[token->begin] : 0;
    if (first == '"')
        return SF_FAULT_QUOTED;
    bool missing = !is_text && (first | 0x20) == 'n' && sf_spells_missing(text, *token);
    if (cell->length == 1 && (token->begin == token->end || missing))
        cell->length = 0;
    return sf_open_cell(*cell, column, layout);
}

#endif
