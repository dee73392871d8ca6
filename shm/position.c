/*
 * A position's text is "sf1." and then, in URL-safe base 64 without padding, its little-endian
 * fields and their checksum. Users store it, so a change needs a new version beside this one.
 */
#include "shm/position.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_VERSION = 1, MOST_BYTES = 128 + 16 * SF_MOST_STRETCHES };

_Static_assert(MOST_BYTES * 4 / 3 + 16 < SF_POSITION_TEXT_BYTES, "the longest text must fit");

static const char prefix[] = "sf";
static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

const char *sf_identity_difference(const struct sf_identity *a, const struct sf_identity *b)
{
    bool is_of_graph = a->chunk_size == 0;
    /* Causes come first: turning shuffle off also clears the seed. */
    return a->files != b->files             ? (is_of_graph ? "graph" : "files")
           : a->slots != b->slots           ? (is_of_graph ? "walk settings or fanouts" : "slots")
           : a->format != b->format         ? (is_of_graph ? "output settings" : "format")
           : a->split != b->split           ? "split"
           : a->shuffle != b->shuffle       ? "shuffle"
           : a->seed != b->seed             ? "seed"
           : a->chunk_size != b->chunk_size ? "chunk_size"
           : a->shuffle_window != b->shuffle_window ? (is_of_graph ? "graph" : "shuffle_window")
           : a->drop_last != b->drop_last           ? "drop_last"
                                                    : NULL;
}

/* Goes either way, so that one list of fields serves both. */
struct packing {
    bool is_reading;
    size_t length;
    uint8_t bytes[MOST_BYTES];
};

static uint64_t exchange(struct packing *packing, uint64_t value, size_t width)
{
    uint64_t result = 0;
    for (size_t i = 0; i < width; i++, packing->length++) {
        if (!packing->is_reading)
            packing->bytes[packing->length] = (uint8_t)(value >> 8 * i);
        result |= (uint64_t)packing->bytes[packing->length] << 8 * i;
    }
    return result;
}

static void exchange_32(struct packing *packing, uint32_t *field)
{
    *field = (uint32_t)exchange(packing, *field, 4);
}

static void exchange_64(struct packing *packing, uint64_t *field)
{
    *field = exchange(packing, *field, 8);
}

static void exchange_fields(struct packing *packing, struct sf_position *position)
{
    exchange_64(packing, &position->identity.files);
    exchange_64(packing, &position->identity.slots);
    exchange_64(packing, &position->identity.format);
    exchange_64(packing, &position->identity.split);
    exchange_64(packing, &position->identity.seed);
    exchange_32(packing, &position->identity.chunk_size);
    exchange_32(packing, &position->identity.shuffle_window);
    exchange_32(packing, &position->identity.shuffle);
    exchange_32(packing, &position->identity.drop_last);
    exchange_32(packing, &position->world);
    exchange_32(packing, &position->batch_size);
    exchange_64(packing, &position->progress.epoch);
    exchange_64(packing, &position->progress.batch);
    exchange_64(packing, &position->progress.window);
    exchange_64(packing, &position->progress.row);
    position->stretch_count = (uint32_t)exchange(packing, position->stretch_count, 1);
    position->file_count = (uint32_t)exchange(packing, position->file_count, 3);
    if (position->stretch_count > SF_MOST_STRETCHES)
        position->stretch_count = SF_MOST_STRETCHES;
    for (uint32_t i = 0; i < position->stretch_count; i++) {
        exchange_32(packing, &position->stretches[i].world);
        exchange_32(packing, &position->stretches[i].batch_size);
        exchange_64(packing, &position->stretches[i].steps);
    }
}

/* FNV-1a. */
static uint64_t checksum(const struct packing *packing)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < packing->length; i++)
        sum = (sum ^ packing->bytes[i]) * 0x100000001b3;
    return sum;
}

void sf_position_to_text(const struct sf_position *position, char text[SF_POSITION_TEXT_BYTES])
{
    struct sf_position fields = *position;
    struct packing packing = { 0 };
    exchange_fields(&packing, &fields);
    exchange(&packing, checksum(&packing), 8);

    text += sprintf(text, "%s%d.", prefix, TEXT_VERSION);
    for (size_t bit = 0; bit < 8 * packing.length; bit += 6) {
        unsigned pair = (unsigned)packing.bytes[bit / 8] << 8 | packing.bytes[bit / 8 + 1];
        *text++ = digits[pair >> (10 - bit % 8) & 63];
    }
    *text = '\0';
}

static void read_digits(const char *text, struct packing *packing)
{
    size_t count = strspn(text, digits);
    for (size_t bit = 0; bit < 6 * count && bit / 8 + 1 < MOST_BYTES; bit += 6) {
        unsigned pair = (unsigned)(strchr(digits, text[bit / 6]) - digits) << (10 - bit % 8);
        packing->bytes[bit / 8] |= (uint8_t)(pair >> 8);
        packing->bytes[bit / 8 + 1] |= (uint8_t)pair;
    }
}

int sf_position_from_text(const char *text, struct sf_position *out, struct sf_error *err)
{
    bool has_prefix = strncmp(text, prefix, strlen(prefix)) == 0;
    const char *version = has_prefix ? text + strlen(prefix) : "";
    size_t version_digits = strspn(version, "0123456789");
    if (version_digits == 0 || version_digits > 9 || version[version_digits] != '.')
        return sf_fail(err, -EINVAL, "\"%s\" is not a slotfeed position",
                       sf_excerpt(text, strlen(text)).text);
    if (strtol(version, NULL, 10) != TEXT_VERSION)
        return sf_fail(err, -EINVAL,
                       "the position has version %.*s, but slotfeed " SF_VERSION
                       " reads version %d; use the slotfeed that saved it, or a later one",
                       (int)version_digits, version, TEXT_VERSION);

    struct packing packing = { .is_reading = true };
    struct sf_position position = { 0 };
    read_digits(version + version_digits + 1, &packing);
    exchange_fields(&packing, &position);
    /* Writing it again tests the checksum, the length and every character at once. */
    char rewritten[SF_POSITION_TEXT_BYTES];
    sf_position_to_text(&position, rewritten);
    if (strcmp(text, rewritten) != 0)
        return sf_fail(err, -EINVAL, "the position is damaged: it was changed or cut short");
    *out = position;
    return 0;
}
