/*
 * Decimal text to the nearest float, ties to even, as strtof gives it.
 * Double arithmetic brackets the true value. That settles it unless the bracket holds the midpoint
 * of two floats, and then the text is compared with that midpoint digit by digit.
 */
#ifndef SF_KERNELS_PARSE_FLOAT_H
#define SF_KERNELS_PARSE_FLOAT_H

#include "kernels/parse/integer.h"

enum { SF_FLOAT_INFINITY_BITS = 0x7f800000 };

SF_SHARED uint32_t sf_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* 10^n for n below 112, within one rounding per factor. */
SF_SHARED double sf_power_of_ten(uint32_t n)
{
    static const double units[16] = { 1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15 };
    static const double sixteens[7] = { 1e0, 1e16, 1e32, 1e48, 1e64, 1e80, 1e96 };
    return n < 16 ? units[n] : units[n % 16] * sixteens[n / 16];
}

/* Appends the run of digits at text[at] to *sum, and returns its end. Counts the digits too fine to
 * matter in *dropped. */
SF_SHARED uint32_t sf_take_digits(const uint8_t *text, uint32_t at, uint32_t length, double *sum,
                                  uint32_t *dropped)
{
    uint32_t run = 8;
    while (run == 8) {
        uint64_t word = sf_load8(text + at);
        uint64_t stops = SF_NOT_DECIMAL(word ^ SF_EACH_BYTE('0'));
        run = (uint32_t)sf_min(stops ? sf_lowest_bit(stops) / 8 : 8, length - at);
        if (*sum < 1e20)
            *sum = *sum * sf_power_of_ten(run) + (int32_t)sf_decimal_value(sf_digits(word, run));
        else
            *dropped += run;
        at += run;
    }
    return at;
}

/*
 * Chooses between the float `lower` and the next one. `digits` may hold a point, and the first of
 * them is worth 10^top.
 */
SF_SHARED_RARE uint32_t sf_round_exactly(uint32_t lower, const uint8_t *digits, uint32_t length,
                                         int64_t top)
{
    uint32_t biased = lower >> 23;
    uint32_t odd = 2 * ((lower & 0x7fffff) | (biased ? 0x800000 : 0)) + 1;
    int32_t twos = (int32_t)(biased ? biased : 1) - 151;

    /* The midpoint, odd * 2^twos, is midpoint[] * 10^bottom, lowest digit first. */
    uint8_t midpoint[120];
    int32_t count = 0;
    int32_t bottom = twos < 0 ? twos : 0;
    for (; odd; odd /= 10)
        midpoint[count++] = (uint8_t)(odd % 10);
    for (int32_t left = twos < 0 ? -twos : twos; left > 0;) {
        uint32_t factor = 1;
        for (; left > 0 && factor < 50000000; left--)
            factor *= twos < 0 ? 5 : 2;
        uint32_t carry = 0;
        for (int32_t i = 0; i < count || carry; i++) {
            carry += i < count ? midpoint[i] * factor : 0;
            midpoint[i] = (uint8_t)(carry % 10);
            carry /= 10;
            count += i == count;
        }
    }

    uint32_t at = 0;
    int64_t place = top > bottom + count ? top : bottom + count;
    for (; at < length || place >= bottom; place--) {
        at += at < length && digits[at] == '.';
        int ours = place <= top && at < length ? digits[at++] - '0' : 0;
        int theirs = place >= bottom && place < bottom + count ? midpoint[place - bottom] : 0;
        if (ours != theirs)
            return lower + (ours > theirs);
    }
    return lower + (lower & 1);
}

/* What follows the digits: nothing, or e and an integer. Saturates far beyond any text's length. */
SF_SHARED bool sf_parse_exponent(const uint8_t *text, uint32_t length, int64_t *exponent)
{
    *exponent = 0;
    if (length == 0)
        return true;
    bool negative = length > 1 && text[1] == '-';
    uint32_t at = 1 + (negative || (length > 1 && text[1] == '+'));
    if ((text[0] | 0x20) != 'e' || at == length)
        return false;
    for (; at < length; at++) {
        if ((uint8_t)(text[at] - '0') > 9)
            return false;
        *exponent = (int64_t)sf_min((uint64_t)*exponent * 10 + text[at] - '0', 1ULL << 40);
    }
    *exponent = negative ? -*exponent : *exponent;
    return true;
}

