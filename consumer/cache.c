/* The public face of kernels/cache: checks, scratch, and the order of calls across streams. */
#include "kernels/cache/cache.h"

#include <stdlib.h>

#include "consumer/operation.h"
#include "consumer/reader.h"
#include "slotfeed_cache.h"

struct answers {
    uint64_t missing;
    struct sf_cache_counts counts;
};

struct slotfeed_cache {
    struct sf_operation operation;
    struct sf_cache *rows;
    uint64_t row_bytes;
    struct sf_stream *own_stream;
    struct sf_event *listed;
    struct answers *answers; /* pinned */
    uint64_t changes;        /* calls that replaced or cleared rows */
};

static int set_up(struct slotfeed_cache *cache, const struct slotfeed_cache_options *options,
                  struct sf_error *err)
{
    struct sf_device *device = &cache->operation.device;
    int rc;
    if ((rc = sf_operation_open(&cache->operation, options->device, options->device_index,
                                options->threads, err)) < 0 ||
        (rc = sf_stream_create(device, &cache->own_stream, err)) < 0 ||
        (rc = sf_event_create(device, &cache->listed, err)) < 0 ||
        (rc = sf_pinned_alloc(device, sizeof *cache->answers, (void **)&cache->answers, err)) < 0)
        return rc;
    rc = sf_cache_create(device, cache->own_stream, options->capacity, options->row_bytes,
                         &cache->rows, err);
    if (rc == -ENOMEM)
        return sf_fail(err, rc, "there is no room for a cache of %s on the %s; lower its capacity",
                       sf_size_text(sf_cache_bytes(options->capacity, options->row_bytes)).text,
                       device->name);
    return rc < 0 ? rc : sf_event_record(device, cache->operation.done, cache->own_stream, err);
}

int slotfeed_cache_create(const struct slotfeed_cache_options *options, struct slotfeed_cache **out,
                          struct slotfeed_error *err)
{
    struct sf_error failure;
    *out = NULL;
    if (options->size != sizeof *options)
        return sf_report(sf_fail(&failure, -EINVAL, "start from SLOTFEED_CACHE_OPTIONS_INIT"),
                         &failure, err);
    struct slotfeed_cache *cache = malloc(sizeof *cache);
    if (!cache)
        return sf_report(sf_fail_memory(&failure), &failure, err);
    *cache = (struct slotfeed_cache){ .row_bytes = options->row_bytes };
    int rc = set_up(cache, options, &failure);
    if (rc < 0)
        slotfeed_cache_destroy(cache);
    else
        *out = cache;
    return sf_report(rc, &failure, err);
}

void slotfeed_cache_destroy(struct slotfeed_cache *cache)
{
    if (!cache || sf_operation_is_inherited(&cache->operation))
        return;
    struct sf_device *device = &cache->operation.device;
    sf_cache_destroy(cache->rows);
    sf_pinned_free(device, cache->answers, sizeof *cache->answers);
    sf_event_destroy(device, cache->listed);
    sf_stream_destroy(device, cache->own_stream);
    sf_operation_close(&cache->operation);
    free(cache);
}

static int check_owner(const struct slotfeed_cache *cache, struct sf_error *err)
{
    if (!sf_operation_is_inherited(&cache->operation))
        return 0;
    return sf_fail(err, -ECHILD,
                   "this cache was made before a fork, and belongs to the parent process; "
                   "make another in the child");
}

static int open_call(struct slotfeed_cache *cache, const struct slotfeed_cache_call *given,
                     struct sf_cache_call *call, struct sf_error *err)
{
    size_t count = given->count;
    *call = (struct sf_cache_call){ given->stream,
                                    { given->keys, .count.most = count },
                                    given->rows,
                                    NULL,
                                    .rows_are_shared = false };
    int rc;
    if ((rc = sf_check_key_count(count, SF_CACHE_MOST_KEYS, err)) < 0 ||
        (rc = check_owner(cache, err)) < 0 ||
        (rc = sf_reach_argument(&cache->operation, "keys", &call->keys.values, count,
                                sizeof(int64_t), err)) < 0 ||
        (rc = sf_reach_argument(&cache->operation, "rows", &call->rows, count, 1, err)) < 0)
        return rc;
    size_t bytes = sf_cache_scratch_bytes(&cache->operation.device, count);
    return sf_scratch_for_keys(&cache->operation, call->stream, count, bytes, &call->scratch, err);
}

static int close_call(struct slotfeed_cache *cache, const struct sf_cache_call *call, int rc,
                      const struct sf_error *failure, struct slotfeed_error *err)
{
    sf_stream_free(&cache->operation.device, call->stream, call->scratch);
    return sf_report(rc, failure, err);
}

struct listing {
    size_t missing;
    uint64_t changes; /* the cache's, at the time */
};

/* `list` is sf_cache_query() or sf_cache_begin_read(). */
static int list_misses(struct slotfeed_cache *cache, const struct sf_cache_call *call,
                       __typeof__(sf_cache_query) *list, struct sf_cache_misses misses,
                       struct listing *out, struct sf_error *err)
{
    uint64_t keys = call->keys.count.most;
    misses.listed = cache->listed;
    int rc;
    if ((rc = sf_reach_argument(&cache->operation, "missing_keys", &misses.keys, keys,
                                sizeof(int64_t), err)) < 0 ||
        (rc = sf_reach(&cache->operation.device, &cache->answers->missing, (void **)&misses.count,
                       err)) < 0)
        return rc;
    if ((rc = sf_take_turn(&cache->operation, call->stream, err)) == 0 &&
        (rc = list(cache->rows, call, &misses, err)) == 0 &&
        (rc = sf_event_wait(&cache->operation.device, cache->listed, err)) == 0)
        *out = (struct listing){ cache->answers->missing, cache->changes };
    return sf_end_turn(&cache->operation, call->stream, rc, err);
}

