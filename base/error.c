#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void sf_error_set(struct sf_error *err, int code, const char *format, ...)
{
    /* Through a copy, so that a message may quote the one it replaces. */
    struct sf_error fresh = { .code = code };
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    *err = fresh;
}

/* The length of the printable UTF-8 character at `at`, or 0. */
static size_t printable_length(const unsigned char *at, size_t left)
{
    if (*at < 0x80)
        return *at >= ' ' && *at != 0x7f;
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc2 || *at > 0xf4 || length > left)
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    int control_or_no_break_space = at[0] == 0xc2 && at[1] <= 0xa0;
    int byte_order_mark = at[0] == 0xef && at[1] == 0xbb && at[2] == 0xbf;
    return control_or_no_break_space || byte_order_mark ? 0 : length;
}

struct sf_excerpt sf_excerpt(const void *bytes, size_t length)
{
    enum { SHOWN_BYTES = 56 };
    const unsigned char *text = bytes;
    struct sf_excerpt out = { { 0 } };
    char *to = out.text;
    size_t at = 0;
    while (at < length && at < SHOWN_BYTES) {
        size_t run = printable_length(text + at, length - at);
        if (run == 0 && text[at] == '\t')
            to += sprintf(to, "\\t");
        else if (run == 0)
            to += sprintf(to, "\\x%02x", text[at]);
        else
            to += sprintf(to, "%.*s", (int)run, (const char *)text + at);
        at += run ? run : 1;
    }
    if (at < length)
        sprintf(to, "...");
    return out;
}
