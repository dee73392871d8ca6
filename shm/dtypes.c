#include "shm/dtypes.h"

#include <math.h>
#include <string.h>

uint64_t sf_element_as_integer(const void *element, uint32_t dtype)
{
    const struct sf_dtype_info *info = sf_dtype_info(dtype);
    uint64_t value = 0;
    memcpy(&value, element, info->bytes);
    uint64_t sign = info->kind == SF_KIND_SIGNED ? 1ULL << (8 * info->bytes - 1) % 64 : 0;
    return (value ^ sign) - sign;
}

static double widen_half(uint64_t bits)
{
    int exponent = bits >> 10 & 31;
    double fraction = (double)(bits & 1023);
    double size = exponent == 0   ? ldexp(fraction, -24)
                  : exponent < 31 ? ldexp(1024 + fraction, exponent - 25)
                  : fraction > 0  ? NAN
                                  : INFINITY;
    return bits >> 15 ? -size : size;
}

double sf_element_as_real(const void *element, uint32_t dtype)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = { sf_element_as_integer(element, dtype) };
    switch (dtype) {
    case SF_FLOAT16:
        return widen_half(value.bits);
    case SF_BFLOAT16:
        value.bits <<= 16;
        return value.narrow;
    case SF_FLOAT32:
        return value.narrow;
    case SF_FLOAT64:
        return value.wide;
    case SF_UINT64:
        return (double)value.bits;
    default:
        return (double)(int64_t)value.bits;
    }
}
