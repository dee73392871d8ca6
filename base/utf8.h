/* What editors put before UTF-8 text. */
#ifndef SF_BASE_UTF8_H
#define SF_BASE_UTF8_H

#include <stdint.h>
#include <string.h>

/* The bytes of a byte order mark at the start of `text`, or 0. */
static inline uint32_t sf_byte_order_mark_bytes(const char *text, size_t length)
{
    return length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

#endif
