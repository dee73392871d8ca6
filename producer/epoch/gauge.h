/*
 * One trainer's figures. Its engine's thread writes them once a burst, and any thread may read.
 * What the trainer has taken, and whether it waits, come from its ring at the moment of reading. So
 * they are current even while the engine sleeps, or is stuck.
 */
#ifndef SF_PRODUCER_EPOCH_GAUGE_H
#define SF_PRODUCER_EPOCH_GAUGE_H

#include "producer/epoch/plan.h"
#include "producer/io/meter.h"
#include "shm/ring.h"

/* Since attaching. None ever falls. */
struct sf_totals {
    uint64_t rows; /* these three are of what the trainer has taken */
    uint64_t batches;
    uint64_t skipped;
    struct sf_pool_use pool;
    double waited;               /* seconds in which it wanted a batch, and there was none */
    struct sf_stage_times turns; /* of the engine, in which it had a part */
    struct sf_stage_times input; /* of the threads that read its source */
};

void sf_totals_add(struct sf_totals *sum, const struct sf_totals *part);

/* Where a trainer stands once it has taken some entry. */
struct sf_standing {
    uint64_t rows;
    uint64_t batches;
    uint64_t skipped;
    uint64_t epoch;
    uint64_t batch;  /* the next one's index */
    double progress; /* through the epoch, from 0 to 1; NAN if there is no telling */
};

struct sf_reading {
    double at;
    struct sf_totals counts;
    struct sf_standing standing;
    uint64_t ready_batches;
    uint64_t places;
    uint64_t memory; /* its arenas, and the room for blocks that is promised to it */
};

enum { SF_GAUGE_HISTORY = 4 };

struct sf_gauge {
    /* For the engine's thread alone: */
    const struct sf_plan *plan;
    double windows; /* guesses for an epoch that has no index; 0: none */
    double window_rows;
    uint64_t epoch_batches; /* as the last epoch had; 0: none has ended */
    uint64_t skipped_before;

    pthread_mutex_t lock;
    const struct sf_ring_writer *ring; /* NULL unless it runs */
    struct sf_meter *meter;
    struct sf_stage_times meter_at_start;
    struct sf_standing *standings; /* after each count of entries, modulo their number */
    uint32_t standing_count;
    uint64_t published;
    uint64_t taken;
    struct sf_reading latest;
    struct sf_reading history[SF_GAUGE_HISTORY]; /* newest first, a second or more apart */
};

void sf_gauge_init(struct sf_gauge *gauge);
/* The arguments must last until it is stopped. `meter` may be NULL. False without host memory. */
bool sf_gauge_start(struct sf_gauge *gauge, const struct sf_ring_writer *ring,
                    const struct sf_plan *plan, struct sf_meter *meter);
/* It keeps its last reading. It need not have been started. */
void sf_gauge_stop(struct sf_gauge *gauge);

/* Just before the ring's new entries are published. */
void sf_gauge_note_entries(struct sf_gauge *gauge);
void sf_gauge_note_turn(struct sf_gauge *gauge, const struct sf_stage_times *turn);
void sf_gauge_note_use(struct sf_gauge *gauge, uint64_t memory, uint64_t places,
                       struct sf_pool_use pool);

/* `before` is from a few seconds ago, or from longer ago if nothing has looked since. */
void sf_gauge_read(struct sf_gauge *gauge, struct sf_reading *now, struct sf_reading *before);

#endif
