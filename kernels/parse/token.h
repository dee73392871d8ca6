/* What becomes of one token, once its column and its place in the cell are known. */
#ifndef SF_KERNELS_PARSE_TOKEN_H
#define SF_KERNELS_PARSE_TOKEN_H

#include "kernels/parse/float.h"
#include "kernels/parse/parse.h"
#include "kernels/parse/strings.h"

/* Offsets in the text. A token starts right after the one before, so it may open with blanks. */
struct sf_token {
    uint32_t begin;
    uint32_t end;
};

/* Where one slot of one record goes. */
struct sf_cell {
    uint8_t *row;
    uint64_t *
        list; /* room for `length` values, if the slot is ragged and has several; or for a string */
    uint32_t length;
};

SF_SHARED bool sf_is_dense(struct sf_column column)
{
    return column.type == SF_SLOT_FLOAT || column.type == SF_SLOT_INT;
}

SF_SHARED bool sf_is_string(struct sf_column column)
{
    return column.type >= SF_SLOT_STRING;
}

/* How many values a column takes, where that is fixed. */
SF_SHARED uint32_t sf_width_of(struct sf_column column)
{
    return sf_is_string(column) ? 1 : column.width;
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

/* true or false in any letter case, as 1 or 0. */
SF_SHARED bool sf_parse_truth(const uint8_t *text, uint32_t length, bool as_float, uint64_t *word)
{
    if (length - 4 > 1)
        return false;
    uint64_t lower = (sf_load8(text) | SF_EACH_BYTE(0x20)) << (64 - 8 * length);
    bool is_true = lower == 0x6575727400000000;
    *word = as_float ? sf_float_bits(is_true) : is_true;
    return is_true || lower == 0x65736c6166000000;
}

SF_SHARED bool sf_convert(struct sf_column column, const uint8_t *text, struct sf_token token,
                          uint64_t *word)
{
    const uint8_t *at = text + token.begin;
    uint32_t length = token.end - token.begin;
    if (column.type == SF_SLOT_HEX)
        return sf_parse_hex(at, length, word);
    if (column.type == SF_SLOT_ID || column.type == SF_SLOT_INT)
        return sf_parse_integer(at, length, column.type == SF_SLOT_ID ? UINT64_MAX : INT64_MAX,
                                word) ||
               (column.flags & SF_COLUMN_LOOSE && (sf_parse_whole_float(at, length, word) ||
                                                   sf_parse_truth(at, length, false, word)));
    if (column.type != SF_SLOT_TEXT)
        return sf_parse_float(at, length, word) ||
               (column.flags & SF_COLUMN_LOOSE && sf_parse_truth(at, length, true, word));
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
    return length - 1 < 8 && type != SF_SLOT_TEXT && type < SF_SLOT_STRING &&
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
        if (column.flags & SF_COLUMN_COUNTED && cell.length > 0 &&
            cell.length != sf_width_of(column))
            return SF_FAULT_WIDTH;
        return cell.length == 0 && column.flags & SF_COLUMN_REQUIRED ? SF_FAULT_MISSING
                                                                     : SF_FAULT_NONE;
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

/* `length` is that of the string, which is shorter than its text where that has escapes. */
SF_SHARED_RARE enum sf_fault_kind sf_store_string(const uint8_t *text, uint32_t length,
                                                  enum sf_escapes escapes, struct sf_cell cell,
                                                  struct sf_column column,
                                                  struct sf_row_layout layout)
{
    uint32_t words = (length + 7) / 8;
    sf_pack_string(cell.list, text, length, escapes);
    if (words > 1)
        sf_cell_set_list(cell.row, layout, column.at, words, cell.list);
    else
        sf_cell_set_value(cell.row, layout, column.at, words, words ? cell.list[0] : 0);
    if (column.type != SF_SLOT_LOGKEY)
        return SF_FAULT_NONE;
    uint64_t *parts = (uint64_t *)(cell.row + column.width); /* search_id, rank, cmatch */
    bool valid = length >= 32 && sf_parse_hex(text + 16, 16, &parts[0]) &&
                 sf_parse_hex(text + 14, 2, &parts[1]) && sf_parse_hex(text + 11, 3, &parts[2]);
    return valid ? SF_FAULT_NONE : SF_FAULT_VALUE;
}

/* Value number `index` of a cell. The token is exactly the value's text. */
SF_SHARED enum sf_fault_kind sf_parse_value(const uint8_t *text, struct sf_token token,
                                            struct sf_cell cell, struct sf_column column,
                                            struct sf_row_layout layout, uint32_t index)
{
    if (column.flags & SF_COLUMN_NO_COMMENT && sf_is_comment_mark(text[token.begin]) &&
        (token.begin == 0 || text[token.begin - 1] != '"'))
        return SF_FAULT_VALUE;
    /* Several strings have no room. Opening their cell refuses them. */
    if (sf_is_string(column))
        return cell.length > 1 ? SF_FAULT_WIDTH
                               : sf_store_string(text + token.begin, token.end - token.begin,
                                                 SF_NO_ESCAPES, cell, column, layout);
    uint64_t word = 0;
    if (!sf_convert(column, text, token, &word))
        return SF_FAULT_VALUE;
    sf_store_value(cell, column, layout, index, word);
    return SF_FAULT_NONE;
}

SF_SHARED struct sf_token sf_trim(const uint8_t *text, struct sf_token token)
{
    return sf_trim_back(text, sf_trim_front(text, token));
}

/*
 * Token number `index` of the delimited cell that starts at `cell_begin`; the first also opens the
 * cell. Narrows the token to its value.
 */
SF_SHARED enum sf_fault_kind sf_parse_item(const uint8_t *text, struct sf_token *token,
                                           uint32_t cell_begin, struct sf_cell cell,
                                           struct sf_column column, struct sf_row_layout layout,
                                           uint32_t index)
{
    struct sf_token so_far = { cell_begin, token->end };
    bool is_quoted =
        column.flags & SF_COLUMN_QUOTES && text[sf_trim_front(text, so_far).begin] == '"';
    *token = sf_trim(text, *token);
    if (is_quoted) {
        token->begin += index == 0;
        bool is_last = index + 1 == cell.length;
        if (is_last && (token->begin == token->end || text[token->end - 1] != '"'))
            return SF_FAULT_QUOTED;
        token->end -= is_last;
        *token = sf_trim(text, *token);
    }

    bool is_text = column.type == SF_SLOT_TEXT || sf_is_string(column);
    if (cell.length == 1 &&
        (token->begin == token->end || (!is_text && sf_spells_missing(text, *token))))
        cell.length = 0;
    enum sf_fault_kind kind = index == 0 ? sf_open_cell(cell, column, layout) : SF_FAULT_NONE;
    if (kind || cell.length == 0)
        return kind;

    const uint8_t *value = text + token->begin;
    int32_t written = (int32_t)(token->end - token->begin);
    enum sf_escapes escapes =
        column.flags & SF_COLUMN_BACKSLASHES ? SF_BACKSLASHES_TOO : SF_DOUBLED_QUOTES;
    int32_t length =
        is_quoted && is_text ? sf_unquoted_length(value, (uint32_t)written, escapes) : written;
    if (length == written)
        return sf_parse_value(text, *token, cell, column, layout, index);
    if (length < 0)
        return SF_FAULT_QUOTED;
    if (sf_is_string(column))
        return sf_store_string(value, (uint32_t)length, escapes, cell, column, layout);
    sf_store_value(cell, column, layout, index, sf_hash_unquoted(value, (uint32_t)length, escapes));
    return SF_FAULT_NONE;
}

#endif
