/* For element functions. These order nothing: other writes are seen only by a later step. */
#ifndef SF_KERNELS_ARRAYS_ATOMICS_H
#define SF_KERNELS_ARRAYS_ATOMICS_H

#include "base/sizes.h"

/* NOLINTBEGIN(readability-non-const-parameter): the builtins write */

SF_SHARED uint64_t sf_atomic_load(const uint64_t *at)
{
#ifdef __CUDA_ARCH__
    return *(const volatile uint64_t *)at;
#else
    return __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}

/* Gives the value before, as do the next two. */
SF_SHARED uint64_t sf_atomic_add(uint64_t *at, uint64_t amount)
{
#ifdef __CUDA_ARCH__
    return atomicAdd((unsigned long long *)at, amount);
#else
    return __atomic_fetch_add(at, amount, __ATOMIC_RELAXED);
#endif
}

SF_SHARED uint64_t sf_atomic_replace(uint64_t *at, uint64_t expected, uint64_t value)
{
#ifdef __CUDA_ARCH__
    return atomicCAS((unsigned long long *)at, expected, value);
#else
    __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

SF_SHARED uint64_t sf_atomic_lower(uint64_t *at, uint64_t value)
{
    uint64_t seen = sf_atomic_load(at);
#ifdef __CUDA_ARCH__
    return value < seen ? atomicMin((unsigned long long *)at, value) : seen;
#else
    while (value < seen && sf_atomic_replace(at, seen, value) != seen)
        seen = sf_atomic_load(at);
    return seen;
#endif
}

SF_SHARED void sf_atomic_clear_bits(uint64_t *at, uint64_t bits)
{
    if (!(sf_atomic_load(at) & bits))
        return;
#ifdef __CUDA_ARCH__
    atomicAnd((unsigned long long *)at, ~bits);
#else
    __atomic_fetch_and(at, ~bits, __ATOMIC_RELAXED);
#endif
}

/* NOLINTEND(readability-non-const-parameter) */

#endif
