#include "tests/support/span.h"

#include <string.h>

static bool is_among(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

struct span span_from(struct span text, size_t first)
{
    return (struct span){ text.start + first, text.size - first };
}

struct span span_trim_front(struct span text, const char *blanks)
{
    while (text.size && is_among(*text.start, blanks))
        text = span_from(text, 1);
    return text;
}

struct span span_trim_end(struct span text, const char *blanks)
{
    while (text.size && is_among(text.start[text.size - 1], blanks))
        text.size--;
    return text;
}

struct span span_trim(struct span text, const char *blanks)
{
    return span_trim_end(span_trim_front(text, blanks), blanks);
}

bool span_starts_with(struct span text, char byte)
{
    return text.size && *text.start == byte;
}

bool span_equals(struct span text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.start, word, text.size) == 0;
}

bool span_equals_in_any_case(struct span text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.start, word, text.size) == 0;
}

bool span_cut(struct span text, const char *mark, struct span *before, struct span *after)
{
    if (!mark)
        return false;
    size_t place = (size_t)(mark - text.start);
    *before = (struct span){ text.start, place };
    *after = span_from(text, place + 1);
    return true;
}

void span_split(struct span text, int separator, struct spans *parts)
{
    parts->count = 0;
    for (size_t i = 0, start = 0; i <= text.size; i++) {
        if (i < text.size && (unsigned char)text.start[i] != separator)
            continue;
        parts->items[parts->count++] = (struct span){ text.start + start, i - start };
        start = i + 1;
    }
}

void span_words(struct span text, const char *gaps, struct spans *words)
{
    words->count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (is_among(text.start[i], gaps))
            continue;
        if (i == 0 || is_among(text.start[i - 1], gaps))
            words->items[words->count++] = (struct span){ text.start + i, 0 };
        words->items[words->count - 1].size++;
    }
}
