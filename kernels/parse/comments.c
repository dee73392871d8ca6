#include "kernels/parse/parse.h"

size_t sf_find_comment(const uint8_t *line, size_t length, enum sf_comments comments)
{
    size_t at = 0;
    while (at < length && sf_is_blank(line[at]))
        at++;
    if (comments != SF_COMMENTS_NONE && at < length && sf_is_comment_mark(line[at])) {
        bool is_plain = at + 1 == length || sf_is_blank(line[at + 1]) || line[at + 1] == line[at];
        return is_plain || comments != SF_COMMENTS_PLAIN ? 0 : length;
    }
    for (; comments == SF_COMMENTS_ALL && at + 1 < length; at++)
        if (sf_is_blank(line[at]) && sf_is_comment_mark(line[at + 1]))
            return at;
    return length;
}

uint32_t sf_blank_comments(uint8_t *text, const struct sf_chunk *chunk)
{
    uint32_t count = 0;
    for (uint8_t *line = text + chunk->begin, *end; line < text + chunk->end; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + chunk->end - line));
        uint8_t *comment =
            line + sf_find_comment(line, (size_t)(end - line), chunk->dialect.comments);
        memset(comment, '\r', (size_t)(end - comment));
        count += comment < end;
    }
    return count;
}
