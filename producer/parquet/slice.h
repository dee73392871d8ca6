/* One chunk's share of some decoded rows, and how it is turned into a block on the host. */
#ifndef SF_PRODUCER_PARQUET_SLICE_H
#define SF_PRODUCER_PARQUET_SLICE_H

#include "producer/parquet/cells.h"
#include "producer/parquet/dataset.h"

struct sf_slice {
    struct sf_rows rows;
    const struct sf_cells *cells; /* one for each used slot */
    uint32_t first;               /* its first row in those */

    /* Set by sizing. */
    uint64_t bytes;
    uint64_t kept_at; /* where in the block the rows that count are listed; 0 if they need not be */

    /* Set by filling. */
    uint32_t kept;
    uint32_t skipped;
    bool is_cut;            /* the rows from a bad one on are left out, or all are */
    struct sf_error *fault; /* why; the caller frees it. NULL without memory */
};

/* It is cut already if its rows could not be decoded. */
void sf_slice_size(const struct sf_source *source, struct sf_slice *slice);
/* Names the source's first few skipped rows in the log, if it `reports`. */
void sf_slice_fill(struct sf_source *source, struct sf_slice *slice, uint8_t *block, bool reports);

#endif
