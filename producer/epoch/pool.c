/* A pool's memory: its slabs, and what is charged to it. */
#include <stdlib.h>

#include "base/sizes.h"
#include "producer/epoch/pool_parts.h"

/* Bounds the host memory that describes very small blocks. */
enum { MOST_BLOCKS = 1 << 22 };

/* One that its slab no longer lists. */
static void drop_block(struct sf_pool *pool, struct sf_block *block)
{
    block->slab = NULL;
    block->memory = NULL;
    block->state = SF_BLOCK_ABSENT;
    sf_pool_forget_if_unused(pool, block);
}

/* Unlinks a slab and drops its blocks. */
static struct sf_slab *take_slab(struct sf_pool *pool, struct sf_slab **link)
{
    struct sf_slab *slab = *link;
    *link = slab->younger;
    pool->losses += slab->wanted > 0;
    if (pool->open == slab)
        pool->open = NULL;
    for (struct sf_block *block = slab->blocks, *next; block; block = next) {
        next = block->next_in_slab;
        drop_block(pool, block);
    }
    *slab = (struct sf_slab){ .memory = slab->memory, .bytes = slab->bytes };
    return slab;
}

/* The slab that is least missed, the oldest among equals. */
static struct sf_slab *take_victim(struct sf_pool *pool)
{
    struct sf_slab **best = NULL;
    double least = 0;
    for (struct sf_slab **link = &pool->oldest; *link; link = &(*link)->younger) {
        double share = (double)(*link)->wanted / (double)(*link)->bytes;
        if (!(*link)->being_written && (!best || share < least)) {
            best = link;
            least = share;
        }
    }
    return best ? take_slab(pool, best) : NULL;
}

/* It saves a lone cursor the cost of fresh memory, and spares the blocks of other sources. */
static struct sf_slab *take_spent_slab(struct sf_pool *pool, uint64_t bytes)
{
    const struct sf_claim *claim = pool->claims;
    if (pool->claim_count != 1 || !claim->spends_blocks)
        return NULL;
    for (struct sf_slab **link = &pool->oldest; *link; link = &(*link)->younger) {
        const struct sf_slab *slab = *link;
        if (slab->bytes == bytes && !slab->wanted && !slab->being_written &&
            slab->source == claim->source)
            return take_slab(pool, link);
    }
    return NULL;
}

static void free_slab(struct sf_pool *pool, struct sf_slab *slab)
{
    pool->in_slabs -= slab->bytes;
    sf_device_free(pool->device, slab->memory, slab->bytes);
    free(slab);
}

static void drop_orphans(struct sf_pool *pool, struct sf_slab *slab)
{
    for (struct sf_block **link = &slab->blocks; *link;) {
        struct sf_block *block = *link;
        if (!block->is_orphan || block->state == SF_BLOCK_LOADING) {
            link = &block->next_in_slab;
            continue;
        }
        *link = block->next_in_slab;
        drop_block(pool, block);
    }
}

/* Any that are still loading go at the next call. */
void sf_pool_forget(struct sf_pool *pool, uint64_t source)
{
    for (size_t i = 0; i < pool->bucket_count; i++)
        for (struct sf_block *block = pool->buckets[i]; block; block = block->next_in_bucket)
            block->is_orphan |= block->source == source && !block->wants;
    for (struct sf_slab **link = &pool->oldest; *link;) {
        drop_orphans(pool, *link);
        if ((*link)->blocks || (*link)->being_written)
            link = &(*link)->younger;
        else
            free_slab(pool, take_slab(pool, link));
    }
}

static bool has_room(const struct sf_pool *pool, uint64_t bytes)
{
    return pool->charged + pool->in_slabs + bytes <= pool->memory;
}

int sf_pool_create(struct sf_device *device, uint64_t memory, struct sf_pool **out,
                   struct sf_error *err)
{
    struct sf_pool *pool = calloc(1, sizeof *pool);
    if (!pool || !sf_pool_set_bucket_count(pool, 1024)) {
        free(pool);
        return sf_fail_memory(err);
    }
    pool->device = device;
    pool->memory = memory;
    uint64_t share = sf_min(memory / 32, 256 * SF_MIB);
    pool->slab_bytes = share & -(share < 2 * SF_MIB ? 4 * SF_KIB : 2 * SF_MIB);
    *out = pool;
    return 0;
}

void sf_pool_destroy(struct sf_pool *pool)
{
    if (!pool)
        return;
    sf_pool_settle(pool);
    for (struct sf_slab *slab; (slab = take_victim(pool));)
        free_slab(pool, slab);
    free(pool->buckets);
    free(pool);
}

uint64_t sf_pool_memory(const struct sf_pool *pool)
{
    return pool->memory;
}

struct sf_pool_fill sf_pool_fill(const struct sf_pool *pool)
{
    return (struct sf_pool_fill){ pool->charged, pool->in_slabs };
}

