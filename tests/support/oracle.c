#include "tests/support/oracle.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "tests/support/scratch.h"

#define DIGITS "0123456789"

struct span {
    const char *start;
    size_t size;
};

struct spans {
    struct span *items;
    size_t count;
};

struct parser {
    const struct feed *feed;
    struct table *table;
    size_t *column_of_slot;
    size_t column_count;

    /* As large as the longest line needs, and reused. */
    struct spans fields;
    struct spans list;
    char *number;

    size_t faults; /* of the line in hand */
    const struct slot *bad_slot;
    struct span bad_value;
};

static bool is_blank(const struct feed *feed, char byte)
{
    bool is_separator = feed->format == DELIMITED && byte == feed->separator;
    return !is_separator && (byte == ' ' || byte == '\t' || byte == '\r');
}

static struct span trim_end(const struct feed *feed, struct span text)
{
    while (text.size && is_blank(feed, text.start[text.size - 1]))
        text.size--;
    return text;
}

static struct span trim(const struct feed *feed, struct span text)
{
    while (text.size && is_blank(feed, *text.start))
        text = (struct span){ text.start + 1, text.size - 1 };
    return trim_end(feed, text);
}

static bool is_word(struct span text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.start, word, text.size) == 0;
}

static void split_at(struct span text, int separator, struct spans *parts)
{
    parts->count = 0;
    for (size_t i = 0, start = 0; i <= text.size; i++) {
        if (i < text.size && (unsigned char)text.start[i] != separator)
            continue;
        parts->items[parts->count++] = (struct span){ text.start + start, i - start };
        start = i + 1;
    }
}

static void split_at_blanks(const struct feed *feed, struct span text, struct spans *tokens)
{
    tokens->count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (is_blank(feed, text.start[i]))
            continue;
        if (i == 0 || is_blank(feed, text.start[i - 1]))
            tokens->items[tokens->count++] = (struct span){ text.start + i, 0 };
        tokens->items[tokens->count - 1].size++;
    }
}

/* A C string of `text`, if it is not empty and has only bytes of `alphabet`; else NULL. */
static const char *spelled_with(struct parser *parser, struct span text, const char *alphabet)
{
    memcpy(parser->number, text.start, text.size);
    parser->number[text.size] = 0;
    return text.size && strspn(parser->number, alphabet) == text.size ? parser->number : NULL;
}

static bool read_integer(const char *text, int base, bool is_signed, uint64_t *value)
{
    if (!text)
        return false;
    char *end;
    errno = 0;
    if (is_signed || *text == '-')
        *value = (uint64_t)strtoll(text, &end, base);
    else
        *value = strtoull(text, &end, base);
    return !*end && !errno;
}

static bool read_float(const char *text, uint64_t *value)
{
    if (!text)
        return false;
    char *end;
    union {
        float value;
        uint32_t bits;
    } number = { .value = strtof(text, &end) };
    *value = number.bits;
    return !*end && !isinf(number.value);
}

static bool read_value(struct parser *parser, enum slot_type type, struct span text,
                       uint64_t *value)
{
    switch (type) {
    case SLOT_TEXT:
        *value = XXH3_64bits(text.start, text.size);
        return true;
    case SLOT_HEX:
        return text.size <= 16 &&
               read_integer(spelled_with(parser, text, DIGITS "abcdefABCDEF"), 16, false, value);
    case SLOT_ID:
    case SLOT_INT:
        return read_integer(spelled_with(parser, text, DIGITS "+-"), 10, type == SLOT_INT, value);
    default:
        return read_float(spelled_with(parser, text, DIGITS "+-.eE"), value);
    }
}

static void add_cell(struct parser *parser, const struct slot *slot, struct spans texts)
{
    size_t count = slot_is_dense(slot) ? slot->width : texts.count;
    if (texts.count != count && (texts.count || slot->is_label)) {
        parser->faults++;
        return;
    }
    table_begin_cell(parser->table, count, slot_is_float(slot));
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        if (texts.count && !read_value(parser, slot->type, texts.items[i], &value)) {
            parser->faults++;
            parser->bad_slot = slot;
            parser->bad_value = texts.items[i];
        }
        table_add_value(parser->table, value);
    }
}

static void parse_multislot(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    split_at_blanks(feed, line, &parser->fields);
    struct span *next = parser->fields.items, *end = next + parser->fields.count;
    for (size_t i = 0; i < feed->slot_count; i++) {
        uint64_t count;
        if (next == end || !read_integer(spelled_with(parser, *next, DIGITS), 10, false, &count) ||
            count >= (uint64_t)(end - next)) {
            parser->faults++;
            return;
        }
        if (feed->slots[i].type != SLOT_SKIP)
            add_cell(parser, &feed->slots[i], (struct spans){ next + 1, count });
        next += 1 + count;
    }
    parser->faults += next != end;
}

static bool means_missing(struct span text)
{
    return is_word(text, "na") || is_word(text, "nan") || is_word(text, "null");
}

