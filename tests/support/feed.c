#include "tests/support/feed.h"

#include <inttypes.h>
#include <string.h>

#include "tests/support/scratch.h"

enum { LONGEST_INLINE_LIST = 400 };

struct feed *feed_create(const char *name, enum format format)
{
    struct feed defaults = { .format = format, .separator = '\t', .batch_size = 64 };
    defaults.slots = scratch_allocate(FEED_MAX_SLOTS * sizeof(struct slot));
    return feed_copy(&defaults, name);
}

struct feed *feed_copy(const struct feed *feed, const char *name)
{
    struct feed *copy = scratch_allocate(sizeof(*copy));
    *copy = *feed;
    copy->name = name;
    return copy;
}

struct slot *feed_add_slot(struct feed *feed, enum slot_type type)
{
    assert_true(feed->slot_count < FEED_MAX_SLOTS);
    const char *name = scratch_format("s%zu", feed->slot_count);
    feed->slots[feed->slot_count] = (struct slot){ .name = name, .type = type, .width = 1 };
    return &feed->slots[feed->slot_count++];
}

static void add_prefix(struct feed *feed, const char *name, enum slot_type type)
{
    struct slot *slot = feed_add_slot(feed, type);
    slot->name = name;
    slot->is_prefix = slot->is_extra = true;
}

void feed_add_prefixes(struct feed *feed, unsigned prefixes)
{
    static const char *const logkey_parts[LOGKEY_PARTS] = { "search_id", "rank", "cmatch" };
    feed->prefixes = prefixes;
    if (prefixes & PREFIX_INS_ID)
        add_prefix(feed, "ins_id", prefixes & PREFIX_LOGKEY ? SLOT_SKIP : SLOT_STRING);
    if (prefixes & PREFIX_CONTENT)
        add_prefix(feed, "content", SLOT_STRING);
    if (!(prefixes & PREFIX_LOGKEY))
        return;
    add_prefix(feed, "ins_id", SLOT_LOGKEY);
    for (size_t i = 0; i < LOGKEY_PARTS; i++)
        add_prefix(feed, logkey_parts[i], SLOT_INT);
}

void feed_add_file(struct feed *feed, const struct buffer *content)
{
    assert_true(feed->file_count < FEED_MAX_FILES);
    const char *name = scratch_format("%s/part-%zu", feed->name, feed->file_count);
    feed->files[feed->file_count++] = scratch_write_bytes(name, content->bytes, content->size);
    feed->bytes += content->size;
}

int feed_list_separator(const struct feed *feed, const struct slot *slot)
{
    if (slot_is_string(slot) || (slot->type == SLOT_TEXT && !slot->is_text_list))
        return -1;
    if (feed->list_separator)
        return feed->list_separator;
    return feed->separator == '|' ? -1 : '|';
}

bool feed_can_hold_list(const struct feed *feed, const struct slot *slot)
{
    if (slot->leading || slot->is_prefix || slot_is_string(slot))
        return false;
    return feed->format != DELIMITED || feed_list_separator(feed, slot) >= 0;
}

bool feed_is_keyed(const struct feed *feed)
{
    return feed->format >= SLOT_VALUE;
}

bool feed_has_weights(const struct feed *feed)
{
    return feed->format >= LIBSVM;
}

bool feed_has_dense_label(const struct feed *feed)
{
    for (size_t i = 0; i < feed->slot_count; i++)
        if (feed->slots[i].is_label && slot_is_dense(&feed->slots[i]))
            return true;
    return false;
}

bool feed_allows_comments(const struct feed *feed)
{
    const struct slot *first = feed_is_keyed(feed) ? feed_leading_slot(feed, 0) : feed->slots;
    bool opens_with_text =
        first && (first->type == SLOT_TEXT || first->type == SLOT_SKIP || slot_is_string(first));
    return feed->has_header || !opens_with_text;
}

const struct slot *feed_leading_slot(const struct feed *feed, size_t place)
{
    for (size_t i = 0; i < feed->slot_count; i++)
        if (feed->slots[i].leading == place + 1)
            return &feed->slots[i];
    return NULL;
}

bool slot_is_string(const struct slot *slot)
{
    return slot->type == SLOT_STRING || slot->type == SLOT_LOGKEY;
}

bool slot_is_dense(const struct slot *slot)
{
    return slot->type == SLOT_FLOAT || slot->type == SLOT_INT;
}

bool slot_is_float(const struct slot *slot)
{
    return slot->type == SLOT_FLOAT || slot->type == SLOT_FLOATS;
}

