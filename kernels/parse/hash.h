/*
 * XXH3-64 with seed 0, from its specification. The xxHash library cannot be compiled for a GPU;
 * the tests compare this with it.
 */
#ifndef SF_KERNELS_PARSE_HASH_H
#define SF_KERNELS_PARSE_HASH_H

#include "kernels/parse/bytes.h"

#define SF_XXH_PRIME32_1 0x9E3779B1ULL
#define SF_XXH_PRIME32_2 0x85EBCA77ULL
#define SF_XXH_PRIME32_3 0xC2B2AE3DULL
#define SF_XXH_PRIME64_1 0x9E3779B185EBCA87ULL
#define SF_XXH_PRIME64_2 0xC2B2AE3D27D4EB4FULL
#define SF_XXH_PRIME64_3 0x165667B19E3779F9ULL
#define SF_XXH_PRIME64_4 0x85EBCA77C2B2AE63ULL
#define SF_XXH_PRIME64_5 0x27D4EB2F165667C5ULL

/* Eight bytes of the algorithm's 192-byte default secret. */
SF_SHARED uint64_t sf_xxh_secret(uint32_t at)
{
    static const uint64_t secret[25] = { 0xbe4ba423396cfeb8ULL,
                                         0x1cad21f72c81017cULL,
                                         0xdb979083e96dd4deULL,
                                         0x1f67b3b7a4a44072ULL,
                                         0x78e5c0cc4ee679cbULL,
                                         0x2172ffcc7dd05a82ULL,
                                         0x8e2443f7744608b8ULL,
                                         0x4c263a81e69035e0ULL,
                                         0xcb00c391bb52283cULL,
                                         0xa32e531b8b65d088ULL,
                                         0x4ef90da297486471ULL,
                                         0xd8acdea946ef1938ULL,
                                         0x3f349ce33f76faa8ULL,
                                         0x1d4f0bc7c7bbdcf9ULL,
                                         0x3159b4cd4be0518aULL,
                                         0x647378d9c97e9fc8ULL,
                                         0xc3ebd33483acc5eaULL,
                                         0xeb6313faffa081c5ULL,
                                         0x49daf0b751dd0d17ULL,
                                         0x9e68d429265516d3ULL,
                                         0xfca1477d58be162bULL,
                                         0xce31d07ad1b8f88fULL,
                                         0x280416958f3acb45ULL,
                                         0x7e404bbbcafbd7afULL,
                                         0 };
    return sf_load8((const uint8_t *)secret + at);
}

SF_SHARED uint64_t sf_xxh_fold(uint64_t a, uint64_t b)
{
#ifdef __CUDA_ARCH__
    return a * b ^ __umul64hi(a, b);
#else
    return a * b ^ (uint64_t)((unsigned __int128)a * b >> 64);
#endif
}

SF_SHARED uint64_t sf_xxh_rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

SF_SHARED uint64_t sf_xxh_reverse_bytes(uint64_t word)
{
    word = (word & 0x00ff00ff00ff00ffULL) << 8 | (word >> 8 & 0x00ff00ff00ff00ffULL);
    word = (word & 0x0000ffff0000ffffULL) << 16 | (word >> 16 & 0x0000ffff0000ffffULL);
    return sf_xxh_rotate(word, 32);
}

SF_SHARED uint64_t sf_xxh_avalanche(uint64_t hash)
{
    hash = (hash ^ hash >> 37) * 0x165667919E3779F9ULL;
    return hash ^ hash >> 32;
}

SF_SHARED uint64_t sf_xxh_mix(const uint8_t *text, uint32_t secret_at)
{
    return sf_xxh_fold(sf_load8(text) ^ sf_xxh_secret(secret_at),
                       sf_load8(text + 8) ^ sf_xxh_secret(secret_at + 8));
}

SF_SHARED uint64_t sf_xxh_up_to_3(const uint8_t *text, uint32_t length)
{
    uint64_t hash = sf_xxh_secret(56) ^ sf_xxh_secret(64);
    if (length) {
        uint32_t packed = text[length - 1] | length << 8 | (uint32_t)text[0] << 16 |
                          (uint32_t)text[length / 2] << 24;
        hash = packed ^ (uint32_t)(sf_xxh_secret(0) ^ sf_xxh_secret(4));
    }
    hash = (hash ^ hash >> 33) * SF_XXH_PRIME64_2;
    hash = (hash ^ hash >> 29) * SF_XXH_PRIME64_3;
    return hash ^ hash >> 32;
}

