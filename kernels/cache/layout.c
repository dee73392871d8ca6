#include "kernels/cache/layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/arrays/arrays.h"
#include "kernels/arrays/layout.h"

enum {
    HISTORY_PER_ROW = 8,
    SMALL_HISTORY_PER_ROW = 128, /* a small cache sees many more keys than it holds */
    SMALL_HISTORY_BYTES = 4 << 20,
};

static uint64_t lay_out_tables(struct sf_cache_tables *tables, void *memory, uint64_t capacity,
                               uint64_t row_bytes)
{
    uint64_t history = sf_clamp(sf_min(SMALL_HISTORY_PER_ROW * capacity, SMALL_HISTORY_BYTES),
                                sf_min(HISTORY_PER_ROW * capacity, UINT32_MAX), UINT32_MAX);
    uint64_t words = sf_divide_up(capacity + history, sizeof(uint64_t));
    *tables = (struct sf_cache_tables){
        .index.count = (uint32_t)(2 * capacity / SF_BUCKET_KEYS + 1),
        .row_bytes = row_bytes,
        .capacity = (uint32_t)capacity,
        .history_bytes = (uint32_t)history,
        .use_words = (uint32_t)words,
    };
    uint64_t used = 0;
    tables->state = sf_carve(memory, &used, sizeof *tables->state);
    tables->index.buckets = sf_carve(memory, &used, tables->index.count * sizeof(struct sf_bucket));
    tables->uses = sf_carve(memory, &used, words * sizeof(uint64_t));
    tables->keys = sf_carve(memory, &used, capacity * sizeof *tables->keys);
    tables->rows = sf_carve(memory, &used, capacity * row_bytes);
    return used;
}

uint64_t sf_cache_bytes(uint64_t capacity, uint64_t row_bytes)
{
    struct sf_cache_tables tables;
    return lay_out_tables(&tables, NULL, sf_max(capacity, 1), row_bytes);
}

uint64_t sf_cache_capacity_within(uint64_t bytes, uint64_t row_bytes)
{
    uint64_t capacity = 0;
    for (uint64_t step = SF_CACHE_MOST_ROWS; step; step /= 2)
        if (capacity + step <= SF_CACHE_MOST_ROWS &&
            sf_cache_bytes(capacity + step, row_bytes) <= bytes)
            capacity += step;
    return capacity;
}

int sf_cache_create(struct sf_device *device, struct sf_stream *stream, uint64_t capacity,
                    uint64_t row_bytes, struct sf_cache **out, struct sf_error *err)
{
    if (capacity < 1 || capacity > SF_CACHE_MOST_ROWS)
        return sf_fail(err, -EINVAL, "a cache's capacity is 1 to %" PRIu64 " rows, not %" PRIu64,
                       SF_CACHE_MOST_ROWS, capacity);
    if (row_bytes < 1 || row_bytes > SF_MOST_ROW_BYTES)
        return sf_fail(err, -EINVAL, "a cache's rows have 1 to %" PRIu64 " bytes, not %" PRIu64,
                       SF_MOST_ROW_BYTES, row_bytes);
    struct sf_cache *cache = malloc(sizeof *cache);
    if (!cache)
        return sf_fail_memory(err);
    *cache = (struct sf_cache){ device, .bytes = sf_cache_bytes(capacity, row_bytes) };
    void *memory = NULL;
    int rc = sf_device_alloc(device, cache->bytes, &memory, err);
    lay_out_tables(&cache->tables, memory, capacity, row_bytes);
    if (rc == 0)
        rc = sf_cache_clear(cache, stream, err);
    if (rc < 0)
        sf_cache_destroy(cache);
    else
        *out = cache;
    return rc;
}

void sf_cache_destroy(struct sf_cache *cache)
{
    if (cache)
        sf_device_free(cache->device, cache->tables.state, cache->bytes);
    free(cache);
}

int sf_cache_clear(struct sf_cache *cache, struct sf_stream *stream, struct sf_error *err)
{
    const struct sf_cache_tables *tables = &cache->tables;
    cache->age = 0;
    size_t bytes = (uintptr_t)tables->keys - (uintptr_t)tables->state;
    return sf_array_fill(cache->device, stream, tables->state, 0, bytes, err);
}

int sf_cache_copy_counts(struct sf_cache *cache, struct sf_stream *stream,
                         struct sf_cache_counts *out, struct sf_error *err)
{
    return sf_stream_copy(cache->device, stream, out, cache->tables.state, sizeof *out, err);
}

/* The scratch of sums and sorts comes last, and is left out of the size. */
static uint64_t lay_out_work(struct sf_cache_work *work, void *memory, uint64_t capacity)
{
    uint64_t keys = work->keys.count.most, used = 0;
    struct sf_count turns = { .most = sf_min(SF_RIVALS * keys, capacity) };
    work->ranking = sf_lay_out_ranking(memory, &used, work->keys.count);
    work->slots = sf_carve(memory, &used, keys * sizeof *work->slots);
    work->leaders = sf_carve(memory, &used, keys * sizeof *work->leaders);
    /* The contest is over before any turn is listed. */
    work->open_turns =
        sf_carve(memory, &used, sf_max(sf_contest_cells(keys), turns.most) * sizeof(uint32_t));
    work->contest = sf_contest_among(work->keys, work->open_turns);
    work->openings = sf_lay_out_ranking(memory, &used, turns);
    work->sorting = (struct sf_sorting){ .count = keys, .key_bits = SF_TABLE_PART_BITS };
    work->sorting.keys = sf_carve(memory, &used, keys * sizeof(uint64_t));
    work->sorting.spare_keys = sf_carve(memory, &used, keys * sizeof(uint64_t));
    work->sorting.values = sf_carve(memory, &used, keys * sizeof(uint32_t));
    work->sorting.spare_values = sf_carve(memory, &used, keys * sizeof(uint32_t));
    work->array_scratch = sf_carve(memory, &used, 1);
    return used;
}

size_t sf_cache_scratch_bytes(const struct sf_device *device, uint64_t keys)
{
    struct sf_cache_work work = { .keys.count.most = keys };
    uint64_t bytes = lay_out_work(&work, NULL, SF_CACHE_MOST_ROWS);
    work.sorting.values = &work.contest.cell_count; /* any address says that there are values */
    return bytes + sf_max(sf_array_sum_scratch_bytes(device, sf_groups_of(SF_RIVALS * keys) + 1),
                          sf_array_sort_scratch_bytes(device, &work.sorting));
}

struct sf_cache_work sf_cache_work_for(const struct sf_cache *cache,
                                       const struct sf_cache_call *call)
{
    struct sf_cache_work work = { .tables = cache->tables, .keys = call->keys, .rows = call->rows };
    lay_out_work(&work, call->scratch, cache->tables.capacity);
    /* The sort's keys are of no use once rows are fetched. */
    work.origins = call->rows_are_shared ? (const uint8_t **)work.sorting.keys : NULL;
    return work;
}
