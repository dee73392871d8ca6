#include "base/print.h"

#include <float.h>
#include <math.h>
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

static void print_fewest_digits(FILE *out, float value)
{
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
