#include "producer/epoch/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

enum {
    /* A block above this share of a slab gets one of its own, which bounds a slab's unused end. */
    LARGE_BLOCK_SHARE = 8,
    /* Bounds the host memory that describes very small blocks. */
    MOST_BLOCKS = 1 << 22,
};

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

static bool set_bucket_count(struct sf_pool *pool, size_t count)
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

static void forget_if_unused(struct sf_pool *pool, struct sf_block *block)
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

/* An empty block weighs something too, so that a slab of wanted ones is not the first to go. */
static uint64_t weight(const struct sf_block *block)
{
    return block->bytes + 1;
}

static struct sf_block *want_block(struct sf_pool *pool, uint64_t source, uint64_t chunk)
{
    struct sf_block *block = *bucket_of(pool, source, chunk);
    while (block && (block->source != source || block->chunk != chunk))
        block = block->next_in_bucket;
    if (!block) {
        if (pool->block_count >= pool->bucket_count &&
            !set_bucket_count(pool, 4 * pool->bucket_count))
            return NULL;
        block = malloc(sizeof *block);
        if (!block)
            return NULL;
        *block = (struct sf_block){ .source = source, .chunk = chunk };
        add_to_bucket(pool, block);
        pool->block_count++;
    }
    if (block->wants++ == 0 && block->slab)
        block->slab->wanted += weight(block);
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
        block->slab->wanted -= weight(block);
    forget_if_unused(pool, block);
}

/* One that its slab no longer lists. */
static void drop_block(struct sf_pool *pool, struct sf_block *block)
{
    block->slab = NULL;
    block->memory = NULL;
    block->state = SF_BLOCK_ABSENT;
    forget_if_unused(pool, block);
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

/*
 * A lone cursor on far more than the pool holds would lose its spent blocks before the next epoch.
 * Reusing their slab saves the cost of fresh memory, and spares the blocks of smaller sources.
 */
static struct sf_slab *take_spent_slab(struct sf_pool *pool, uint64_t bytes)
{
    const struct sf_claim *claim = pool->claims;
    if (pool->claim_count != 1 || claim->epoch_bytes / 2 < pool->memory)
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
    if (!pool || !set_bucket_count(pool, 1024)) {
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
    return block_bytes + block_bytes / (LARGE_BLOCK_SHARE - 1);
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
        bool is_large = bytes > pool->slab_bytes / LARGE_BLOCK_SHARE;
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
    slab->wanted += block->wants ? weight(block) : 0;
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
    block->slab->wanted -= block->wants ? weight(block) : 0;
    block->slab = NULL;
    block->memory = NULL;
}

void sf_pool_end_loading(struct sf_pool *pool, struct sf_block *block, enum sf_block_state state)
{
    block->state = (uint8_t)state;
    block->is_unused = true;
    if (state == SF_BLOCK_ABSENT)
        sf_pool_unplace(block);
    forget_if_unused(pool, block);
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
