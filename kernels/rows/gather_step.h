#ifndef SF_KERNELS_ROWS_GATHER_STEP_H
#define SF_KERNELS_ROWS_GATHER_STEP_H

#include "kernels/rows/moves.h"

struct sf_pick_rows {
    struct sf_row_table table;
    struct sf_keys keys;
    uint8_t *out;
};

SF_SHARED struct sf_move sf_pick_rows_at(const struct sf_pick_rows *step, uint64_t i)
{
    return sf_move_of(step->out + i * step->table.row_bytes,
                      sf_row_of(&step->table, sf_key_at(&step->keys, i)));
}
SF_MOVES_DECLARE(sf_pick_rows)

#endif