int sf_pool_refuse(const struct sf_pool *pool, const char *purpose, uint64_t bytes,
                   const char *or_lower, struct sf_error *err)
{
    /* Buffers and arenas grow with the setting, and take up to a third of what is added. */
    uint64_t enough = sf_round_up((pool->memory - sf_pool_spare(pool) + bytes) / 2 * 3, SF_MIB);
    return sf_fail(
        err, -ENOMEM,
        "%s needs %s, more than is free of `memory = %s`; raise [service] memory to about %s%s%s",
        purpose, sf_size_text(bytes).text, sf_size_text(pool->memory).text,
        sf_size_text(sf_max(enough, 2 * pool->memory)).text, or_lower ? ", or lower " : "",
        or_lower ? or_lower : "");
}

int sf_pool_charge(struct sf_pool *pool, uint64_t bytes, const char *purpose, struct sf_error *err)
{
    while (!has_room(pool, bytes)) {
        struct sf_slab *slab = pool->charged + bytes <= pool->memory ? take_victim(pool) : NULL;
        if (!slab)
            return sf_pool_refuse(pool, purpose, bytes, NULL, err);
        free_slab(pool, slab);
    }
    pool->charged += bytes;
    return 0;
}

void sf_pool_refund(struct sf_pool *pool, uint64_t bytes)
{
    pool->charged -= bytes;
}

void sf_buffer_free(struct sf_pool *pool, struct sf_buffer *buffer)
{
    sf_device_free(pool->device, buffer->memory, buffer->bytes);
    sf_pool_refund(pool, buffer->bytes);
    *buffer = (struct sf_buffer){ NULL, 0 };
}

int sf_buffer_resize(struct sf_pool *pool, struct sf_buffer *buffer, uint64_t bytes,
                     const char *purpose, struct sf_error *err)
{
    sf_buffer_free(pool, buffer);
    int rc = sf_pool_charge(pool, bytes, purpose, err);
    if (rc < 0)
        return rc;
    void *memory = NULL;
    rc = sf_device_alloc(pool->device, bytes, &memory, err);
    if (rc < 0)
        sf_pool_refund(pool, bytes);
    else
        *buffer = (struct sf_buffer){ memory, bytes };
    return rc;
}

static int allocate_slab(struct sf_pool *pool, uint64_t bytes, struct sf_slab **out,
                         struct sf_error *err)
{
    struct sf_slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return sf_fail_memory(err);
    int rc = sf_device_alloc(pool->device, bytes, (void **)&slab->memory, err);
    if (rc < 0) {
        free(slab);
        return rc;
    }
    slab->bytes = bytes;
    pool->in_slabs += bytes;
    *out = slab;
    return 0;
}

static int obtain_slab(struct sf_pool *pool, uint64_t bytes, struct sf_slab **out,
                       struct sf_error *err)
{
    struct sf_slab *slab = take_spent_slab(pool, bytes);
    while (!slab) {
        bool fits = has_room(pool, bytes);
        if (fits && allocate_slab(pool, bytes, &slab, err) == 0)
            break;
        /* Where a trainer has filled the device, the slabs that we have will do. */
        slab = pool->charged + bytes <= pool->memory ? take_victim(pool) : NULL;
        if (!slab)
            return fits ? -ENOMEM : sf_pool_refuse(pool, "a parsed chunk", bytes, NULL, err);
        if (slab->bytes != bytes) {
            free_slab(pool, slab);
            slab = NULL;
        }
    }
    struct sf_slab **last = &pool->oldest;
    while (*last)
        last = &(*last)->younger;
    *last = *out = slab;
    return 0;
}

int sf_pool_place(struct sf_pool *pool, struct sf_block *block, struct sf_error *err)
{
    uint64_t bytes = sf_round_up(block->bytes, SF_BLOCK_ALIGNMENT);
    struct sf_slab *slab = pool->open;
    uint64_t most_blocks = sf_max(MOST_BLOCKS / (pool->memory / pool->slab_bytes), 1 << 14);
    if (!slab || slab->used + bytes > slab->bytes || slab->block_count >= most_blocks) {
        bool is_large = bytes > pool->slab_bytes / SF_LARGE_BLOCK_SHARE;
        int rc = obtain_slab(pool, is_large ? bytes : pool->slab_bytes, &slab, err);
        if (rc < 0)
            return rc;
        if (!is_large)
            pool->open = slab;
    }
    block->memory = slab->memory + slab->used;
    block->slab = slab;
    block->next_in_slab = slab->blocks;
    slab->blocks = block;
    slab->source = !slab->block_count || slab->source == block->source ? block->source : 0;
    slab->block_count++;
    slab->used += bytes;
    slab->wanted += block->wants ? sf_block_weight(block) : 0;
    slab->being_written = true;
    return 0;
}

void sf_pool_unplace(struct sf_block *block)
{
    if (!block->slab)
        return;
    struct sf_block **link = &block->slab->blocks;
    while (*link != block)
        link = &(*link)->next_in_slab;
    *link = block->next_in_slab;
    block->slab->wanted -= block->wants ? sf_block_weight(block) : 0;
    block->slab = NULL;
    block->memory = NULL;
}

void sf_pool_settle(struct sf_pool *pool)
{
    for (struct sf_slab *slab = pool->oldest; slab; slab = slab->younger)
        slab->being_written = false;
}

bool sf_pool_is_being_written(const struct sf_pool *pool)
{
    const struct sf_slab *slab = pool->oldest;
    while (slab && !slab->being_written)
        slab = slab->younger;
    return slab != NULL;
}
