/* How the CPU goes through a chunk's tokens in order. */
#ifndef SF_KERNELS_PARSE_SCANNER_H
#define SF_KERNELS_PARSE_SCANNER_H

#include "kernels/parse/backends.h"
#include "kernels/parse/quotes.h"
#include "kernels/parse/token.h"

/* Yields the tokens of a group, then nothing until it is skipped. */
struct sf_scanner {
    const uint8_t *text;
    const struct sf_chunk *chunk;
    uint32_t next_span;
    uint32_t position; /* after the last mark */
    uint64_t tokens;
    uint64_t groups;
    uint64_t broken; /* the span's line ends that leave a quote open */
    uint32_t quote_state;
    bool group_ended;
};

struct sf_scanned_span {
    uint64_t tokens;
    uint64_t groups;
    uint64_t broken;
    uint32_t quote_state;
};

/* Apart, so that the scanner's state can stay in registers. */
SF_SHARED_RARE struct sf_scanned_span
sf_scan_span(const uint8_t *text, const struct sf_chunk *chunk, uint32_t base, uint32_t quote_state)
{
    struct sf_marks marks = sf_find_marks(text, base, chunk->begin, chunk->end, chunk->dialect);
    uint64_t broken = chunk->quoting ? sf_apply_quotes(text, base, chunk->begin, chunk->dialect,
                                                       &marks, &quote_state)
                                     : 0;
    return (struct sf_scanned_span){ marks.tokens, marks.groups, broken, quote_state };
}

SF_SHARED struct sf_scanner sf_start_scanner(const uint8_t *text, const struct sf_chunk *chunk)
{
    return (struct sf_scanner){ .text = text,
                                .chunk = chunk,
                                .next_span = chunk->begin & -SF_SPAN_BYTES,
                                .position = chunk->begin };
}

SF_SHARED bool sf_next_token(struct sf_scanner *scanner, struct sf_token *token)
{
    if (scanner->group_ended)
        return false;
    while (!(scanner->tokens | scanner->groups)) {
        struct sf_scanned_span span =
            sf_scan_span(scanner->text, scanner->chunk, scanner->next_span, scanner->quote_state);
        scanner->tokens = span.tokens;
        scanner->groups = span.groups;
        scanner->broken = span.broken;
        scanner->quote_state = span.quote_state;
        scanner->next_span += SF_SPAN_BYTES;
    }
    uint64_t marks = scanner->tokens | scanner->groups;
    uint64_t lowest = marks & (0 - marks);
    bool is_token = scanner->tokens & lowest;
    scanner->group_ended = scanner->groups & lowest;
    scanner->tokens &= ~lowest;
    scanner->groups &= ~lowest;
    token->begin = scanner->position;
    token->end = scanner->next_span - SF_SPAN_BYTES + sf_lowest_bit(marks);
    scanner->position = token->end + 1;
    return is_token;
}

/* Moves past a group. Returns how many tokens it has, and their extent. */
SF_SHARED uint32_t sf_skip_group(struct sf_scanner *scanner, struct sf_token *whole)
{
    uint32_t count = 0;
    whole->begin = scanner->position;
    for (struct sf_token token; sf_next_token(scanner, &token);)
        count++;
    whole->end = scanner->position - 1;
    scanner->group_ended = false;
    return count;
}

/* Moves to the start of the next line that is not blank. False when there is none. */
SF_SHARED bool sf_next_line(struct sf_scanner *scanner)
{
    for (uint32_t at = scanner->position; at < scanner->chunk->end; at++) {
        if (scanner->text[at] == '\n')
            scanner->position = at + 1;
        else if (!sf_is_padding(scanner->text[at], scanner->chunk->dialect))
            return true;
    }
    return false;
}

#endif
