#include "tests/support/spelling.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* More digits than any point halfway between floats has, so printing this many is exact. */
enum { EXACT_DIGITS = 120 };

static void spell_digits(struct random *random, struct buffer *out, size_t count, unsigned base)
{
    while (count--)
        buffer_add_char(out,
                        "0123456789abcdefABCDEF"[random_below(random, base == 16 ? 22 : base)]);
}

static void spell_sign(struct random *random, struct buffer *out, bool is_negative)
{
    if (is_negative || random_one_in(random, 16))
        buffer_add_char(out, is_negative ? '-' : '+');
    if (random_one_in(random, 16))
        buffer_repeat(out, "0", random_size(random, 40));
}

static void spell_integer(struct random *random, struct buffer *out, uint64_t most_positive)
{
    bool is_negative = random_one_in(random, 5);
    uint64_t most = is_negative ? (uint64_t)INT64_MAX + 1 : most_positive;
    uint64_t magnitude =
        random_one_in(random, 20) ? most - random_below(random, 3) : random_size(random, most) - 1;
    spell_sign(random, out, is_negative);
    buffer_printf(out, "%" PRIu64, magnitude);
}

/* Not negative, and below the largest float. Subnormals come up often. */
static float any_float(struct random *random)
{
    union {
        uint32_t bits;
        float value;
    } number = { .bits = (uint32_t)(random_one_in(random, 8) ? random_size(random, 1 << 24) - 1
                                                             : random_below(random, 0x7f7fffff)) };
    return number.value;
}

void spell_hard_float(struct random *random, struct buffer *out)
{
    /* Near 2^24 the halfway points are short, so a fast path meets exact ties. */
    float below = random_one_in(random, 3) ? ldexpf((float)random_between(random, 1 << 23, 1 << 24),
                                                    (int)random_below(random, 60) - 20)
                                           : any_float(random);
    double halfway = ((double)below + nextafterf(below, INFINITY)) / 2;
    char exact[EXACT_DIGITS + 16];
    snprintf(exact, sizeof(exact), "%.*e", EXACT_DIGITS, halfway);
    const char *exponent = strchr(exact, 'e');
    spell_sign(random, out, random_one_in(random, 4));
    switch (random_below(random, 5)) {
    case 0:
        buffer_printf(out, "%.*g", EXACT_DIGITS, halfway);
        break;
    case 1:
        buffer_printf(out, "%.*s%0*d%s", (int)(exponent - exact), exact,
                      (int)random_size(random, 200), 1, exponent);
        break;
    case 2:
        buffer_printf(out, "%.*s%s", (int)random_between(random, 9, EXACT_DIGITS), exact, exponent);
        break;
    case 3:
        buffer_printf(out, "%.*g", (int)random_between(random, 8, 21), halfway);
        break;
    default:
        buffer_printf(out, "%.*f", (int)random_between(random, 1, 160), halfway);
    }
}

/* Below 1e38, so it cannot overflow. */
static void spell_decimal(struct random *random, struct buffer *out)
{
    size_t whole = random_size(random, 24) - 1;
    size_t fraction = random_size(random, 30) - (whole != 0);
    spell_sign(random, out, random_one_in(random, 4));
    spell_digits(random, out, whole, 10);
    if (fraction || random_one_in(random, 8))
        buffer_add_char(out, '.');
    spell_digits(random, out, fraction, 10);
    if (random_one_in(random, 4)) {
        bool is_negative = random_one_in(random, 2);
        spell_in_any_case(random, out, "e");
        spell_sign(random, out, is_negative);
        buffer_printf(out, "%" PRIu64, random_below(random, is_negative ? 70 : 39 - whole));
    }
}

static void spell_float(struct random *random, struct buffer *out)
{
    if (random_one_in(random, 20))
        spell_hard_float(random, out);
    else if (random_one_in(random, 5))
        buffer_printf(out, "%.9g", any_float(random));
    else
        spell_decimal(random, out);
}

void spell_number(struct random *random, struct buffer *out, enum slot_type type)
{
    if (type == SLOT_HEX)
        spell_digits(random, out, random_one_in(random, 2) ? 8 : random_between(random, 1, 16), 16);
    else if (type == SLOT_ID || type == SLOT_INT)
        spell_integer(random, out, type == SLOT_ID ? UINT64_MAX : INT64_MAX);
    else
        spell_float(random, out);
}

void spell_whole_float(struct random *random, struct buffer *out)
{
    spell_sign(random, out, random_one_in(random, 4));
    if (random_one_in(random, 2)) {
        buffer_printf(out, "%" PRIu64 ".", random_size(random, (1ULL << 53) + 1) - 1);
        buffer_repeat(out, "0", random_size(random, 30) - 1);
        return;
    }
    buffer_printf(out, "%" PRIu64 ".", random_below(random, 100));
    size_t fraction = random_below(random, 4);
    spell_digits(random, out, fraction, 10);
    spell_in_any_case(random, out, "e");
    spell_sign(random, out, false);
    buffer_printf(out, "%" PRIu64, random_between(random, fraction, 13));
}

void spell_logkey(struct random *random, struct buffer *out)
{
    spell_text(random, out, 11, " \t");
    spell_digits(random, out, 21, 16);
    spell_text(random, out, random_size(random, 20) - 1, " \t");
}

void spell_text(struct random *random, struct buffer *out, size_t size, const char *forbidden)
{
    bool is_ascii = !random_one_in(random, 4);
    while (size) {
        char byte =
            (char)(is_ascii ? random_between(random, ' ', '~') : random_between(random, 1, 255));
        if (!strchr("\r\n#\"", byte) && !strchr(forbidden, byte)) {
            buffer_add_char(out, byte);
            size--;
        }
    }
}

void spell_in_any_case(struct random *random, struct buffer *out, const char *word)
{
    for (; *word; word++)
        buffer_add_char(out, (char)(random_one_in(random, 2) ? toupper(*word) : *word));
}
