/*
 * A block is a chunk's records as rows of one size, followed by the values of their lists.
 * A row holds an 8-byte cell per ragged slot, the dense values, and a length byte per cell.
 * A cell is its slot's value when there is one, and locates the list when there are more. Lists are
 * found relative to their cell, so a row's address is all that a gather needs.
 */
#ifndef SF_KERNELS_PARSE_BLOCK_H
#define SF_KERNELS_PARSE_BLOCK_H

#include "base/sizes.h"

struct sf_row_layout {
    uint32_t cells;
    uint32_t lengths_at; /* the dense values lie between the cells and here */
    uint32_t bytes;      /* a multiple of 8 */
};

/* A length byte that means "see the cell". */
enum { SF_LONG_LIST = 255 };

SF_SHARED void sf_cell_set_value(uint8_t *row, struct sf_row_layout layout, uint32_t cell,
                                 uint32_t length, uint64_t value)
{
    ((uint64_t *)row)[cell] = value;
    row[layout.lengths_at + cell] = (uint8_t)length;
}

SF_SHARED void sf_cell_set_list(uint8_t *row, struct sf_row_layout layout, uint32_t cell,
                                uint32_t length, const uint64_t *list)
{
    uint64_t distance = (uint64_t)(list - ((uint64_t *)row + cell));
    sf_cell_set_value(row, layout, cell, (uint32_t)sf_min(length, SF_LONG_LIST),
                      distance << 32 | length);
}

SF_SHARED uint32_t sf_cell_length(const uint8_t *row, struct sf_row_layout layout, uint32_t cell)
{
    uint32_t length = row[layout.lengths_at + cell];
    return length == SF_LONG_LIST ? (uint32_t)((const uint64_t *)row)[cell] : length;
}

/* A float is the low half of its word. */
SF_SHARED const uint64_t *sf_cell_values(const uint8_t *row, uint32_t cell, uint32_t length)
{
    const uint64_t *own = (const uint64_t *)row + cell;
    return length > 1 ? own + (*own >> 32) : own;
}

#endif
