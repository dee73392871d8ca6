/* Decimal and hexadecimal integers, eight digits at a time. */
#ifndef SF_KERNELS_PARSE_INTEGER_H
#define SF_KERNELS_PARSE_INTEGER_H

#include "kernels/parse/bytes.h"

/*
 * The first `length` (0 to 8) bytes of `word` as eight digits with leading zeros, each reduced by
 * '0'. The functions on such digits have no branches, so that a loop over them becomes SIMD.
 */
SF_SHARED uint64_t sf_digits(uint64_t word, uint64_t length)
{
    uint64_t half_shift = 32 - 4 * length; /* a shift by 64 would be undefined */
    return (word ^ SF_EACH_BYTE('0')) << half_shift << half_shift;
}

/* The top bit of each byte that is no decimal digit. Exact up to the first such byte. */
SF_SHARED uint64_t sf_not_decimal(uint64_t digits)
{
    return ((digits + SF_EACH_BYTE(0x76)) | digits) & SF_EACH_BYTE(0x80);
}

SF_SHARED uint64_t sf_decimal_value(uint64_t digits)
{
    uint64_t pairs = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffULL;
    uint64_t fours = (pairs * 100 + (pairs >> 16)) & 0x0000ffff0000ffffULL;
    return (fours * 10000 + (fours >> 32)) & 0xffffffffULL;
}

/* The top bit of each byte that is a letter from a to f, in either case. */
SF_SHARED uint64_t sf_hex_letters(uint64_t digits)
{
    uint64_t rank = (digits | SF_EACH_BYTE(0x20)) ^ SF_EACH_BYTE(0x70); /* a is 1, f is 6 */
    return (rank + SF_EACH_BYTE(0x7f)) & ~(rank + SF_EACH_BYTE(0x79)) & SF_EACH_BYTE(0x80);
}

/* Not 0 when any byte is no hexadecimal digit. */
SF_SHARED uint64_t sf_not_hex(uint64_t digits)
{
    return (sf_not_decimal(digits) & ~sf_hex_letters(digits)) | (digits & SF_EACH_BYTE(0x80));
}

SF_SHARED uint64_t sf_hex_value(uint64_t digits)
{
    uint64_t letters = sf_hex_letters(digits);
    uint64_t nibbles = (digits & SF_EACH_BYTE(0x0f)) + (letters >> 4) + (letters >> 7);
    uint64_t pairs = (nibbles << 4 | nibbles >> 8) & 0x00ff00ff00ff00ffULL;
    uint64_t fours = (pairs << 8 | pairs >> 16) & 0x0000ffff0000ffffULL;
    return (fours << 16 | fours >> 32) & 0xffffffffULL;
}

SF_SHARED bool sf_parse_hex(const uint8_t *text, uint32_t length, uint64_t *value)
{
    if (length - 1 >= 16)
        return false;
    uint32_t head = length > 8 ? length - 8 : length;
    uint64_t digits = sf_digits(sf_load8(text), head);
    uint64_t faults = sf_not_hex(digits);
    *value = sf_hex_value(digits);
    if (length > 8) {
        digits = sf_digits(sf_load8(text + head), 8);
        faults |= sf_not_hex(digits);
        *value = *value << 32 | sf_hex_value(digits);
    }
    return !faults;
}

/* Digits only, up to 2^64 - 1. */
SF_SHARED bool sf_parse_unsigned(const uint8_t *text, uint32_t length, uint64_t *value)
{
    if (length == 0)
        return false;
    const uint64_t scale = 100000000;
    uint32_t head = ((length - 1) & 7) + 1;
    uint64_t digits = sf_digits(sf_load8(text), head);
    uint64_t faults = sf_not_decimal(digits);
    uint64_t sum = sf_decimal_value(digits);
    for (uint32_t at = head; at < length && !faults; at += 8) {
        digits = sf_digits(sf_load8(text + at), 8);
        uint64_t piece = sf_decimal_value(digits);
        faults = sf_not_decimal(digits) | (sum > UINT64_MAX / scale);
        sum = sum * scale + piece;
        faults |= sum < piece;
    }
    *value = sum;
    return !faults;
}

/* From -2^63 to `largest`, in two's complement. */
SF_SHARED bool sf_parse_integer(const uint8_t *text, uint32_t length, uint64_t largest,
                                uint64_t *value)
{
    bool negative = length && text[0] == '-';
    uint32_t sign = negative || (length && text[0] == '+');
    uint64_t magnitude = 0;
    bool valid = sf_parse_unsigned(text + sign, length - sign, &magnitude);
    *value = negative ? 0 - magnitude : magnitude;
    return valid && magnitude <= (negative ? 1ULL << 63 : largest);
}

#endif
