/* The kinds of synthetic data: how to write one record, and the settings that read it back. */
#ifndef SF_EXAMPLES_SHAPES_H
#define SF_EXAMPLES_SHAPES_H

#include <stddef.h>
#include <stdint.h>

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

#endif
