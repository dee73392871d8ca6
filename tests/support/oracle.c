#include "tests/support/oracle.h"

#include <string.h>

#include "tests/support/record.h"
#include "tests/support/scratch.h"

#define BLANKS " \t\r"

/* A token of a keyed format. */
struct entry {
    const struct slot *slot; /* NULL: ignored */
    struct span value;
    struct span weight;
};

struct parser {
    const struct feed *feed;
    struct record record;
    const char *blanks; /* a separator is none */
    size_t *column_of_slot;
    size_t column_count;

    /* As large as the longest line needs, and reused. */
    struct spans fields;
    struct spans list;
    struct entry *entries;
    char *unquoted;
    bool met_open_quote;
};

static void parse_multislot(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    span_words(line, BLANKS, &parser->fields);
    struct span *next = parser->fields.items, *end = next + parser->fields.count;
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++) {
        uint64_t count;
        if (next == end || !record_read_count(&parser->record, *next, &count) ||
            count >= (uint64_t)(end - next) || (slot->is_prefix && count != 1)) {
            parser->record.faults++;
            return;
        }
        record_add(&parser->record, slot, (struct spans){ next + 1, count });
        next += 1 + count;
        slot += slot->type == SLOT_LOGKEY ? LOGKEY_PARTS : 0;
    }
    parser->record.faults += next != end;
}

static const struct slot *keyed_slot_named(const struct feed *feed, struct span name)
{
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++)
        if (!slot->leading && span_equals(name, slot->name))
            return slot;
    return NULL;
}

static const struct slot *slot_of_field(const struct feed *feed, uint64_t field)
{
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++)
        if (slot->has_weights && slot->field == field)
            return slot;
    return NULL;
}

static bool cut_at_colon(struct span text, struct span *before, struct span *after)
{
    return span_cut(text, memchr(text.start, ':', text.size), before, after);
}

static bool read_entry(struct parser *parser, struct span token, struct entry *entry)
{
    const struct feed *feed = parser->feed;
    struct span name, rest;
    uint64_t field = 0;
    if (feed->format == VALUE_SLOT
            ? !span_cut(token, memrchr(token.start, ':', token.size), &rest, &name)
            : !cut_at_colon(token, &name, &rest))
        return false;
    if (!feed_has_weights(feed) || (feed->format == LIBSVM && span_equals(name, "qid"))) {
        *entry = (struct entry){ .slot = keyed_slot_named(feed, name), .value = rest };
        return true;
    }
    if (feed->format == LIBFFM && !record_read_count(&parser->record, name, &field))
        return false;
    entry->slot = slot_of_field(feed, field);
    return cut_at_colon(feed->format == LIBFFM ? rest : token, &entry->value, &entry->weight);
}

static struct spans collect(struct parser *parser, const struct slot *slot, bool wants_weights)
{
    parser->list.count = 0;
    for (const struct entry *e = parser->entries; e < parser->entries + parser->fields.count; e++)
        if (e->slot == slot)
            parser->list.items[parser->list.count++] = wants_weights ? e->weight : e->value;
    return parser->list;
}

static void parse_keyed(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    struct spans *tokens = &parser->fields;
    span_words(line, feed_has_weights(feed) ? BLANKS : BLANKS ",", tokens);
    for (size_t i = 0; i < tokens->count; i++) {
        struct entry *entry = &parser->entries[i];
        *entry = (struct entry){ .slot = feed_leading_slot(feed, i), .value = tokens->items[i] };
        if (feed_has_weights(feed) && span_starts_with(tokens->items[i], '#'))
            tokens->count = i;
        else if (!entry->slot && !read_entry(parser, tokens->items[i], entry))
            parser->record.faults++;
    }
    parser->record.faults += feed_leading_slot(feed, tokens->count) != NULL;
    if (parser->record.faults)
        return;
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++) {
        record_add(&parser->record, slot, collect(parser, slot, false));
        if (slot->has_weights)
            record_add_weights(&parser->record, slot, collect(parser, slot, true));
    }
}

