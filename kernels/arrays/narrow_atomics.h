/* As atomics.h, on 8 and 32 bits. */
#ifndef SF_KERNELS_ARRAYS_NARROW_ATOMICS_H
#define SF_KERNELS_ARRAYS_NARROW_ATOMICS_H

#include "base/sizes.h"

/* NOLINTBEGIN(readability-non-const-parameter): the builtins write */

/* On a GPU it may miss what the same step wrote, and so spares a hot byte's readers a queue. */
SF_SHARED uint8_t sf_atomic_load8(const uint8_t *at)
{
#ifdef __CUDA_ARCH__
    return __ldca(at);
#else
    return __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}

SF_SHARED void sf_atomic_store8(uint8_t *at, uint8_t value)
{
#ifdef __CUDA_ARCH__
    __stwb(at, value);
#else
    __atomic_store_n(at, value, __ATOMIC_RELAXED);
#endif
}

SF_SHARED uint32_t sf_atomic_load32(const uint32_t *at)
{
#ifdef __CUDA_ARCH__
    return *(const volatile uint32_t *)at;
#else
    return __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}

SF_SHARED uint32_t sf_atomic_add32(uint32_t *at, uint32_t amount)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(at, amount);
#else
    return __atomic_fetch_add(at, amount, __ATOMIC_RELAXED);
#endif
}

SF_SHARED uint32_t sf_atomic_replace32(uint32_t *at, uint32_t expected, uint32_t value)
{
#ifdef __CUDA_ARCH__
    return atomicCAS(at, expected, value);
#else
    __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

SF_SHARED void sf_atomic_lower32(uint32_t *at, uint32_t value)
{
#ifdef __CUDA_ARCH__
    if (value < sf_atomic_load32(at))
        atomicMin(at, value);
#else
    for (uint32_t seen = sf_atomic_load32(at); value < seen; seen = sf_atomic_load32(at))
        sf_atomic_replace32(at, seen, value);
#endif
}

/* NOLINTEND(readability-non-const-parameter) */

#endif
