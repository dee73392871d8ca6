/*
 * Keeps a cursor in step with a live source, and says when a stream's batch has waited enough.
 * A stream's text is kept until its batches are taken, so that a trainer may leave at any time.
 */
#ifndef SF_PRODUCER_SLOTS_LIVE_READING_H
#define SF_PRODUCER_SLOTS_LIVE_READING_H

#include "producer/epoch/cursor.h"
#include "producer/epoch/outlet.h"
#include "producer/slots/live.h"

enum { SF_MOST_UNTAKEN = 2 * SF_MAX_PLACES };

struct sf_live_reading {
    struct sf_live *live; /* NULL for any other source */
    const struct sf_error *failure;
    double waiting_since; /* for the rest of a batch; 0: not waiting */
    double next_flush;
    double alarm;    /* when to look again, whatever happens; 0: never */
    bool is_overdue; /* a short batch is to be sent */

    struct sf_bookmark place;                 /* the trainer's */
    struct sf_bookmark ends[SF_MOST_UNTAKEN]; /* of a stream's latest batches, by their count */
    uint64_t lent;
    uint64_t taken;
    bool is_ending; /* the cursor has left an epoch that the source has not */
};

/* For each batch of a stream. */
void sf_live_reading_lend(struct sf_live_reading *reading, const struct sf_entry *entry);
/* Catches up with what the trainer has taken. False while an epoch's end waits for it. */
bool sf_live_reading_settle(struct sf_live_reading *reading, const struct sf_outlet *outlet);

/* In place of sf_cursor_look_ahead(). */
int sf_live_reading_look_ahead(struct sf_live_reading *reading, struct sf_cursor *cursor,
                               struct sf_error *err);

/* For when the trainer wants a batch, and the survey has none. 1 if it is worth looking again. */
int sf_live_reading_starve(struct sf_live_reading *reading, const struct sf_cursor *cursor,
                           const struct sf_survey *survey, struct sf_error *err);

/* After rows have been taken from the cursor. */
void sf_live_reading_moved(struct sf_live_reading *reading, const struct sf_cursor *cursor);

#endif
