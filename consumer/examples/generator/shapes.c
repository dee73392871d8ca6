/* Every put_ function writes a cell and its separator; end_line turns the last into a newline. */
#include "consumer/examples/generator/shapes.h"

#include <endian.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/sizes.h"

static uint32_t draw_between(uint64_t *random, uint32_t low, uint32_t high)
{
    return low + (uint32_t)((draw(random) >> 32) * (high - low + 1) >> 32);
}

static bool draw_chance(uint64_t *random, uint32_t percent)
{
    return draw_between(random, 0, 99) < percent;
}

/* Every width is equally likely, so small values are common, as in Zipf's law. */
static uint64_t draw_skewed(uint64_t *random, uint32_t min_bits, uint32_t max_bits)
{
    uint32_t bits = draw_between(random, min_bits, max_bits);
    return draw(random) >> (64 - bits);
}

static void write_digits(char *out, uint64_t value, int digits)
{
    for (int place = digits - 1; place >= 0; place--, value /= 10)
        out[place] = (char)('0' + value % 10);
}

static char *put_hex8(char *out, uint64_t random_bits, char separator)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t nibbles = random_bits & 15 * each_byte;
    uint64_t is_letter = (nibbles + 6 * each_byte) >> 4 & each_byte;
    uint64_t text = htole64(nibbles + '0' * each_byte + is_letter * ('a' - '0' - 10));
    memcpy(out, &text, sizeof text);
    out[sizeof text] = separator;
    return out + sizeof text + 1;
}

static char *put_coin(char *out, uint64_t *random, char separator)
{
    return put_decimal(out, draw(random) & 1, separator);
}

static char *end_line(char *out)
{
    out[-1] = '\n';
    return out;
}

struct click_column {
    uint8_t empty_percent, negative_percent, min_bits, max_bits;
};

/* Gaps, lengths and numbers of distinct ids follow Criteo's display advertising logs. */
static const struct click_column count_columns[] = {
    { 42, 0, 1, 5 }, { 0, 12, 1, 10 }, { 20, 0, 2, 7 }, { 19, 0, 2, 5 }, { 1, 0, 6, 18 },
    { 22, 0, 3, 9 }, { 5, 0, 1, 7 },   { 0, 0, 3, 6 },  { 5, 0, 3, 10 }, { 42, 0, 1, 2 },
    { 5, 0, 1, 4 },  { 77, 0, 1, 3 },  { 19, 0, 2, 6 },
};
static const struct click_column id_columns[] = {
    { 0, 0, 1, 10 },  { 0, 0, 3, 9 },  { 4, 0, 4, 23 }, { 4, 0, 4, 21 },  { 0, 0, 1, 8 },
    { 9, 0, 1, 4 },   { 0, 0, 6, 14 }, { 0, 0, 1, 9 },  { 0, 0, 1, 2 },   { 0, 0, 3, 16 },
    { 0, 0, 5, 12 },  { 4, 0, 4, 23 }, { 0, 0, 5, 12 }, { 0, 0, 1, 5 },   { 0, 0, 5, 14 },
    { 4, 0, 4, 22 },  { 0, 0, 1, 3 },  { 0, 0, 4, 12 }, { 44, 0, 1, 11 }, { 44, 0, 1, 2 },
    { 4, 0, 4, 23 },  { 75, 0, 1, 4 }, { 0, 0, 1, 4 },  { 4, 0, 3, 18 },  { 44, 0, 1, 6 },
    { 44, 0, 3, 17 },
};

/* The label is drawn from a hidden logistic model of the row, which a trainer can recover. */
static char *write_clicks(char *out, uint64_t *random)
{
    char *label = out;
    out = put_decimal(out, 0, '\t');
    float logit = -2.7F;
    for (size_t i = 0; i < SF_COUNT_OF(count_columns); i++) {
        const struct click_column *column = &count_columns[i];
        if (draw_chance(random, column->empty_percent)) {
            *out++ = '\t';
        } else if (draw_chance(random, column->negative_percent)) {
            *out++ = '-';
            out = put_decimal(out, draw_between(random, 1, 2), '\t');
        } else {
            uint64_t count = draw_skewed(random, column->min_bits, column->max_bits);
            logit += (i % 2 ? -0.1F : 0.1F) * (float)(63 - __builtin_clzll(count + 1));
            out = put_decimal(out, count, '\t');
        }
    }
    for (size_t i = 0; i < SF_COUNT_OF(id_columns); i++) {
        const struct click_column *column = &id_columns[i];
        if (draw_chance(random, column->empty_percent)) {
            *out++ = '\t';
            continue;
        }
        uint64_t rank = draw_skewed(random, column->min_bits, column->max_bits);
        uint64_t id = scramble((i + 1) << 32 | rank);
        logit += ((float)(id >> 60) - 7.5F) / 12;
        out = put_hex8(out, id, '\t');
    }
    *label = draw_chance(random, (uint32_t)(100 / (1 + expf(-logit)))) ? '1' : '0';
    return end_line(out);
}

