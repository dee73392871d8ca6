#include "base/print.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

void sf_print_unsigned(FILE *out, uint64_t value)
{
    /* Several times quicker than printf, and nearly all that a dump does. */
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    fwrite_unlocked(digits + first, 1, sizeof digits - first, out);
}

void sf_print_signed(FILE *out, int64_t value)
{
    if (value < 0)
        putc_unlocked('-', out);
    sf_print_unsigned(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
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
static void print_decimal(FILE *out, struct decimal number)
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
            putc_unlocked('.', out);
        putc_unlocked(i < 0 ? '0' : digits[i], out);
    }
    if (has_exponent) {
        fputs_unlocked(number.exponent < 0 ? "e-" : "e+", out);
        putc_unlocked('0' + abs(number.exponent) / 10, out);
        putc_unlocked('0' + abs(number.exponent) % 10, out);
    }
}

static void print_fewest_digits(FILE *out, float value)
{
    struct decimal rounded;
    if (round_quickly(fabsf(value), &rounded)) {
        if (value < 0)
            putc_unlocked('-', out);
        print_decimal(out, rounded);
        return;
    }
    /* %g drops trailing zeros, so FLT_DIG covers the shorter forms too. */
    char text[32];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)value);
        if (strtof(text, NULL) == value && (float)strtod(text, NULL) == value)
            break;
    }
    fputs_unlocked(text, out);
}

void sf_print_float(FILE *out, float value)
{
    if (isnan(value))
        fputs_unlocked("NaN", out);
    else if (isinf(value))
        fputs_unlocked(value < 0 ? "-Infinity" : "Infinity", out);
    else if (value == 0 && signbit(value))
        fputs_unlocked("-0.0", out); /* "-0" would be read as an integer, and lose its sign */
    else if (fabsf(value) <= 1 << FLT_MANT_DIG && value == truncf(value))
        sf_print_signed(out, (int64_t)value);
    else
        print_fewest_digits(out, value);
}

void sf_print_double(FILE *out, double value)
{
    if (!isfinite(value) || value == 0) {
        sf_print_float(out, (float)value);
        return;
    }
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fputs_unlocked(text, out);
}
