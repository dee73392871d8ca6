/* Writing random records in each format, as untidily as it allows. */
#include "tests/support/generate.h"
#include "tests/support/scratch.h"
#include "tests/support/spelling.h"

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
    uint64_t quote_odds; /* 0: no cell is quoted */
    bool is_in_quotes;
    bool fills_every_slot;
    size_t longest_list;
};

static bool strays(struct writer *writer, uint64_t odds)
{
    return writer->is_untidy && random_one_in(writer->random, odds);
}

static void write_padding(struct writer *writer)
{
    const struct feed *feed = writer->feed;
    for (size_t count = strays(writer, 8) ? random_size(writer->random, 40) : 0; count; count--) {
        char blank = random_one_in(writer->random, 4) ? '\t' : ' ';
        if (feed->format != DELIMITED ||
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
    bool is_needed =
        writer->fills_every_slot || slot->is_prefix || (slot->is_label && slot_is_dense(slot));
    if (!is_needed && random_one_in(writer->random, 6))
        return 0;
    if (slot_is_dense(slot))
        return slot->width;
    return feed_can_hold_list(writer->feed, slot)
               ? random_size(writer->random, writer->longest_list)
               : 1;
}

static void write_text(struct writer *writer)
{
    struct random *random = writer->random;
    const struct feed *feed = writer->feed;
    size_t size = random_size(random, random_one_in(random, 50) ? 3000 : 24);
    char separator[] = { feed->separator, 0 };
    if (feed->format != DELIMITED) {
        spell_text(random, &writer->text, size, feed->format == MULTISLOT ? " \t" : " \t,");
        return;
    }
    const char *forbidden = writer->is_in_quotes ? "" : separator;
    bool has_quote = random_one_in(random, 8);
    if (has_quote && writer->is_in_quotes) {
        spell_text(random, &writer->text, random_size(random, 40) - 1, forbidden);
        buffer_repeat(&writer->text, "\"\"", random_size(random, 4));
    } else if (has_quote) {
        buffer_add_text(&writer->text, feed->ignores_quotes ? "\"" : "5\"");
    }
    spell_text(random, &writer->text, size - 1, forbidden);
}

static void write_value(struct writer *writer, const struct slot *slot)
{
    bool is_integer = slot->type == SLOT_ID || slot->type == SLOT_INT;
    if (slot->type == SLOT_LOGKEY)
        spell_logkey(writer->random, &writer->text);
    else if (slot->type == SLOT_TEXT || slot->type == SLOT_SKIP || slot->type == SLOT_STRING)
        write_text(writer);
    else if (is_integer && writer->feed->format != MULTISLOT && strays(writer, 10))
        spell_whole_float(writer->random, &writer->text);
    else
        spell_number(writer->random, &writer->text, slot->type);
}

static void write_group(struct writer *writer, const struct slot *slot)
{
    size_t count = choose_count(writer, slot);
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
    if (count == 0)
        spell_in_any_case(writer->random, &writer->text, random_pick(writer->random, missing));
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_char(&writer->text, (char)feed_list_separator(writer->feed, slot));
        write_value(writer, slot);
    }
}

static void write_name(struct writer *writer, const struct slot *slot)
{
    spell_in_any_case(writer->random, &writer->text, slot->name);
    if (slot == &unread_column)
        buffer_printf(&writer->text, "%zu", writer->text.size);
}

static void write_quote(struct writer *writer)
{
    write_padding(writer);
    if (!writer->is_in_quotes)
        return;
    buffer_add_char(&writer->text, '"');
    write_padding(writer);
}

static void write_line(struct writer *writer, void (*write)(struct writer *, const struct slot *))
{
    for (size_t i = 0; i < writer->column_count; i++) {
        if (i)
            buffer_add_char(&writer->text,
                            writer->feed->format == MULTISLOT ? ' ' : writer->feed->separator);
        writer->is_in_quotes =
            writer->quote_odds && random_one_in(writer->random, writer->quote_odds);
        write_quote(writer);
        write(writer, writer->columns[i]);
        write_quote(writer);
        /* They have no text of their own. */
        i += writer->columns[i]->type == SLOT_LOGKEY ? LOGKEY_PARTS : 0;
    }
    write_line_end(writer);
}

static void write_gap(struct writer *writer)
{
    bool is_comma = !feed_has_weights(writer->feed) && strays(writer, 4);
    buffer_add_char(&writer->text, is_comma ? ',' : ' ');
    write_padding(writer);
}

static void write_token(struct writer *writer, const struct slot *slot)
{
    enum format format = writer->feed->format;
    if (slot->has_weights && format == LIBFFM)
        buffer_printf(&writer->text, "%u:", slot->field);
    else if (!slot->has_weights && format != VALUE_SLOT)
        buffer_printf(&writer->text, "%s:", slot->name);
    write_value(writer, slot);
    if (format == VALUE_SLOT)
        buffer_printf(&writer->text, ":%s", slot->name);
    if (!slot->has_weights)
        return;
    buffer_add_char(&writer->text, ':');
    spell_number(writer->random, &writer->text, SLOT_FLOAT);
}

/* The slot of each token of a line, in declared order unless the file is untidy. */
static struct buffer choose_tokens(struct writer *writer)
{
    static const struct slot undeclared[] = {
        [SLOT_VALUE] = { .name = "S0", .type = SLOT_SKIP },
        [VALUE_SLOT] = { .name = "s", .type = SLOT_SKIP },
        [LIBSVM] = { .name = "qid", .type = SLOT_ID },
        [LIBFFM] = { .type = SLOT_ID, .has_weights = true, .field = 1000000 },
    };
    const struct feed *feed = writer->feed;
    struct buffer tokens = { 0 };
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++)
        for (size_t count = slot->leading ? 0 : choose_count(writer, slot); count; count--)
            buffer_add(&tokens, (const void *)&slot, sizeof(const struct slot *));
    const struct slot *ignored = &undeclared[feed->format];
    if (strays(writer, 3) && (feed->format != LIBSVM || feed->slot_count == 2))
        buffer_add(&tokens, (const void *)&ignored, sizeof(const struct slot *));
    return tokens;
}

