/* Decimal and hexadecimal integers, eight digits at a time. */
#ifndef SF_KERNELS_PARSE_INTEGER_H
#define SF_KERNELS_PARSE_INTEGER_H

#include "kernels/parse/bytes.h"

/*
 * The steps on a word of eight bytes are macros, so that they serve a SIMD vector of words too.
 *
 * The first `length` (1 to 8) bytes of `word` as eight digits with leading zeros, each less '0'.
 */
#define SF_DIGITS(word, length) (((word) ^ SF_EACH_BYTE('0')) << ((64 - 8 * (length)) & 63))

/* The top bit of each byte that is no decimal digit. Exact up to the first such byte. */
#define SF_NOT_DECIMAL(digits) ((((digits) + SF_EACH_BYTE(0x76)) | (digits)) & SF_EACH_BYTE(0x80))

/* 1 to 6 in each byte that is a letter from a to f, in either case. */
#define SF_LETTER_RANKS(digits) (((digits) | SF_EACH_BYTE(0x20)) ^ SF_EACH_BYTE(0x70))

/* Not 0 when any byte is no hexadecimal digit. */
#define SF_NOT_HEX(digits)                                                                         \
    (((((digits) + SF_EACH_BYTE(0x76)) & (~(SF_LETTER_RANKS(digits) + SF_EACH_BYTE(0x7f)) |        \
                                          (SF_LETTER_RANKS(digits) + SF_EACH_BYTE(0x79)))) |       \
      (digits)) &                                                                                  \
     SF_EACH_BYTE(0x80))

/* Turns letters into 10 to 15, and leaves decimal digits as they are. */
#define SF_NIBBLES(digits)                                                                         \
    (((digits)&SF_EACH_BYTE(0x0f)) + (((digits)&SF_EACH_BYTE(0x40)) >> 3) +                        \
     (((digits)&SF_EACH_BYTE(0x40)) >> 6))

/* `length` may be 0. */
SF_SHARED uint64_t sf_digits(uint64_t word, uint32_t length)
{
    return length ? SF_DIGITS(word, length) : 0;
}

/* The number that eight digits spell in `base`, which is 10 or 16. */
SF_SHARED uint64_t sf_join_digits(uint64_t digits, uint32_t base)
{
    uint32_t square = base * base;
#ifdef __CUDA_ARCH__
    uint32_t heavy = square << 16 | square * base;
    uint32_t light = 1U << 16 | base;
    uint32_t head = __dp2a_hi(light, (uint32_t)digits, __dp2a_lo(heavy, (uint32_t)digits, 0U));
    uint32_t tail = (uint32_t)(digits >> 32);
    return __dp2a_hi(light, tail, __dp2a_lo(heavy, tail, head * square * square));
#else
    uint64_t pairs = (digits * base + (digits >> 8)) & 0x00ff00ff00ff00ffULL;
    uint64_t fours = (pairs * square + (pairs >> 16)) & 0x0000ffff0000ffffULL;
    return (fours * square * square + (fours >> 32)) & 0xffffffffULL;
#endif
}

SF_SHARED uint64_t sf_decimal_value(uint64_t digits)
{
    return sf_join_digits(digits, 10);
}

SF_SHARED uint64_t sf_hex_value(uint64_t digits)
{
    return sf_join_digits(SF_NIBBLES(digits), 16);
}

/* The low half comes first: ptxas 13.0 miscompiles a conditional `x = x << 32 | low`. */
SF_SHARED bool sf_parse_hex(const uint8_t *text, uint32_t length, uint64_t *value)
{
    if (length - 1 >= 16)
        return false;
    uint32_t head = length > 8 ? length - 8 : 0;
    uint64_t digits = sf_digits(sf_load8(text + head), length - head);
    uint64_t faults = SF_NOT_HEX(digits);
    *value = sf_hex_value(digits);
    if (head) {
        digits = sf_digits(sf_load8(text), head);
        faults |= SF_NOT_HEX(digits);
        *value |= sf_hex_value(digits) << 32;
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
    uint64_t faults = SF_NOT_DECIMAL(digits);
    uint64_t sum = sf_decimal_value(digits);
    uint32_t at = head;
    if (at < length) { /* sixteen digits cannot overflow */
        digits = sf_digits(sf_load8(text + at), 8);
        faults |= SF_NOT_DECIMAL(digits);
        sum = sum * scale + sf_decimal_value(digits);
    }
    SF_KEEP_ROLLED
    for (at += 8; at < length; at += 8) {
        digits = sf_digits(sf_load8(text + at), 8);
        uint64_t piece = sf_decimal_value(digits);
        faults |= SF_NOT_DECIMAL(digits) | (sum > UINT64_MAX / scale);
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
