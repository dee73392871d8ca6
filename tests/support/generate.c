#include "tests/support/generate.h"

#include "tests/support/scratch.h"
#include "tests/support/spelling.h"

enum { MOST_CELLS = 6000, MOST_CHUNKS = 1500, MOST_BATCHES = 40 };

static const char separators[] = { '\t', ',', ';', '|', ' ' };

/* A column that a header names and no slot reads. */
static const struct slot unread_column = { .name = "unread", .type = SLOT_SKIP };

struct writer {
    struct random *random;
    const struct feed *feed;
    struct buffer text;
    const struct slot **columns;
    size_t column_count;
    bool is_untidy; /* with padding, blank lines and mixed line ends */
    bool uses_crlf;
    size_t longest_list;
};

static bool can_hold_list(const struct feed *feed, const struct slot *slot)
{
    return feed->format == MULTISLOT || feed_list_separator(feed, slot) >= 0;
}

static bool strays(struct writer *writer, uint64_t odds)
{
    return writer->is_untidy && random_one_in(writer->random, odds);
}

static void write_padding(struct writer *writer)
{
    const struct feed *feed = writer->feed;
    for (size_t count = strays(writer, 8) ? random_size(writer->random, 40) : 0; count; count--) {
        char blank = random_one_in(writer->random, 4) ? '\t' : ' ';
        if (feed->format == MULTISLOT ||
            (blank != feed->separator && blank != feed->list_separator))
            buffer_add_char(&writer->text, blank);
    }
}

static void write_line_end(struct writer *writer)
{
    do {
        write_padding(writer);
        buffer_add_text(&writer->text, writer->uses_crlf != strays(writer, 10) ? "\r\n" : "\n");
    } while (strays(writer, 6));
}

static size_t choose_count(struct writer *writer, const struct slot *slot)
{
    if (random_one_in(writer->random, 6) && !(slot->is_label && slot_is_dense(slot)))
        return 0;
    if (slot_is_dense(slot))
        return slot->width;
    return can_hold_list(writer->feed, slot) ? random_size(writer->random, writer->longest_list)
                                             : 1;
}

static void write_value(struct writer *writer, const struct slot *slot)
{
    struct random *random = writer->random;
    if (slot->type != SLOT_TEXT && slot->type != SLOT_SKIP) {
        spell_number(random, &writer->text, slot->type);
        return;
    }
    size_t size = random_size(random, random_one_in(random, 50) ? 3000 : 24);
    char separator[] = { writer->feed->separator, 0 };
    if (writer->feed->format == MULTISLOT)
        spell_text(random, &writer->text, size, " \t");
    else
        spell_text(random, &writer->text, size - 1, separator);
}

static void write_group(struct writer *writer, const struct slot *slot)
{
    size_t count = choose_count(writer, slot);
    write_padding(writer);
    buffer_printf(&writer->text, "%zu", count);
    while (count--) {
        buffer_add_char(&writer->text, strays(writer, 20) ? '\t' : ' ');
        write_padding(writer);
        write_value(writer, slot);
    }
}

static void write_cell(struct writer *writer, const struct slot *slot)
{
    static const char *const missing[] = { "", "", "", "na", "nan", "null" };
    size_t count = choose_count(writer, slot);
    if (slot->type == SLOT_SKIP)
        count = count != 0;
    write_padding(writer);
    if (count == 0)
        spell_in_any_case(writer->random, &writer->text, random_pick(writer->random, missing));
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_char(&writer->text, (char)feed_list_separator(writer->feed, slot));
        write_value(writer, slot);
    }
    write_padding(writer);
}

static void write_column_name(struct writer *writer, const struct slot *slot)
{
    write_padding(writer);
    spell_in_any_case(writer->random, &writer->text, slot->name);
    if (slot == &unread_column)
        buffer_printf(&writer->text, "%zu", writer->text.size);
    write_padding(writer);
}

static void write_line(struct writer *writer, void (*write)(struct writer *, const struct slot *))
{
    for (size_t i = 0; i < writer->column_count; i++) {
        if (i)
            buffer_add_char(&writer->text,
                            writer->feed->format == MULTISLOT ? ' ' : writer->feed->separator);
        write(writer, writer->columns[i]);
    }
    write_line_end(writer);
}

static void choose_columns(struct writer *writer)
{
    const struct feed *feed = writer->feed;
    size_t count = feed->slot_count + (feed->has_header ? random_below(writer->random, 3) : 0);
    writer->column_count = count;
    writer->columns = scratch_allocate(count * sizeof(const struct slot *));
    for (size_t i = 0; i < count; i++) {
        size_t place = feed->has_header ? random_below(writer->random, i + 1) : i;
        writer->columns[i] = writer->columns[place];
        writer->columns[place] = i < feed->slot_count ? &feed->slots[i] : &unread_column;
    }
}

void generate_file(struct random *random, struct feed *feed, size_t rows)
{
    struct writer writer = { .random = random, .feed = feed };
    writer.is_untidy = random_one_in(random, 2);
    writer.uses_crlf = random_one_in(random, 3);
    writer.longest_list = random_size(random, rows * feed->slot_count < 200 ? 300 : 12);
    choose_columns(&writer);
    if (random_one_in(random, 8))
        buffer_add_text(&writer.text, BYTE_ORDER_MARK);
    if (feed->has_header)
        write_line(&writer, write_column_name);
    else if (strays(&writer, 3))
        write_line_end(&writer);
    while (rows--)
        write_line(&writer, feed->format == MULTISLOT ? write_group : write_cell);
    if (writer.text.size && writer.text.bytes[writer.text.size - 1] == '\n')
        writer.text.size -= random_one_in(random, 3);
    feed_add_file(feed, &writer.text);
}

