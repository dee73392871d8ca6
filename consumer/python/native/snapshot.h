/*
 * A CPU arena is shared memory, so a forked child would see its tensors overwritten once the parent
 * let go of them. Instead, the child gets a copy of each held batch, at the same address.
 */
#ifndef SF_PYTHON_SNAPSHOT_H
#define SF_PYTHON_SNAPSHOT_H

#include "slotfeed.h"

/* Start from zero. */
struct sf_snapshot {
    struct sf_snapshot *next;
    struct sf_snapshot **link; /* what points here; NULL unless it is planned */
    const struct slotfeed_batch *batch;
    char *pages; /* these three only during a fork */
    void *copy;
    size_t bytes;
};

/* For a batch on the CPU. Cancel before releasing it. */
void sf_snapshot_plan(struct sf_snapshot *snapshot, const struct slotfeed_batch *batch);
void sf_snapshot_cancel(struct sf_snapshot *snapshot);

void sf_snapshots_start(void);

#endif
