/* The steps that make a list of each batch's runs of keys. */
#ifndef SF_KERNELS_DEDUP_PLACE_STEPS_H
#define SF_KERNELS_DEDUP_PLACE_STEPS_H

#include "kernels/arrays/each.h"
#include "kernels/dedup/places.h"

struct sf_key_lists {
    struct sf_place_keys job;
    struct sf_dedup *lists;
    uint32_t *run_starts;      /* [batch_count, run_count] */
    const uint64_t **run_keys; /* the same */
    uint64_t *joined;          /* [batch_count, room]; NULL if there is only one run */
};

/* For each batch. */
struct sf_open_key_lists {
    struct sf_key_lists work;
};

SF_SHARED void sf_open_key_lists_at(const struct sf_open_key_lists *step, uint64_t batch)
{
    const struct sf_key_lists *work = &step->work;
    const struct sf_place_keys *job = &work->job;
    const uint64_t *totals = job->totals + batch * job->totals_per_batch;
    uint8_t *place = job->places[batch];
    uint64_t first = batch * job->run_count, count = 0;
    bool fits = true;
    for (uint32_t i = 0; i < job->run_count; i++) {
        const struct sf_key_run run = job->runs[i];
        uint64_t length = 0;
        for (uint32_t total = 0; total < run.total_count; total++)
            length += totals[run.first_total + total] * run.factor;
        work->run_starts[first + i] = (uint32_t)count;
        work->run_keys[first + i] = (const uint64_t *)(place + run.at);
        fits &= length <= run.room;
        count += length;
    }
    count = fits ? count : 0;
    const uint64_t *keys = work->joined ? work->joined + batch * job->room : work->run_keys[first];
    const struct sf_dedup list = { { keys, false, { count, NULL } },
                                   (uint64_t *)(place + job->distinct_at),
                                   &job->counts[batch].distinct,
                                   (uint32_t *)(place + job->inverse_at) };
    work->lists[batch] = list;
    job->counts[batch].keys = (uint32_t)count;
}
SF_EACH_DECLARE(sf_open_key_lists)

/* For each batch's room. All batches together have less than 2^32. */
struct sf_join_key_runs {
    struct sf_key_lists work;
};

SF_SHARED void sf_join_key_runs_at(const struct sf_join_key_runs *step, uint64_t i)
{
    const struct sf_key_lists *work = &step->work;
    uint32_t batch = (uint32_t)i / (uint32_t)work->job.room;
    uint32_t at = (uint32_t)i % (uint32_t)work->job.room;
    if (at >= work->lists[batch].keys.count.most)
        return;
    uint32_t first = batch * work->job.run_count;
    uint32_t run = first + sf_find_run(work->run_starts + first, work->job.run_count, at);
    work->joined[i] = work->run_keys[run][at - work->run_starts[run]];
}
SF_EACH_DECLARE(sf_join_key_runs)

#endif
