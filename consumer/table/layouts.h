/* The layouts of the lists of slots that a table has seen lately. */
#ifndef SF_CONSUMER_TABLE_LAYOUTS_H
#define SF_CONSUMER_TABLE_LAYOUTS_H

#include "consumer/table/table.h"

/* Valid for this turn. */
int sf_table_find_layout(struct sf_table_turn *turn, const struct slotfeed_table_bags *bags,
                         const struct sf_bag_layout **out);
void sf_table_free_layouts(struct slotfeed_table *table);

static inline const struct sf_piece *sf_pieces_of(const struct sf_bag_layout *layout)
{
    return (const struct sf_piece *)(layout->slots + layout->slot_count);
}

#endif
