/*
 * Which separators of delimited text stand inside quotes. A quote opens a cell only as its first
 * byte that is not blank, so that 5" is plain text. A line end closes whatever is open.
 */
#ifndef SF_KERNELS_PARSE_QUOTES_H
#define SF_KERNELS_PARSE_QUOTES_H

#include "kernels/parse/marks.h"

enum sf_quote_state { SF_UNQUOTED, SF_QUOTED, SF_QUOTE_CLOSED };

SF_SHARED bool sf_starts_cell(const uint8_t *text, uint32_t begin, uint32_t at,
                              struct sf_dialect dialect)
{
    if (dialect.separator == SF_BLANK_RUNS)
        return at == begin || sf_is_white(text[at - 1]);
    while (at > begin && sf_is_padding(text[at - 1], dialect))
        at--;
    return at == begin || text[at - 1] == '\n' || text[at - 1] == dialect.separator;
}

/* sf_blank_splits_list inside quotes, where a quote that is not escaped bounds the cell. */
SF_SHARED bool sf_blank_splits_quoted(const uint8_t *text, uint32_t begin, uint32_t at,
                                      struct sf_dialect dialect)
{
    uint32_t before = at - 1;
    while (before > begin && sf_is_blank(text[before]) && text[before] != text[at])
        before--;
    bool is_escaped = before > begin && (text[before - 1] == '"' ||
                                         (dialect.has_backslashes && text[before - 1] == '\\'));
    if (text[before] == text[at] || (text[before] == '"' && !is_escaped))
        return false;
    while (sf_is_blank(text[at]))
        at++;
    return text[at] != '"' || text[at + 1] == '"';
}

SF_SHARED_RARE uint64_t sf_find_quoted_splits(const uint8_t *text, uint32_t base, uint32_t begin,
                                              struct sf_dialect dialect, uint64_t quoted)
{
    uint64_t splits =
        sf_match((const struct sf_span *)(text + base), dialect.list_separator) & quoted;
    for (uint64_t rest = splits; rest; rest &= rest - 1)
        if (!sf_blank_splits_quoted(text, begin, base + sf_lowest_bit(rest), dialect))
            splits ^= rest & (0 - rest);
    return splits;
}

/* Where quotes are open in a span, each opening quote included. */
struct sf_quoted_bits {
    uint64_t quoted;
    uint64_t broken; /* the ends of lines that leave a quote open */
    uint32_t state;  /* after the span */
};

SF_SHARED_RARE struct sf_quoted_bits sf_follow_quotes(const uint8_t *text, uint32_t base,
                                                      uint32_t begin, struct sf_dialect dialect,
                                                      uint64_t quotes, uint64_t lines,
                                                      uint32_t state)
{
    struct sf_quoted_bits bits = { state == SF_QUOTED ? ~0ULL : 0, 0, state };
    for (uint64_t rest = quotes | lines; rest; rest &= rest - 1) {
        uint64_t bit = rest & (0 - rest);
        uint32_t at = base + sf_lowest_bit(rest);
        if (lines & bit) {
            bits.broken |= bits.state == SF_QUOTED ? bit : 0;
            bits.state = SF_UNQUOTED;
        } else if (bits.state == SF_QUOTED) {
            bits.state = SF_QUOTE_CLOSED;
        } else {
            bool is_doubled = bits.state == SF_QUOTE_CLOSED && text[at - 1] == '"';
            bits.state =
                is_doubled || sf_starts_cell(text, begin, at, dialect) ? SF_QUOTED : SF_UNQUOTED;
        }
        bits.quoted = (bits.quoted & (bit - 1)) | (bits.state == SF_QUOTED ? 0 - bit : 0);
    }
    return bits;
}

/* The state after a span, if every quote so far has opened or closed. */
SF_SHARED uint32_t sf_state_by_parity(bool is_odd, uint64_t quotes)
{
    return is_odd ? SF_QUOTED : quotes >> 63 ? SF_QUOTE_CLOSED : SF_UNQUOTED;
}

/*
 * Takes the quoted separators out of a span's marks, and carries *state on to the next span.
 * Returns the ends of the lines that leave a quote open.
 */
SF_SHARED uint64_t sf_apply_quotes(const uint8_t *text, uint32_t base, uint32_t begin,
                                   struct sf_dialect dialect, struct sf_marks *marks,
                                   uint32_t *state)
{
    /* As programs write them, quotes simply alternate. */
    uint64_t quoted = marks->quotes ^ (*state == SF_QUOTED);
    for (uint32_t shift = 1; shift < 64; shift *= 2)
        quoted ^= quoted << shift;
    struct sf_quoted_bits bits = { quoted, 0, sf_state_by_parity(quoted >> 63, marks->quotes) };
    uint64_t strays = marks->quotes & quoted & ~((marks->groups | marks->quotes) << 1);
    if (strays & 1 && base > begin)
        strays ^= text[base - 1] == '"' ? *state == SF_QUOTE_CLOSED
                                        : sf_starts_cell(text, begin, base, dialect);
    if (strays | (marks->lines & quoted))
        bits = sf_follow_quotes(text, base, begin, dialect, marks->quotes, marks->lines, *state);

    if (bits.quoted && sf_is_blank(dialect.list_separator))
        marks->tokens = (marks->tokens & ~bits.quoted) |
                        sf_find_quoted_splits(text, base, begin, dialect, bits.quoted);
    marks->tokens &= ~(marks->groups & bits.quoted);
    marks->groups &= ~bits.quoted;
    *state = bits.state;
    return bits.broken;
}

#endif
