/* The steps on the CPU, and the loops in which it differs from a GPU. */
#include <string.h>

#include "kernels/table/content_steps.h"
#include "kernels/table/merge_steps.h"
#include "kernels/table/sweep_steps.h"

SF_PLACE_STEPS(SF_EACH_DEFINE)
SF_SWEEP_STEPS(SF_EACH_DEFINE)
SF_PULL_STEPS(SF_EACH_DEFINE)

SF_CONTENT_STEPS(SF_EACH_DEFINE)
SF_EACH_DEFINE(sf_share_bags)

/* Rows are located a group at a time, so that their cache misses overlap. */
static void sf_pull_rows_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_pull_rows step = *(const struct sf_pull_rows *)context;
    for (; begin < end; begin += SF_AHEAD) {
        struct sf_row rows[SF_AHEAD];
        uint64_t count = sf_min(SF_AHEAD, end - begin);
        for (uint64_t i = 0; i < count; i++)
            sf_fetch_row_early(rows[i] = sf_look_up(&step.lookup, begin + i));
        float *out = step.out + begin * step.row_floats;
        memset(out, 0, count * step.row_floats * sizeof *out);
        for (uint64_t i = 0; i < count; i++)
            if (rows[i].head)
                memcpy(out + i * step.row_floats, sf_values_of(rows[i]),
                       sf_floats_to_pull(rows[i]) * sizeof *out);
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_pull_rows)

/* Inlined, or GCC drops it for doing nothing. */
SF_SHARED void fetch_bag_early(const struct sf_pool_bags *step, uint32_t bag)
{
    uint32_t begin = sf_bag_start(&step->bags, bag);
    uint32_t end = (uint32_t)sf_min(sf_bag_start(&step->bags, bag + 1), begin + SF_AHEAD);
    for (uint32_t position = begin; position < end; position++)
        sf_fetch_row_early(sf_row_in_bag(step, position));
}

SF_FOR_EACH_PROCESSOR static void sf_pool_bags_run(const void *context, uint64_t begin,
                                                   uint64_t end)
{
    const struct sf_pool_bags step = *(const struct sf_pool_bags *)context;
    uint32_t records_ahead = (uint32_t)sf_divide_up(SF_AHEAD, step.bags.slot_count);
    uint32_t record = (uint32_t)(begin / step.piece_count), at = begin % step.piece_count;
    for (; begin < end; begin++) {
        const struct sf_piece piece = step.pieces[at];
        bool starts_slot = at == 0 || step.pieces[at - 1].slot != piece.slot;
        if (starts_slot && record + records_ahead < step.bags.records)
            fetch_bag_early(&step, piece.slot * step.bags.records + record + records_ahead);
        sf_store_piece(step.out + (uint64_t)record * step.bags.row_floats, piece.column, piece,
                       sf_pool_piece(&step, record, piece));
        at = sf_next_around(at, step.piece_count);
        record += at == 0;
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_pool_bags)

static void sf_list_entries_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_merging job = ((const struct sf_list_entries *)context)->job;
    uint32_t count = job.bags.slot_count * job.bags.records, bag = count;
    for (uint32_t position = (uint32_t)begin; position < end; position++) {
        if (count && bag == count)
            bag = sf_bag_of(&job.bags, position);
        while (bag < count && sf_bag_start(&job.bags, bag + 1) <= position)
            bag++;
        sf_list_entry(&job, position, bag);
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_list_entries)

/* Those of so many entries, SF_AHEAD after `first`. */
SF_SHARED void fetch_gradients_early(const struct sf_merging *job, uint32_t first, uint32_t count)
{
    const struct sf_bags *bags = &job->bags;
    uint64_t bytes =
        (SF_LEADING + job->width) * (job->are_doubles ? sizeof(double) : sizeof(float));
    for (uint32_t i = first + SF_AHEAD; i < sf_min(first + SF_AHEAD + count, bags->key_count);
         i++) {
        uint32_t source = (uint32_t)(job->entries[i] >> 32);
        if (!bags->slot_count) {
            sf_fetch_bytes_early((const char *)job->gradients + source * bytes, bytes);
        } else if ((uint32_t)job->entries[i] < job->distinct.most) {
            const struct sf_bag_place place = sf_place_of_source(job, source, true);
            sf_fetch_bytes_early(place.vector - 1, (1 + place.slot.width) * sizeof(float));
        }
    }
}

SF_FOR_EACH_PROCESSOR static void sf_sum_runs_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_sum_runs step = *(const struct sf_sum_runs *)context;
    const struct sf_merging *job = &step.job;
    uint64_t of_runs = sf_run_quads(job, step.level);
    for (; begin < sf_min(end, of_runs); begin += job->quads - begin % job->quads) {
        uint32_t run = (uint32_t)(begin / job->quads), length = 1U << sf_run_bits(step.level);
        if (!sf_is_of_one_key(job, step.level, run))
            continue;
        if (step.level == 0)
            fetch_gradients_early(job, run * length, length);
        for (uint64_t i = begin; i < sf_min(end, (run + 1ULL) * job->quads); i++)
            sf_sum_run(job, step.level, run, (uint32_t)(i - (uint64_t)run * job->quads));
    }
    for (; begin < end; begin++)
        sf_note_span_ends(job, (uint32_t)(begin - of_runs));
}
SF_EACH_DEFINE_WITH_RUN(sf_sum_runs)

SF_FOR_EACH_PROCESSOR static void sf_sum_keys_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_sum_keys step = *(const struct sf_sum_keys *)context;
    uint32_t quads = step.job.quads, number = (uint32_t)(begin / quads), quad = begin % quads;
    for (end = sf_min(end, sf_count_of(step.job.distinct) * quads); begin < end; begin++) {
        const struct sf_span span = step.job.spans[number];
        if (quad == 0)
            fetch_gradients_early(&step.job, span.begin,
                                  (uint32_t)sf_min(span.end - span.begin, SF_AHEAD / 2));
        sf_sum_quad(&step, number, quad);
        quad = sf_next_around(quad, quads);
        number += quad == 0;
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_sum_keys)

SF_FOR_EACH_PROCESSOR static void sf_update_rows_run(const void *context, uint64_t begin,
                                                     uint64_t end)
{
    const struct sf_placing job = ((const struct sf_update_rows *)context)->job;
    for (uint64_t i = begin; i < end; i++) {
        struct sf_settled settled = sf_settle_row(&job, i);
        if (settled.row.head)
            sf_update_row(&job, i, settled, job.merged + i * job.merged_quads,
                          sf_is_adam(job.table.rules.optimizer));
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_update_rows)
