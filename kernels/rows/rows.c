#include <string.h>

#include "kernels/rows/gather_step.h"

SF_MOVES_DEFINE(sf_pick_rows)

static void prefetch_row(const uint8_t *row, uint64_t row_bytes)
{
    enum { LINE = 64, MOST_BYTES = 512 }; /* the processor follows a longer row by itself */
    for (uint64_t at = 0; row && at < sf_min(row_bytes, MOST_BYTES); at += LINE)
        __builtin_prefetch(row + at);
}

void sf_move_group(const struct sf_move *moves, uint64_t count, uint64_t row_bytes)
{
    enum { AHEAD = 8 };
    for (uint64_t i = 0; i < sf_min(AHEAD, count); i++)
        prefetch_row(moves[i].from, row_bytes);
    for (uint64_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            prefetch_row(moves[i + AHEAD].from, row_bytes);
        if (moves[i].to && moves[i].from)
            memcpy(moves[i].to, moves[i].from, row_bytes);
        else if (moves[i].to)
            memset(moves[i].to, 0, row_bytes);
    }
}

int sf_reach_table(struct sf_device *device, struct sf_row_table *table, struct sf_error *err)
{
    if (!table->is_pinned || !table->count)
        return 0;
    /* By its last row: a table for the nodes of a later type has none for the first keys. */
    uint64_t last_at = (table->count - 1) * table->row_bytes;
    void *last = NULL;
    int rc = sf_reach(device, (const uint8_t *)table->rows + last_at, &last, err);
    table->rows = (const void *)((uintptr_t)last - last_at);
    return rc;
}

int sf_gather_rows(struct sf_device *device, struct sf_stream *stream,
                   const struct sf_row_table *table, const struct sf_keys *keys, void *out,
                   struct sf_error *err)
{
    if (!keys->count.most || !table->row_bytes)
        return 0;
    struct sf_pick_rows step = { *table, *keys, out };
    int rc = sf_reach_table(device, &step.table, err);
    if (rc < 0)
        return rc;
    struct sf_moves moves = { keys->count, table->row_bytes,
                              (uintptr_t)step.table.rows | (uintptr_t)out };
    return sf_pick_rows(device, stream, &step, moves, err);
}