int slotfeed_cache_query(struct slotfeed_cache *cache, const struct slotfeed_cache_call *given,
                         int64_t *missing_positions, int64_t *missing_keys, size_t *missing_count,
                         struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_cache_call call;
    struct sf_cache_misses misses = { .keys = (uint64_t *)missing_keys,
                                      .positions = (uint64_t *)missing_positions };
    struct listing listing = { 0 };
    int rc = open_call(cache, given, &call, &failure);
    if (rc == 0)
        rc = sf_reach_argument(&cache->operation, "missing_positions", &misses.positions,
                               given->count, sizeof(int64_t), &failure);
    if (rc == 0)
        rc = list_misses(cache, &call, sf_cache_query, misses, &listing, &failure);
    *missing_count = listing.missing;
    return close_call(cache, &call, rc, &failure, err);
}

int slotfeed_cache_replace(struct slotfeed_cache *cache, const struct slotfeed_cache_call *given,
                           struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_cache_call call;
    int rc = open_call(cache, given, &call, &failure);
    if (rc == 0) {
        if ((rc = sf_take_turn(&cache->operation, call.stream, &failure)) == 0)
            rc = sf_cache_replace(cache->rows, &call, &failure);
        cache->changes += given->count > 0;
        rc = sf_end_turn(&cache->operation, call.stream, rc, &failure);
    }
    return close_call(cache, &call, rc, &failure, err);
}

/* With a listing, `rows` are those of its misses; without, row k is key k's. */
static int read_rows(struct slotfeed_cache *cache, const struct sf_cache_call *call,
                     const struct listing *listing, const void *rows, uint64_t count,
                     struct sf_error *err)
{
    struct sf_row_table table = { .rows = rows, .count = count, .row_bytes = cache->row_bytes };
    int rc =
        sf_reach_argument(&cache->operation, "the source of the rows", &table.rows, count, 1, err);
    if (rc < 0)
        return rc;
    rc = sf_take_turn(&cache->operation, call->stream, err);
    if (rc == 0 && !listing)
        rc = sf_cache_read(cache->rows, call, &table, err);
    else if (rc == 0 && listing->changes == cache->changes)
        rc = sf_cache_finish_read(cache->rows, call, &table, err);
    else if (rc == 0)
        rc = sf_cache_finish_outdated_read(cache->rows, call, &table, err);
    return sf_end_turn(&cache->operation, call->stream, rc, err);
}

int slotfeed_cache_read(struct slotfeed_cache *cache, const struct slotfeed_cache_call *given,
                        const void *table, uint64_t table_rows, struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_cache_call call;
    int rc = open_call(cache, given, &call, &failure);
    if (rc == 0)
        rc = read_rows(cache, &call, NULL, table, table_rows, &failure);
    return close_call(cache, &call, rc, &failure, err);
}

int slotfeed_cache_read_through(struct slotfeed_cache *cache,
                                const struct slotfeed_cache_call *given, int64_t *missing_keys,
                                slotfeed_cache_fetch *fetch, void *context,
                                struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_cache_call call;
    struct sf_cache_misses misses = { .keys = (uint64_t *)missing_keys };
    struct listing listing = { 0 };
    const void *fetched = NULL;
    int rc = open_call(cache, given, &call, &failure);
    if (rc == 0)
        rc = list_misses(cache, &call, sf_cache_begin_read, misses, &listing, &failure);
    if (rc == 0 && listing.missing) {
        rc = fetch(context, missing_keys, listing.missing, &fetched);
        rc = rc < 0 ? sf_fail(&failure, rc, "the missing rows could not be fetched")
                    : read_rows(cache, &call, &listing, fetched, listing.missing, &failure);
    }
    return close_call(cache, &call, rc, &failure, err);
}

int slotfeed_cache_get_counts(struct slotfeed_cache *cache, struct slotfeed_cache_counts *out,
                              struct slotfeed_error *err)
{
    struct sf_error failure;
    int rc = check_owner(cache, &failure);
    if (rc < 0)
        return sf_report(rc, &failure, err);
    struct sf_stream *stream = cache->own_stream;
    struct sf_cache_counts *counts = &cache->answers->counts;
    if ((rc = sf_take_turn(&cache->operation, stream, &failure)) == 0 &&
        (rc = sf_cache_copy_counts(cache->rows, stream, counts, &failure)) == 0 &&
        (rc = sf_stream_wait(&cache->operation.device, stream, &failure)) == 0)
        *out = (struct slotfeed_cache_counts){ counts->hits, counts->lookups - counts->hits,
                                               counts->rows };
    return sf_report(sf_end_turn(&cache->operation, stream, rc, &failure), &failure, err);
}

int slotfeed_cache_clear(struct slotfeed_cache *cache, void *stream, struct slotfeed_error *err)
{
    struct sf_error failure;
    int rc = check_owner(cache, &failure);
    if (rc < 0)
        return sf_report(rc, &failure, err);
    if ((rc = sf_take_turn(&cache->operation, stream, &failure)) == 0)
        rc = sf_cache_clear(cache->rows, stream, &failure);
    cache->changes++;
    return sf_report(sf_end_turn(&cache->operation, stream, rc, &failure), &failure, err);
}
