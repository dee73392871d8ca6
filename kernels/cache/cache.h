/*
 * Keeps rows on a device under any 64-bit keys. What it holds follows from the calls made, and is
 * the same on both back ends.
 *
 * No call waits for its stream, but each must be ordered after the last: use one stream. Arrays are
 * in device memory unless they are called pinned. Scratch is aligned to 256 bytes.
 */
#ifndef SF_KERNELS_CACHE_H
#define SF_KERNELS_CACHE_H

#include "kernels/rows/rows.h"

#define SF_CACHE_MOST_ROWS ((uint64_t)1 << 31)
#define SF_CACHE_MOST_KEYS ((uint64_t)1 << 30) /* in one call */

struct sf_cache;

struct sf_cache_counts {
    uint64_t lookups; /* keys asked for, repeats included */
    uint64_t hits;
    uint64_t rows; /* held now */
};

/* One call's keys, and the row of each: results, except for sf_cache_replace(). */
struct sf_cache_call {
    struct sf_stream *stream;
    struct sf_keys keys;
    void *rows;
    void *scratch;
    bool rows_are_shared; /* another process can write them, so a read keeps none of them */
};

/* The device memory that a cache takes, and the most rows that fit in so much, which may be 0. */
uint64_t sf_cache_bytes(uint64_t capacity, uint64_t row_bytes);
uint64_t sf_cache_capacity_within(uint64_t bytes, uint64_t row_bytes);

/* `device` must outlive the cache. */
int sf_cache_create(struct sf_device *device, struct sf_stream *stream, uint64_t capacity,
                    uint64_t row_bytes, struct sf_cache **out, struct sf_error *err);
void sf_cache_destroy(struct sf_cache *cache);

/* Forgets the rows and the counts. */
int sf_cache_clear(struct sf_cache *cache, struct sf_stream *stream, struct sf_error *err);
/* Queues a copy of the counts to host memory. */
int sf_cache_copy_counts(struct sf_cache *cache, struct sf_stream *stream,
                         struct sf_cache_counts *out, struct sf_error *err);

/* Enough for any call with up to so many keys. */
size_t sf_cache_scratch_bytes(const struct sf_device *device, uint64_t keys);

/* Each array has room for all of a call's keys. */
struct sf_cache_misses {
    uint64_t *count;
    uint64_t *keys;
    uint64_t *positions; /* may be NULL */
    bool are_pinned;     /* all three */

    struct sf_event
        *listed; /* if given, is recorded once they are written, before any row is copied */
};

/* Gives zeros for a key that is not held, and lists every such position, rising. */
int sf_cache_query(struct sf_cache *cache, const struct sf_cache_call *call,
                   const struct sf_cache_misses *misses, struct sf_error *err);

/*
 * Stores the rows. Of a repeated key the last wins. Only rows of earlier calls are evicted, so new
 * keys beyond the capacity are left out.
 */
int sf_cache_replace(struct sf_cache *cache, const struct sf_cache_call *call,
                     struct sf_error *err);

/* sf_gather_rows() through the cache: fetches each missing row once, and keeps those worth it. */
int sf_cache_read(struct sf_cache *cache, const struct sf_cache_call *call,
                  const struct sf_row_table *table, struct sf_error *err);

/*
 * The same in halves, for rows that only the host can fetch. The first copies the hits, and lists
 * the distinct keys that are missing. The second takes the same call, with its keys, rows and
 * scratch untouched, and a table whose row j is that of missing key j. Other calls may come
 * between them, with scratch of their own.
 */
int sf_cache_begin_read(struct sf_cache *cache, const struct sf_cache_call *call,
                        const struct sf_cache_misses *misses, struct sf_error *err);
int sf_cache_finish_read(struct sf_cache *cache, const struct sf_cache_call *call,
                         const struct sf_row_table *fetched, struct sf_error *err);
/* Keeps no row. After a replace or a clear between the halves, any of them may be stale. */
int sf_cache_finish_outdated_read(struct sf_cache *cache, const struct sf_cache_call *call,
                                  const struct sf_row_table *fetched, struct sf_error *err);

#endif