static char *put_id_group(char *out, uint64_t *random, uint32_t count, uint32_t max_bits)
{
    out = put_decimal(out, count, ' ');
    for (uint32_t i = 0; i < count; i++)
        out = put_decimal(out, draw_skewed(random, 4, max_bits), ' ');
    return out;
}

static char *put_show_and_click(char *out, uint64_t *random)
{
    return put_coin(stpcpy(out, "1 1 1 "), random, ' ');
}

static char *write_hundred_slots(char *out, uint64_t *random, uint32_t max_bits)
{
    out = put_show_and_click(out, random);
    for (int slot = 0; slot < 100; slot++)
        out = put_id_group(out, random, draw_between(random, 1, 15), max_bits);
    return end_line(out);
}

static char *write_multislot(char *out, uint64_t *random)
{
    return write_hundred_slots(out, random, 64);
}

static char *write_short_ids(char *out, uint64_t *random)
{
    return write_hundred_slots(out, random, 20);
}

static char *write_tiny(char *out, uint64_t *random)
{
    out = put_coin(out, random, '\t');
    return put_decimal(out, draw_between(random, 1000000, 9999999), '\n');
}

/* A label, small numbers up to the middle, and then ids. */
static char *write_columns(char *out, uint64_t *random, int columns, uint32_t empty_percent)
{
    out = put_coin(out, random, '\t');
    for (int slot = 1; slot < columns; slot++) {
        if (empty_percent && draw_chance(random, empty_percent))
            *out++ = '\t';
        else
            out = put_decimal(out, draw_skewed(random, 1, slot < columns / 2 ? 10 : 32), '\t');
    }
    return end_line(out);
}

static char *write_wide(char *out, uint64_t *random)
{
    return write_columns(out, random, 5000, 0);
}

static char *write_3000_slots(char *out, uint64_t *random)
{
    return write_columns(out, random, 3000, 0);
}

static char *write_mostly_empty(char *out, uint64_t *random)
{
    return write_columns(out, random, 300, 97);
}

static char *write_three_slots(char *out, uint64_t *random)
{
    out = put_decimal(put_coin(out, random, '\t'), draw_skewed(random, 1, 24), '\t');
    return put_decimal(out, draw_skewed(random, 1, 20), '\n');
}

static char *write_lists(char *out, uint64_t *random)
{
    out = put_coin(out, random, '\t');
    for (int i = 0; i < 10000; i++)
        out = put_decimal(out, draw_skewed(random, 4, 24), '|');
    return end_line(out);
}

static char *write_hot_key(char *out, uint64_t *random)
{
    out = put_coin(out, random, '\t');
    for (int slot = 0; slot < 26; slot++)
        out = put_decimal(out, draw_chance(random, 99) ? 1234567 : draw(random) >> 40, '\t');
    return end_line(out);
}

static char *write_long(char *out, uint64_t *random)
{
    out = put_show_and_click(out, random);
    return end_line(put_id_group(out, random, draw_between(random, 50000, 150000), 64));
}

static char *write_floats(char *out, uint64_t *random)
{
    enum { DECIMALS = 16 };
    out = put_coin(out, random, '\t');
    for (int column = 0; column < 32; column++) {
        if (draw_chance(random, 50))
            *out++ = '-';
        out = put_decimal(out, draw_between(random, 1, 9), '.');
        write_digits(out, draw(random), DECIMALS);
        out += DECIMALS;
        if (draw_chance(random, 25))
            out = put_decimal(stpcpy(out, "e-"), draw_between(random, 1, 12), '\t');
        else
            *out++ = '\t';
    }
    return end_line(out);
}

static char *write_text(char *out, uint64_t *random)
{
    out = put_coin(out, random, '\t');
    for (uint32_t column = 1; column <= 8; column++) {
        for (uint32_t words = draw_between(random, 1, column); words > 0; words--) {
            uint64_t letters = scramble(1 + draw_skewed(random, 4, 16));
            for (uint32_t length = 3 + (letters >> 61); length > 0; length--, letters /= 26)
                *out++ = (char)('a' + letters % 26);
            *out++ = ' ';
        }
        out[-1] = '\t';
    }
    return end_line(out);
}

/* The click log as a spreadsheet saves it when told to quote every cell. */
static char *write_quoted(char *out, uint64_t *random)
{
    enum { LONGEST_CLICK_BYTES = 1024 };
    char plain[LONGEST_CLICK_BYTES];
    write_clicks(plain, random);
    *out++ = '"';
    for (const char *byte = plain; *byte != '\n'; byte++) {
        if (*byte == '\t')
            out = stpcpy(out, "\",\"");
        else
            *out++ = *byte;
    }
    return stpcpy(out, "\"\n");
}

static char *put_fraction(char *out, uint64_t *random, int decimals)
{
    out = stpcpy(out, "0.");
    write_digits(out, draw(random), decimals);
    out[decimals] = ' ';
    return out + decimals + 1;
}