static const char *separator_name(char separator)
{
    static const char bytes[] = "\t,;| ";
    static const char *const names[] = { "tab", "comma", "semicolon", "bar", "space" };
    return names[strchr(bytes, separator) - bytes];
}

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

static void add_list(struct buffer *ini, const struct feed *feed, const char *key,
                     const struct buffer *items)
{
    if (items->size > LONGEST_INLINE_LIST) {
        const char *name = scratch_format("%s.%s", feed->name, key);
        scratch_write_bytes(name, items->bytes, items->size);
        buffer_printf(ini, "%s = @%s\n", key, name);
    } else if (items->size) {
        buffer_printf(ini, "%s =%s\n", key, items->bytes);
    }
}

static void add_slot_settings(struct buffer *ini, const struct feed *feed)
{
    static const char *const types[] = { "id",  "hex",    "text", "float",
                                         "int", "floats", "skip", "string" };
    struct buffer slots = { 0 }, labels = { 0 }, extras = { 0 }, lists = { 0 };
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++) {
        if (slot->is_prefix)
            continue;
        buffer_printf(&slots, " %s:%s", slot->name, types[slot->type]);
        if (slot->width > 1)
            buffer_printf(&slots, "[%u]", slot->width);
        if (slot->is_label || slot->is_extra)
            buffer_printf(slot->is_label ? &labels : &extras, " %s", slot->name);
        if (slot->is_text_list)
            buffer_printf(&lists, " %s", slot->name);
    }
    add_list(ini, feed, "slots", &slots);
    add_list(ini, feed, "label", &labels);
    add_list(ini, feed, "extra", &extras);
    add_list(ini, feed, "lists", &lists);
}

static void add_format_settings(struct buffer *ini, const struct feed *feed)
{
    static const char *const formats[] = { "multislot",  "delimited", "slot:value",
                                           "value:slot", "libsvm",    "libffm" };
    static const char *const prefix_names[] = { " ins_id", " content", " logkey" };
    buffer_printf(ini, "format = %s\n", formats[feed->format]);
    if (feed->format == DELIMITED)
        buffer_printf(ini, "separator = %s\nheader = %s\nquotes = %s\n",
                      separator_name(feed->separator), yes_or_no(feed->has_header),
                      yes_or_no(!feed->ignores_quotes));
    struct buffer leading = { 0 }, prefixes = { 0 };
    for (size_t place = 0; !feed_has_weights(feed) && feed_leading_slot(feed, place); place++)
        buffer_printf(&leading, " %s", feed_leading_slot(feed, place)->name);
    for (size_t i = 0; i < COUNT_OF(prefix_names); i++)
        if (feed->prefixes & (1U << i))
            buffer_add_text(&prefixes, prefix_names[i]);
    add_list(ini, feed, "leading", &leading);
    add_list(ini, feed, "prefixes", &prefixes);
}

const char *feed_settings(const struct feed *feed)
{
    struct buffer ini = { 0 }, files = { 0 };
    for (size_t i = 0; i < feed->file_count; i++)
        buffer_printf(&files, " %s", feed->files[i] + strlen(scratch_folder()) + 1);
    add_list(&ini, feed, "files", &files);
    add_slot_settings(&ini, feed);
    add_format_settings(&ini, feed);
    if (feed->list_separator)
        buffer_printf(&ini, "list_separator = %s\n", separator_name(feed->list_separator));
    buffer_printf(&ini, "batch_size = %u\nshuffle = %s\ndrop_last = %s\nseed = %" PRIu64 "\n",
                  feed->batch_size, yes_or_no(feed->shuffle), yes_or_no(feed->drop_last),
                  feed->seed);
    if (feed->chunk_size)
        buffer_printf(&ini, "chunk_size = %u\n", feed->chunk_size);
    if (feed->shuffle_window)
        buffer_printf(&ini, "shuffle_window = %u\n", feed->shuffle_window);
    if (feed->split_to)
        buffer_printf(&ini, "split = %u.%09u:%u.%09u\n", feed->split_from / FEED_WHOLE,
                      feed->split_from % FEED_WHOLE, feed->split_to / FEED_WHOLE,
                      feed->split_to % FEED_WHOLE);
    if (feed->splits_at_random)
        buffer_printf(&ini, "split_by = random\nsplit_seed = %" PRIu64 "\n", feed->split_seed);
    if (feed->more_settings)
        buffer_printf(&ini, "%s\n", feed->more_settings);
    return ini.bytes;
}
