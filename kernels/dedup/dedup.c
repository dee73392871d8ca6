/* Lays out a call and hands it to the GPU; the rest is the CPU back end. */
#include <inttypes.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/arrays/arrays.h"
#include "kernels/arrays/layout.h"
#include "kernels/arrays/prefetch.h"
#include "kernels/dedup/work.h"

enum {
    /* Threads that share a list make three passes where one thread makes one. */
    LEAST_SHARING_THREADS = 3,
    LEAST_SHARED_KEYS = 1 << 16,
};

static uint64_t lay_out(struct sf_dedup_call *call, void *scratch)
{
    uint64_t keys = sf_min(call->job.most_keys, SF_DEDUP_MOST_KEYS), used = 0;
    call->cells =
        sf_carve(scratch, &used,
                 sf_contest_cells(sf_min(keys, call->job.most_distinct)) * sizeof *call->cells);
    call->links = sf_carve(scratch, &used, keys * sizeof *call->links);
    call->closed_blocks = sf_carve(scratch, &used, sizeof *call->closed_blocks);
    call->ranking = sf_lay_out_ranking(scratch, &used, (struct sf_count){ .most = keys });
    return used;
}

/* Always inlined: GCC drops the calls of a function that does nothing but prefetch. */
SF_SHARED void prefetch_cell(const struct sf_contest *contest, const struct sf_keys *keys,
                             uint64_t i)
{
    if (i < keys->count.most)
        sf_fetch_early(contest->cells + sf_first_cell(contest, sf_key_at(keys, i)));
}

/* The contest is among the distinct keys so far and the next key, so a leader's place is its rank.
 */
SF_FOR_EACH_PROCESSOR static void dedup_alone(const struct sf_dedup_work *work)
{
    const struct sf_dedup list = work->list;
    struct sf_contest contest = work->contest;
    contest.keys = (struct sf_keys){ .values = list.distinct };
    contest.is_reversed = false; /* as it was; but constants spare the loop their tests */
    contest.is_alone = true;
    memset(contest.cells, 0xff, contest.cell_count * sizeof *contest.cells);
    const uint32_t last = work->most_distinct - 1;
    uint32_t found = 0;
    for (uint64_t i = 0; i < list.keys.count.most; i++) {
        prefetch_cell(&contest, &list.keys, i + SF_AHEAD);
        uint64_t key = sf_key_at(&list.keys, i);
        uint32_t rank = sf_leader_in(&contest, sf_enter_key(&contest, sf_min(found, last), key));
        list.inverse[i] = rank;
        if (rank == found)
            list.distinct[found++] = key;
    }
    *list.distinct_count = found;
}

static void dedup_one_of_many(void *context, size_t list)
{
    const struct sf_dedup_work work = sf_dedup_work_for(context, (uint32_t)list);
    dedup_alone(&work);
}

static void enter_keys(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_dedup_work work = *(const struct sf_dedup_work *)context;
    for (uint64_t i = begin; i < end; i++) {
        prefetch_cell(&work.contest, &work.list.keys, i + SF_AHEAD);
        work.links[i] = sf_enter_key(&work.contest, i, sf_key_at(&work.list.keys, i));
    }
}

static void find_leaders(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_dedup_work work = *(const struct sf_dedup_work *)context;
    for (uint64_t i = begin; i < end; i++) {
        if (i + SF_AHEAD < end)
            sf_fetch_early(work.contest.cells + work.links[i + SF_AHEAD]);
        uint32_t leader = work.links[i] = sf_leader_of(&work, (uint32_t)i);
        work.ranking.flags[i] = (leader == i) * SF_LISTED;
    }
}

static void number_keys(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_dedup_work work = *(const struct sf_dedup_work *)context;
    for (uint64_t i = begin; i < end; i++)
        sf_number_key(&work, (uint32_t)i);
}

static int dedup_together(struct sf_device *device, const struct sf_dedup_work *work,
                          struct sf_error *err)
{
    int rc = sf_array_fill(device, NULL, work->contest.cells, 0xff,
                           work->contest.cell_count * sizeof *work->contest.cells, err);
    if (rc < 0)
        return rc;
    sf_each_run(device, work->count, enter_keys, work);
    sf_each_run(device, work->count, find_leaders, work);
    if ((rc = sf_rank(device, NULL, work->ranking, NULL, err)) < 0)
        return rc;
    sf_each_run(device, work->count, number_keys, work);
    *work->list.distinct_count = sf_listed_total(&work->ranking);
    return 0;
}

static int run(struct sf_device *device, struct sf_stream *stream, struct sf_dedup_call call,
               void *scratch, struct sf_error *err)
{
    if (call.job.most_keys > SF_DEDUP_MOST_KEYS)
        return sf_fail(err, -EINVAL,
                       "%" PRIu64 " keys are too many to deduplicate at once; "
                       "the most is %" PRIu64,
                       call.job.most_keys, SF_DEDUP_MOST_KEYS);
    call.stride = lay_out(&call, scratch);
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_dedup_cuda(device, stream, &call, err);
#endif
    if (device->processors < (uint64_t)LEAST_SHARING_THREADS * call.job.count ||
        call.job.most_keys < LEAST_SHARED_KEYS) {
        sf_threads_run(device->threads, call.job.count, dedup_one_of_many, &call);
        return 0;
    }
    int rc = 0;
    for (uint32_t list = 0; rc == 0 && list < call.job.count; list++) {
        const struct sf_dedup_work work = sf_dedup_work_for(&call, list);
        rc = dedup_together(device, &work, err);
    }
    return rc;
}

size_t sf_dedup_lists_scratch_bytes(const struct sf_device *device,
                                    const struct sf_dedup_lists *job)
{
    return job->count * lay_out(&(struct sf_dedup_call){ .job = *job }, NULL);
}

int sf_dedup_lists(struct sf_device *device, struct sf_stream *stream,
                   const struct sf_dedup_lists *job, void *scratch, struct sf_error *err)
{
    return run(device, stream, (struct sf_dedup_call){ .job = *job }, scratch, err);
}

size_t sf_dedup_scratch_bytes(const struct sf_device *device, uint64_t count)
{
    return sf_dedup_lists_scratch_bytes(device, &(struct sf_dedup_lists){ NULL, 1, count, count });
}

int sf_dedup(struct sf_device *device, struct sf_stream *stream, const struct sf_dedup *job,
             void *scratch, struct sf_error *err)
{
    uint64_t most = job->keys.count.most;
    struct sf_dedup_call call = { .job = { NULL, 1, most, most }, .only = *job };
    return run(device, stream, call, scratch, err);
}