SF_SHARED uint64_t sf_xxh_up_to_8(const uint8_t *text, uint32_t length)
{
    const uint64_t multiplier = 0x9FB21C651E98DF25ULL;
    uint64_t word = sf_load8(text);
    uint64_t ends = word << 32 | (uint32_t)(word >> 8 * (length - 4));
    uint64_t hash = ends ^ sf_xxh_secret(8) ^ sf_xxh_secret(16);
    hash = (hash ^ sf_xxh_rotate(hash, 49) ^ sf_xxh_rotate(hash, 24)) * multiplier;
    hash = (hash ^ ((hash >> 35) + length)) * multiplier;
    return hash ^ hash >> 28;
}

SF_SHARED uint64_t sf_xxh_up_to_16(const uint8_t *text, uint32_t length)
{
    uint64_t head = sf_load8(text) ^ sf_xxh_secret(24) ^ sf_xxh_secret(32);
    uint64_t tail = sf_load8(text + length - 8) ^ sf_xxh_secret(40) ^ sf_xxh_secret(48);
    return sf_xxh_avalanche(length + sf_xxh_reverse_bytes(head) + tail + sf_xxh_fold(head, tail));
}

SF_SHARED_RARE uint64_t sf_xxh_up_to_240(const uint8_t *text, uint32_t length)
{
    uint64_t hash = length * SF_XXH_PRIME64_1;
    if (length <= 128) {
        for (uint32_t at = 0; 2 * at < length; at += 16)
            hash +=
                sf_xxh_mix(text + at, 2 * at) + sf_xxh_mix(text + length - 16 - at, 2 * at + 16);
        return sf_xxh_avalanche(hash);
    }
    for (uint32_t at = 0; at < 128; at += 16)
        hash += sf_xxh_mix(text + at, at);
    hash = sf_xxh_avalanche(hash);
    for (uint32_t at = 128; at + 16 <= length; at += 16)
        hash += sf_xxh_mix(text + at, at - 128 + 3);
    return sf_xxh_avalanche(hash + sf_xxh_mix(text + length - 16, 119));
}

SF_SHARED void sf_xxh_add_stripe(uint64_t lanes[8], const uint8_t *stripe, uint32_t secret_at)
{
    for (uint32_t lane = 0; lane < 8; lane++) {
        uint64_t word = sf_load8(stripe + 8 * lane);
        uint64_t keyed = word ^ sf_xxh_secret(secret_at + 8 * lane);
        lanes[lane ^ 1] += word;
        lanes[lane] += (keyed & 0xffffffff) * (keyed >> 32);
    }
}

/* Text of more than 240 bytes: start, each 64-byte stripe that more text follows, then finish. */
SF_SHARED void sf_xxh_start(uint64_t lanes[8])
{
    const uint64_t primes[8] = { SF_XXH_PRIME32_3, SF_XXH_PRIME64_1, SF_XXH_PRIME64_2,
                                 SF_XXH_PRIME64_3, SF_XXH_PRIME64_4, SF_XXH_PRIME32_2,
                                 SF_XXH_PRIME64_5, SF_XXH_PRIME32_1 };
    memcpy(lanes, primes, sizeof primes);
}

SF_SHARED void sf_xxh_next_stripe(uint64_t lanes[8], const uint8_t *stripe, uint32_t number)
{
    sf_xxh_add_stripe(lanes, stripe, number % 16 * 8);
    for (uint32_t lane = 0; number % 16 == 15 && lane < 8; lane++)
        lanes[lane] =
            (lanes[lane] ^ lanes[lane] >> 47 ^ sf_xxh_secret(128 + 8 * lane)) * SF_XXH_PRIME32_1;
}

SF_SHARED uint64_t sf_xxh_finish(uint64_t lanes[8], const uint8_t *last_64_bytes, uint32_t length)
{
    sf_xxh_add_stripe(lanes, last_64_bytes, 121);
    uint64_t hash = length * SF_XXH_PRIME64_1;
    for (uint32_t lane = 0; lane < 8; lane += 2)
        hash += sf_xxh_fold(lanes[lane] ^ sf_xxh_secret(11 + 8 * lane),
                            lanes[lane + 1] ^ sf_xxh_secret(19 + 8 * lane));
    return sf_xxh_avalanche(hash);
}

SF_SHARED_RARE uint64_t sf_xxh_long(const uint8_t *text, uint32_t length)
{
    uint64_t lanes[8];
    sf_xxh_start(lanes);
    for (uint32_t stripe = 0; stripe < (length - 1) / 64; stripe++)
        sf_xxh_next_stripe(lanes, text + (size_t)64 * stripe, stripe);
    return sf_xxh_finish(lanes, text + length - 64, length);
}

SF_SHARED uint64_t sf_hash_text(const uint8_t *text, uint32_t length)
{
    if (length > 16)
        return length > 240 ? sf_xxh_long(text, length) : sf_xxh_up_to_240(text, length);
    if (length > 8)
        return sf_xxh_up_to_16(text, length);
    return length > 3 ? sf_xxh_up_to_8(text, length) : sf_xxh_up_to_3(text, length);
}

#endif
