/* Walks on the host's cores. A core keeps many going at once, so that their reads overlap. */
#include "base/threads.h"
#include "kernels/walk/work.h"

enum { GROUP = 32, GROUPS_PER_TASK = 4 };

SF_SHARED void aim_ahead(const struct sf_walk_job *job, bool is_simple, struct sf_walk *walk)
{
    if (sf_walk_aim(is_simple, job->key, walk))
        __builtin_prefetch(sf_walk_next_read(&job->rules, is_simple, walk));
}

SF_SHARED void take_group(const struct sf_walk_work *work, bool is_simple, uint32_t first)
{
    const struct sf_walk_job *job = &work->job;
    uint32_t count = (uint32_t)sf_min(GROUP, job->walks - first);
    uint32_t walk_len = job->rules.walk_len;
    struct sf_walk walks[GROUP];
    uint64_t *in_place[GROUP];
    for (uint32_t i = 0; i < count; i++) {
        sf_work_begin_walk(work, is_simple, first + i, &walks[i]);
        in_place[i] = work->nodes ? NULL : sf_walk_in_place(work, first + i);
    }
    for (uint32_t at = 0; at < walk_len; at++) {
        for (uint32_t i = 0; i < count; i++) {
            struct sf_walk *walk = &walks[i];
            if (at > 0 && walk->edges.count)
                sf_walk_step(&job->rules, is_simple, job->key, walk);
            if (!work->nodes)
                in_place[i][at] = walk->node;
            else
                work->nodes[(size_t)(first + i) * walk_len + at] = walk->node;
            if (at + 1 < walk_len)
                aim_ahead(job, is_simple, walk);
        }
    }
    for (uint32_t i = 0; i < count; i++)
        sf_work_end_walk(work, first + i, &walks[i]);
}

SF_FOR_EACH_PROCESSOR static void take_task(void *context, size_t task)
{
    /* A copy, which the compiler knows that no walk writes to. */
    const struct sf_walk_work work = *(const struct sf_walk_work *)context;
    uint64_t end = sf_min((task + 1) * GROUPS_PER_TASK * GROUP, work.job.walks);
    for (uint64_t first = task * GROUPS_PER_TASK * GROUP; first < end; first += GROUP) {
        if (sf_rules_are_simple(&work.job.rules))
            take_group(&work, true, (uint32_t)first);
        else
            take_group(&work, false, (uint32_t)first);
    }
}

void sf_take_walks_cpu(const struct sf_device *device, const struct sf_walk_work *work)
{
    sf_threads_run(device->threads,
                   sf_divide_up(work->job.walks, (uint64_t)GROUPS_PER_TASK * GROUP), take_task,
                   (void *)work);
}
