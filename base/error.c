#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/printable.h"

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

struct sf_excerpt sf_excerpt(const void *bytes, size_t length)
{
    enum { SHOWN_BYTES = 56 };
    const unsigned char *text = bytes;
    struct sf_excerpt out = { { 0 } };
    char *to = out.text;
    size_t at = 0;
    while (at < length && at < SHOWN_BYTES)
        at += sf_print_character(&to, text + at, length - at);
    if (at < length)
        sprintf(to, "...");
    return out;
}
