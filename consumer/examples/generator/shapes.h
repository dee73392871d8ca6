/* The kinds of synthetic data: how to write one record, and the settings that read it back. */
#ifndef SF_EXAMPLES_SHAPES_H
#define SF_EXAMPLES_SHAPES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { MAX_RECORD_BYTES = 4 << 20 };

struct shape {
    const char *name;
    const char *summary;
    const char *settings; /* lines of its [pipeline] section */
    /* Advances `random`, and returns the end of the record. */
    char *(*write_record)(char *out, uint64_t *random);
};

extern const struct shape shapes[];
extern const size_t shape_count;

/* Spreads every bit of the input over the whole output. */
static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return bits ^ bits >> 32;
}

static inline uint64_t draw(uint64_t *random)
{
    return scramble(*random += 0x9e3779b97f4a7c15);
}

static inline char *put_decimal(char *out, uint64_t value, char separator)
{
    enum { MAX_DIGITS = 20 };
    char digits[2 * MAX_DIGITS] = { 0 };
    int first = MAX_DIGITS;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    memcpy(out, digits + first, MAX_DIGITS); /* a fixed length needs no call */
    out += MAX_DIGITS - first;
    *out = separator;
    return out + 1;
}

#endif
