#include "base/printable.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Controls, and what looks like a space or like nothing, ends a line, or turns text round. */
static bool misleads(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0xa0) || code == 0xfeff ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable UTF-8 character at `at`, or 0. */
static size_t printable_length(const unsigned char *at, size_t left)
{
    static const uint32_t least[] = { [1] = 0, 0x80, 0x800, 0x10000 };
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 1;
    if (length > left || *at > 0xf4 || (*at & 0xc0) == 0x80)
        return 0;
    uint32_t code = length == 1 ? *at : *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool is_valid = code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return is_valid && !misleads(code) ? length : 0;
}

size_t sf_print_character(char **to, const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    size_t run = printable_length(at, length);
    *to += run           ? sprintf(*to, "%.*s", (int)run, (const char *)at)
           : *at == '\t' ? sprintf(*to, "\\t")
                         : sprintf(*to, "\\x%02x", *at);
    return run ? run : 1;
}

char *sf_printable(char *to, size_t room, const char *text)
{
    const char *end = text + strlen(text);
    *to = '\0';
    for (char *next = to; text < end && (size_t)(next - to) + SF_ESCAPE_BYTES < room;)
        text += sf_print_character(&next, text, (size_t)(end - text));
    return to;
}

struct sf_shown sf_shown(const char *name)
{
    struct sf_shown out;
    sf_printable(out.text, sizeof out.text, name);
    return out;
}
