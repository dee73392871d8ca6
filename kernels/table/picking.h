/* Goes through a tier's cells a slice at a time, picking rows. */
#ifndef SF_KERNELS_TABLE_PICKING_H
#define SF_KERNELS_TABLE_PICKING_H

#include "kernels/table/store.h"

/* The arrays of `step` are filled in for `count` cells, and `placements` has room for as many. */
struct sf_slice {
    struct sf_pick_cells step;
    uint64_t count;
    struct sf_placement *placements;
};

struct sf_picking {
    enum sf_tier_name tier;
    struct sf_row_filter filter;
    bool judges_staleness;
    uint32_t least_staleness;
    uint64_t most_cells;
    int (*take)(const struct sf_slice *slice, void *context, struct sf_error *err);
    void *context;
};

int sf_store_pick(struct sf_store *store, struct sf_stream *stream,
                  const struct sf_picking *picking, struct sf_error *err);

/* The keys of the rows that pass, rising, for the caller to free(). */
int sf_store_list_keys(struct sf_store *store, struct sf_stream *stream,
                       struct sf_row_filter filter, uint64_t **keys, size_t *count,
                       struct sf_error *err);

#endif
