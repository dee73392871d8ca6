#include "producer/parquet/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "kernels/parse/token.h"

enum { UNIX_JULIAN_DAY = 2440588, DAY_SECONDS = 86400, MOST_DECIMAL_BYTES = 32, MOST_SCALE = 76 };

static bool is_float_slot(struct sf_column column)
{
    return column.type == SF_SLOT_FLOAT || column.type == SF_SLOT_FLOATS;
}

static bool is_text_slot(struct sf_column column)
{
    return column.type == SF_SLOT_TEXT || sf_is_string(column);
}

SF_SHARED struct sf_bytes trimmed(struct sf_bytes bytes)
{
    struct sf_token token = sf_trim(bytes.at, (struct sf_token){ 0, bytes.length });
    return (struct sf_bytes){ token.end - token.begin, bytes.at + token.begin };
}

struct sf_bytes sf_bytes_trimmed(struct sf_bytes bytes)
{
    return trimmed(bytes);
}

SF_SHARED struct sf_bytes bytes_at(struct sf_leaf leaf, const void *values, size_t index)
{
    if (leaf.storage == SF_STORED_BYTES)
        return ((const struct sf_bytes *)values)[index];
    return (struct sf_bytes){ (uint32_t)leaf.fixed_bytes, ((const uint8_t *const *)values)[index] };
}

/* An unsigned one of 64 bits keeps its bits. */
SF_SHARED int64_t integer_at(struct sf_leaf leaf, const void *values, uint32_t index)
{
    if (leaf.storage == SF_STORED_INT64)
        return ((const int64_t *)values)[index];
    if (leaf.storage == SF_STORED_BOOL)
        return ((const uint8_t *)values)[index];
    return leaf.meaning == SF_MEANS_UNSIGNED ? (int64_t)((const uint32_t *)values)[index]
                                             : (int64_t)((const int32_t *)values)[index];
}

static double from_half(const uint8_t *bytes)
{
    int exponent = bytes[1] >> 2 & 31;
    int fraction = (bytes[1] & 3) << 8 | bytes[0];
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                                 : fraction * 0x1p-24;
    return bytes[1] >> 7 ? -size : size;
}

SF_SHARED double float_at(struct sf_leaf leaf, const void *values, size_t index)
{
    return leaf.storage == SF_STORED_DOUBLE  ? ((const double *)values)[index]
           : leaf.storage == SF_STORED_FLOAT ? ((const float *)values)[index]
                                             : from_half(bytes_at(leaf, values, index).at);
}

/* In the slot's unit, rounded down. */
static __int128 time_at(const struct sf_binding *binding, const void *values, uint32_t index)
{
    static const int64_t thousands[] = { 1, 1000, 1000000, 1000000000 };
    __int128 ticks;
    if (binding->leaf.storage == SF_STORED_INT96) {
        const uint8_t *own = (const uint8_t *)values + 12 * (size_t)index;
        int32_t day;
        memcpy(&day, own + 8, sizeof day);
        ticks =
            ((__int128)day - UNIX_JULIAN_DAY) * DAY_SECONDS * thousands[3] + (int64_t)sf_load8(own);
    } else {
        ticks = integer_at(binding->leaf, values, index);
    }
    int finer = (binding->time_scale - binding->leaf.scale) / 3;
    if (finer >= 0)
        return ticks * thousands[finer];
    return (ticks < 0 ? ticks - thousands[-finer] + 1 : ticks) / thousands[-finer];
}

/* Two's complement, lowest limb first. False if it is wider than any writer's. */
static bool decimal_at(struct sf_leaf leaf, const void *values, uint32_t index,
                       uint32_t limbs[MOST_DECIMAL_BYTES / 4])
{
    if (leaf.storage < SF_STORED_BYTES) {
        int64_t value = integer_at(leaf, values, index);
        memset(limbs, value < 0 ? 0xff : 0, MOST_DECIMAL_BYTES);
        memcpy(limbs, &value, sizeof value);
        return true;
    }
    struct sf_bytes bytes = bytes_at(leaf, values, index);
    if (bytes.length - 1 >= MOST_DECIMAL_BYTES)
        return false;
    memset(limbs, bytes.at[0] >> 7 ? 0xff : 0, MOST_DECIMAL_BYTES);
    for (uint32_t i = 0; i < bytes.length; i++)
        ((uint8_t *)limbs)[i] = bytes.at[bytes.length - 1 - i];
    return true;
}