static void choose_layout(struct random *random, struct feed *feed)
{
    feed->separator = random_pick(random, separators);
    feed->has_header = random_one_in(random, 2);
    char list_separator = random_pick(random, separators);
    if (list_separator != feed->separator && random_one_in(random, 2))
        feed->list_separator = list_separator;
}

/* A label that is dense always has a value, which makes its line a record. */
static void add_slot(struct random *random, struct feed *feed, bool is_dense_label)
{
    enum slot_type type = is_dense_label
                              ? (enum slot_type)random_between(random, SLOT_FLOAT, SLOT_INT)
                              : (enum slot_type)random_below(random, SLOT_SKIP + 1);
    struct slot *slot = feed_add_slot(feed, type);
    if (type == SLOT_SKIP)
        return;
    slot->is_label = is_dense_label || random_one_in(random, 12);
    slot->is_extra = !slot->is_label && random_one_in(random, 8);
    if (slot_is_dense(slot) && can_hold_list(feed, slot) && random_one_in(random, 3))
        slot->width = (uint32_t)random_size(random, 20);
    if (type == SLOT_TEXT && feed->format == DELIMITED)
        slot->is_text_list = random_one_in(random, 2);
}

static void choose_slots(struct random *random, struct feed *feed)
{
    size_t count = random_size(random, 70);
    size_t label = random_below(random, 2 * count);
    bool has_output = false;
    for (size_t i = 0; i < count || !has_output; i++) {
        add_slot(random, feed, i == label || (count == 1 && feed->format == DELIMITED));
        has_output |= feed->slots[i].type != SLOT_SKIP;
    }
}

struct feed *generate_feed(struct random *random, const char *name)
{
    struct feed *feed = feed_create(name, random_one_in(random, 2) ? MULTISLOT : DELIMITED);
    if (feed->format == DELIMITED)
        choose_layout(random, feed);
    choose_slots(random, feed);

    size_t files = random_size(random, 12), surely_filled = random_below(random, files);
    size_t cells = random_one_in(random, 3) ? random_size(random, 100) : MOST_CELLS;
    size_t most_rows = 1 + cells / (feed->slot_count * files), rows = 0;
    for (size_t i = 0; i < files; i++) {
        if (i != surely_filled && random_one_in(random, 6)) {
            feed_add_file(feed, &(struct buffer){ 0 });
            continue;
        }
        size_t count = random_one_in(random, 2) ? random_size(random, most_rows) - 1
                                                : random_below(random, most_rows);
        count += i == surely_filled;
        generate_file(random, feed, count);
        rows += count;
    }

    generate_settings(random, feed, rows);
    return feed;
}

void generate_settings(struct random *random, struct feed *feed, size_t rows)
{
    feed->batch_size = generate_batch_size(random, rows);
    feed->shuffle = random_one_in(random, 2);
    feed->drop_last = random_one_in(random, 5);
    feed->seed = random_size(random, UINT64_MAX) - 1;
    feed->chunk_size = generate_chunk_size(random, feed);
    feed->shuffle_window = random_one_in(random, 5) ? 0 : (uint32_t)random_size(random, 200);
}

uint32_t generate_chunk_size(struct random *random, const struct feed *feed)
{
    if (random_one_in(random, 6))
        return 0;
    size_t spread = random_one_in(random, 4) ? 1 : feed->bytes + 1;
    return (uint32_t)(feed->bytes / MOST_CHUNKS + random_size(random, spread));
}

uint32_t generate_batch_size(struct random *random, size_t rows)
{
    return (uint32_t)(rows / MOST_BATCHES + random_size(random, rows + 2));
}

void generate_numbered_file(struct feed *feed, size_t first, size_t rows)
{
    struct buffer text = { 0 };
    for (size_t row = first; row < first + rows; row++) {
        buffer_printf(&text, "1 %zu %zu", row, row % 8);
        for (size_t i = 0; i < row % 8; i++)
            buffer_printf(&text, " %zu", row + i);
        buffer_add_char(&text, '\n');
    }
    feed_add_file(feed, &text);
}

struct feed *generate_numbered(const char *name, size_t rows)
{
    struct feed *feed = feed_create(name, MULTISLOT);
    feed_add_slot(feed, SLOT_INT);
    feed_add_slot(feed, SLOT_ID);
    generate_numbered_file(feed, 0, rows);
    return feed;
}

uint64_t numbered_record(const struct table *table, size_t row)
{
    return table_cell(table, row, 0)->values[0];
}

size_t numbered_in_common(const struct table *one, const struct table *other)
{
    uint64_t highest = 0;
    for (size_t row = 0; row < other->rows; row++)
        if (numbered_record(other, row) > highest)
            highest = numbered_record(other, row);
    bool *is_in_other = scratch_allocate(highest + 1);
    for (size_t row = 0; row < other->rows; row++)
        is_in_other[numbered_record(other, row)] = true;
    size_t count = 0;
    for (size_t row = 0; row < one->rows; row++)
        count += numbered_record(one, row) <= highest && is_in_other[numbered_record(one, row)];
    return count;
}
