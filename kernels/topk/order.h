/*
 * The order of values, as unsigned keys of their bits. Every NaN is above infinity, and -0.0 equals
 * 0.0. Among equal keys the earlier position comes first.
 */
#ifndef SF_KERNELS_TOPK_ORDER_H
#define SF_KERNELS_TOPK_ORDER_H

#include "base/sizes.h"

/* A value of 2 bytes is keyed as the upper half of one of 4, and so are these. */
struct sf_topk_order {
    uint64_t lowest;        /* minus infinity, or the lowest integer */
    uint64_t falling_below; /* as signed bits: negative floats, which fall as their bits rise */
    uint64_t kept_bits;     /* not a float's sign, which in a NaN means nothing */
    uint64_t highest_key;   /* every NaN's */
    uint32_t bytes;         /* of a value: 2, 4 or 8 */
};

/* Signed integers have no exponent bits. */
static inline struct sf_topk_order sf_topk_order_of(uint32_t bytes, uint32_t exponent_bits)
{
    uint64_t ones = bytes == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
    uint64_t magnitude = ones >> 1, sign = magnitude + 1;
    uint64_t lowest = ones & ~(magnitude >> exponent_bits);
    uint64_t after_lowest = lowest + (bytes == sizeof(uint16_t) ? 1 << 16 : 1);
    struct sf_topk_order of_floats = { lowest, after_lowest, magnitude, after_lowest, bytes };
    struct sf_topk_order of_integers = { sign, sign, ones, ones, bytes };
    return exponent_bits ? of_floats : of_integers;
}

#define SF_TOPK_DEFINE_KEY(name, width)                                                            \
    SF_SHARED uint##width##_t name(uint##width##_t bits, struct sf_topk_order order)               \
    {                                                                                              \
        typedef uint##width##_t word;                                                              \
        word rising = (bits & (word)order.kept_bits) ^ (word)INT##width##_MIN;                     \
        rising = rising < (word)order.highest_key ? rising : (word)order.highest_key;              \
        return (int##width##_t)bits < (int##width##_t)order.falling_below ? -bits : rising;        \
    }

SF_TOPK_DEFINE_KEY(sf_topk_key, 32)
SF_TOPK_DEFINE_KEY(sf_topk_wide_key, 64)

SF_SHARED uint32_t sf_topk_narrow_key(uint16_t bits, struct sf_topk_order order)
{
    return sf_topk_key((uint32_t)bits << 16, order);
}

#endif