static void write_keyed_line(struct writer *writer)
{
    const struct feed *feed = writer->feed;
    write_padding(writer);
    size_t start = writer->text.size;
    for (size_t place = 0; feed_leading_slot(feed, place); place++) {
        if (place)
            write_gap(writer);
        write_value(writer, feed_leading_slot(feed, place));
    }
    struct buffer tokens = choose_tokens(writer);
    const struct slot **slots = (const struct slot **)tokens.bytes;
    bool shuffles = strays(writer, 2);
    for (size_t i = 0, count = tokens.size / sizeof(const struct slot *); i < count; i++) {
        size_t chosen = shuffles ? random_between(writer->random, i, count - 1) : i;
        if (writer->text.size > start)
            write_gap(writer);
        write_token(writer, slots[chosen]);
        slots[chosen] = slots[i];
    }
    if (writer->text.size == start)
        buffer_add_char(&writer->text, ',');
    if (feed_has_weights(feed) && strays(writer, 8))
        buffer_add_text(&writer->text, " #7:1 a remark");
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

static size_t used_slots(const struct feed *feed)
{
    size_t count = 0;
    for (size_t i = 0; i < feed->slot_count; i++)
        count += feed->slots[i].type != SLOT_SKIP;
    return count;
}

static void write_preamble(struct writer *writer)
{
    const struct feed *feed = writer->feed;
    if (random_one_in(writer->random, 8))
        buffer_add_text(&writer->text, BYTE_ORDER_MARK);
    while (feed_allows_comments(feed) && strays(writer, 4)) {
        bool is_title =
            feed->has_header && used_slots(feed) > 1 && random_one_in(writer->random, 2);
        buffer_add_text(&writer->text, is_title ? "Clicks" : "# by day, hour; 1:2|\"x");
        write_line_end(writer);
    }
    if (feed->has_header)
        write_line(writer, write_name);
    else if (strays(writer, 3))
        write_line_end(writer);
}

static void write_record(struct writer *writer)
{
    if (feed_is_keyed(writer->feed))
        write_keyed_line(writer);
    else
        write_line(writer, writer->feed->format == MULTISLOT ? write_group : write_cell);
}

void generate_file(struct random *random, struct feed *feed, size_t rows)
{
    struct writer writer = { .random = random, .feed = feed };
    writer.is_untidy = random_one_in(random, 2);
    writer.uses_crlf = random_one_in(random, 3);
    writer.longest_list = random_size(random, rows * feed->slot_count < 200 ? 300 : 12);
    if (feed->format == DELIMITED && !feed->ignores_quotes && random_one_in(random, 2))
        writer.quote_odds = random_size(random, 100);
    choose_columns(&writer);
    write_preamble(&writer);
    /* A keyed pipeline is refused unless some of its slots occur. */
    if (feed_is_keyed(feed) && rows) {
        writer.fills_every_slot = true;
        write_record(&writer);
        writer.fills_every_slot = false;
        rows--;
    }
    feed->preambles[feed->file_count] = writer.text.size;
    while (rows--)
        write_record(&writer);
    while (feed->format == DELIMITED && feed_has_dense_label(feed) && strays(&writer, 4)) {
        buffer_repeat(&writer.text, (char[]){ feed->separator, 0 }, writer.column_count - 1);
        write_line_end(&writer);
    }
    if (writer.text.size && writer.text.bytes[writer.text.size - 1] == '\n')
        writer.text.size -= random_one_in(random, 3);
    feed_add_file(feed, &writer.text);
}
