/* How a table stands to its checkpoints, so that a delta can say what it follows. */
#ifndef SF_CONSUMER_TABLE_HISTORY_H
#define SF_CONSUMER_TABLE_HISTORY_H

#include "slotfeed_table.h"

enum sf_happening {
    SF_PUSHED = 1,
    SF_EDITED = 2, /* in a way that delta scores do not show */
};

/* All zeros for a new or cleared table. */
struct sf_history {
    uint64_t link;                   /* the id of the last base or delta, or 0 */
    uint64_t full;                   /* of the last full checkpoint after that */
    uint64_t day;                    /* how many have ended */
    uint32_t since_link, since_full; /* sets of sf_happening */
};

static inline void sf_history_note(struct sf_history *history, enum sf_happening what)
{
    history->since_link |= what;
    history->since_full |= what;
}

/* For a caller that holds the table. */
struct sf_history *sf_table_history(struct slotfeed_table *table);

#endif
