/* A growing run of bytes in scratch memory. Start from zero; once added to, it ends with a NUL. */
#ifndef SF_TESTS_BUFFER_H
#define SF_TESTS_BUFFER_H

#include "tests/support/testing.h"

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_repeat(struct buffer *buffer, const char *text, size_t times);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

#endif
