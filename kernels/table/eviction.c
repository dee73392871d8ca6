/* The rows that were pushed longest ago leave the device, many at a time. */
#include <stdlib.h>

#include "kernels/table/picking.h"

/* An index is in random order, so its first cells are a fair sample. */
enum { SAMPLE_CELLS = 8192, KEPT_PERCENT = 70 };

struct eviction {
    struct sf_store *store;
    struct sf_stream *stream;
    double share; /* of the hot tier's bytes, that must go */
    uint32_t least_staleness;
    bool falls_short;
};

static int compare_falling(const void *a, const void *b)
{
    return (*(const uint64_t *)a < *(const uint64_t *)b) -
           (*(const uint64_t *)a > *(const uint64_t *)b);
}

static int choose_staleness(const struct sf_slice *slice, void *context, struct sf_error *err)
{
    struct eviction *eviction = context;
    struct sf_device *device = eviction->store->device;
    struct {
        uint32_t staleness[SAMPLE_CELLS];
        uint8_t pools[SAMPLE_CELLS];
        uint64_t rows[SAMPLE_CELLS]; /* staleness above cost */
    } *sample = malloc(sizeof *sample);
    int rc = sample ? 0 : sf_fail_memory(err);
    if (rc < 0 ||
        (rc = sf_stream_copy(device, eviction->stream, sample->staleness, slice->step.staleness,
                             slice->count * sizeof(uint32_t), err)) < 0 ||
        (rc = sf_stream_copy(device, eviction->stream, sample->pools, slice->step.pools,
                             slice->count, err)) < 0 ||
        (rc = sf_stream_wait(device, eviction->stream, err)) < 0) {
        free(sample);
        return rc;
    }
    uint64_t total = 0, taken = 0;
    for (uint64_t i = 0; i < slice->count; i++) {
        uint64_t cost = sample->pools[i] == SF_NO_POOL
                            ? 0
                            : sf_store_row_cost(eviction->store, sample->pools[i]);
        sample->rows[i] = (uint64_t)sample->staleness[i] << 32 | cost;
        total += cost;
    }
    qsort(sample->rows, slice->count, sizeof *sample->rows, compare_falling);
    uint64_t wanted = (uint64_t)(eviction->share * (double)total);
    for (uint64_t i = 0; i < slice->count && taken < wanted && sample->rows[i] >> 32; i++) {
        eviction->least_staleness = (uint32_t)(sample->rows[i] >> 32);
        taken += (uint32_t)sample->rows[i];
    }
    eviction->falls_short = taken < wanted;
    if (eviction->falls_short)
        eviction->least_staleness = 1;
    free(sample);
    return 0;
}

static int evict_slice(const struct sf_slice *slice, void *context, struct sf_error *err)
{
    const struct eviction *eviction = context;
    struct sf_placing job = { .purpose = SF_TO_EVICT,
                              .keys = slice->step.keys,
                              .count.most = slice->count,
                              .pools = slice->step.pools,
                              .placements = slice->placements };
    return sf_store_move(eviction->store, eviction->stream, &job, err);
}

int sf_store_evict(struct sf_store *store, struct sf_stream *stream, uint64_t wanted,
                   struct sf_error *err)
{
    uint64_t held = 0;
    for (uint32_t pool = 0; pool < store->shape.pool_count; pool++) {
        struct sf_pool_counts counts = store->known->pools[SF_HOT][pool];
        held += (counts.used - counts.freed) * sf_store_row_cost(store, pool);
    }
    uint64_t excess = sf_excess(held + wanted, store->budget / 100 * KEPT_PERCENT);
    struct eviction eviction = { store, stream, .share = (double)excess / (double)sf_max(held, 1) };
    struct sf_picking picking = { SF_HOT, .judges_staleness = true, .most_cells = SAMPLE_CELLS,
                                  .take = choose_staleness, .context = &eviction };
    int rc = sf_store_pick(store, stream, &picking, err);
    picking.least_staleness = eviction.least_staleness;
    picking.most_cells = UINT64_MAX;
    picking.take = evict_slice;
    if (rc == 0 && eviction.least_staleness)
        rc = sf_store_pick(store, stream, &picking, err);
    store->is_crowded = store->is_in_pass && eviction.falls_short;
    return rc < 0 ? rc
                  : sf_store_compact(store, stream, (struct sf_tidying){ SF_HOT, 0, true }, err);
}
