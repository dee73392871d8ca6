/*
 * A way through one row group, with a reader for each slot. It outlasts the loads that use it, so
 * that no dictionary or page is decoded twice. One thread books rows on it, and any may decode
 * them.
 */
#ifndef SF_PRODUCER_PARQUET_TRACK_H
#define SF_PRODUCER_PARQUET_TRACK_H

#include "producer/parquet/cells.h"
#include "producer/parquet/dataset.h"

struct sf_track;

struct sf_booking {
    struct sf_track *track;
    uint64_t ticket;
    struct sf_rows rows;
};

/*
 * Books rows on the track in *lane, or on a new one that takes its place if that has passed them.
 * False without memory. The caller releases the booking's track and the lane's.
 */
bool sf_track_book(const struct sf_dataset *dataset, struct sf_track **lane, struct sf_rows rows,
                   struct sf_booking *out);
/* Adds rows that follow the track's last booking to it. False if they do not. */
bool sf_track_extend(struct sf_booking *booking, struct sf_rows rows);
void sf_track_release(struct sf_track *track);

/* Due once for each booking and used slot. Waits for that slot's earlier bookings. */
void sf_track_decode(const struct sf_booking *booking, uint32_t slot, struct sf_cells *cells);

#endif
