/* Finding a pool's blocks, and following each from being wanted to being ready. */
#include <stdlib.h>
#include <string.h>

#include "producer/epoch/pool_parts.h"

static struct sf_block_fault *fault_of_last_resort(void)
{
    static union {
        struct sf_block_fault fault;
        char room[sizeof(struct sf_block_fault) + 32];
    } resort = { .fault.code = -ENOMEM };
    return &resort.fault;
}

static void clear_fault(struct sf_block *block)
{
    if (block->fault != fault_of_last_resort())
        free(block->fault);
    block->fault = NULL;
}

void sf_block_set_fault(struct sf_block *block, const struct sf_error *fault, bool at_line,
                        uint64_t offset)
{
    clear_fault(block);
    size_t bytes = strlen(fault->message) + 1;
    struct sf_block_fault *copy = malloc(sizeof *copy + bytes);
    block->fault = copy ? copy : fault_of_last_resort();
    if (!copy)
        return;
    *copy = (struct sf_block_fault){ fault->code, at_line, offset };
    memcpy(copy->message, fault->message, bytes);
}

/* Neighbouring chunks get neighbouring buckets, which suits reading in order. */
static struct sf_block **bucket_of(const struct sf_pool *pool, uint64_t source, uint64_t chunk)
{
    uint64_t region = (source * 0x9E3779B97F4A7C15ULL + chunk / 8) * 0xD6E8FEB86659FD93ULL >> 32;
    return &pool->buckets[(region * 8 + chunk % 8) & (pool->bucket_count - 1)];
}

static void add_to_bucket(struct sf_pool *pool, struct sf_block *block)
{
    struct sf_block **bucket = bucket_of(pool, block->source, block->chunk);
    block->next_in_bucket = *bucket;
    *bucket = block;
}

bool sf_pool_set_bucket_count(struct sf_pool *pool, size_t count)
{
    struct sf_block **old = pool->buckets;
    size_t old_count = pool->bucket_count;
    struct sf_block **buckets = calloc(count, sizeof(struct sf_block *));
    if (!buckets)
        return false;
    pool->buckets = buckets;
    pool->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct sf_block *block = old[i], *next; block; block = next) {
            next = block->next_in_bucket;
            add_to_bucket(pool, block);
        }
    }
    free(old);
    return true;
}

void sf_pool_forget_if_unused(struct sf_pool *pool, struct sf_block *block)
{
    if (block->wants || block->slab || block->state == SF_BLOCK_LOADING)
        return;
    struct sf_block **link = bucket_of(pool, block->source, block->chunk);
    while (*link != block)
        link = &(*link)->next_in_bucket;
    *link = block->next_in_bucket;
    pool->block_count--;
    clear_fault(block);
    free(block);
}

static struct sf_block *want_block(struct sf_pool *pool, uint64_t source, uint64_t chunk)
{
    struct sf_block *block = *bucket_of(pool, source, chunk);
    while (block && (block->source != source || block->chunk != chunk))
        block = block->next_in_bucket;
    if (!block) {
        if (pool->block_count >= pool->bucket_count &&
            !sf_pool_set_bucket_count(pool, 4 * pool->bucket_count))
            return NULL;
        block = malloc(sizeof *block);
        if (!block)
            return NULL;
        *block = (struct sf_block){ .source = source, .chunk = chunk };
        add_to_bucket(pool, block);
        pool->block_count++;
    }
    if (block->wants++ == 0 && block->slab)
        block->slab->wanted += sf_block_weight(block);
    return block;
}

size_t sf_pool_want(struct sf_pool *pool, uint64_t source, const uint64_t *chunks, size_t count,
                    struct sf_block **blocks)
{
    enum { AHEAD = 8 };
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(*bucket_of(pool, source, chunks[i + AHEAD]));
        blocks[i] = want_block(pool, source, chunks[i]);
        if (!blocks[i])
            return i;
    }
    return count;
}

uint64_t sf_pool_losses(const struct sf_pool *pool)
{
    return pool->losses;
}

void sf_pool_unwant(struct sf_pool *pool, struct sf_block *block)
{
    if (--block->wants == 0 && block->slab)
        block->slab->wanted -= sf_block_weight(block);
    sf_pool_forget_if_unused(pool, block);
}

void sf_pool_end_loading(struct sf_pool *pool, struct sf_block *block, enum sf_block_state state)
{
    block->state = (uint8_t)state;
    block->is_unused = true;
    if (state == SF_BLOCK_ABSENT)
        sf_pool_unplace(block);
    sf_pool_forget_if_unused(pool, block);
}

void sf_pool_fail_loading(struct sf_pool *pool, struct sf_block *block,
                          const struct sf_error *failure)
{
    sf_pool_unplace(block);
    sf_block_set_fault(block, failure, false, 0);
    block->has_size = true;
    block->rows = 0;
    block->bytes = 0;
    block->kept_rows = NULL;
    sf_pool_end_loading(pool, block, SF_BLOCK_READY);
}
