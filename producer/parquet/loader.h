/*
 * The loader for Parquet. The workers make a load's blocks in pinned memory, and one turn
 * copies them to the pool. Each function is as its namesake in producer/slots/loader.h.
 */
#ifndef SF_PRODUCER_PARQUET_LOADER_H
#define SF_PRODUCER_PARQUET_LOADER_H

#include "producer/epoch/cursor.h"
#include "producer/epoch/workspace.h"
#include "producer/parquet/dataset.h"

/* Where a trainer is in its row groups: one for each lane of its order. Starts zeroed. */
struct sf_tracks {
    struct sf_track *lanes[SF_MOST_PARQUET_LANES];
};

/* Before their source is released. */
void sf_tracks_free(struct sf_tracks *tracks);

struct sf_parquet_loader;

int sf_parquet_loader_create(struct sf_workspace *workspace, int doorbell,
                             struct sf_parquet_loader **out, struct sf_error *err);
void sf_parquet_loader_destroy(struct sf_parquet_loader *loader);
bool sf_parquet_loader_request(struct sf_parquet_loader *loader, struct sf_source *source,
                               const struct sf_cursor *cursor, struct sf_tracks *tracks);
bool sf_parquet_loader_has_work(const struct sf_parquet_loader *loader,
                                const struct sf_source *source);
void sf_parquet_loader_plan(struct sf_parquet_loader *loader);
int sf_parquet_loader_submit(struct sf_parquet_loader *loader, struct sf_error *err);
/* Comes before that namesake, which settles the pool. */
void sf_parquet_loader_finish(struct sf_parquet_loader *loader, const struct sf_error *failure);

#endif
