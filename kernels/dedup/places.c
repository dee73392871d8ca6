#include "kernels/arrays/layout.h"
#include "kernels/dedup/place_steps.h"

SF_EACH_DEFINE(sf_open_key_lists)
SF_EACH_DEFINE(sf_join_key_runs)

static struct sf_dedup_lists lists_of(const struct sf_key_lists *work)
{
    return (struct sf_dedup_lists){ work->lists, work->job.batch_count, work->job.room,
                                    work->job.most_distinct };
}

/* The scratch of the lists comes last, and is left out of the size. */
static uint64_t lay_out(struct sf_key_lists *work, void *memory)
{
    uint64_t batches = work->job.batch_count, runs = batches * work->job.run_count, used = 0;
    work->lists = sf_carve(memory, &used, batches * sizeof *work->lists);
    work->run_starts = sf_carve(memory, &used, runs * sizeof *work->run_starts);
    work->run_keys = sf_carve(memory, &used, runs * sizeof *work->run_keys);
    if (work->job.run_count > 1)
        work->joined = sf_carve(memory, &used, batches * work->job.room * sizeof *work->joined);
    return used;
}

size_t sf_dedup_places_scratch_bytes(const struct sf_device *device,
                                     const struct sf_place_keys *job)
{
    struct sf_key_lists work = { .job = *job };
    work.job.batch_count = 1;
    const struct sf_dedup_lists lists = lists_of(&work);
    return lay_out(&work, NULL) + sf_dedup_lists_scratch_bytes(device, &lists);
}

int sf_dedup_places(struct sf_device *device, struct sf_stream *stream,
                    const struct sf_place_keys *job, void *scratch, struct sf_error *err)
{
    struct sf_key_lists work = { .job = *job };
    uint64_t used = lay_out(&work, scratch);
    const struct sf_dedup_lists lists = lists_of(&work);
    int rc = sf_open_key_lists(device, stream, &(struct sf_open_key_lists){ work },
                               job->batch_count, err);
    if (rc == 0 && work.joined)
        rc = sf_join_key_runs(device, stream, &(struct sf_join_key_runs){ work },
                              job->batch_count * job->room, err);
    return rc < 0 ? rc : sf_dedup_lists(device, stream, &lists, (uint8_t *)scratch + used, err);
}
