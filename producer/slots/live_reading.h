/* Keeps a cursor in step with a live source, and says when a stream's batch has waited enough. */
#ifndef SF_PRODUCER_SLOTS_LIVE_READING_H
#define SF_PRODUCER_SLOTS_LIVE_READING_H

#include "producer/epoch/cursor.h"
#include "producer/slots/live.h"

struct sf_live_reading {
    struct sf_live *live; /* NULL for any other source */
    const struct sf_error *failure;
    double waiting_since; /* for the rest of a batch; 0: not waiting */
    double next_flush;
    double alarm;    /* when to look again, whatever happens; 0: never */
    bool is_overdue; /* a short batch is to be sent */
};

/* In place of sf_cursor_look_ahead(). */
int sf_live_reading_look_ahead(struct sf_live_reading *reading, struct sf_cursor *cursor,
                               struct sf_error *err);

/* For when the trainer wants a batch, and the survey has none. 1 if it is worth looking again. */
int sf_live_reading_starve(struct sf_live_reading *reading, const struct sf_cursor *cursor,
                           const struct sf_survey *survey, struct sf_error *err);

/* After rows have been taken from the cursor. */
void sf_live_reading_moved(struct sf_live_reading *reading, const struct sf_cursor *cursor);

#endif
