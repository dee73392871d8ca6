#include "producer/epoch/gauge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define HISTORY_STEP_SECONDS 1.0
#define LEAST_SPAN_SECONDS 2.0
/* A guess must not say that an epoch is over. */
#define MOST_GUESSED 0.999

void sf_totals_add(struct sf_totals *sum, const struct sf_totals *part)
{
    sum->rows += part->rows;
    sum->batches += part->batches;
    sum->skipped += part->skipped;
    sum->pool.hits += part->pool.hits;
    sum->pool.misses += part->pool.misses;
    sum->waited += part->waited;
    sf_stage_times_add(&sum->turns, &part->turns, 1);
    sf_stage_times_add(&sum->input, &part->input, 1);
}

void sf_gauge_init(struct sf_gauge *gauge)
{
    *gauge = (struct sf_gauge){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static double progress_at(const struct sf_gauge *gauge, struct sf_progress at)
{
    const struct sf_plan *plan = gauge->plan;
    uint64_t batches = plan->is_dealt ? sf_plan_batches(plan, at.epoch) : gauge->epoch_batches;
    if (plan->is_stream)
        return NAN;
    if (at.batch == 0)
        return 0;
    if (batches > 0)
        return fmin((double)at.batch / (double)batches, 1);
    if (gauge->windows == 0)
        return NAN;
    double windows = (double)at.window + fmin((double)at.row / gauge->window_rows, 1);
    return fmin(windows / gauge->windows, MOST_GUESSED);
}

static struct sf_standing *standing_after(const struct sf_gauge *gauge, uint64_t entries)
{
    return &gauge->standings[entries & (gauge->standing_count - 1)];
}

bool sf_gauge_start(struct sf_gauge *gauge, const struct sf_ring_writer *ring,
                    const struct sf_plan *plan, struct sf_meter *meter)
{
    struct sf_standing *standings = calloc(sf_ring_capacity(ring), sizeof *standings);
    if (!standings)
        return false;
    struct sf_progress start = plan->start.progress;
    gauge->plan = plan;
    standings[0] = (struct sf_standing){ .epoch = start.epoch,
                                         .batch = start.batch,
                                         .progress = progress_at(gauge, start) };
    pthread_mutex_lock(&gauge->lock);
    gauge->ring = ring;
    gauge->meter = meter;
    if (meter)
        gauge->meter_at_start = sf_meter_read(meter);
    gauge->standings = standings;
    gauge->standing_count = sf_ring_capacity(ring);
    gauge->latest.at = sf_now();
    for (size_t i = 0; i < SF_GAUGE_HISTORY; i++)
        gauge->history[i] = gauge->latest;
    pthread_mutex_unlock(&gauge->lock);
    return true;
}

/* The next three need the lock. A trainer that lies in its ring spoils only its own figures. */
static void count_waiting(struct sf_gauge *gauge)
{
    struct sf_reading *latest = &gauge->latest;
    double now = sf_now();
    double since = sf_ring_awaited_since(gauge->ring, gauge->published + 1);
    latest->counts.waited += now - fmin(fmax(since, latest->at), now);
    latest->at = now;
}

static void follow_trainer(struct sf_gauge *gauge)
{
    struct sf_reading *latest = &gauge->latest;
    uint64_t oldest = sf_max(gauge->taken, sf_excess(gauge->published, gauge->standing_count - 1));
    gauge->taken = sf_clamp(sf_ring_taken(gauge->ring), oldest, gauge->published);
    latest->standing = *standing_after(gauge, gauge->taken);
    latest->counts.rows = latest->standing.rows;
    latest->counts.batches = latest->standing.batches;
    latest->counts.skipped = latest->standing.skipped;
    latest->ready_batches =
        standing_after(gauge, gauge->published)->batches - latest->standing.batches;
}

static void take_reading(struct sf_gauge *gauge)
{
    count_waiting(gauge);
    follow_trainer(gauge);
    struct sf_stage_times input =
        gauge->meter ? sf_meter_read(gauge->meter) : gauge->meter_at_start;
    /* A task that ends may turn out to have been in another stage than its main one. */
    double *seconds = gauge->latest.counts.input.seconds;
    for (int i = 0; i < SF_STAGES; i++)
        seconds[i] = fmax(seconds[i], input.seconds[i] - gauge->meter_at_start.seconds[i]);
    if (gauge->latest.at < gauge->history[0].at + HISTORY_STEP_SECONDS)
        return;
    memmove(gauge->history + 1, gauge->history, sizeof gauge->history - sizeof *gauge->history);
    gauge->history[0] = gauge->latest;
}

void sf_gauge_stop(struct sf_gauge *gauge)
{
    pthread_mutex_lock(&gauge->lock);
    if (gauge->ring)
        take_reading(gauge);
    gauge->ring = NULL;
    free(gauge->standings);
    gauge->standings = NULL;
    pthread_mutex_unlock(&gauge->lock);
}

static void pass_entry(struct sf_gauge *gauge, const struct sf_entry *entry,
                       struct sf_standing *standing)
{
    struct sf_progress next = { .epoch = standing->epoch + 1 };
    if (entry->kind == SF_ENTRY_BATCH) {
        next = (struct sf_progress){ entry->batch.epoch, entry->batch.index + 1,
                                     entry->batch.window, entry->batch.row };
        standing->rows += entry->batch.rows;
        standing->batches++;
    } else if (entry->kind != SF_ENTRY_EPOCH_END) {
        return;
    }
    standing->skipped = sf_max(standing->skipped, gauge->skipped_before + entry->batch.skipped);
    if (entry->kind == SF_ENTRY_EPOCH_END) {
        gauge->skipped_before = standing->skipped;
        gauge->epoch_batches = standing->batch;
        if (!sf_plan_covers(gauge->plan, next.epoch)) {
            standing->progress = 1;
            return;
        }
    }
    standing->epoch = next.epoch;
    standing->batch = next.batch;
    standing->progress = progress_at(gauge, next);
}

void sf_gauge_note_entries(struct sf_gauge *gauge)
{
    pthread_mutex_lock(&gauge->lock);
    count_waiting(gauge);
    if (gauge->latest.at >= gauge->history[0].at + HISTORY_STEP_SECONDS)
        take_reading(gauge);
    struct sf_standing standing = *standing_after(gauge, gauge->published);
    for (const struct sf_entry *entry; (entry = sf_ring_appended(gauge->ring, gauge->published));) {
        pass_entry(gauge, entry, &standing);
        *standing_after(gauge, ++gauge->published) = standing;
    }
    pthread_mutex_unlock(&gauge->lock);
}

void sf_gauge_note_turn(struct sf_gauge *gauge, const struct sf_stage_times *turn)
{
    pthread_mutex_lock(&gauge->lock);
    sf_stage_times_add(&gauge->latest.counts.turns, turn, 1);
    pthread_mutex_unlock(&gauge->lock);
}

void sf_gauge_note_use(struct sf_gauge *gauge, uint64_t memory, uint64_t places,
                       struct sf_pool_use pool)
{
    pthread_mutex_lock(&gauge->lock);
    gauge->latest.memory = memory;
    gauge->latest.places = places;
    gauge->latest.counts.pool = pool;
    pthread_mutex_unlock(&gauge->lock);
}

void sf_gauge_read(struct sf_gauge *gauge, struct sf_reading *now, struct sf_reading *before)
{
    pthread_mutex_lock(&gauge->lock);
    if (gauge->ring)
        take_reading(gauge);
    *now = gauge->latest;
    size_t age = 0;
    while (age + 1 < SF_GAUGE_HISTORY && gauge->history[age].at > now->at - LEAST_SPAN_SECONDS)
        age++;
    *before = gauge->history[age];
    pthread_mutex_unlock(&gauge->lock);
}
