#include "producer/status/pace.h"

#include <math.h>

/* A trainer that waits for less of its time would gain little from a faster feed. */
#define NOTABLE_WAITING 0.1
/* Input runs ahead where it can, so being busy shows less there than in the engine. */
#define ENGINE_WEIGHT 1.1

static struct sf_stage_times shares_between(const struct sf_stage_times *before,
                                            const struct sf_stage_times *now, double seconds)
{
    struct sf_stage_times shares = { { 0 } };
    for (int i = 0; i < SF_STAGES; i++)
        shares.seconds[i] = (now->seconds[i] - before->seconds[i]) / seconds;
    return shares;
}

static enum sf_stage longest_stage(const struct sf_stage_times *times, enum sf_stage otherwise)
{
    enum sf_stage longest = otherwise;
    for (int i = 0; i < SF_STAGES; i++)
        longest = times->seconds[i] > times->seconds[longest] ? (enum sf_stage)i : longest;
    return longest;
}

struct sf_pace sf_pace_between(const struct sf_reading *before, const struct sf_reading *now,
                               enum sf_stage making)
{
    double seconds = fmax(now->at - before->at, 1e-6);
    struct sf_totals then = before->counts;
    struct sf_stage_times turns = shares_between(&then.turns, &now->counts.turns, seconds);
    struct sf_stage_times input = shares_between(&then.input, &now->counts.input, seconds);
    double progress = now->standing.progress;
    double batches_left = (double)now->standing.batch * (1 - progress) / progress;
    struct sf_pace pace = {
        .seconds = seconds,
        .rows_per_second = (double)(now->counts.rows - then.rows) / seconds,
        .seconds_left = batches_left * seconds / (double)(now->counts.batches - then.batches),
        .waiting = fmin((now->counts.waited - then.waited) / seconds, 1),
    };
    for (int i = 0; i < SF_STAGES; i++)
        pace.busy.seconds[i] = fmin(turns.seconds[i] + input.seconds[i], 1);

    /* The two work side by side, so the one that pauses less sets the pace. */
    bool is_input = sf_stage_times_total(&input) > ENGINE_WEIGHT * sf_stage_times_total(&turns);
    if (pace.waiting >= NOTABLE_WAITING)
        pace.limit = longest_stage(is_input ? &input : &turns, making);
    return pace;
}
