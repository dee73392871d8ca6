/*
 * libslotfeed's cache: rows of one size under any int64 keys, on a GPU or the CPU.
 *
 * Errors are as in slotfeed.h. Arrays are on the cache's device, or in pinned host memory. On a GPU
 * a call queues its work on `stream`, a cudaStream_t, and its arrays must last until that is done.
 * Any threads and streams may share a cache: calls take effect in the order that they are made.
 */
#ifndef SLOTFEED_CACHE_H
#define SLOTFEED_CACHE_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

struct slotfeed_cache;

/* Start from SLOTFEED_CACHE_OPTIONS_INIT. */
struct slotfeed_cache_options {
    size_t size;                 /* of this struct, so that it can grow */
    enum slotfeed_device device; /* CPU or CUDA */
    int device_index;
    uint64_t capacity;  /* in rows, up to 2^31; none is evicted until so many are held */
    uint64_t row_bytes; /* up to 1 GiB */
    unsigned threads;   /* on the CPU; 0 is the caller's alone */
};

#define SLOTFEED_CACHE_OPTIONS_INIT                                                                \
    {                                                                                              \
        .size = sizeof(struct slotfeed_cache_options)                                              \
    }

/* Up to 2^30 keys, which may repeat, and a row for each. */
struct slotfeed_cache_call {
    const int64_t *keys;
    size_t count;
    void *rows;
    void *stream;
};

struct slotfeed_cache_counts {
    uint64_t hits; /* of queries and reads; each repeat of a key counts */
    uint64_t misses;
    uint64_t rows; /* held now */
};

SLOTFEED_API int slotfeed_cache_create(const struct slotfeed_cache_options *options,
                                       struct slotfeed_cache **out, struct slotfeed_error *err);
/* Waits for its work. Takes NULL. */
SLOTFEED_API void slotfeed_cache_destroy(struct slotfeed_cache *cache);

/*
 * Fills in the rows, with zeros for a key that is not held. Lists the position and the key of every
 * such miss, in order, in arrays with room for all keys. Waits for the lists, but not for the rows.
 */
SLOTFEED_API int slotfeed_cache_query(struct slotfeed_cache *cache,
                                      const struct slotfeed_cache_call *call,
                                      int64_t *missing_positions, int64_t *missing_keys,
                                      size_t *missing_count, struct slotfeed_error *err);

/*
 * Stores the rows, over any that their keys have. Of a repeated key the last wins. Only rows of
 * earlier calls are evicted, so new keys beyond the capacity are left out. Does not wait.
 */
SLOTFEED_API int slotfeed_cache_replace(struct slotfeed_cache *cache,
                                        const struct slotfeed_cache_call *call,
                                        struct slotfeed_error *err);

/*
 * Fills in every row. A missing key k is fetched once, from row k of `table`, and is kept if it is
 * asked for more often than a row that is held. One outside the table gives zeros. Does not wait.
 */
SLOTFEED_API int slotfeed_cache_read(struct slotfeed_cache *cache,
                                     const struct slotfeed_cache_call *call, const void *table,
                                     uint64_t table_rows, struct slotfeed_error *err);

/*
 * Sets *rows to those of the `count` keys, in order, and returns 0; or a negative errno, which ends
 * the read. The rows may still be on their way on the call's stream. It may use the cache.
 */
typedef int slotfeed_cache_fetch(void *context, const int64_t *keys, size_t count,
                                 const void **rows);

/*
 * The same from any source. Lists the distinct missing keys in `missing_keys`, which has room for
 * all keys, waits for that, and calls `fetch` unless there are none. If a replace or a clear comes
 * meanwhile, the fetched rows may be stale, so none is kept.
 */
SLOTFEED_API int slotfeed_cache_read_through(struct slotfeed_cache *cache,
                                             const struct slotfeed_cache_call *call,
                                             int64_t *missing_keys, slotfeed_cache_fetch *fetch,
                                             void *context, struct slotfeed_error *err);

/* Waits for all calls so far. */
SLOTFEED_API int slotfeed_cache_get_counts(struct slotfeed_cache *cache,
                                           struct slotfeed_cache_counts *out,
                                           struct slotfeed_error *err);

/* Forgets the rows and the counts. Does not wait. */
SLOTFEED_API int slotfeed_cache_clear(struct slotfeed_cache *cache, void *stream,
                                      struct slotfeed_error *err);

#ifdef __cplusplus
}
#endif
#endif
