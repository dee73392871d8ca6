#include "producer/io/meter.h"

#include <math.h>

#include "base/clock.h"
#include "kernels/device/trace.h"

#define PREFIX "slotfeed."

static const char *const range_names[SF_STAGES] = {
    [SF_STAGE_NONE] = PREFIX "none",
    [SF_STAGE_DISK] = PREFIX "disk",
    [SF_STAGE_DECOMPRESSION] = PREFIX "decompression",
    [SF_STAGE_WRITER] = PREFIX "writer",
    [SF_STAGE_COPY] = PREFIX "copy",
    [SF_STAGE_PARSE] = PREFIX "parse",
    [SF_STAGE_GATHER] = PREFIX "gather",
    [SF_STAGE_WALK] = PREFIX "walk",
    [SF_STAGE_SAMPLE] = PREFIX "sample",
};

static _Thread_local struct {
    enum sf_stage stage;
    double since;
    struct sf_stage_times tally;
} own;

const char *sf_stage_name(enum sf_stage stage)
{
    return &range_names[stage][sizeof PREFIX - 1];
}

double sf_stage_times_total(const struct sf_stage_times *times)
{
    double total = 0;
    for (int stage = 0; stage < SF_STAGES; stage++)
        total += times->seconds[stage];
    return total;
}

void sf_stage_times_add(struct sf_stage_times *sum, const struct sf_stage_times *part,
                        double factor)
{
    for (int stage = 0; stage < SF_STAGES; stage++)
        sum->seconds[stage] += factor * part->seconds[stage];
}

static enum sf_stage switch_to(enum sf_stage stage)
{
    enum sf_stage before = own.stage;
    double now = sf_now();
    if (before != SF_STAGE_NONE)
        own.tally.seconds[before] += now - own.since;
    own.stage = stage;
    own.since = now;
    return before;
}

enum sf_stage sf_stage_enter(enum sf_stage stage)
{
    sf_trace_push(range_names[stage]);
    return switch_to(stage);
}

void sf_stage_leave(enum sf_stage outer)
{
    switch_to(outer);
    sf_trace_pop();
}

void sf_stage_concede(enum sf_stage stage, double seconds)
{
    own.tally.seconds[own.stage] -= seconds;
    own.tally.seconds[stage] += seconds;
}

struct sf_stage_times sf_stage_collect(void)
{
    struct sf_stage_times tally = own.tally;
    own.tally = (struct sf_stage_times){ { 0 } };
    return tally;
}

void sf_meter_init(struct sf_meter *meter)
{
    *meter = (struct sf_meter){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

/* Takes the lock. A thread may have read the clock before the one that last held it. */
static void catch_up(struct sf_meter *meter, double now)
{
    pthread_mutex_lock(&meter->lock);
    now = fmax(now, meter->changed_at);
    meter->undivided += meter->task_count ? now - meter->changed_at : 0;
    meter->changed_at = now;
}

void sf_meter_begin(struct sf_meter *meter, enum sf_stage stage)
{
    sf_stage_collect();
    sf_stage_enter(stage);
    if (!meter)
        return;
    catch_up(meter, own.since);
    meter->running[stage]++;
    meter->task_count++;
    pthread_mutex_unlock(&meter->lock);
}

void sf_meter_end(struct sf_meter *meter)
{
    enum sf_stage stage = own.stage;
    sf_stage_leave(SF_STAGE_NONE);
    struct sf_stage_times task = sf_stage_collect();
    double took = sf_stage_times_total(&task);
    if (!meter)
        return;
    catch_up(meter, own.since);
    double share = meter->task_count == 1 ? meter->undivided
                                          : fmin(meter->undivided, took / meter->task_count);
    if (took > 0)
        sf_stage_times_add(&meter->times, &task, share / took);
    meter->undivided -= share;
    meter->running[stage]--;
    meter->task_count--;
    pthread_mutex_unlock(&meter->lock);
}

struct sf_stage_times sf_meter_read(struct sf_meter *meter)
{
    catch_up(meter, sf_now());
    struct sf_stage_times times = meter->times;
    for (int stage = 0; meter->task_count && stage < SF_STAGES; stage++)
        times.seconds[stage] += meter->undivided * meter->running[stage] / meter->task_count;
    pthread_mutex_unlock(&meter->lock);
    return times;
}
