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

void feed_add_file(struct feed *feed, const struct buffer *content)
{
    assert_true(feed->file_count < FEED_MAX_FILES);
    const char *name = scratch_format("%s/part-%zu", feed->name, feed->file_count);
    feed->files[feed->file_count++] = scratch_write_bytes(name, content->bytes, content->size);
    feed->bytes += content->size;
}

int feed_list_separator(const struct feed *feed, const struct slot *slot)
{
    if (slot->type == SLOT_TEXT && !slot->is_text_list)
        return -1;
    if (feed->list_separator)
        return feed->list_separator;
    return feed->separator == '|' ? -1 : '|';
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
    static const char *const types[] = { "id", "hex", "text", "float", "int", "floats", "skip" };
    struct buffer slots = { 0 }, labels = { 0 }, extras = { 0 }, lists = { 0 };
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++) {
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

const char *feed_settings(const struct feed *feed)
{
    struct buffer ini = { 0 }, files = { 0 };
    for (size_t i = 0; i < feed->file_count; i++)
        buffer_printf(&files, " %s", feed->files[i] + strlen(scratch_folder()) + 1);
    add_list(&ini, feed, "files", &files);
    add_slot_settings(&ini, feed);
    if (feed->format == MULTISLOT)
        buffer_add_text(&ini, "format = multislot\n");
    else
        buffer_printf(&ini, "format = delimited\nseparator = %s\nheader = %s\n",
                      separator_name(feed->separator), yes_or_no(feed->has_header));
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
    return ini.bytes;
}
