/*
 * Summing gradients on the CPU. Where they come from plain bags, an entry is located once and its
 * whole vector added, which keeps each column's order. A run takes the keys, or the runs of
 * entries, whose first quad it has.
 */
#include <string.h>

#include "kernels/table/merge_steps.h"

typedef float f32x4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef double f64x4 __attribute__((vector_size(32), aligned(16), may_alias));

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

SF_SHARED bool has_plain_bags(const struct sf_merging *job)
{
    return job->bags.slot_count && !job->bags.weights && !job->bags.shares;
}

/* Adds the vectors of a span to `sums`, which start with quad 1. Gives quad 0. */
SF_SHARED struct sf_total add_plain_entries(const struct sf_merging *job, struct sf_span span,
                                            f64x4 *restrict sums)
{
    const struct sf_span none = { 0, 0 };
    const struct sf_summands leading = sf_summands_around(span, none, 0, 0);
    struct sf_total total = sf_no_total();
    for (uint32_t i = 0; i < leading.count; i++) {
        uint32_t source = (uint32_t)(job->entries[span.begin + i] >> 32);
        const struct sf_bag_place place = sf_place_of_source(job, source, false);
        sf_add_term(&total, sf_term_at(job, &leading, i, SF_OF_BAGS));
        const size_t whole = place.slot.width / SF_QUAD;
        for (size_t quad = 0; quad < whole; quad++) {
            const f32x4 term = ((const f32x4 *)place.vector)[quad];
            sums[quad] += (f64x4){ term[0], term[1], term[2], term[3] };
        }
        for (size_t column = whole * SF_QUAD; column < place.slot.width; column++)
            sums[whole][column % SF_QUAD] += place.vector[column];
    }
    return total;
}

SF_SHARED void sum_plain_run(const struct sf_merging *job, uint32_t run, f64x4 *sums)
{
    struct sf_sums *out = job->run_sums[0] + (uint64_t)run * job->quads;
    struct sf_total leading = add_plain_entries(job, sf_span_of_run(0, run), sums);
    leading.sums.at[0] = leading.slot;
    out[0] = leading.sums;
    for (size_t quad = 1; quad < job->quads; quad++) {
        *(f64x4 *)(out + quad) = sums[quad - 1];
        sums[quad - 1] = (f64x4){ 0 };
    }
}

SF_FOR_EACH_PROCESSOR static void sf_sum_runs_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_sum_runs step = *(const struct sf_sum_runs *)context;
    const struct sf_merging *job = &step.job;
    f64x4 sums[job->quads]; /* zeros between runs */
    memset(sums, 0, sizeof sums);
    const uint64_t of_runs = sf_run_quads(job, step.level);
    const uint32_t last = (uint32_t)sf_divide_up(sf_min(end, of_runs), job->quads);
    for (uint32_t run = (uint32_t)sf_divide_up(begin, job->quads); run < last; run++) {
        if (!sf_is_of_one_key(job, step.level, run))
            continue;
        if (step.level == 0)
            fetch_gradients_early(job, sf_span_of_run(0, run).begin, 1U << sf_run_bits(0));
        if (step.level == 0 && has_plain_bags(job))
            sum_plain_run(job, run, sums);
        else
            for (uint32_t quad = 0; quad < job->quads; quad++)
                sf_sum_run(job, step.level, run, quad);
    }
    for (begin = sf_max(begin, of_runs); begin < end; begin++)
        sf_note_span_ends(job, (uint32_t)(begin - of_runs));
}
SF_EACH_DEFINE_WITH_RUN(sf_sum_runs)

/* For a key with no whole run. Vectors that are not all finite are finished again, with care. */
SF_SHARED void sum_plain_key(const struct sf_sum_keys *step, uint32_t number, f64x4 *sums)
{
    const uint32_t quads = step->job.quads;
    sf_finish_quad(step, number, 0, add_plain_entries(&step->job, step->job.spans[number], sums));
    f32x4 *out = (f32x4 *)step->merged + (uint64_t)number * quads;
    f32x4 squares = { 0 };
    for (size_t quad = 1; quad < quads; quad++) {
        const f32x4 rounded = __builtin_convertvector(sums[quad - 1] * step->batch_size, f32x4);
        out[quad] = rounded;
        squares += rounded * rounded;
    }
    bool are_finite = (squares[0] + squares[1]) + (squares[2] + squares[3]) <= FLT_MAX;
    for (uint32_t quad = 1; quad < quads; quad++) {
        const f64x4 sum = sums[quad - 1];
        if (!are_finite)
            sf_finish_quad(step, number, quad,
                           (struct sf_total){ .sums = { { sum[0], sum[1], sum[2], sum[3] } } });
        sums[quad - 1] = (f64x4){ 0 };
    }
}

SF_FOR_EACH_PROCESSOR static void sf_sum_keys_run(const void *context, uint64_t begin, uint64_t end)
{
    const struct sf_sum_keys step = *(const struct sf_sum_keys *)context;
    const struct sf_merging *job = &step.job;
    f64x4 sums[job->quads]; /* zeros between keys */
    memset(sums, 0, sizeof sums);
    const uint64_t last = sf_min(sf_divide_up(end, job->quads), sf_count_of(job->distinct));
    for (uint32_t number = (uint32_t)sf_divide_up(begin, job->quads); number < last; number++) {
        const struct sf_span span = job->spans[number];
        fetch_gradients_early(job, span.begin,
                              (uint32_t)sf_min(span.end - span.begin, SF_AHEAD / 2));
        if (step.merged && has_plain_bags(job) && !sf_runs_within(job, span, 0).end)
            sum_plain_key(&step, number, sums);
        else
            for (uint32_t quad = 0; quad < job->quads; quad++)
                sf_finish_quad(&step, number, quad, sf_total_of_key(job, number, quad));
    }
}
SF_EACH_DEFINE_WITH_RUN(sf_sum_keys)