static void parse_cell(struct parser *parser, const struct slot *slot, struct span cell)
{
    int separator = feed_list_separator(parser->feed, slot);
    bool is_text = slot->type == SLOT_TEXT;
    /* A blank parts values as it parts words: a run of them counts as one. */
    bool is_wordy = separator == ' ' || separator == '\t';
    struct spans parts = parser->list, values = parser->list;
    split_at(cell, separator, &parts);
    values.count = 0;
    for (size_t i = 0; i < parts.count; i++) {
        struct span value = trim(parser->feed, parts.items[i]);
        if (value.size || (!is_wordy && parts.count > 1))
            values.items[values.count++] = value;
    }
    if (values.count == 1 && !is_text && means_missing(values.items[0]))
        values.count = 0;
    parser->faults += values.count && values.items[0].size && *values.items[0].start == '"';
    add_cell(parser, slot, values);
}

static void parse_delimited(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    split_at(line, feed->separator, &parser->fields);
    if (parser->fields.count != parser->column_count) {
        parser->faults++;
        return;
    }
    for (size_t i = 0; i < feed->slot_count; i++)
        if (feed->slots[i].type != SLOT_SKIP)
            parse_cell(parser, &feed->slots[i], parser->fields.items[parser->column_of_slot[i]]);
}

static void parse_header(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    split_at(line, feed->separator, &parser->fields);
    parser->column_count = parser->fields.count;
    for (size_t i = 0; i < feed->slot_count; i++) {
        size_t column = 0;
        while (!is_word(trim(feed, parser->fields.items[column]), feed->slots[i].name))
            check(++column < parser->column_count, "the header lacks %s", feed->slots[i].name);
        parser->column_of_slot[i] = column;
    }
}

/* Adds a row, or leaves the table as it was and returns false. */
static bool parse_record(struct parser *parser, struct span line)
{
    size_t earlier_size = parser->table->cells.size;
    parser->faults = 0;
    parser->bad_slot = NULL;
    (parser->feed->format == MULTISLOT ? parse_multislot : parse_delimited)(parser, line);
    if (parser->faults)
        parser->table->cells.size = earlier_size;
    else
        table_end_row(parser->table);
    return !parser->faults;
}

static struct bad_record describe_fault(const struct parser *parser, const char *path, size_t line)
{
    struct bad_record bad = { .place = scratch_format("%s:%zu: ", path, line),
                              .rows_before = parser->table->rows };
    if (parser->faults == 1 && parser->bad_slot) {
        bad.slot = parser->bad_slot->name;
        bad.value = scratch_format("%.*s", (int)parser->bad_value.size, parser->bad_value.start);
    }
    return bad;
}

static struct spans read_lines(const char *path)
{
    struct span text;
    text.start = scratch_read(path, &text.size);
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    if (strncmp(text.start, BYTE_ORDER_MARK, mark_size) == 0)
        text = (struct span){ text.start + mark_size, text.size - mark_size };
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++)
        count += text.start[i] == '\n';
    struct spans lines = { .items = scratch_allocate(count * sizeof(struct span)) };
    split_at(text, '\n', &lines);
    return lines;
}

static struct parser create_parser(const struct feed *feed, struct table *table, struct spans lines)
{
    size_t room = 1;
    for (size_t i = 0; i < lines.count; i++)
        if (room <= lines.items[i].size)
            room = lines.items[i].size + 1;
    struct parser parser = {
        .feed = feed,
        .table = table,
        .column_of_slot = scratch_allocate(feed->slot_count * sizeof(size_t)),
        .column_count = feed->slot_count,
        .fields.items = scratch_allocate(room * sizeof(struct span)),
        .list.items = scratch_allocate(room * sizeof(struct span)),
        .number = scratch_allocate(room),
    };
    for (size_t i = 0; i < feed->slot_count; i++)
        parser.column_of_slot[i] = i;
    return parser;
}

static void judge_file(const struct feed *feed, const char *path, struct verdict *verdict)
{
    struct spans lines = read_lines(path);
    struct parser parser = create_parser(feed, &verdict->table, lines);
    bool awaits_header = feed->has_header;
    for (size_t i = 0; i < lines.count; i++) {
        struct span line = trim_end(feed, lines.items[i]);
        if (!line.size)
            continue;
        if (awaits_header)
            parse_header(&parser, line);
        else if (!parse_record(&parser, line) && verdict->bad_count++ == 0)
            verdict->first_bad = describe_fault(&parser, path, i + 1);
        awaits_header = false;
    }
}

struct verdict oracle_judge(const struct feed *feed)
{
    struct verdict verdict = { 0 };
    for (size_t i = 0; i < feed->file_count; i++)
        judge_file(feed, feed->files[i], &verdict);
    return verdict;
}

struct table oracle_read(const struct feed *feed)
{
    struct verdict verdict = oracle_judge(feed);
    check(!verdict.bad_count, "%sthe test wrote a bad record", verdict.first_bad.place);
    return verdict.table;
}

struct table oracle_read_part(const struct feed *feed)
{
    assert_false(feed->splits_at_random);
    struct table whole = oracle_read(feed), part = { 0 };
    size_t first = whole.rows * feed->split_from / FEED_WHOLE;
    size_t end = feed->split_to ? whole.rows * feed->split_to / FEED_WHOLE : whole.rows;
    table_add_rows(&part, &whole, first, end - first);
    return part;
}