/*
 * An integer that was saved as a float, such as 260.0 or 1e3. Refused where saving may have rounded
 * it: above 2^53, or as a spreadsheet's 1.23457E+11, whose exponent pads six digits with zeros.
 */
SF_SHARED_RARE bool sf_parse_whole_float(const uint8_t *text, uint32_t length, uint64_t *value)
{
    const uint64_t largest = 1ULL << 53;
    bool negative = length && text[0] == '-';
    uint32_t first = negative || (length && text[0] == '+');
    uint32_t point = first;
    while (point < length && (uint8_t)(text[point] - '0') <= 9)
        point++;
    bool has_point = point < length && text[point] == '.';
    uint32_t end = point + has_point;
    while (end < length && (uint8_t)(text[end] - '0') <= 9)
        end++;
    int64_t exponent;
    if (end - first == has_point || !sf_parse_exponent(text + end, length - end, &exponent))
        return false;

    uint64_t whole = 0;
    int64_t units = point - first + exponent; /* the digits still to come before the true point */
    for (uint32_t at = first; at < end && whole <= largest; at++) {
        if (at != point && units-- > 0)
            whole = whole * 10 + text[at] - '0';
        else if (at != point && text[at] != '0')
            return false;
    }
    if (units > 0 && whole >= 100000)
        return false;
    for (; units > 0 && whole - 1 < largest; units--)
        whole *= 10;
    *value = negative ? 0 - whole : whole;
    return whole <= largest;
}

/* The bits of an unsigned number, or those of infinity when it is too large or malformed. */
SF_SHARED uint32_t sf_parse_magnitude(const uint8_t *text, uint32_t length)
{
    double sum = 0;
    uint32_t dropped = 0;
    uint32_t whole = sf_take_digits(text, 0, length, &sum, &dropped);
    uint32_t end = whole;
    uint32_t fraction = 0;
    if (whole < length && text[whole] == '.') {
        end = sf_take_digits(text, whole + 1, length, &sum, &dropped);
        fraction = end - whole - 1;
    }
    int64_t exponent;
    if (whole + fraction == 0 || !sf_parse_exponent(text + end, length - end, &exponent))
        return SF_FLOAT_INFINITY_BITS;

    int64_t power = exponent + dropped - fraction;
    if (power == 0 && sum < 0x1p53)
        return sf_float_bits((float)sum);
    /* The sum is below 1e28, so beyond these powers the result is 0 or infinite anyway. */
    double value = power < 0 ? sum / sf_power_of_ten((uint32_t)sf_min((uint64_t)-power, 100))
                             : sum * sf_power_of_ten((uint32_t)sf_min((uint64_t)power, 100));
    /* At most eight roundings of 2^-53 each have happened. */
    uint32_t lower = sf_float_bits((float)(value * (1 - 0x1p-47)));
    uint32_t upper = sf_float_bits((float)(value * (1 + 0x1p-47)));
    return lower == upper ? lower : sf_round_exactly(lower, text, end, exponent + whole - 1);
}

/* False for text that is no decimal number, or is beyond a float's range. */
SF_SHARED bool sf_parse_float(const uint8_t *text, uint32_t length, uint64_t *bits)
{
    bool negative = length && text[0] == '-';
    uint32_t sign = negative || (length && text[0] == '+');
    text += sign;
    length -= sign;

    uint64_t digits = sf_digits(sf_load8(text), length < 8 ? length : 8);
    uint32_t magnitude = length - 1 < 8 && !SF_NOT_DECIMAL(digits)
                             ? sf_float_bits((float)(int32_t)sf_decimal_value(digits))
                             : sf_parse_magnitude(text, length);
    *bits = magnitude | (uint32_t)negative << 31;
    return magnitude != SF_FLOAT_INFINITY_BITS;
}

#endif
