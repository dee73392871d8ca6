/*
 * One trainer's way through its epochs: a queue of the blocks that it will read next, as far ahead
 * as its share of the pool allows.
 */
#ifndef SF_PRODUCER_EPOCH_CURSOR_H
#define SF_PRODUCER_EPOCH_CURSOR_H

#include "producer/epoch/order.h"
#include "producer/epoch/pool.h"

struct sf_window_id {
    uint64_t epoch;
    uint64_t window;
};

/* A window in the queue. Its blocks follow those of the one before. */
struct sf_window {
    struct sf_window_id id;
    uint32_t block_count;
    uint64_t rows; /* set by sf_cursor_survey(), for the windows that it counts */
};

struct sf_cursor_settings {
    uint64_t source;
    struct sf_order order;
    uint64_t first_epoch;
    uint64_t epochs; /* 0: no end */
    uint32_t batch_size;
    uint64_t chunk_block_bytes; /* a guess, for blocks not yet parsed */
    uint64_t batch_chunks;      /* a guess of how many a batch spans */
    uint64_t burst_chunks;      /* how many are loaded at once */
};

struct sf_cursor {
    struct sf_cursor_settings settings;
    struct sf_pool *pool;
    uint64_t reserved;
    uint64_t epoch;
    uint64_t rows_taken; /* of the first window */
    struct sf_window_id next_to_queue;
    uint64_t reach; /* chunks to queue beyond the next batch's */
    uint64_t ready_before;
    unsigned setbacks;

    struct sf_window *windows;
    size_t window_count;
    size_t window_capacity;
    struct sf_block **blocks;
    size_t block_count;
    size_t block_capacity;
};

/* What a cursor needs reserved, going by its guesses. */
uint64_t sf_cursor_first_reservation(const struct sf_cursor_settings *settings);

/* The caller has checked that the pool can spare that. */
void sf_cursor_init(struct sf_cursor *cursor, struct sf_pool *pool,
                    const struct sf_cursor_settings *settings);
void sf_cursor_free(struct sf_cursor *cursor);

/* Lengthens or shortens the queue. Fails when the next batch's blocks cannot be held at once. */
int sf_cursor_look_ahead(struct sf_cursor *cursor, struct sf_error *err);

/* What can be read now, from the front of the queue and within the epoch. */
struct sf_survey {
    uint64_t rows; /* not yet taken */
    size_t windows;
    bool ends_epoch;
    const struct sf_block *faulty; /* what stops the epoch after those rows */
};

/* Stops early once it has found `enough_rows`, and whether the epoch goes on after them. */
struct sf_survey sf_cursor_survey(struct sf_cursor *cursor, uint64_t enough_rows);

/* Moves past some of the rows that the last survey found. */
void sf_cursor_take(struct sf_cursor *cursor, const struct sf_survey *survey, uint64_t rows);
/* Moves past the end that the last survey found. False when that was the last epoch. */
bool sf_cursor_end_epoch(struct sf_cursor *cursor, const struct sf_survey *survey);

#endif