static char *write_slot_value(char *out, uint64_t *random)
{
    out = put_coin(stpcpy(out, "click:"), random, ' ');
    for (size_t i = 0; i < SF_COUNT_OF(count_columns); i++)
        out = put_fraction(stpcpy(out, "dense_feature:"), random, (int)draw_between(random, 1, 12));
    for (size_t slot = 1; slot <= SF_COUNT_OF(id_columns); slot++)
        out = put_decimal(put_decimal(out, slot, ':'), draw_between(random, 0, 1000000), ' ');
    return end_line(out);
}

static char *write_value_slot(char *out, uint64_t *random)
{
    out = stpcpy(put_coin(out, random, ':'), "1 ");
    for (uint32_t slot = 2; slot <= 301; slot++)
        for (uint32_t count = draw_between(random, 0, 3); count > 0; count--)
            out = put_decimal(put_decimal(out, draw(random), ':'), slot, ' ');
    return end_line(out);
}

static char *write_libsvm(char *out, uint64_t *random)
{
    out = put_coin(out, random, ' ');
    for (uint32_t count = draw_between(random, 20, 60), index = 0; count > 0; count--) {
        index += draw_between(random, 1, 30000);
        out = put_fraction(put_decimal(out, index, ':'), random, 6);
    }
    return end_line(out);
}

static char *write_libffm(char *out, uint64_t *random)
{
    out = put_coin(out, random, ' ');
    for (uint32_t field = 0; field < 39; field++) {
        if (draw_chance(random, 10))
            continue;
        out = put_decimal(put_decimal(out, field, ':'), draw_between(random, 0, 1000000), ':');
        out = put_fraction(out, random, 5);
    }
    return end_line(out);
}

#define SETTINGS(format, slots, label, batch_size)                                                 \
    "format = " format "\nslots = " slots "\nlabel = " label "\nbatch_size = " #batch_size "\n"
#define DELIMITED(features, batch_size)                                                            \
    SETTINGS("delimited", "label:float " features, "label", batch_size)
#define MULTISLOT(features, batch_size)                                                            \
    SETTINGS("multislot", "show:float click:float " features, "click", batch_size)                 \
    "extra = "                                                                                     \
    "show\n"

const struct shape shapes[] = {
    { "criteo", "a click log: a label, 13 integers and 26 hex ids, with gaps",
      DELIMITED("I1..I13:float C1..C26:hex", 8192), write_clicks },
    { "multislot", "show, click and 100 slots of 1 to 15 ids, of 1 to 20 digits",
      MULTISLOT("s1..s100:id", 1024), write_multislot },
    { "short-ids", "the same, with ids of 1 to 7 digits", MULTISLOT("s1..s100:id", 1024),
      write_short_ids },
    { "tiny", "records of 10 bytes", DELIMITED("item:id", 65536), write_tiny },
    { "wide", "5,000 slots", DELIMITED("f1..f2499:float c1..c2500:id", 256), write_wide },
    { "3-slots", "a label and two ids", DELIMITED("user:id item:id", 65536), write_three_slots },
    { "3000-slots", "a label, 1,499 numbers and 1,500 ids",
      DELIMITED("f1..f1499:float c1..c1500:id", 256), write_3000_slots },
    { "empty", "300 slots, of which 97% are empty", DELIMITED("f1..f149:float c1..c150:id", 4096),
      write_mostly_empty },
    { "lists", "a label and a list of 10,000 ids", DELIMITED("history:id", 64), write_lists },
    { "hot-key", "26 ids, of which 99% are the same", DELIMITED("c1..c26:id", 8192),
      write_hot_key },
    { "long", "records of about a megabyte", MULTISLOT("history:id", 8), write_long },
    { "floats", "32 floats of 17 digits", DELIMITED("f1..f32:float", 8192), write_floats },
    { "text", "8 cells of 1 to 8 words", DELIMITED("t1..t8:text", 8192), write_text },
    { "quoted", "the click log as CSV, with every cell in quotes",
      DELIMITED("I1..I13:float C1..C26:hex", 8192), write_quoted },
    { "slot-value", "slot:value tokens: a click, 13 floats and 26 ids",
      SETTINGS("slot:value", "click:float dense_feature:float[13] 1..26:id", "click", 8192),
      write_slot_value },
    { "value-slot", "value:slot tokens: a label and 300 slots of up to 3 ids of 64 bits",
      SETTINGS("value:slot", "1:float 2..301:id", "1", 1024), write_value_slot },
    { "libsvm", "a label and 20 to 60 ids with weights",
      SETTINGS("libsvm", "label:float features:id", "label", 8192), write_libsvm },
    { "libffm", "a label and up to 39 fields of an id with its weight",
      SETTINGS("libffm", "label:float 0..38:id", "label", 8192), write_libffm },
};
const size_t shape_count = SF_COUNT_OF(shapes);
