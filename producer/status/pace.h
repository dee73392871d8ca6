/* How a trainer has fared between two readings of its gauge, and what held it back. */
#ifndef SF_PRODUCER_STATUS_PACE_H
#define SF_PRODUCER_STATUS_PACE_H

#include "producer/epoch/gauge.h"

struct sf_pace {
    double seconds;
    double rows_per_second;
    double seconds_left; /* in its epoch; not finite if there is no telling */
    double waiting;      /* the share of the time, as is the next */
    struct sf_stage_times busy;
    enum sf_stage limit; /* SF_STAGE_NONE: the trainer itself */
};

/* `making` is the stage that makes its batches. */
struct sf_pace sf_pace_between(const struct sf_reading *before, const struct sf_reading *now,
                               enum sf_stage making);

#endif
