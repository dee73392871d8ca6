#include "cli/list_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "producer/config/slot_list.h"

enum { LINE_BYTES = 72, SHORTEST_RANGE = 3, MOST_RANGE_DIGITS = 17 };

static bool needs_quotes(const char *item)
{
    return strpbrk(item, " \t,;#\"'@\\") || strstr(item, "..");
}

void sf_write_item(FILE *out, const char *item)
{
    if (!needs_quotes(item)) {
        fputs(item, out);
        return;
    }
    fputc('"', out);
    for (; *item; item++)
        fprintf(out, "%s%c", *item == '"' ? "\"" : "", *item);
    fputc('"', out);
}

/* Whether `next` is `slot` with the number at the end of its name one higher. */
static bool follows(const struct sf_slot_config *slot, const struct sf_slot_config *next)
{
    int length = (int)strlen(slot->name);
    int stem = length;
    while (stem > 0 && isdigit((unsigned char)slot->name[stem - 1]))
        stem--;
    if (stem == length || length - stem > MOST_RANGE_DIGITS || needs_quotes(slot->name))
        return false;
    char expected[SF_NAME_BYTES + 32];
    snprintf(expected, sizeof expected, "%.*s%0*llu", stem, slot->name, length - stem,
             strtoull(slot->name + stem, NULL, 10) + 1);
    return slot->type == next->type && slot->width == next->width &&
           strcmp(expected, next->name) == 0;
}

void sf_write_slots(FILE *out, const struct sf_slot_config *slots, size_t count, const char *gap)
{
    long line_start = ftell(out);
    for (size_t i = 0; i < count; i++) {
        size_t last = i;
        while (last + 1 < count && follows(&slots[last], &slots[last + 1]))
            last++;
        bool is_line_full = ftell(out) - line_start > LINE_BYTES;
        if (i > 0)
            fputs(is_line_full ? gap : " ", out);
        if (is_line_full)
            line_start = ftell(out);
        sf_write_item(out, slots[i].name);
        if (last - i + 1 >= SHORTEST_RANGE) {
            fprintf(out, "..%s", slots[last].name);
            i = last;
        }
        fprintf(out, ":%s", sf_slot_type_word(slots[i].type));
        if (slots[i].width > 1)
            fprintf(out, "[%u]", slots[i].width);
    }
}
