/* Where tokens, groups and lines end, as one bit per byte of a 64-byte span. */
#ifndef SF_KERNELS_PARSE_MARKS_H
#define SF_KERNELS_PARSE_MARKS_H

#include "kernels/parse/parse.h"

#if defined(__SSSE3__) && !defined(__CUDACC__)
#include <tmmintrin.h>
#define SF_MATCH_WITH_SSE 1
#endif

enum { SF_SPAN_BYTES = 64 };

struct __attribute__((aligned(16))) sf_span {
    uint32_t words[SF_SPAN_BYTES / 4];
};

/* Each mark is on the byte after its text. Blank lines have none. */
struct sf_marks {
    uint64_t tokens;
    uint64_t groups;
    uint64_t lines;
    uint64_t quotes; /* on the quotes themselves, where a dialect has them */
};

/* `byte` is ASCII. */
SF_SHARED uint64_t sf_match(const struct sf_span *span, uint8_t byte)
{
    uint64_t bits = 0;
#ifdef SF_MATCH_WITH_SSE
#pragma GCC unroll 4
    for (size_t i = 0; i < SF_SPAN_BYTES / 16; i++) {
        __m128i text = _mm_load_si128((const __m128i *)span + i);
        int equal = _mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8((char)byte)));
        bits |= (uint64_t)(uint32_t)equal << 16 * i;
    }
#else
    for (int i = 0; i < SF_SPAN_BYTES / 4; i++) {
        uint32_t word = span->words[i];
        uint32_t differs = (((word ^ byte * 0x01010101U) & 0x7f7f7f7f) + 0x7f7f7f7f) | word;
        bits |= (uint64_t)((~differs & 0x80808080) * 0x00204081 >> 28) << 4 * i;
    }
#endif
    return bits;
}

/* Blanks and line ends, given those of the latter that matter. */
SF_SHARED uint64_t sf_match_white(const struct sf_span *span, uint64_t newlines)
{
#ifdef SF_MATCH_WITH_SSE
    const __m128i by_low_nibble =
        _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, 0, '\r', 0, 0);
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SF_SPAN_BYTES / 16; i++) {
        __m128i text = _mm_load_si128((const __m128i *)span + i);
        int equal = _mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_shuffle_epi8(by_low_nibble, text)));
        bits |= (uint64_t)(uint32_t)equal << 16 * i;
    }
    return bits;
#else
    return newlines | sf_match(span, ' ') | sf_match(span, '\t') | sf_match(span, '\r');
#endif
}

SF_SHARED bool sf_is_padding(uint8_t byte, struct sf_dialect dialect)
{
    return sf_is_blank(byte) && byte != dialect.separator;
}

SF_SHARED bool sf_ends_blank_line(const uint8_t *text, uint32_t begin, uint32_t newline,
                                  struct sf_dialect dialect)
{
    uint32_t at = newline;
    while (at > begin && sf_is_padding(text[at - 1], dialect))
        at--;
    return at == begin || text[at - 1] == '\n';
}

/* A blank list separator counts once in a run of blanks, and only between two values. */
SF_SHARED bool sf_blank_splits_list(const uint8_t *text, uint32_t begin, uint32_t at,
                                    struct sf_dialect dialect)
{
    uint32_t run = at;
    while (run > begin && sf_is_padding(text[run - 1], dialect) &&
           text[run - 1] != dialect.list_separator)
        run--;
    if (run == begin || sf_is_white(text[run - 1]) || text[run - 1] == dialect.separator)
        return false;
    while (sf_is_padding(text[at], dialect))
        at++;
    return text[at] != '\n' && text[at] != dialect.separator;
}

SF_SHARED_RARE uint64_t sf_without_escaped(const uint8_t *text, uint32_t base, uint32_t begin,
                                           uint64_t quotes)
{
    for (uint64_t rest = quotes; rest; rest &= rest - 1)
        for (uint32_t at = base + sf_lowest_bit(rest); at > begin && text[at - 1] == '\\'; at--)
            quotes ^= rest & (0 - rest);
    return quotes;
}

/* The last blank of each run that lies between two cells. */
SF_SHARED uint64_t sf_find_gaps(const uint8_t *text, uint32_t base, uint32_t begin,
                                const struct sf_span *span, uint64_t inside)
{
    uint64_t blanks = sf_match(span, ' ') | sf_match(span, '\t');
    uint64_t words = ~(blanks | sf_match(span, '\r') | sf_match(span, '\n'));
    uint64_t ends_before_word = !sf_is_white(text[base + SF_SPAN_BYTES]);
    uint64_t gaps = blanks & inside & (words >> 1 | ends_before_word << 63);
    for (uint64_t rest = gaps & ~((words & inside) << 1); rest; rest &= rest - 1) {
        uint32_t at = base + sf_lowest_bit(rest);
        while (at > begin && sf_is_blank(text[at - 1]))
            at--;
        gaps ^= at == begin || text[at - 1] == '\n' ? rest & (0 - rest) : 0;
    }
    return gaps;
}

/* The marks of the chunk [begin, end) in the span at `base`, a multiple of 64 that overlaps it. */
SF_SHARED struct sf_marks sf_find_marks(const uint8_t *text, uint32_t base, uint32_t begin,
                                        uint32_t end, struct sf_dialect dialect)
{
#ifdef __CUDA_ARCH__
    const struct sf_span in_registers = *(const struct sf_span *)(text + base);
    const struct sf_span *span = &in_registers;
#else
    const struct sf_span *span = (const struct sf_span *)(text + base);
    __builtin_prefetch(span + 32);
#endif
    uint64_t inside = begin > base ? ~0ULL << (begin - base) : ~0ULL;
    if (end - base < SF_SPAN_BYTES)
        inside &= (1ULL << (end - base)) - 1;

    struct sf_marks marks;
    uint64_t newlines = sf_match(span, '\n') & inside;
    marks.lines = newlines;
    marks.quotes = dialect.has_quotes ? sf_match(span, '"') & inside : 0;
    if (dialect.has_backslashes)
        marks.quotes = sf_without_escaped(text, base, begin, marks.quotes);
    for (uint64_t rest = newlines; rest; rest &= rest - 1)
        if (sf_ends_blank_line(text, begin, base + sf_lowest_bit(rest), dialect))
            marks.lines ^= rest & (0 - rest);

    if (dialect.format != SF_FORMAT_DELIMITED) {
        uint64_t white = sf_match_white(span, newlines) |
                         (dialect.separator ? sf_match(span, dialect.separator) : 0);
        bool continues = base > begin && !sf_is_white(text[base - 1]) &&
                         !(dialect.separator && text[base - 1] == dialect.separator);
        marks.tokens = white & inside & ((~white & inside) << 1 | continues);
        marks.groups = marks.lines;
        return marks;
    }

    uint64_t splits = dialect.list_separator ? sf_match(span, dialect.list_separator) & inside : 0;
    if (sf_is_blank(dialect.list_separator))
        for (uint64_t rest = splits; rest; rest &= rest - 1)
            if (!sf_blank_splits_list(text, begin, base + sf_lowest_bit(rest), dialect))
                splits ^= rest & (0 - rest);
    marks.groups = marks.lines | (dialect.separator == SF_BLANK_RUNS
                                      ? sf_find_gaps(text, base, begin, span, inside)
                                      : sf_match(span, dialect.separator) & inside);
    marks.tokens = marks.groups | splits;
    return marks;
}

#endif
