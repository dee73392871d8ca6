#include "tests/support/buffer.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/scratch.h"

/* Returns where the new bytes go. The byte after them is already zero. */
static char *extend(struct buffer *buffer, size_t size)
{
    if (buffer->size + size >= buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size) + 64;
        char *larger = scratch_allocate(buffer->capacity);
        if (buffer->size)
            memcpy(larger, buffer->bytes, buffer->size);
        buffer->bytes = larger;
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *end = extend(buffer, size);
    if (size)
        memcpy(end, bytes, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char byte)
{
    *extend(buffer, 1) = byte;
}

void buffer_repeat(struct buffer *buffer, const char *text, size_t times)
{
    while (times--)
        buffer_add_text(buffer, text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(extend(buffer, size), size + 1, format, arguments);
    va_end(arguments);
}
