/* Positions, put together from where a reader started and how far it has come. */
#ifndef SF_CONSUMER_POSITIONS_H
#define SF_CONSUMER_POSITIONS_H

#include "shm/position.h"
#include "shm/ring.h"
#include "slotfeed.h"

static inline struct sf_progress sf_progress_after(const struct sf_entry *entry)
{
    return (struct sf_progress){ entry->batch.epoch, entry->batch.index + 1, entry->batch.window,
                                 entry->batch.row };
}

struct sf_position sf_position_at(const struct sf_position *start, struct sf_progress progress);

/* The text of the position `skip` batches after that. */
void sf_write_position(const struct sf_position *start, struct sf_progress progress, uint64_t skip,
                       struct slotfeed_position *out);

#endif
