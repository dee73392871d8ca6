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
    while (at > begin && sf_is_padding(text[at - 1], dialect))
        at--;
    return at == begin || text[at - 1] == '\n' || text[at - 1] == dialect.separator;
}

/* sf_blank_splits_list inside quotes, where a quote that is not doubled bounds the cell. */
SF_SHARED bool sf_blank_splits_quoted(const uint8_t *text, uint32_t begin, uint32_t at)
{
    uint32_t before = at - 1;
    while (before > begin && sf_is_blank(text[before]) && text[before] != text[at])
        before--;
    if (text[before] == text[at] ||
        (text[before] == '"' && (before == begin || text[before - 1] != '"')))
        return false;
    while (sf_is_blank(text[at]))
        at++;
    return text[at] != '"' || text[at + 1] == '"';
}

SF_SHARED_RARE uint64_t sf_find_quoted_splits(const uint8_t *text, uint32_t base, uint32_t begin,
                                              uint8_t list_separator, uint64_t quoted)
{
    uint64_t splits = sf_match((const struct sf_span *)(text + base), list_separator) & quoted;
    for (uint64_t rest = splits; rest; rest &= rest - 1)
        if (!sf_blank_splits_quoted(text, begin, base + sf_lowest_bit(rest)))
            splits ^= rest & (0 - rest);
    return splits;
}

/*
 * Takes the quoted separators out of a span's marks, and carries *state on to the next span.
 * Returns the ends of the lines that leave a quote open.
 */
SF_SHARED uint64_t sf_apply_quotes(const uint8_t *text, uint32_t base, uint32_t begin,
                                   struct sf_dialect dialect, struct sf_marks *marks,
                                   uint32_t *state)
{
    uint64_t quoted = *state == SF_QUOTED ? ~0ULL : 0;
    uint64_t broken = 0;
    for (uint64_t rest = marks->quotes | marks->lines; rest; rest &= rest - 1) {
        uint64_t bit = rest & (0 - rest);
        uint32_t at = base + sf_lowest_bit(rest);
        if (marks->lines & bit) {
            broken |= *state == SF_QUOTED ? bit : 0;
            *state = SF_UNQUOTED;
        } else if (*state == SF_QUOTED) {
            *state = SF_QUOTE_CLOSED;
        } else {
            bool is_doubled = *state == SF_QUOTE_CLOSED && text[at - 1] == '"';
            *state =
                is_doubled || sf_starts_cell(text, begin, at, dialect) ? SF_QUOTED : SF_UNQUOTED;
        }
        quoted = (quoted & (bit - 1)) | (*state == SF_QUOTED ? 0 - bit : 0);
    }
    if (quoted && sf_is_blank(dialect.list_separator))
        marks->tokens = (marks->tokens & ~quoted) |
                        sf_find_quoted_splits(text, base, begin, dialect.list_separator, quoted);
    marks->tokens &= ~(marks->groups & quoted);
    marks->groups &= ~quoted;
    return broken;
}

#endif
