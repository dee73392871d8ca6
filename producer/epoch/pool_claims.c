/* The room in a pool that is promised to cursors. */
#include "base/sizes.h"
#include "producer/epoch/pool_parts.h"

/* Two slabs stay unpromised: one being filled, and the part of one that does not fit. */
static uint64_t room_for_blocks(const struct sf_pool *pool)
{
    return sf_excess(pool->memory, pool->charged + 2 * pool->slab_bytes);
}

uint64_t sf_pool_spare(const struct sf_pool *pool)
{
    return sf_excess(room_for_blocks(pool), pool->claimed);
}

uint64_t sf_pool_claim_cost(uint64_t block_bytes)
{
    return block_bytes + block_bytes / (SF_LARGE_BLOCK_SHARE - 1);
}

/* The cost of all claims on the source of `claim`, were its own `bytes`. */
static uint64_t source_cost(const struct sf_pool *pool, const struct sf_claim *claim,
                            uint64_t bytes)
{
    uint64_t sum = bytes;
    uint64_t limit = bytes ? sf_max(claim->source_bytes, bytes) : 0;
    for (const struct sf_claim *other = pool->claims; other; other = other->next) {
        if (other != claim && other->source == claim->source) {
            sum += other->bytes;
            limit = sf_max(limit, sf_max(other->source_bytes, other->bytes));
        }
    }
    return sf_pool_claim_cost(sf_min(sum, limit));
}

bool sf_pool_claim(struct sf_pool *pool, struct sf_claim *claim, uint64_t block_bytes)
{
    uint64_t before = source_cost(pool, claim, claim->bytes);
    uint64_t after = source_cost(pool, claim, block_bytes);
    if (after > before + sf_pool_spare(pool))
        return false;
    pool->claimed += after - before;
    struct sf_claim **link = &pool->claims;
    while (*link && *link != claim)
        link = &(*link)->next;
    pool->claim_count += (block_bytes > 0) - (*link != NULL);
    claim->next = *link ? claim->next : NULL;
    *link = block_bytes > 0 ? claim : claim->next;
    claim->bytes = block_bytes;
    return true;
}

bool sf_pool_could_hold(const struct sf_pool *pool, uint64_t block_bytes)
{
    return sf_pool_claim_cost(block_bytes) <= room_for_blocks(pool);
}

uint64_t sf_pool_allowance(const struct sf_pool *pool, const struct sf_claim *claim)
{
    return claim->bytes + sf_pool_spare(pool) / 4 * 3 / sf_max(pool->claim_count, 1);
}

unsigned sf_pool_claim_count(const struct sf_pool *pool)
{
    return pool->claim_count;
}
