#include "producer/graph/cached_rows.h"

#include <stdlib.h>
#include <string.h>

#include "producer/io/meter.h"

struct sf_cached_rows {
    struct sf_graph *graph;
    struct sf_row_origin origin;
    struct sf_device device; /* with threads of its own */
    struct sf_cache *cache;
    uint64_t cache_bytes;
    pthread_mutex_t lock;
    struct sf_event *last_read;

    /* For files. Reads take turns, so one of these does for all. */
    struct sf_graph_table staging; /* a count of misses, their nodes, their ids, and their rows */
    uint64_t room;
    atomic_bool has_failed;
    struct sf_error failure;
};

static int create_cache(struct sf_cached_rows *rows, uint64_t bytes, struct sf_error *err)
{
    bool is_auto = bytes == SF_AUTO_SIZE;
    uint64_t row_bytes = rows->origin.table.row_bytes;
    uint64_t fitting = sf_cache_capacity_within(
        is_auto ? sf_graph_spare_bytes(rows->graph) / 2 : bytes, row_bytes);
    uint64_t capacity =
        sf_max(sf_min(fitting, sf_min(rows->origin.node_count, SF_CACHE_MOST_ROWS)), 1);
    struct sf_stream *stream = NULL;
    int rc = sf_stream_create(&rows->device, &stream, err);
    /* Trainers may have taken what the budget allows. */
    while (rc == 0 &&
           (rc = sf_cache_create(&rows->device, stream, capacity, row_bytes, &rows->cache, err)) ==
               -ENOMEM &&
           is_auto && (capacity /= 4))
        rc = 0;
    if (rc == -ENOMEM)
        sf_error_set(err, rc,
                     "%s has no room for a cache of features; lower the graph's feature_cache",
                     rows->device.name);
    if (rc == 0)
        rc = sf_stream_wait(&rows->device, stream, err);
    sf_stream_destroy(&rows->device, stream);
    rows->cache_bytes = rc == 0 ? sf_cache_bytes(capacity, row_bytes) : 0;
    sf_graph_charge(rows->graph, (int64_t)rows->cache_bytes);
    return rc;
}

int sf_cached_rows_create(struct sf_graph *graph, const struct sf_row_origin *origin,
                          uint64_t bytes, unsigned threads, struct sf_cached_rows **out,
                          struct sf_error *err)
{
    struct sf_cached_rows *rows = malloc(sizeof *rows);
    if (!rows)
        return sf_fail_memory(err);
    *rows = (struct sf_cached_rows){ .graph = graph,
                                     .origin = *origin,
                                     .device = graph->device,
                                     .lock = PTHREAD_MUTEX_INITIALIZER };
    int rc = sf_threads_create(threads, &rows->device.threads, err);
    if (rc == 0)
        rc = sf_event_create(&rows->device, &rows->last_read, err);
    if (rc == 0)
        rc = create_cache(rows, bytes, err);
    if (rc < 0)
        sf_cached_rows_destroy(rows);
    else
        *out = rows;
    return rc;
}

void sf_cached_rows_destroy(struct sf_cached_rows *rows)
{
    if (!rows)
        return;
    struct sf_error ignored;
    if (rows->last_read)
        sf_event_wait(&rows->device, rows->last_read, &ignored);
    if (rows->cache)
        sf_cache_destroy(rows->cache);
    sf_graph_charge(rows->graph, -(int64_t)rows->cache_bytes);
    sf_graph_table_free(rows->graph, &rows->staging);
    sf_event_destroy(&rows->device, rows->last_read);
    sf_threads_destroy(rows->device.threads);
    free(rows);
}

uint64_t sf_cached_rows_bytes(const struct sf_cached_rows *rows)
{
    return rows->cache_bytes;
}

struct staging {
    uint64_t *count;
    uint64_t *nodes;
    uint64_t *ids;
    uint8_t *rows;
};

static uint64_t staged_rows_at(uint64_t room)
{
    return sf_round_up((1 + 2 * room) * sizeof(uint64_t), 256);
}

static struct staging staging_of(const struct sf_cached_rows *rows)
{
    uint64_t *words = rows->staging.memory;
    return (struct staging){ words, words + 1, words + 1 + rows->room,
                             (uint8_t *)words + staged_rows_at(rows->room) };
}

/* Waits, but only for a read that is larger than any before. */
static int make_room(struct sf_cached_rows *rows, uint64_t keys, struct sf_error *err)
{
    uint64_t room = sf_clamp(keys, 1, sf_max(rows->origin.node_count, 1));
    if (room <= rows->room)
        return 0;
    room = sf_max(room, sf_min(rows->room + rows->room / 2, rows->origin.node_count));
    int rc = sf_event_wait(&rows->device, rows->last_read, err);
    if (rc < 0)
        return rc;
    sf_graph_table_free(rows->graph, &rows->staging);
    rc = sf_graph_table_pin(rows->graph, staged_rows_at(room) + room * rows->origin.table.row_bytes,
                            &rows->staging, err);
    rows->room = rc == 0 ? room : 0;
    return rc;
}

static void fetch_misses(void *context)
{
    struct sf_cached_rows *rows = context;
    const struct staging staging = staging_of(rows);
    for (uint64_t i = 0; i < *staging.count; i++)
        staging.ids[i] = rows->origin.finder->ids[staging.nodes[i]];
    enum sf_stage outer = sf_stage_enter(SF_STAGE_DISK);
    if (!rows->has_failed &&
        sf_row_array_read(rows->origin.array, rows->device.threads, staging.ids, *staging.count,
                          staging.rows, &rows->failure) < 0)
        rows->has_failed = true;
    sf_stage_leave(outer);
}

static int read_from_files(struct sf_cached_rows *rows, const struct sf_cache_call *call,
                           struct sf_error *err)
{
    int rc = make_room(rows, call->keys.count.most, err);
    if (rc < 0)
        return rc;
    const struct staging staging = staging_of(rows);
    const struct sf_cache_misses misses = { .count = staging.count,
                                            .keys = staging.nodes,
                                            .are_pinned = true };
    const struct sf_row_table fetched = { staging.rows, rows->room, rows->origin.table.row_bytes,
                                          true };
    rc = sf_cache_begin_read(rows->cache, call, &misses, err);
    if (rc == 0)
        rc = sf_stream_call(&rows->device, call->stream, fetch_misses, rows, err);
    return rc < 0 ? rc : sf_cache_finish_read(rows->cache, call, &fetched, err);
}

int sf_cached_rows_read(struct sf_cached_rows *rows, const struct sf_cache_call *call,
                        struct sf_error *err)
{
    pthread_mutex_lock(&rows->lock);
    int rc = sf_stream_follow(&rows->device, call->stream, rows->last_read, err);
    if (rc == 0)
        rc = rows->origin.table.rows ? sf_cache_read(rows->cache, call, &rows->origin.table, err)
                                     : read_from_files(rows, call, err);
    if (rc == 0)
        rc = sf_event_record(&rows->device, rows->last_read, call->stream, err);
    pthread_mutex_unlock(&rows->lock);
    return rc;
}

int sf_cached_rows_check(const struct sf_cached_rows *rows, struct sf_error *err)
{
    return rows->has_failed ? sf_fail(err, rows->failure.code, "%s", rows->failure.message) : 0;
}
