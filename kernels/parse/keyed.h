/* The tokens of formats in which each names its slot. */
#ifndef SF_KERNELS_PARSE_KEYED_H
#define SF_KERNELS_PARSE_KEYED_H

#include "kernels/parse/token.h"

/* What a token turns out to be, where it is not a column's. */
enum { SF_KEY_IGNORED = SF_MAX_SLOTS, SF_KEY_COMMENT, SF_KEY_MALFORMED, SF_KEY_AS_BEFORE };

struct sf_keyed_token {
    uint32_t column;
    struct sf_token whole;
    struct sf_token value;
    struct sf_token weight;
};

/* A libffm field's key. Any other is the hash of the slot's name. */
SF_SHARED uint64_t sf_field_key(uint64_t field)
{
    return sf_xxh_avalanche(field + SF_XXH_PRIME64_1);
}

/* A dialect's columns are followed by a hash table of them. An empty entry has no `slot`. */
SF_SHARED struct sf_column sf_key_entry(uint64_t key, uint32_t column)
{
    struct sf_column entry = { 0, 0, 0, (uint32_t)(key >> 32), (uint32_t)key, column + 1 };
    return entry;
}

/* Where the key is, or else the empty entry that it would take. */
SF_SHARED uint32_t sf_find_key(const struct sf_column *columns, struct sf_dialect dialect,
                               uint64_t key)
{
    uint32_t mask = (1U << dialect.key_bits) - 1;
    for (uint32_t at = (uint32_t)key;; at++) {
        const struct sf_column *entry = columns + dialect.column_count + (at & mask);
        if (!entry->slot || (entry->at == (uint32_t)key && entry->width == key >> 32))
            return (uint32_t)(entry - columns);
    }
}

/* The top bit of each colon among the first `length` bytes, of which it looks at 8 at most. */
SF_SHARED uint64_t sf_find_colons(const uint8_t *text, uint32_t length)
{
    uint64_t word = sf_load8(text) ^ SF_EACH_BYTE(':');
    uint64_t colons =
        ~(((word & SF_EACH_BYTE(0x7f)) + SF_EACH_BYTE(0x7f)) | word) & SF_EACH_BYTE(0x80);
    return length < 8 ? colons & ((1ULL << 8 * length) - 1) : colons;
}

/* Parts a token at its first or last colon. False if it has none. */
SF_SHARED bool sf_part_at_colon(const uint8_t *text, struct sf_token token, bool at_last,
                                struct sf_token *front, struct sf_token *back)
{
    SF_KEEP_ROLLED
    for (uint32_t left = token.end - token.begin, length; left > 0; left -= length) {
        length = left < 8 ? left : 8;
        uint32_t from = at_last ? token.begin + left - length : token.end - left;
        uint64_t colons = sf_find_colons(text + from, length);
        if (!colons)
            continue;
        while (at_last && colons & (colons - 1))
            colons &= colons - 1;
        front->begin = token.begin;
        front->end = from + sf_lowest_bit(colons) / 8;
        back->begin = front->end + 1;
        back->end = token.end;
        return true;
    }
    return false;
}

/* In a node file, a token without a colon. Graph4Rec puts an s before the slots. */
SF_SHARED uint32_t sf_resolve_bare_value(const uint8_t *text, struct sf_token token, uint32_t index,
                                         struct sf_dialect dialect)
{
    if (index > dialect.leading && text[token.begin - 1] == ',')
        return SF_KEY_AS_BEFORE;
    bool is_marker = token.end - token.begin == 1 && text[token.begin] == 's';
    return is_marker || dialect.value_lists == SF_LISTS_AND_WORDS ? SF_KEY_IGNORED
                                                                  : SF_KEY_MALFORMED;
}