static struct sf_bytes spell_decimal(struct sf_leaf leaf, const void *values, uint32_t index,
                                     struct sf_spelling *room)
{
    uint32_t limbs[MOST_DECIMAL_BYTES / 4];
    size_t used = SF_COUNT_OF(limbs);
    char *const end = room->text + sizeof room->text - SF_TEXT_PADDING;
    char *at = end;
    if (!decimal_at(leaf, values, index, limbs))
        return (struct sf_bytes){ 8, memcpy(room->text, "too long", 9) };
    bool is_negative = limbs[used - 1] >> 31;
    for (uint32_t i = 0, carry = 1; is_negative && i < used; carry &= !limbs[i++])
        limbs[i] = ~limbs[i] + carry;
    for (int32_t digit = 0;; digit++) {
        while (used > 0 && !limbs[used - 1])
            used--;
        if (!used && digit > leaf.scale)
            break;
        if (digit > 0 && digit == leaf.scale)
            *--at = '.';
        uint64_t rest = 0;
        for (size_t i = used; i-- > 0; rest %= 10) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / 10);
        }
        *--at = (char)('0' + rest);
    }
    if (is_negative)
        *--at = '-';
    return (struct sf_bytes){ (uint32_t)(end - at), (const uint8_t *)at };
}

static int spell_uuid(const uint8_t *bytes, char *to)
{
    char *at = to;
    for (int i = 0; i < 16; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            *at++ = '-';
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return (int)(at - to);
}

static int spell_time(__int128 ticks, char *to)
{
    return ticks == (int64_t)ticks ? sprintf(to, "%" PRId64, (int64_t)ticks)
                                   : sprintf(to, "%g", (double)ticks);
}

static int spell_date(int64_t days, char *to)
{
    struct tm date;
    gmtime_r(&(time_t){ days * DAY_SECONDS }, &date);
    return sprintf(to, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

struct sf_bytes sf_spell_value(const struct sf_binding *binding, const void *values, uint32_t index,
                               struct sf_spelling *room)
{
    const struct sf_leaf leaf = binding->leaf;
    char *to = room->text;
    int length = 0;
    switch (leaf.meaning) {
    case SF_MEANS_STRING:
        return trimmed(bytes_at(leaf, values, index));
    case SF_MEANS_BINARY:
        return bytes_at(leaf, values, index);
    case SF_MEANS_DECIMAL:
        return spell_decimal(leaf, values, index, room);
    case SF_MEANS_TRUTH:
        length = sprintf(to, "%s", integer_at(leaf, values, index) ? "true" : "false");
        break;
    case SF_MEANS_SIGNED:
        length = sprintf(to, "%" PRId64, integer_at(leaf, values, index));
        break;
    case SF_MEANS_UNSIGNED:
        length = sprintf(to, "%" PRIu64, (uint64_t)integer_at(leaf, values, index));
        break;
    case SF_MEANS_FLOAT:
        length = sprintf(to, "%.*g", leaf.storage == SF_STORED_DOUBLE ? 17 : 9,
                         float_at(leaf, values, index));
        break;
    case SF_MEANS_DATE:
        length = spell_date(integer_at(leaf, values, index), to);
        break;
    case SF_MEANS_TIME:
        length = spell_time(time_at(binding, values, index), to);
        break;
    case SF_MEANS_UUID:
        length = spell_uuid(bytes_at(leaf, values, index).at, to);
        break;
    default:
        break;
    }
    return (struct sf_bytes){ (uint32_t)length, (const uint8_t *)to };
}

SF_SHARED bool convert_item(struct sf_column column, struct sf_bytes item, uint64_t *word)
{
    column.flags |= SF_COLUMN_LOOSE;
    return sf_convert(column, item.at, (struct sf_token){ 0, item.length }, word);
}

bool sf_convert_item(const struct sf_binding *binding, struct sf_bytes item, uint64_t *word)
{
    return convert_item(binding->column, item, word);
}

SF_SHARED uint8_t convert_text(const struct sf_binding *binding, struct sf_column column,
                               struct sf_bytes text, uint64_t *word)
{
    if (text.length == 0 && !(column.type == SF_SLOT_TEXT && binding->leaf.item_level))
        return SF_NO_VALUE;
    if (sf_is_string(column) || (column.type == SF_SLOT_TEXT && binding->list_separator))
        return SF_UNCONVERTED;
    if (convert_item(column, text, word))
        return SF_CONVERTED;
    return sf_spells_missing(text.at, (struct sf_token){ 0, text.length }) ? SF_NO_VALUE
                                                                           : SF_UNCONVERTED;
}

static __attribute__((noinline)) uint8_t convert_string(const struct sf_binding *binding,
                                                        struct sf_bytes text, uint64_t *word)
{
    return convert_text(binding, binding->column, trimmed(text), word);
}

static void convert_hex(const struct sf_binding *binding, const struct sf_bytes *values,
                        uint32_t count, uint64_t *restrict words, uint8_t *restrict conversions)
{
    memset(conversions, SF_CONVERTED, count);
    for (uint32_t i = 0; i < count; i++) {
        struct sf_bytes text = values[i];
        if (!sf_parse_hex(text.at, text.length, &words[i]))
            conversions[i] = convert_string(binding, text, &words[i]);
    }
}

static void hash_strings(const struct sf_binding *binding, const struct sf_bytes *values,
                         uint32_t count, uint64_t *restrict words, uint8_t *restrict conversions)
{
    memset(conversions, SF_CONVERTED, count);
    for (uint32_t i = 0; i < count; i++) {
        struct sf_bytes text = values[i];
        if (text.length > 0 && text.at[0] > ' ' && text.at[text.length - 1] > ' ')
            words[i] = sf_hash_text(text.at, text.length);
        else
            conversions[i] = convert_string(binding, text, &words[i]);
    }
}

static void convert_spellings(const struct sf_binding *binding, const void *values, uint32_t count,
                              uint64_t *words, uint8_t *conversions)
{
    struct sf_spelling room = { "" };
    bool drops_zeros = binding->leaf.meaning == SF_MEANS_DECIMAL && binding->leaf.scale > 0 &&
                       !is_text_slot(binding->column);
    for (uint32_t i = 0; i < count; i++) {
        struct sf_bytes text = sf_spell_value(binding, values, i, &room);
        /* A decimal is exact, so unlike a float it may be a whole number of any size. */
        while (drops_zeros && text.at[text.length - 1] == '0')
            text.length--;
        text.length -= drops_zeros && text.at[text.length - 1] == '.';
        conversions[i] = convert_text(binding, binding->column, text, &words[i]);
    }
}

static void convert_integers(const struct sf_binding *binding, const void *values, uint32_t count,
                             uint64_t *restrict words, uint8_t *restrict conversions)
{
    const struct sf_leaf leaf = binding->leaf;
    bool is_unsigned = leaf.meaning == SF_MEANS_UNSIGNED;
    for (uint32_t i = 0; i < count; i++)
        words[i] = (uint64_t)integer_at(leaf, values, i);
    memset(conversions, SF_CONVERTED, count);
    if (is_float_slot(binding->column))
        for (uint32_t i = 0; i < count; i++)
            words[i] = sf_float_bits(is_unsigned ? (float)words[i] : (float)(int64_t)words[i]);
    else if (is_unsigned && binding->column.type == SF_SLOT_INT)
        for (uint32_t i = 0; i < count; i++)
            conversions[i] = words[i] > INT64_MAX ? SF_UNCONVERTED : SF_CONVERTED;
}

/* Inlined for each storage, so that its loop can take several values at once. */
SF_SHARED void round_floats(struct sf_leaf leaf, enum sf_storage storage, const void *values,
                            uint32_t count, uint64_t *restrict words, uint8_t *restrict conversions)
{
    leaf.storage = storage;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = sf_float_bits((float)float_at(leaf, values, i));
        uint32_t size = bits & INT32_MAX;
        words[i] = bits;
        conversions[i] = size < SF_FLOAT_INFINITY_BITS   ? SF_CONVERTED
                         : size > SF_FLOAT_INFINITY_BITS ? SF_NO_VALUE
                                                         : SF_UNCONVERTED;
    }
}

static void convert_floats(const struct sf_binding *binding, const void *values, uint32_t count,
                           uint64_t *restrict words, uint8_t *restrict conversions)
{
    const struct sf_leaf leaf = binding->leaf;
    if (leaf.storage == SF_STORED_FLOAT)
        round_floats(leaf, SF_STORED_FLOAT, values, count, words, conversions);
    else if (leaf.storage == SF_STORED_DOUBLE)
        round_floats(leaf, SF_STORED_DOUBLE, values, count, words, conversions);
    else
        round_floats(leaf, SF_STORED_FIXED, values, count, words, conversions);
}

static void convert_whole_floats(const struct sf_binding *binding, const void *values,
                                 uint32_t count, uint64_t *restrict words,
                                 uint8_t *restrict conversions)
{
    const struct sf_leaf leaf = binding->leaf;
    /* From here on, a whole number may have been rounded when it was saved. */
    double exact = leaf.storage == SF_STORED_DOUBLE  ? 0x1p53
                   : leaf.storage == SF_STORED_FLOAT ? 0x1p24
                                                     : 0x1p11;
    for (uint32_t i = 0; i < count; i++) {
        double value = float_at(leaf, values, i);
        bool fits = fabs(value) < exact && value == trunc(value);
        words[i] = (uint64_t)(int64_t)(fits ? value : 0);
        conversions[i] = fits ? SF_CONVERTED : isnan(value) ? SF_NO_VALUE : SF_UNCONVERTED;
    }
}

static void convert_times(const struct sf_binding *binding, const void *values, uint32_t count,
                          uint64_t *words, uint8_t *conversions)
{
    for (uint32_t i = 0; i < count; i++) {
        __int128 ticks = time_at(binding, values, i);
        words[i] =
            is_float_slot(binding->column) ? sf_float_bits((float)(int64_t)ticks) : (uint64_t)ticks;
        conversions[i] = ticks == (int64_t)ticks ? SF_CONVERTED : SF_UNCONVERTED;
    }
}

SF_FOR_EACH_PROCESSOR __attribute__((flatten)) static void convert(const struct sf_binding *binding,
                                                                   const void *values,
                                                                   uint32_t count, uint64_t *words,
                                                                   uint8_t *conversions)
{
    enum sf_meaning meaning = binding->leaf.meaning;
    enum sf_slot_type type = binding->column.type;
    bool is_integer = meaning == SF_MEANS_TRUTH || meaning == SF_MEANS_SIGNED ||
                      meaning == SF_MEANS_UNSIGNED || meaning == SF_MEANS_DATE ||
                      (meaning == SF_MEANS_DECIMAL && binding->leaf.scale == 0 &&
                       binding->leaf.storage < SF_STORED_BYTES);
    if (meaning == SF_MEANS_STRING && type == SF_SLOT_TEXT && !binding->list_separator)
        hash_strings(binding, values, count, words, conversions);
    else if (meaning == SF_MEANS_STRING && type == SF_SLOT_HEX)
        convert_hex(binding, values, count, words, conversions);
    else if (is_integer && !is_text_slot(binding->column))
        convert_integers(binding, values, count, words, conversions);
    else if (meaning == SF_MEANS_FLOAT && !is_float_slot(binding->column))
        convert_whole_floats(binding, values, count, words, conversions);
    else if (meaning == SF_MEANS_FLOAT)
        convert_floats(binding, values, count, words, conversions);
    else if (meaning == SF_MEANS_TIME)
        convert_times(binding, values, count, words, conversions);
    else
        convert_spellings(binding, values, count, words, conversions);
}

void sf_convert_values(const struct sf_binding *binding, const void *values, uint32_t count,
                       uint64_t *words, uint8_t *conversions)
{
    convert(binding, values, count, words, conversions);
}

const char *sf_leaf_wants_other_type(struct sf_leaf leaf, enum sf_slot_type type)
{
    bool is_text = is_text_slot((struct sf_column){ .type = type });
    if (leaf.meaning == SF_MEANS_OTHER || leaf.scale < 0 || leaf.scale > MOST_SCALE)
        return "skip";
    if (type == SF_SLOT_SKIP)
        return NULL;
    if (type == SF_SLOT_STRING && leaf.item_level)
        return "a type that takes lists, such as text";
    switch (leaf.meaning) {
    case SF_MEANS_NOTHING:
    case SF_MEANS_STRING:
    case SF_MEANS_BINARY:
        return NULL;
    case SF_MEANS_UUID:
        return is_text ? NULL : "text or string";
    case SF_MEANS_FLOAT:
    case SF_MEANS_TIME:
        return is_text || type == SF_SLOT_HEX ? "float, floats, int or id" : NULL;
    default:
        return type == SF_SLOT_HEX ? "id" : NULL;
    }
}

struct sf_excerpt sf_leaf_described(struct sf_leaf leaf)
{
    static const char *const words[] = {
        [SF_MEANS_NOTHING] = "nulls",   [SF_MEANS_TRUTH] = "booleans",
        [SF_MEANS_SIGNED] = "integers", [SF_MEANS_UNSIGNED] = "integers",
        [SF_MEANS_FLOAT] = "floats",    [SF_MEANS_DECIMAL] = "decimals",
        [SF_MEANS_DATE] = "dates",      [SF_MEANS_TIME] = "times",
        [SF_MEANS_STRING] = "strings",  [SF_MEANS_BINARY] = "binary values",
        [SF_MEANS_UUID] = "UUIDs",      [SF_MEANS_OTHER] = "values of a type that cannot be read",
    };
    struct sf_excerpt described;
    snprintf(described.text, sizeof described.text, "%s%s", leaf.item_level ? "lists of " : "",
             words[leaf.meaning]);
    return described;
}
