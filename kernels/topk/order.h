/*
 * The order of values, as unsigned keys of their bits. Every NaN is above infinity, and -0.0 equals
 * 0.0. Among equal keys the earlier position comes first.
 */
#ifndef SF_KERNELS_TOPK_ORDER_H
#define SF_KERNELS_TOPK_ORDER_H

#include "base/sizes.h"

/* A value of 2 bytes is keyed as the upper half of one of 4, and so are these. */
struct sf_topk_order {
    uint64_t last_rising; /* higher bits belong to negative floats, which fall as their bits rise */
    uint64_t infinity;    /* a higher magnitude is a NaN's */
    uint32_t bytes;       /* of a value: 2, 4 or 8 */
};

/* Signed integers have no exponent bits. */
static inline struct sf_topk_order sf_topk_order_of(uint32_t bytes, uint32_t exponent_bits)
{
    struct sf_topk_order order;
    uint64_t ones = bytes == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
    uint64_t magnitude = ones >> 1;
    order.last_rising = exponent_bits ? magnitude : ones;
    order.infinity = exponent_bits ? magnitude & ~(magnitude >> exponent_bits) : magnitude;
    order.bytes = bytes;
    return order;
}

/* The key of a NaN has 16 bits, so that no key of a narrow value has more. */
#define SF_TOPK_DEFINE_KEY(name, type)                                                             \
    SF_SHARED type name(type bits, struct sf_topk_order order)                                     \
    {                                                                                              \
        const type sign = (type)1 << (8 * sizeof(type) - 1);                                       \
        const type of_nan = (type)0xffff << (8 * sizeof(type) - 16);                               \
        type key = bits > (type)order.last_rising ? -bits : bits ^ sign;                           \
        return (bits & ~sign) > (type)order.infinity ? of_nan : key;                               \
    }

SF_TOPK_DEFINE_KEY(sf_topk_key, uint32_t)
SF_TOPK_DEFINE_KEY(sf_topk_wide_key, uint64_t)

SF_SHARED uint32_t sf_topk_narrow_key(uint16_t bits, struct sf_topk_order order)
{
    return sf_topk_key((uint32_t)bits << 16, order);
}

#endif
