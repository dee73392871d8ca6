/*
 * Where the time goes. A thread is in one stage at a time, which is also an NVTX range, and keeps
 * its own tally. A meter gathers the tallies of all threads that work for one source.
 */
#ifndef SF_PRODUCER_IO_METER_H
#define SF_PRODUCER_IO_METER_H

#include <pthread.h>

enum sf_stage {
    SF_STAGE_NONE,
    SF_STAGE_DISK,
    SF_STAGE_DECOMPRESSION,
    SF_STAGE_WRITER, /* waiting for a command, or for whoever writes a stream */
    SF_STAGE_COPY,
    SF_STAGE_PARSE,
    SF_STAGE_GATHER,
    SF_STAGE_WALK,
    SF_STAGE_SAMPLE,
    SF_STAGES
};

const char *sf_stage_name(enum sf_stage stage);

struct sf_stage_times {
    double seconds[SF_STAGES];
};

double sf_stage_times_total(const struct sf_stage_times *times);
void sf_stage_times_add(struct sf_stage_times *sum, const struct sf_stage_times *part,
                        double factor);

/* Returns the stage that it interrupts, which is to be given to sf_stage_leave(). */
enum sf_stage sf_stage_enter(enum sf_stage stage);
void sf_stage_leave(enum sf_stage outer);
/* Says that some of the time in this stage, measured otherwise, belongs to another. */
void sf_stage_concede(enum sf_stage stage, double seconds);
/* This thread's tally since the last call. */
struct sf_stage_times sf_stage_collect(void);

/*
 * Counts the time during which any thread is at a task, however many are, and divides it among the
 * stages as the tasks spent theirs. A source that gains a second every second never pauses.
 */
struct sf_meter {
    pthread_mutex_t lock;
    unsigned running[SF_STAGES]; /* tasks, by their main stage */
    unsigned task_count;
    double changed_at;
    double undivided; /* seconds of the tasks that still run */
    struct sf_stage_times times;
};

void sf_meter_init(struct sf_meter *meter);

/* Around a task, on a thread that is in no stage. Each takes a lock. `meter` may be NULL. */
void sf_meter_begin(struct sf_meter *meter, enum sf_stage stage);
void sf_meter_end(struct sf_meter *meter);

/* Up to this moment, so that a read that hangs shows too. Any thread may ask. */
struct sf_stage_times sf_meter_read(struct sf_meter *meter);

#endif