/* Copies what lies between the quotes that open `text`. Returns the bytes they span, or 0. */
static size_t unquote(struct parser *parser, struct span text, struct span *content)
{
    *content = (struct span){ parser->unquoted, 0 };
    for (size_t i = 1; i < text.size; i++) {
        if (text.start[i] == '"' && !span_starts_with(span_from(text, ++i), '"'))
            return i;
        parser->unquoted[content->size++] = text.start[i];
    }
    return 0;
}

static bool is_quoted(const struct parser *parser, struct span cell)
{
    return !parser->feed->ignores_quotes &&
           span_starts_with(span_trim_front(cell, parser->blanks), '"');
}

/* False if a quote stays open. */
static bool split_cells(struct parser *parser, struct span line)
{
    parser->fields.count = 0;
    for (bool has_more = true; has_more;) {
        struct span *cell = &parser->fields.items[parser->fields.count++];
        struct span rest = span_trim_front(line, parser->blanks), content;
        if (is_quoted(parser, rest)) {
            size_t quoted = unquote(parser, rest, &content);
            if (!quoted)
                return false;
            rest = span_from(rest, quoted);
        }
        *cell = line;
        has_more =
            span_cut(line, memchr(rest.start, parser->feed->separator, rest.size), cell, &line);
    }
    return true;
}

static struct span content_of(struct parser *parser, struct span cell)
{
    if (!is_quoted(parser, cell))
        return cell;
    struct span text = span_trim(cell, parser->blanks), content;
    parser->record.faults += unquote(parser, text, &content) != text.size;
    return content;
}

static bool means_missing(struct span text)
{
    return span_equals_in_any_case(text, "na") || span_equals_in_any_case(text, "nan") ||
           span_equals_in_any_case(text, "null");
}

static void parse_cell(struct parser *parser, const struct slot *slot, struct span cell)
{
    int separator = feed_list_separator(parser->feed, slot);
    bool is_text = slot->type == SLOT_TEXT || slot_is_string(slot);
    /* A blank parts values as it parts words: a run of them counts as one. */
    bool is_wordy = separator == ' ' || separator == '\t';
    struct spans parts = parser->list, values = parser->list;
    span_split(content_of(parser, cell), separator, &parts);
    values.count = 0;
    for (size_t i = 0; i < parts.count; i++) {
        struct span value = span_trim(parts.items[i], BLANKS);
        if (value.size || (!is_wordy && parts.count > 1))
            values.items[values.count++] = value;
    }
    if (values.count == 1 && !is_text && means_missing(values.items[0]))
        values.count = 0;
    record_add(&parser->record, slot, values);
    /* A message shows such a value as the file has it. */
    if (is_quoted(parser, cell) && parser->record.bad_slot == slot)
        parser->record.bad_value.size = 0;
}

static void parse_delimited(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    bool is_closed = split_cells(parser, line);
    parser->met_open_quote |= !is_closed;
    if (!is_closed || parser->fields.count != parser->column_count) {
        parser->record.faults++;
        return;
    }
    for (size_t i = 0; i < feed->slot_count; i++)
        if (feed->slots[i].type != SLOT_SKIP)
            parse_cell(parser, &feed->slots[i], parser->fields.items[parser->column_of_slot[i]]);
}

static bool is_name_of(struct parser *parser, struct span cell, const struct slot *slot)
{
    return span_equals_in_any_case(span_trim(content_of(parser, cell), BLANKS), slot->name);
}

/* Any line above the one that names every slot is a title. */
static bool parse_header(struct parser *parser, struct span line)
{
    const struct feed *feed = parser->feed;
    if (!split_cells(parser, span_trim_front(line, "#")))
        return false;
    parser->column_count = parser->fields.count;
    for (size_t i = 0; i < feed->slot_count; i++) {
        size_t column = 0;
        while (!is_name_of(parser, parser->fields.items[column], &feed->slots[i]))
            if (++column == parser->column_count)
                return false;
        parser->column_of_slot[i] = column;
    }
    return true;
}

