/* Reading text several bytes at a time. The text is followed by SF_TEXT_PADDING readable bytes. */
#ifndef SF_KERNELS_PARSE_BYTES_H
#define SF_KERNELS_PARSE_BYTES_H

#include <string.h>

#include "base/sizes.h"

enum { SF_TEXT_PADDING = 128 };

/* For a loop that seldom goes round more than once. */
#ifdef __CUDA_ARCH__
#define SF_KEEP_ROLLED _Pragma("unroll 1")
#else
#define SF_KEEP_ROLLED
#endif

#define SF_EACH_BYTE(value) (0x0101010101010101ULL * (value))

/* Eight bytes at any address, the first one lowest. */
SF_SHARED uint64_t sf_load8(const uint8_t *at)
{
#ifdef __CUDA_ARCH__
    uint32_t misalignment = (uint32_t)(uintptr_t)at & 3;
    const uint32_t *words = (const uint32_t *)(at - misalignment);
    uint32_t low = __funnelshift_r(words[0], words[1], misalignment * 8);
    uint32_t high = __funnelshift_r(words[1], words[2], misalignment * 8);
    return (uint64_t)high << 32 | low;
#else
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
#endif
}

/* `bits` is not 0. */
SF_SHARED uint32_t sf_lowest_bit(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return (uint32_t)__ffsll((long long)bits) - 1;
#else
    return (uint32_t)__builtin_ctzll(bits);
#endif
}

SF_SHARED uint32_t sf_count_bits(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return (uint32_t)__popcll(bits);
#else
    return (uint32_t)__builtin_popcountll(bits);
#endif
}

SF_SHARED bool sf_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

SF_SHARED bool sf_is_white(uint8_t byte)
{
    return sf_is_blank(byte) || byte == '\n';
}

#endif
