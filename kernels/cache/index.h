/*
 * From a key to its slot: buckets of one cache line, probed in order. A bucket counts the keys that
 * passed it when it was full, so a removal leaves no tombstone, and no key is set aside for
 * "empty". One step may find, or it may add and remove, but not both.
 */
#ifndef SF_KERNELS_CACHE_INDEX_H
#define SF_KERNELS_CACHE_INDEX_H

#include "kernels/arrays/narrow_atomics.h"
#include "kernels/arrays/spread.h"
#include "kernels/transform/steps.h"

#define SF_NO_SLOT UINT32_MAX
enum { SF_BUCKET_KEYS = 5 };

struct __attribute__((aligned(64))) sf_bucket {
    uint64_t keys[SF_BUCKET_KEYS];
    uint32_t entries[SF_BUCKET_KEYS]; /* slot + 1; 0 is empty */
    uint32_t passed;
};

struct sf_slot_index {
    struct sf_bucket *buckets;
    uint32_t count;
};

/* On a GPU, in four loads where the compiler would make six. */
SF_SHARED struct sf_bucket sf_load_bucket(const struct sf_bucket *at)
{
#ifdef __CUDA_ARCH__
    union {
        uint4 parts[sizeof *at / sizeof(uint4)];
        struct sf_bucket bucket;
    } loaded;
    for (uint32_t i = 0; i < SF_COUNT_OF(loaded.parts); i++)
        loaded.parts[i] = __ldg((const uint4 *)at + i);
    return loaded.bucket;
#else
    return *at;
#endif
}

SF_SHARED uint32_t sf_index_find(struct sf_slot_index index, uint64_t key)
{
    uint32_t at = sf_spread(sf_scramble(key), index.count);
    for (uint32_t tried = 0; tried < index.count; tried++) {
        const struct sf_bucket bucket = sf_load_bucket(&index.buckets[at]);
        uint32_t entry = 0;
        for (uint32_t i = 0; i < SF_BUCKET_KEYS; i++)
            entry |= bucket.keys[i] == key ? bucket.entries[i] : 0;
        if (entry || !bucket.passed)
            return entry - 1;
        at = sf_next_around(at, index.count);
    }
    return SF_NO_SLOT;
}

/* Swaps the first entry `before` on the key's way for `after`. Gives the place of its key. */
SF_SHARED uint64_t *sf_index_swap(struct sf_slot_index index, uint64_t key, uint32_t before,
                                  uint32_t after)
{
    for (uint32_t at = sf_spread(sf_scramble(key), index.count);;
         at = sf_next_around(at, index.count)) {
        struct sf_bucket *bucket = &index.buckets[at];
        for (uint32_t i = 0; i < SF_BUCKET_KEYS; i++)
            if (sf_atomic_load32(&bucket->entries[i]) == before &&
                sf_atomic_replace32(&bucket->entries[i], before, after) == before)
                return &bucket->keys[i];
        sf_atomic_add32(&bucket->passed, after ? 1 : UINT32_MAX);
    }
}

/* The key must be absent. */
SF_SHARED void sf_index_add(struct sf_slot_index index, uint64_t key, uint32_t slot)
{
    *sf_index_swap(index, key, 0, slot + 1) = key;
}

SF_SHARED void sf_index_remove(struct sf_slot_index index, uint64_t key, uint32_t slot)
{
    sf_index_swap(index, key, slot + 1, 0);
}

#endif
