/* What the files that make up a pool share. */
#ifndef SF_PRODUCER_EPOCH_POOL_PARTS_H
#define SF_PRODUCER_EPOCH_POOL_PARTS_H

#include "producer/epoch/pool.h"

/* A block above this share of a slab gets one of its own, which bounds a slab's unused end. */
enum { SF_LARGE_BLOCK_SHARE = 8 };

struct sf_slab {
    uint8_t *memory;
    uint64_t bytes;
    uint64_t used;
    uint64_t wanted;
    uint64_t source; /* of all its blocks, or 0 if they differ */
    uint32_t block_count;
    bool being_written;
    struct sf_block *blocks;
    struct sf_slab *younger;
};

struct sf_pool {
    struct sf_device *device;
    uint64_t memory;
    uint64_t slab_bytes;
    uint64_t charged;
    uint64_t in_slabs;
    uint64_t claimed;
    struct sf_claim *claims;
    unsigned claim_count;
    uint64_t losses;
    struct sf_slab *oldest;
    struct sf_slab *open; /* where the next small block goes */
    struct sf_block **buckets;
    size_t bucket_count;
    size_t block_count;
};

/* An empty block weighs something too, so that a slab of wanted ones is not the first to go. */
static inline uint64_t sf_block_weight(const struct sf_block *block)
{
    return block->bytes + 1;
}

/* A power of two. False without host memory. */
bool sf_pool_set_bucket_count(struct sf_pool *pool, size_t count);
/* Frees a block that is not wanted, loading or in a slab. */
void sf_pool_forget_if_unused(struct sf_pool *pool, struct sf_block *block);

#endif
