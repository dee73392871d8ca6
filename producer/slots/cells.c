#include "producer/slots/cells.h"

#include <stdio.h>

#include "kernels/parse/token.h"

struct sf_text sf_text_trimmed(struct sf_text text)
{
    struct sf_token token = sf_trim((const uint8_t *)text.at, (struct sf_token){ 0, text.length });
    return (struct sf_text){ text.at + token.begin, token.end - token.begin };
}

struct sf_text sf_text_cut(struct sf_text *rest, char separator)
{
    const char *end = memchr(rest->at, separator, rest->length);
    struct sf_text piece = { rest->at, end ? (uint32_t)(end - rest->at) : rest->length };
    *rest =
        end ? (struct sf_text){ end + 1, rest->length - piece.length - 1 } : (struct sf_text){ 0 };
    return piece;
}

static struct sf_text after(struct sf_text text, uint32_t bytes)
{
    return (struct sf_text){ text.at + bytes, text.length - bytes };
}

static bool is_escape_at(struct sf_text text, uint32_t at, struct sf_dialect dialect)
{
    return at + 1 < text.length &&
           sf_is_escape((const uint8_t *)text.at + at, sf_escapes_of(dialect));
}

static struct sf_text cut_at_separator(struct sf_text *rest, struct sf_dialect dialect)
{
    char separator = (char)dialect.separator;
    for (uint32_t i = 0; separator == SF_BLANK_RUNS && i < rest->length; i++)
        if (sf_is_blank((uint8_t)rest->at[i]))
            separator = rest->at[i];
    return sf_text_cut(rest, separator);
}

struct sf_cut_cell sf_cell_cut(struct sf_text *rest, struct sf_dialect dialect)
{
    while (rest->length && sf_is_padding((uint8_t)*rest->at, dialect))
        *rest = after(*rest, 1);
    if (!dialect.has_quotes || !rest->length || *rest->at != '"')
        return (struct sf_cut_cell){ sf_text_trimmed(cut_at_separator(rest, dialect)), false,
                                     true };

    const struct sf_text whole = *rest;
    uint32_t close = 1;
    while (close < whole.length && (whole.at[close] != '"' || is_escape_at(whole, close, dialect)))
        close += 1 + is_escape_at(whole, close, dialect);
    *rest = after(whole, (uint32_t)sf_min(close + 1, whole.length));
    struct sf_text tail = cut_at_separator(rest, dialect);
    if (close < whole.length && !sf_text_trimmed(tail).length)
        return (struct sf_cut_cell){ sf_text_trimmed((struct sf_text){ whole.at + 1, close - 1 }),
                                     true, true };
    struct sf_text astray = { whole.at, (uint32_t)(tail.at - whole.at) + tail.length };
    return (struct sf_cut_cell){ sf_text_trimmed(astray), false, false };
}

void sf_cell_name(struct sf_cut_cell cell, struct sf_dialect dialect, char name[SF_NAME_BYTES])
{
    if (!dialect.has_quotes) {
        dialect.has_quotes = true;
        cell = sf_cell_cut(&cell.text, dialect);
    }
    size_t length = 0;
    for (uint32_t at = 0; at < cell.text.length && length < SF_NAME_BYTES; at++) {
        at += cell.is_quoted && is_escape_at(cell.text, at, dialect);
        name[length++] = cell.text.at[at];
    }
    name[length < SF_NAME_BYTES ? length : 0] = '\0';
}

struct outline {
    struct sf_cut_cell first;
    struct sf_cut_cell last;
    size_t cells;
};

static struct outline outline_of(struct sf_text line, struct sf_dialect dialect)
{
    struct outline outline = { .first = sf_cell_cut(&line, dialect), .cells = 1 };
    for (outline.last = outline.first; line.at; outline.cells++)
        outline.last = sf_cell_cut(&line, dialect);
    return outline;
}

static bool are_same(struct sf_text one, struct sf_text other)
{
    return one.length == other.length && memcmp(one.at, other.at, one.length) == 0;
}

static bool spells(struct sf_text text, size_t number)
{
    char digits[24];
    return are_same(text, (struct sf_text){ digits, (uint32_t)sprintf(digits, "%zu", number) });
}

enum sf_row_names sf_find_row_names(struct sf_text header, const struct sf_text *records,
                                    size_t count, struct sf_dialect dialect)
{
    const struct outline names = outline_of(header, dialect);
    bool are_quoted = names.first.is_quoted;
    bool are_counted = count > 1;
    bool fills_last = false; /* else the extra cell is only a separator at each line's end */
    struct sf_text before = names.first.text;
    for (size_t i = 0; i < count; i++) {
        const struct outline record = outline_of(records[i], dialect);
        if (record.cells != names.cells + 1 || !record.first.text.length ||
            are_same(record.first.text, before))
            return SF_NO_ROW_NAMES;
        before = record.first.text;
        are_quoted &= record.first.is_quoted;
        are_counted &= spells(before, i + 1);
        fills_last |= record.last.text.length || record.last.is_quoted;
    }
    return !fills_last                 ? SF_NO_ROW_NAMES
           : are_quoted || are_counted ? SF_CERTAIN_ROW_NAMES
                                       : SF_LIKELY_ROW_NAMES;
}
