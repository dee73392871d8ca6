#include "tests/support/record.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define FLOAT_BYTES DIGITS "+-.eE"

enum { LOGKEY_BYTES = 32, SPREADSHEET_DIGITS = 6 };

/* A C string of `text`, if it is not empty and has only bytes of `alphabet`; else NULL. */
static const char *spelled_with(struct record *record, struct span text, const char *alphabet)
{
    memcpy(record->room, text.start, text.size);
    record->room[text.size] = 0;
    return text.size && strspn(record->room, alphabet) == text.size ? record->room : NULL;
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

/* Such as 260.0 or 1.5e3. */
static bool read_whole_float(const char *text, uint64_t *value)
{
    uint64_t bits;
    if (!read_float(text, &bits))
        return false;
    const char *end = text + strcspn(text, "eE"), *point = strchr(text, '.');
    /* The place of the digit in hand: 0 for units, -1 for tenths. */
    double place = (*end ? strtod(end + 1, NULL) : 0) - (point ? (double)(end - point - 1) : 0);
    bool is_padded = place > 0;
    size_t digits = 0;
    for (const char *digit = end - 1; digit >= text + strspn(text, "+-0."); digit--) {
        if (*digit == '.')
            continue;
        if (place++ < 0 && *digit != '0')
            return false;
        digits++;
    }
    long double number = strtold(text, NULL);
    if (fabsl(number) > 0x1p53L || (is_padded && digits >= SPREADSHEET_DIGITS))
        return false;
    *value = (uint64_t)(int64_t)number;
    return true;
}

static bool read_value(struct record *record, enum slot_type type, struct span text,
                       uint64_t *value)
{
    bool is_true = span_equals_in_any_case(text, "true");
    if (type != SLOT_TEXT && type != SLOT_HEX && record->feed->format != MULTISLOT &&
        (is_true || span_equals_in_any_case(text, "false")))
        text = (struct span){ is_true ? "1" : "0", 1 };
    switch (type) {
    case SLOT_TEXT:
        *value = XXH3_64bits(text.start, text.size);
        return true;
    case SLOT_HEX:
        return text.size <= 16 &&
               read_integer(spelled_with(record, text, DIGITS "abcdefABCDEF"), 16, false, value);
    case SLOT_ID:
    case SLOT_INT:
        return read_integer(spelled_with(record, text, DIGITS "+-"), 10, type == SLOT_INT, value) ||
               (record->feed->format != MULTISLOT &&
                read_whole_float(spelled_with(record, text, FLOAT_BYTES), value));
    default:
        return read_float(spelled_with(record, text, FLOAT_BYTES), value);
    }
}

bool record_read_count(struct record *record, struct span text, uint64_t *count)
{
    return read_integer(spelled_with(record, text, DIGITS), 10, false, count);
}

static void add_values(struct record *record, const struct slot *slot, enum slot_type type,
                       struct spans texts)
{
    size_t count = slot_is_dense(slot) ? slot->width : texts.count;
    if (texts.count != count && (texts.count || slot->is_label)) {
        record->faults++;
        return;
    }
    table_begin_cell(record->table, count, type == SLOT_FLOAT || type == SLOT_FLOATS);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        if (texts.count && !read_value(record, type, texts.items[i], &value)) {
            record->faults++;
            record->bad_slot = slot;
            record->bad_value = texts.items[i];
        }
        table_add_value(record->table, value);
    }
}

static void add_string(struct record *record, struct spans texts)
{
    struct span text = texts.count ? texts.items[0] : (struct span){ "", 0 };
    record->faults += texts.count > 1;
    table_add_string(record->table, text.start, text.size);
}

static void add_logkey_parts(struct record *record, struct spans texts)
{
    static const struct {
        size_t first, size;
    } parts[LOGKEY_PARTS] = { { 16, 16 }, { 14, 2 }, { 11, 3 } };
    if (texts.count != 1 || texts.items[0].size < LOGKEY_BYTES) {
        record->faults++;
        return;
    }
    for (size_t i = 0; i < LOGKEY_PARTS; i++) {
        struct span part = { texts.items[0].start + parts[i].first, parts[i].size };
        uint64_t value = 0;
        record->faults += !read_value(record, SLOT_HEX, part, &value);
        table_begin_cell(record->table, 1, false);
        table_add_value(record->table, value);
    }
}

void record_add(struct record *record, const struct slot *slot, struct spans texts)
{
    if (slot_is_string(slot))
        add_string(record, texts);
    else if (slot->type != SLOT_SKIP)
        add_values(record, slot, slot->type, texts);
    if (slot->type == SLOT_LOGKEY)
        add_logkey_parts(record, texts);
}

void record_add_weights(struct record *record, const struct slot *slot, struct spans texts)
{
    add_values(record, slot, SLOT_FLOATS, texts);
}
