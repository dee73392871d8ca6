/*
 * What both back ends do for one key. Its link holds first its cell in the contest, and then its
 * leader's position.
 *
 * Keys and results may lie where a trainer can change them meanwhile. So no index is read back from
 * there, and more distinct keys than promised spoil only the results.
 */
#ifndef SF_KERNELS_DEDUP_WORK_H
#define SF_KERNELS_DEDUP_WORK_H

#include "kernels/dedup/contest.h"
#include "kernels/dedup/dedup.h"
#include "kernels/dedup/ranking.h"

/* Far more than any table needs that is half empty. */
enum { SF_DEDUP_MOST_PROBES = 1024 };

/* A call. Each list has `stride` bytes of scratch, and these arrays are those of the first. */
struct sf_dedup_call {
    struct sf_dedup_lists job;
    struct sf_dedup only; /* if the job has no array of lists */
    uint64_t stride;
    uint32_t *cells;
    uint32_t *links;
    uint32_t *closed_blocks; /* a GPU's count */
    struct sf_ranking ranking;
};

/* One list, whose count is known by now. */
struct sf_dedup_work {
    struct sf_dedup list;
    uint32_t count;
    uint32_t most_distinct;
    uint32_t *links;
    struct sf_contest contest;
    struct sf_ranking ranking;
    uint32_t *closed_blocks;
};

SF_SHARED struct sf_dedup_work sf_dedup_work_for(const struct sf_dedup_call *call, uint32_t list)
{
    struct sf_dedup_work work;
    work.list = call->job.lists ? call->job.lists[list] : call->only;
    work.count = (uint32_t)sf_count_of(work.list.keys.count);
    work.list.keys.count.most = work.count;
    work.list.keys.count.exact = NULL;
    uint64_t at = list * call->stride;
    work.contest = sf_contest_among(work.list.keys, call->cells + at / sizeof *call->cells);
    work.most_distinct = (uint32_t)sf_min(work.count, call->job.most_distinct);
    work.contest.cell_count = sf_contest_cells(work.most_distinct);
    if (work.most_distinct < work.count)
        work.contest.most_probes = SF_DEDUP_MOST_PROBES;
    work.links = call->links + at / sizeof *call->links;
    work.ranking.flags = call->ranking.flags + at;
    work.ranking.listed = call->ranking.listed + at / sizeof *call->ranking.listed;
    work.ranking.sums = call->ranking.sums + at / sizeof *call->ranking.sums;
    work.ranking.count = work.list.keys.count;
    work.closed_blocks = call->closed_blocks + at / sizeof *call->closed_blocks;
    return work;
}

SF_SHARED uint32_t sf_leader_of(const struct sf_dedup_work *work, uint32_t i)
{
    return sf_leader_in(&work->contest, work->links[i]);
}

SF_SHARED void sf_number_key(const struct sf_dedup_work *work, uint32_t i)
{
    uint32_t leader = work->links[i];
    uint32_t rank = sf_rank_of(&work->ranking, leader);
    work->list.inverse[i] = rank;
    if (leader == i && rank < work->most_distinct)
        work->list.distinct[rank] = sf_key_at(&work->list.keys, i);
}

SF_C_LINKAGE int sf_dedup_cuda(struct sf_device *device, struct sf_stream *stream,
                               const struct sf_dedup_call *call, struct sf_error *err);

#endif
