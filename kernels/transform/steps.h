/* What each transform does to one value. A float is the low half of its word. */
#ifndef SF_KERNELS_TRANSFORM_STEPS_H
#define SF_KERNELS_TRANSFORM_STEPS_H

#include <string.h>

#include "base/sizes.h"

/* With the meaning of a step's a, b and c. */
enum sf_step_operation {
    /* These choose among a list's values, and leave each as it is. */
    SF_STEP_FILL,       /* the value, how many copies */
    SF_STEP_FIRST,      /* how many */
    SF_STEP_LAST,       /* how many */
    SF_STEP_DROP_ZEROS, /* the bits that count */
    /* These make floats, which may not be finite. */
    SF_STEP_ADD_FLOAT,
    SF_STEP_CLIP_FLOAT,
    SF_STEP_LOG1P,
    SF_STEP_SCALE,
    SF_STEP_STANDARDIZE, /* mean, deviation */
    /* These make integers. */
    SF_STEP_BUCKETIZE, /* where the edges start in the tables, how many */
    SF_STEP_ADD_INTEGER,
    SF_STEP_CLIP_INTEGER,
    SF_STEP_MOD,   /* n, (2^64 - 1) / n */
    SF_STEP_HASH,  /* the same, and the scrambled salt */
    SF_STEP_SALT,  /* a hash of a name */
    SF_STEP_VOCAB, /* where its (id, index) pairs start in the tables, how many less one, the last
                      index */
};

struct sf_step {
    uint32_t operation;
    uint32_t transform; /* the caller's, for messages */
    uint64_t a;
    uint64_t b;
    uint64_t c;
};

SF_SHARED float sf_float_of(uint64_t word)
{
    uint32_t bits = (uint32_t)word;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SF_SHARED uint32_t sf_word_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SF_SHARED bool sf_is_finite(uint64_t word)
{
    return ((uint32_t)word & 0x7F800000) != 0x7F800000;
}

SF_SHARED bool sf_makes_floats(uint32_t operation)
{
    return operation >= SF_STEP_ADD_FLOAT && operation <= SF_STEP_STANDARDIZE;
}

/* For a positive divisor. A GPU divides 0 by a slow routine, and 0 is common in counts. */
SF_SHARED double sf_quotient(double dividend, double divisor)
{
#ifdef __CUDA_ARCH__
    return (dividend == 0 ? 1 : dividend) / divisor * (dividend != 0);
#else
    return dividend / divisor;
#endif
}

/*
 * With 1 + x = 2^k (1 + f), this is k ln 2 + 2 atanh(f / (2 + f)), good to 12 digits before it is
 * rounded. It has no branch, so that the CPU takes several values at once.
 */
SF_SHARED uint64_t sf_log1p(float x)
{
    const uint32_t root_half = 0x3F3504F3;
    uint32_t biased_k = (sf_word_of(1 + x) + (0x3F800000 - root_half)) >> 23 & 0xFF;
    int32_t k = (int32_t)biased_k - 127;
    /* In two factors, since 2^-128 is no normal float. */
    double inverse = (double)sf_float_of((uint32_t)(127 - k / 2) << 23) *
                     (double)sf_float_of((uint32_t)(127 - (k - k / 2)) << 23);
    double f = x * inverse + (inverse - 1);
    double s = sf_quotient(f, 2 + f);
    double z = s * s;
    double series =
        1 +
        z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z * (1. / 13))))));
    uint32_t result = sf_word_of((float)(k * 0.6931471805599453 + 2 * s * series));
    bool is_defined = sf_word_of(x) < 0xBF800000; /* above -1 */
    return result | (is_defined ? 0 : 0x7FC00000U);
}

/* SplitMix64's output function. */
SF_SHARED uint64_t sf_scramble(uint64_t value)
{
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
}

/* One to one for each salt. Users store the results, so this and the next never change. */
SF_SHARED uint64_t sf_salted(uint64_t id, uint64_t salt)
{
    return sf_scramble(id ^ salt);
}

SF_SHARED uint64_t sf_hash_name(const char *name)
{
    uint64_t hash = 1;
    for (const char *at = name; *at; at++)
        hash = sf_scramble(hash + (uint8_t)*at);
    return hash;
}

/* The estimated quotient is at most one too low. */
SF_SHARED uint64_t sf_remainder(uint64_t value, uint64_t divisor, uint64_t reciprocal)
{
    uint64_t left = value - (uint64_t)((unsigned __int128)value * reciprocal >> 64) * divisor;
    return left >= divisor ? left - divisor : left;
}

/* How many of the rising edges are at most `value`. */
SF_SHARED uint64_t sf_bucket_of(const uint64_t *edges, uint32_t count, float value)
{
    uint32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += sf_float_of(edges[low + count / 2]) <= value ? count / 2 : 0;
    return low + (sf_float_of(edges[low]) <= value);
}

/* Where `id` is in a table of (id, index) pairs, or else the free pair for it, whose index is 0. */
SF_SHARED uint64_t sf_find_pair(const uint64_t *pairs, uint64_t mask, uint64_t id)
{
    uint64_t at = sf_scramble(id) & mask;
    while (pairs[2 * at + 1] && pairs[2 * at] != id)
        at = (at + 1) & mask;
    return 2 * at;
}

/* `operation` is the step's, apart so that a loop can make it a constant. */
SF_SHARED uint64_t sf_apply_step(uint32_t operation, const struct sf_step *step,
                                 const uint64_t *tables, uint64_t word)
{
    float value = sf_float_of(word);
    float a = sf_float_of(step->a);
    float b = sf_float_of(step->b);
    switch (operation) {
    case SF_STEP_ADD_FLOAT:
        return sf_word_of(value + a);
    case SF_STEP_CLIP_FLOAT:
        value = value < a ? a : value;
        return sf_word_of(value > b ? b : value);
    case SF_STEP_LOG1P:
        return sf_log1p(value);
    case SF_STEP_SCALE:
        return sf_word_of(value * a);
    case SF_STEP_STANDARDIZE:
        return sf_word_of((value - a) / b);
    case SF_STEP_BUCKETIZE:
        return sf_bucket_of(tables + step->a, (uint32_t)step->b, value);
    case SF_STEP_ADD_INTEGER:
        return word + step->a;
    case SF_STEP_CLIP_INTEGER:
        word = (int64_t)word < (int64_t)step->a ? step->a : word;
        return (int64_t)word > (int64_t)step->b ? step->b : word;
    case SF_STEP_MOD:
        return sf_remainder(word, step->a, step->b);
    case SF_STEP_HASH:
        return sf_remainder(sf_scramble(word ^ step->c), step->a, step->b);
    case SF_STEP_SALT:
        return sf_salted(word, step->a);
    case SF_STEP_VOCAB:
        return tables[step->a + sf_find_pair(tables + step->a, step->b, word) + 1];
    default:
        return word;
    }
}

#endif
