#include "tests/support/generate.h"

#include "tests/support/scratch.h"

enum { MOST_CELLS = 6000, MOST_CHUNKS = 1500, MOST_BATCHES = 40, MOST_STRINGS = 8 };

static const char separators[] = { '\t', ',', ';', '|', ' ' };

static void choose_layout(struct random *random, struct feed *feed)
{
    feed->separator = random_pick(random, separators);
    feed->has_header = random_one_in(random, 2);
    feed->ignores_quotes = random_one_in(random, 5);
    char list_separator = random_pick(random, separators);
    if (list_separator != feed->separator && random_one_in(random, 2))
        feed->list_separator = list_separator;
}

/* At any place among those that lead already. */
static void make_leading(struct random *random, struct feed *feed, struct slot *slot)
{
    uint32_t count = 0;
    while (feed_leading_slot(feed, count))
        count++;
    uint32_t place = (uint32_t)random_between(random, 1, count + 1);
    for (struct slot *other = feed->slots; other < slot; other++)
        other->leading += other->leading >= place;
    slot->leading = place;
}

/* A label that is dense always has a value, which makes its line a record. */
static void add_slot(struct random *random, struct feed *feed, bool is_dense_label)
{
    enum slot_type type = is_dense_label
                              ? (enum slot_type)random_between(random, SLOT_FLOAT, SLOT_INT)
                              : (enum slot_type)random_below(random, SLOT_SKIP + 1);
    bool is_early = feed->slot_count < MOST_STRINGS;
    if (!is_dense_label && is_early && random_one_in(random, 8))
        type = SLOT_STRING;
    struct slot *slot = feed_add_slot(feed, type);
    if (feed_is_keyed(feed) && is_early && (type == SLOT_STRING || random_one_in(random, 4)))
        make_leading(random, feed, slot);
    slot->is_extra = type == SLOT_STRING;
    if (type == SLOT_SKIP || type == SLOT_STRING)
        return;
    slot->is_label = is_dense_label || random_one_in(random, 12);
    slot->is_extra = !slot->is_label && random_one_in(random, 8);
    if (slot_is_dense(slot) && feed_can_hold_list(feed, slot) && random_one_in(random, 3))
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
        const struct slot *added = &feed->slots[feed->slot_count - 1];
        has_output |= added->type != SLOT_SKIP && !added->leading;
    }
}

static void choose_weighted_slots(struct random *random, struct feed *feed)
{
    struct slot *label = feed_add_slot(feed, random_one_in(random, 2) ? SLOT_FLOAT : SLOT_INT);
    label->is_label = true;
    label->leading = 1;
    bool is_numbered = feed->format == LIBFFM && random_one_in(random, 2);
    size_t count = feed->format == LIBFFM ? random_size(random, 70) : 1;
    for (uint32_t i = 0; i < count; i++) {
        struct slot *slot = feed_add_slot(feed, SLOT_ID);
        slot->has_weights = true;
        slot->is_extra = random_one_in(random, 8);
        slot->field = is_numbered ? (i * 37 + 5) % 101 : i;
        if (is_numbered)
            slot->name = scratch_format("%u", slot->field);
    }
    if (feed->format == LIBSVM && random_one_in(random, 2))
        feed_add_slot(feed, SLOT_INT)->name = "qid";
}

struct feed *generate_feed(struct random *random, const char *name)
{
    static const enum format formats[] = { MULTISLOT, MULTISLOT,  DELIMITED,  DELIMITED, DELIMITED,
                                           DELIMITED, SLOT_VALUE, VALUE_SLOT, LIBSVM,    LIBFFM };
    struct feed *feed = feed_create(name, random_pick(random, formats));
    if (feed->format == MULTISLOT && random_one_in(random, 3))
        feed_add_prefixes(feed, (unsigned)random_between(random, 1, ALL_PREFIXES));
    if (feed->format == DELIMITED)
        choose_layout(random, feed);
    (feed_has_weights(feed) ? choose_weighted_slots : choose_slots)(random, feed);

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
