#include "producer/config/lists.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/parse/types.h"
#include "producer/config/text.h"
#include "producer/config/values.h"
#include "shm/limits.h"

#define SEPARATORS ", \t\v\f\r\n"

struct list_reader {
    const char *folder;
    sf_list_visitor *visit;
    void *context;
};

/* Moves to the next item; false when there is none. */
static bool skip_separators(char **cursor)
{
    *cursor += strspn(*cursor, SEPARATORS);
    return **cursor != '\0';
}

/* What follows the quote that closes `text`, or NULL. A doubled quote does not close it. */
static char *skip_quoted(char *text)
{
    char *close = strchr(text + 1, *text);
    while (close && close[1] == *text)
        close = strchr(close + 2, *text);
    return close ? close + 1 : NULL;
}

/* Takes the quotes off [text, after), in place, and closes the gap to the string at `after`. */
static void unquote(char *text, const char *after)
{
    char quote = *text;
    char *to = text;
    for (const char *from = text + 1; from < after - 1; from += *from == quote ? 2 : 1)
        *to++ = *from;
    memmove(to, after, strlen(after) + 1);
}

/* What follows a closing quote belongs to the item, as the type does in "user id":hex. */
static int cut_item(char **cursor, struct sf_list_item *item, struct sf_error *err)
{
    char *text = *cursor;
    *item = (struct sf_list_item){ .text = text, .was_quoted = *text == '"' || *text == '\'' };
    char *bare = item->was_quoted ? skip_quoted(text) : text;
    if (!bare)
        return sf_fail(err, -EINVAL, "the quote in %s is never closed", sf_text_shown(text).text);
    char *end = bare + strcspn(bare, SEPARATORS);
    *cursor = *end ? end + 1 : end;
    *end = '\0';
    if (item->was_quoted)
        unquote(text, bare);
    return 0;
}

static int visit_file_line(const struct list_reader *reader, char *cursor, struct sf_error *err)
{
    int rc = 0;
    while (rc == 0 && skip_separators(&cursor) && *cursor != '#' && *cursor != ';') {
        if (*cursor == '@')
            return sf_fail(err, -EINVAL,
                           "a list file cannot name another; quote a name that starts with @");
        struct sf_list_item item;
        rc = cut_item(&cursor, &item, err);
        if (rc == 0)
            rc = reader->visit(reader->context, item, err);
    }
    return rc;
}

static int visit_file(const struct list_reader *reader, const char *name, struct sf_error *err)
{
    if (!*name)
        return sf_fail(err, -EINVAL, "@ must be followed by the name of a file, with no blank");
    char *path = sf_path_from(reader->folder, name);
    if (!path)
        return sf_fail_memory(err);
    char *text = NULL;
    int rc = sf_text_read(path, &text, err);
    char *rest = text;
    for (unsigned line = 1; rc == 0 && rest; line++)
        if (visit_file_line(reader, strsep(&rest, "\n"), err) < 0)
            rc = sf_text_blame(path, line, err);
    free(text);
    free(path);
    return rc;
}

int sf_list_each(const char *list, const char *folder, sf_list_visitor *visit, void *context,
                 struct sf_error *err)
{
    const struct list_reader reader = { .folder = folder, .visit = visit, .context = context };
    char *copy = strdup(list);
    if (!copy)
        return sf_fail_memory(err);
    int rc = 0;
    for (char *cursor = copy; rc == 0 && skip_separators(&cursor);) {
        bool names_file = *cursor == '@';
        cursor += names_file;
        struct sf_list_item item;
        rc = cut_item(&cursor, &item, err);
        if (rc == 0)
            rc = names_file ? visit_file(&reader, item.text, err) : visit(context, item, err);
    }
    free(copy);
    return rc;
}

/* One end of a range, cut around its last number. */
struct range_end {
    const char *name;
    int prefix_length;
    int digit_count;
    unsigned long long number;
    const char *suffix;
};

static bool read_range_end(const char *name, struct range_end *end)
{
    enum { MAX_DIGITS = 18 };
    if (strlen(name) >= SF_NAME_BYTES)
        return false;
    const char *suffix = name + strlen(name);
    while (suffix > name && !isdigit((unsigned char)suffix[-1]))
        suffix--;
    const char *digits = suffix;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    *end = (struct range_end){ .name = name,
                               .prefix_length = (int)(digits - name),
                               .digit_count = (int)(suffix - digits),
                               .number = strtoull(digits, NULL, 10),
                               .suffix = suffix };
    return end->digit_count > 0 && end->digit_count <= MAX_DIGITS;
}

/* The last end may leave out the prefix, and must be padded as the first is. */
static bool ends_agree(const struct range_end *first, const struct range_end *last)
{
    bool same_prefix = last->prefix_length == first->prefix_length &&
                       strncasecmp(first->name, last->name, (size_t)last->prefix_length) == 0;
    int padded_digits = snprintf(NULL, 0, "%0*llu", first->digit_count, last->number);
    return (same_prefix || last->prefix_length == 0) && last->digit_count == padded_digits &&
           strcasecmp(first->suffix, last->suffix) == 0 && first->number <= last->number;
}

int sf_range_each(struct sf_list_item item, sf_list_visitor *visit, void *context,
                  struct sf_error *err)
{
    char *dots = item.was_quoted ? NULL : strstr(item.text, "..");
    if (!dots)
        return visit(context, item, err);

    struct sf_excerpt range = sf_text_shown(item.text);
    *dots = '\0';
    struct range_end first;
    struct range_end last;
    if (!read_range_end(item.text, &first) || !read_range_end(dots + 2, &last) ||
        !ends_agree(&first, &last))
        return sf_fail(err, -EINVAL,
                       "\"%s\" is not a range: its ends must differ only in a rising number, as in "
                       "C1..C26 or f01..f12; quote it if it is one name",
                       range.text);
    if (last.number - first.number >= SF_MAX_SLOTS)
        return sf_fail(err, -EINVAL, "the range %s is longer than the limit of %d slots",
                       range.text, SF_MAX_SLOTS);

    int rc = 0;
    for (unsigned long long number = first.number; rc == 0 && number <= last.number; number++) {
        char name[2 * SF_NAME_BYTES];
        snprintf(name, sizeof name, "%.*s%0*llu%s", first.prefix_length, first.name,
                 first.digit_count, number, first.suffix);
        rc = visit(context, (struct sf_list_item){ .text = name }, err);
    }
    return rc;
}