/* Adds a row, or leaves the table as it was and returns false. */
static bool parse_record(struct parser *parser, struct span line)
{
    struct record *record = &parser->record;
    size_t earlier_size = record->table->cells.size;
    record->faults = 0;
    record->bad_slot = NULL;
    if (feed_is_keyed(parser->feed))
        parse_keyed(parser, line);
    else
        (parser->feed->format == MULTISLOT ? parse_multislot : parse_delimited)(parser, line);
    if (record->faults)
        record->table->cells.size = earlier_size;
    else
        table_end_row(record->table);
    return !record->faults;
}

static struct bad_record describe_fault(const struct record *record, const char *path, size_t line)
{
    struct bad_record bad = { .place = scratch_format("%s:%zu: ", path, line),
                              .rows_before = record->table->rows };
    if (record->faults == 1 && record->bad_slot) {
        bad.slot = record->bad_slot->name;
        bad.value = scratch_format("%.*s", (int)record->bad_value.size, record->bad_value.start);
    }
    return bad;
}

static struct spans read_lines(const char *path)
{
    struct span text;
    text.start = scratch_read(path, &text.size);
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    if (strncmp(text.start, BYTE_ORDER_MARK, mark_size) == 0)
        text = span_from(text, mark_size);
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++)
        count += text.start[i] == '\n';
    struct spans lines = { .items = scratch_allocate(count * sizeof(struct span)) };
    span_split(text, '\n', &lines);
    return lines;
}

static const char *blanks_of(const struct feed *feed)
{
    if (feed->format == DELIMITED && feed->separator == '\t')
        return " \r";
    return feed->format == DELIMITED && feed->separator == ' ' ? "\t\r" : BLANKS;
}

static struct parser create_parser(const struct feed *feed, struct table *table, struct spans lines)
{
    size_t room = 1;
    for (size_t i = 0; i < lines.count; i++)
        if (room <= lines.items[i].size)
            room = lines.items[i].size + 1;
    struct parser parser = {
        .feed = feed,
        .record = { .feed = feed, .table = table, .room = scratch_allocate(room) },
        .blanks = blanks_of(feed),
        .column_of_slot = scratch_allocate(feed->slot_count * sizeof(size_t)),
        .column_count = feed->slot_count,
        .fields.items = scratch_allocate(room * sizeof(struct span)),
        .list.items = scratch_allocate(room * sizeof(struct span)),
        .entries = scratch_allocate(feed_is_keyed(feed) ? room * sizeof(struct entry) : 0),
        .unquoted = scratch_allocate(room),
    };
    for (size_t i = 0; i < feed->slot_count; i++)
        parser.column_of_slot[i] = i;
    return parser;
}

/* Spreadsheets leave rows of bare separators below the data. */
static size_t lines_before_filler(const struct feed *feed, struct spans lines)
{
    const char *filler = scratch_format(BLANKS "%c", feed->separator);
    while (feed->format == DELIMITED && feed_has_dense_label(feed) && lines.count &&
           !span_trim(lines.items[lines.count - 1], filler).size)
        lines.count--;
    return lines.count;
}

static void judge_file(const struct feed *feed, const char *path, struct verdict *verdict)
{
    struct spans lines = read_lines(path);
    struct parser parser = create_parser(feed, &verdict->table, lines);
    bool awaits_header = feed->has_header;
    bool allows_comments = !feed->has_header && feed_allows_comments(feed);
    for (size_t i = 0, end = lines_before_filler(feed, lines); i < end; i++) {
        struct span line = span_trim_end(lines.items[i], parser.blanks);
        if (!line.size || (allows_comments && span_starts_with(line, '#')))
            continue;
        allows_comments = false;
        if (awaits_header)
            awaits_header = !parse_header(&parser, line);
        else if (!parse_record(&parser, line) && verdict->bad_count++ == 0)
            verdict->first_bad = describe_fault(&parser.record, path, i + 1);
    }
    verdict->has_open_quote |= parser.met_open_quote;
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
