#include "base/print.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define TEN_TO_8 100000000
#define ZEROS 0x3030303030303030

/* A digit in each byte, the first lowest. Every step divides all of the parts so far at once. */
static uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

static char *put_digits(char *out, uint64_t digits, int left_out)
{
    uint64_t text = htole64((digits | ZEROS) >> 8 * left_out);
    memcpy(out, &text, sizeof text);
    return out + sizeof text - left_out;
}

static char *put_first_digits(char *out, uint64_t value)
{
    uint64_t digits = eight_digits(value);
    return put_digits(out, digits, __builtin_ctzll(digits | 1ULL << 56) / 8);
}

/* Nearly all that a dump does. */
char *sf_put_unsigned(char *out, uint64_t value)
{
    uint64_t upper = value / TEN_TO_8;
    if (upper == 0)
        return put_first_digits(out, value);
    if (upper < TEN_TO_8)
        out = put_first_digits(out, upper);
    else
        out =
            put_digits(put_first_digits(out, upper / TEN_TO_8), eight_digits(upper % TEN_TO_8), 0);
    return put_digits(out, eight_digits(value % TEN_TO_8), 0);
}

char *sf_put_signed(char *out, int64_t value)
{
    *out = '-';
    return sf_put_unsigned(out + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* A number whose first of `count` digits counts 10^exponent. */
struct decimal {
    uint32_t digits;
    int count, exponent;
};

/* What the search below finds, ten times sooner. False where doubles are too coarse to tell. */
static bool round_quickly(float magnitude, struct decimal *out)
{
    int exponent = (int)floor(log10((double)magnitude));
    double scale = exp10(FLT_DIG - 1 - exponent), limit = 1e6;
    for (int count = FLT_DIG; count <= FLT_DECIMAL_DIG; count++) {
        double scaled = magnitude * scale, whole = rint(scaled), back = whole / scale;
        float lower = (float)(back * (1 - 0x1p-47)), upper = (float)(back * (1 + 0x1p-47));
        if (lower != upper || fabs(scaled - whole) > 0.4999 || whole >= limit)
            return false;
        if (lower == magnitude) {
            *out = (struct decimal){ (uint32_t)whole, count, exponent };
            return true;
        }
        scale *= 10;
        limit *= 10;
    }
    return false;
}

/* As %g does. */
static char *put_decimal(char *out, struct decimal number)
{
    char digits[FLT_DECIMAL_DIG];
    for (int i = number.count; i-- > 0; number.digits /= 10)
        digits[i] = (char)('0' + number.digits % 10);
    bool has_exponent = number.exponent < -4 || number.exponent >= number.count;
    int point = has_exponent ? 1 : number.exponent + 1, end = number.count;
    while (end > point && end > 1 && digits[end - 1] == '0')
        end--;
    for (int i = point > 0 ? 0 : point - 1; i < end; i++) {
        if (i == point)
            *out++ = '.';
        *out++ = (char)(i < 0 ? '0' : digits[i]);
    }
    if (has_exponent) {
        out = stpcpy(out, number.exponent < 0 ? "e-" : "e+");
        *out++ = (char)('0' + abs(number.exponent) / 10);
        *out++ = (char)('0' + abs(number.exponent) % 10);
    }
    return out;
}

static char *put_fewest_digits(char *out, float value)
{
    struct decimal rounded;
    *out = '-';
    if (round_quickly(fabsf(value), &rounded))
        return put_decimal(out + (value < 0), rounded);
    /* %g drops trailing zeros, so FLT_DIG covers the shorter forms too. */
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(out, SF_NUMBER_BYTES, "%.*g", digits, (double)value);
        if (strtof(out, NULL) == value && (float)strtod(out, NULL) == value)
            break;
    }
    return out + strlen(out);
}

char *sf_put_float(char *out, float value)
{
    if (isnan(value))
        return stpcpy(out, "NaN");
    if (isinf(value))
        return stpcpy(out, value < 0 ? "-Infinity" : "Infinity");
    if (signbit(value) && value == 0)
        return stpcpy(out, "-0.0"); /* "-0" would be read as an integer, and lose its sign */
    if (fabsf(value) <= 1 << FLT_MANT_DIG && value == (float)(int32_t)value)
        return sf_put_signed(out, (int32_t)value);
    return put_fewest_digits(out, value);
}

char *sf_put_double(char *out, double value)
{
    if (!isfinite(value) || value == 0)
        return sf_put_float(out, (float)value);
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(out, SF_NUMBER_BYTES, "%.*g", digits, value);
        if (strtod(out, NULL) == value)
            break;
    }
    return out + strlen(out);
}

void sf_print_unsigned(FILE *out, uint64_t value)
{
    char text[SF_NUMBER_BYTES];
    fwrite_unlocked(text, 1, (size_t)(sf_put_unsigned(text, value) - text), out);
}

void sf_print_signed(FILE *out, int64_t value)
{
    char text[SF_NUMBER_BYTES];
    fwrite_unlocked(text, 1, (size_t)(sf_put_signed(text, value) - text), out);
}

void sf_print_float(FILE *out, float value)
{
    char text[SF_NUMBER_BYTES];
    fwrite_unlocked(text, 1, (size_t)(sf_put_float(text, value) - text), out);
}
