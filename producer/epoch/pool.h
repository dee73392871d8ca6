/*
 * All of one device's memory, kept within the `memory` setting. Whatever buffers and arenas leave
 * free holds blocks. One thread uses a pool.
 *
 * Blocks are packed into slabs, and room is made by emptying a whole slab: the one with the least
 * that cursors want. A wanted block may be lost that way, and is then parsed again. So nothing is
 * ever pinned, and memory cannot fragment.
 */
#ifndef SF_PRODUCER_EPOCH_POOL_H
#define SF_PRODUCER_EPOCH_POOL_H

#include "kernels/device/device.h"

enum { SF_BLOCK_ALIGNMENT = 32 };

enum sf_block_state { SF_BLOCK_ABSENT, SF_BLOCK_LOADING, SF_BLOCK_READY };

/* Why a block holds fewer rows than its chunk has records. */
struct sf_block_fault {
    int code;
    bool at_line; /* the message is about the line at `offset`, and lacks the file and line */
    uint64_t offset;
    char message[];
};

/* A chunk of a source. It exists while it is wanted, loading or in a slab. */
struct sf_block {
    uint64_t source;
    uint64_t chunk;
    uint8_t state;
    bool has_extent; /* text_begin and text_end hold */
    bool has_size;   /* rows and bytes hold, even if it has been lost since */
    bool is_unused;  /* since it was loaded */
    bool is_orphan;  /* its source has been forgotten */
    uint32_t wants;
    uint32_t rows;
    uint32_t skipped; /* bad records that were left out */
    uint64_t bytes;
    uint64_t text_begin;
    uint64_t text_end;
    uint8_t *memory;
    const uint32_t *kept_rows; /* in that memory: which of its rows count; NULL for all */
    struct sf_block_fault *fault;
    struct sf_slab *slab;
    struct sf_block *next_in_slab;
    struct sf_block *next_in_bucket;
};

struct sf_pool;

int sf_pool_create(struct sf_device *device, uint64_t memory, struct sf_pool **out,
                   struct sf_error *err);
/* After everything taken from it has been given back. */
void sf_pool_destroy(struct sf_pool *pool);
uint64_t sf_pool_memory(const struct sf_pool *pool);

struct sf_pool_fill {
    uint64_t charged;
    uint64_t in_slabs;
};
struct sf_pool_fill sf_pool_fill(const struct sf_pool *pool);

/* Counts memory that the caller is about to allocate, emptying slabs to make room for it. */
int sf_pool_charge(struct sf_pool *pool, uint64_t bytes, const char *purpose, struct sf_error *err);
void sf_pool_refund(struct sf_pool *pool, uint64_t bytes);

/* Device memory that is charged to a pool. Zeroed is empty. */
struct sf_buffer {
    uint8_t *memory;
    uint64_t bytes;
};

/* Loses the contents, and is left empty on failure. */
int sf_buffer_resize(struct sf_pool *pool, struct sf_buffer *buffer, uint64_t bytes,
                     const char *purpose, struct sf_error *err);
void sf_buffer_free(struct sf_pool *pool, struct sf_buffer *buffer);

/* Room for blocks that is promised to one cursor. Claims on a source never exceed its size
 * together. */
struct sf_claim {
    uint64_t source;
    uint64_t source_bytes;
    bool spends_blocks; /* those that it is done with are not worth keeping */
    uint64_t bytes;
    struct sf_claim *next;
};

/* What is neither charged nor claimed. */
uint64_t sf_pool_spare(const struct sf_pool *pool);
/* The memory that holding `block_bytes` of blocks may take. */
uint64_t sf_pool_claim_cost(uint64_t block_bytes);
/* Changes a claim, if the spare allows. A claim must not move until it is 0 again. */
bool sf_pool_claim(struct sf_pool *pool, struct sf_claim *claim, uint64_t block_bytes);
/* Whether that would fit if no other cursor wanted anything. */
bool sf_pool_could_hold(const struct sf_pool *pool, uint64_t block_bytes);
/* How much a cursor may want: its claim, and a share of the spare. */
uint64_t sf_pool_allowance(const struct sf_pool *pool, const struct sf_claim *claim);
unsigned sf_pool_claim_count(const struct sf_pool *pool);

/* Fails naming `memory`, with what `purpose` needs. */
int sf_pool_refuse(const struct sf_pool *pool, const char *purpose, uint64_t bytes,
                   const char *or_lower, struct sf_error *err);

/* Gives the blocks of some chunks. Returns how many, which is fewer only without host memory. */
size_t sf_pool_want(struct sf_pool *pool, uint64_t source, const uint64_t *chunks, size_t count,
                    struct sf_block **blocks);
/* Rises whenever a wanted block that was ready is lost. */
uint64_t sf_pool_losses(const struct sf_pool *pool);
void sf_pool_unwant(struct sf_pool *pool, struct sf_block *block);

/* Drops the blocks of a source that nobody can ask for again. Nothing may still be reading them. */
void sf_pool_forget(struct sf_pool *pool, uint64_t source);

/* Finds memory for a loading block of block->bytes. It keeps that until sf_pool_settle(). */
int sf_pool_place(struct sf_pool *pool, struct sf_block *block, struct sf_error *err);
/* Gives that memory up again. */
void sf_pool_unplace(struct sf_block *block);
/* Ends a block's loading. An absent one gives up its memory. */
void sf_pool_end_loading(struct sf_pool *pool, struct sf_block *block, enum sf_block_state state);
/* It becomes ready with no rows, and is tried afresh once no cursor wants it any more. */
void sf_pool_fail_loading(struct sf_pool *pool, struct sf_block *block,
                          const struct sf_error *failure);
/* Says that no block placed so far is still being written. */
void sf_pool_settle(struct sf_pool *pool);
/* While this holds, a request that found no room may find some after that. */
bool sf_pool_is_being_written(const struct sf_pool *pool);

/* Replaces any earlier fault. Without host memory for the text, the block still has one. */
void sf_block_set_fault(struct sf_block *block, const struct sf_error *fault, bool at_line,
                        uint64_t offset);

#endif
