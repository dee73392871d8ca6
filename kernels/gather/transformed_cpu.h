/* The CPU's ways of running programs over a tile. */
#ifndef SF_KERNELS_GATHER_TRANSFORMED_CPU_H
#define SF_KERNELS_GATHER_TRANSFORMED_CPU_H

#include "kernels/gather/transformed.h"

/* A tile's rows stay in the cache while it is taken a cell at a time. */
enum { SF_CPU_TILE_ROWS = 64 };

/* Takes ids that were just copied through a plain program's steps. */
void sf_map_ids(const struct sf_programs *all, const struct sf_program *program, uint64_t *ids,
                size_t count);

/* These give their least fault mark. The first also writes where each row starts in its cell. */
uint64_t sf_write_chosen_cell(const struct sf_gather_job *job, const struct sf_tile *tile,
                              uint32_t cell, const struct sf_cell_target *target);
uint64_t sf_write_dense_slots(const struct sf_gather_job *job, const struct sf_tile *tile);

#endif