/* Token number `index` of its line. */
SF_SHARED struct sf_keyed_token sf_resolve_token(const uint8_t *text, struct sf_token token,
                                                 uint32_t index, struct sf_dialect dialect,
                                                 const struct sf_column *columns)
{
    bool continues_list = dialect.has_label_list && (index == 0 || text[token.begin - 1] == ',');
    while (sf_is_white(text[token.begin]) ||
           (dialect.separator && text[token.begin] == dialect.separator))
        token.begin++;
    struct sf_keyed_token out = { SF_KEY_COMMENT, token, token, token };
    if (dialect.format >= SF_FORMAT_LIBSVM && text[token.begin] == '#')
        return out;
    bool is_bare = index < dialect.leading && !dialect.has_label_list;
    out.column = is_bare ? index : continues_list ? 0 : SF_KEY_MALFORMED;
    if (dialect.value_lists == SF_LISTS_ONLY && !is_bare && text[token.begin] == '"')
        return out;
    if (dialect.value_lists && !is_bare)
        out.column = sf_resolve_bare_value(text, token, index, dialect);
    bool name_is_last = dialect.format == SF_FORMAT_VALUE_SLOT;
    struct sf_token name = token;
    if (is_bare || !sf_part_at_colon(text, token, name_is_last, name_is_last ? &out.value : &name,
                                     name_is_last ? &name : &out.value))
        return out;
    out.column = SF_KEY_MALFORMED;
    if (dialect.has_label_list && text[token.end] == ',')
        return out;

    const uint8_t *letters = text + name.begin;
    uint32_t length = name.end - name.begin;
    uint64_t key = 0;
    if (dialect.format == SF_FORMAT_LIBFFM) {
        if (!sf_parse_unsigned(letters, length, &key) ||
            !sf_part_at_colon(text, out.value, false, &out.value, &out.weight))
            return out;
        key = sf_field_key(key);
    } else if (dialect.format == SF_FORMAT_LIBSVM &&
               !(length == 3 && letters[0] == 'q' && letters[1] == 'i' && letters[2] == 'd')) {
        out.column = dialect.leading; /* its one slot of features comes next */
        out.weight = out.value;
        out.value = name;
        return out;
    } else {
        key = sf_hash_text(letters, length);
    }
    uint32_t found = columns[sf_find_key(columns, dialect, key)].slot;
    out.column = found ? found - 1 : SF_KEY_IGNORED;
    return out;
}

/* The words that a cell takes from its record's room for lists. Weights follow their ids. */
SF_SHARED uint32_t sf_keyed_list_words(struct sf_column column, uint32_t length)
{
    return sf_is_dense(column) || length < 2
               ? 0
               : length << (column.flags & SF_COLUMN_WEIGHTED ? 1 : 0);
}

SF_SHARED struct sf_column sf_weight_column(struct sf_column column)
{
    struct sf_column weights = { SF_SLOT_FLOATS, 0, 0, 1, column.width, column.slot };
    return weights;
}

SF_SHARED enum sf_fault_kind sf_open_keyed_cell(struct sf_cell cell, struct sf_column column,
                                                struct sf_row_layout layout)
{
    enum sf_fault_kind kind =
        column.type == SF_SLOT_SKIP ? SF_FAULT_NONE : sf_open_cell(cell, column, layout);
    cell.list += column.flags & SF_COLUMN_WEIGHTED ? cell.length : 0;
    return kind || !(column.flags & SF_COLUMN_WEIGHTED)
               ? kind
               : sf_open_cell(cell, sf_weight_column(column), layout);
}

/* Value number `index` of a cell, with its weight. */
SF_SHARED enum sf_fault_kind sf_parse_keyed_value(const uint8_t *text, struct sf_keyed_token token,
                                                  struct sf_cell cell, struct sf_column column,
                                                  struct sf_row_layout layout, uint32_t index)
{
    enum sf_fault_kind kind = column.type == SF_SLOT_SKIP
                                  ? SF_FAULT_NONE
                                  : sf_parse_value(text, token.value, cell, column, layout, index);
    uint64_t weight = 0;
    if (kind || !(column.flags & SF_COLUMN_WEIGHTED))
        return kind;
    if (!sf_parse_float(text + token.weight.begin, token.weight.end - token.weight.begin, &weight))
        return SF_FAULT_WEIGHT;
    cell.list += cell.length;
    sf_store_value(cell, sf_weight_column(column), layout, index, weight);
    return SF_FAULT_NONE;
}

#endif
