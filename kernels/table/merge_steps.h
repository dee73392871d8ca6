/*
 * Sums the gradients of each distinct key, in double and in a fixed order. A stable sort brings a
 * key's occurrences together. Every aligned short or long run of one key is summed first, so a hot
 * key is shared among threads.
 */
#ifndef SF_KERNELS_TABLE_MERGE_STEPS_H
#define SF_KERNELS_TABLE_MERGE_STEPS_H

#include <float.h>

#include "kernels/arrays/atomics.h"
#include "kernels/table/bags.h"
#include "kernels/table/place_steps.h"

enum { SF_SHORT_RUN = 16, SF_LONG_RUN = 32 * SF_SHORT_RUN };

/* Of one quad. In quad 0, a run's sums have the lowest slot first. */
struct __attribute__((aligned(16))) sf_sums {
    double at[SF_QUAD];
};

struct __attribute__((aligned(8))) sf_span {
    uint32_t begin, end;
};

struct sf_merging {
    struct sf_bags bags;
    const uint32_t *inverse;
    struct sf_count distinct;
    const void *gradients;
    bool are_doubles;
    const float *shows, *clicks;
    const int32_t *key_slots;
    int32_t slot;
    uint32_t width; /* the table's widest */
    uint32_t quads; /* in a key's sums */
    uint32_t slot_bits;

    /*
     * An occurrence's source, above the number of its key. A source is a record above a slot, or a
     * position if there are no bags or there are weights.
     */
    uint64_t *entries;
    uint32_t *weighted_sources;
    struct sf_span *spans; /* of each key's entries */
    struct sf_sums *short_sums, *long_sums;
};

/* Gives the count of bags for a key outside them all. */
SF_SHARED uint32_t sf_bag_of(const struct sf_bags *bags, uint32_t position)
{
    uint32_t count = bags->slot_count * bags->records;
    if (position < count && sf_bag_start(bags, position) == position &&
        sf_bag_start(bags, position + 1) > position)
        return position;
    if (position < sf_bag_start(bags, 0))
        return count;
    return sf_find_run((const uint32_t *)bags->offsets, count + 1, position);
}

struct sf_list_entries {
    struct sf_merging job;
};

/* An occurrence that does not count gets the number after every key's. */
SF_SHARED void sf_list_entry(const struct sf_merging *job, uint32_t position, uint32_t bag)
{
    const struct sf_bags *bags = &job->bags;
    uint32_t number = (uint32_t)sf_min(job->inverse[position], job->distinct.most);
    uint32_t source = position;
    if (bags->slot_count) {
        uint32_t slot = bag / bags->records;
        uint32_t place = (bag - slot * bags->records) << job->slot_bits | slot;
        number = slot < bags->slot_count ? number : (uint32_t)job->distinct.most;
        if (bags->weights)
            job->weighted_sources[position] = place;
        else
            source = place;
    }
    job->entries[position] = source * ((uint64_t)1 << 32) + number;
    const struct sf_span none = { 0, 0 };
    if (position < job->distinct.most)
        job->spans[position] = none;
}

SF_SHARED void sf_list_entries_at(const struct sf_list_entries *step, uint64_t i)
{
    const struct sf_bags *bags = &step->job.bags;
    sf_list_entry(&step->job, (uint32_t)i, bags->slot_count ? sf_bag_of(bags, (uint32_t)i) : 0);
}

struct sf_total {
    struct sf_sums sums;
    int32_t slot;
};

SF_SHARED struct sf_total sf_no_total(void)
{
    struct sf_total total = { { { 0 } }, SF_NOT_PUSHED };
    return total;
}

/* Column -1 of a row is the first of quad 0. */
SF_SHARED void sf_add_key_gradient(const struct sf_merging *job, uint32_t position, uint32_t quad,
                                   struct sf_total *total)
{
    uint32_t floats = SF_LEADING + job->width;
    uint64_t start = (uint64_t)position * floats;
    int32_t slot = job->key_slots ? job->key_slots[position] : job->slot;
    total->slot = slot < total->slot ? slot : total->slot;
    for (uint32_t k = 0; k < SF_QUAD; k++) {
        uint32_t column = quad * SF_QUAD + k - 1;
        if (column < floats)
            total->sums.at[k] += job->are_doubles ? ((const double *)job->gradients)[start + column]
                                                  : ((const float *)job->gradients)[start + column];
    }
}

SF_SHARED void sf_add_bag_gradient(const struct sf_merging *job, uint32_t source, uint32_t quad,
                                   struct sf_total *total)
{
    const struct sf_bags *bags = &job->bags;
    uint32_t place = bags->weights ? job->weighted_sources[source] : source;
    uint32_t record = place >> job->slot_bits, index = place - (record << job->slot_bits);
    const struct sf_slot_columns slot = bags->slots[index];
    total->slot = slot.number < total->slot ? slot.number : total->slot;
    double factor = bags->weights ? bags->weights[source] : 1;
    if (bags->shares)
        factor *= bags->shares[index * bags->records + record];
    const float *vector =
        (const float *)job->gradients + (uint64_t)record * bags->row_floats + slot.vector_start;
    int32_t lowest = bags->leading ? -1 : 0;
    for (int32_t k = 0; k < SF_QUAD; k++) {
        int32_t column = ((int32_t)quad - 1) * SF_QUAD + k;
        if (column >= lowest && column < (int32_t)slot.width)
            total->sums.at[k] += vector[column] * factor;
    }
    if (quad == 0) {
        total->sums.at[1] += job->shows ? job->shows[record] : 1;
        total->sums.at[2] += job->clicks ? job->clicks[record] : 0;
    }
}

SF_SHARED void sf_add_entries(const struct sf_merging *job, uint32_t begin, uint32_t end,
                              uint32_t quad, struct sf_total *total)
{
    if (job->bags.slot_count)
        for (uint32_t i = begin; i < end; i++)
            sf_add_bag_gradient(job, (uint32_t)(job->entries[i] >> 32), quad, total);
    else
        for (uint32_t i = begin; i < end; i++)
            sf_add_key_gradient(job, (uint32_t)(job->entries[i] >> 32), quad, total);
}

/* `runs` is already at the quad. */
SF_SHARED void sf_add_runs(const struct sf_merging *job, const struct sf_sums *runs, uint32_t begin,
                           uint32_t end, struct sf_total *total)
{
    double slot = total->slot;
    for (uint32_t run = begin; run < end; run++) {
        const struct sf_sums sums = runs[(uint64_t)run * job->quads];
        slot = sums.at[0] < slot ? sums.at[0] : slot;
        for (uint32_t k = 0; k < SF_QUAD; k++)
            total->sums.at[k] += sums.at[k];
    }
    total->slot = slot >= INT32_MIN ? (int32_t)slot : 0; /* means nothing outside quad 0 */
}

/* Element i of a step is for one quad of each run. */
SF_SHARED void sf_sum_run(const struct sf_merging *job, uint64_t i, uint32_t length)
{
    uint32_t run = (uint32_t)(i / job->quads), quad = (uint32_t)(i - (uint64_t)run * job->quads);
    uint32_t begin = run * length, end = begin + length, number = (uint32_t)job->entries[begin];
    if (number != (uint32_t)job->entries[end - 1] || number >= job->distinct.most)
        return;
    struct sf_total total = sf_no_total();
    if (length == SF_SHORT_RUN)
        sf_add_entries(job, begin, end, quad, &total);
    else
        sf_add_runs(job, job->short_sums + quad, begin / SF_SHORT_RUN, end / SF_SHORT_RUN, &total);
    if (quad == 0)
        total.sums.at[0] = total.slot;
    (length == SF_SHORT_RUN ? job->short_sums : job->long_sums)[i] = total.sums;
}

SF_SHARED uint64_t sf_run_quads(const struct sf_merging *job, uint32_t length)
{
    return (uint64_t)(job->bags.key_count / length) * job->quads;
}

struct sf_sum_short_runs {
    struct sf_merging job;
};

SF_SHARED void sf_sum_short_runs_at(const struct sf_sum_short_runs *step, uint64_t i)
{
    sf_sum_run(&step->job, i, SF_SHORT_RUN);
}

/* To save a launch, further elements find the keys' spans, one for each entry. */
struct sf_sum_long_runs {
    struct sf_merging job;
};

SF_SHARED void sf_sum_long_runs_at(const struct sf_sum_long_runs *step, uint64_t i)
{
    const struct sf_merging *job = &step->job;
    uint64_t run_quads = sf_run_quads(job, SF_LONG_RUN);
    if (i < run_quads) {
        sf_sum_run(job, i, SF_LONG_RUN);
        return;
    }
    uint32_t at = (uint32_t)(i - run_quads), number = (uint32_t)job->entries[at];
    if (number >= job->distinct.most)
        return;
    if (at == 0 || (uint32_t)job->entries[at - 1] != number)
        job->spans[number].begin = at;
    if (at + 1 == job->bags.key_count || (uint32_t)job->entries[at + 1] != number)
        job->spans[number].end = at + 1;
}

/* The whole runs of this length within a span; an empty span within it if there are none. */
SF_SHARED struct sf_span sf_runs_within(struct sf_span span, uint32_t length)
{
    uint32_t begin = (span.begin + length - 1) / length * length, end = span.end / length * length;
    struct sf_span runs = { begin, end }, none = { span.end, span.end };
    return begin < end ? runs : none;
}

SF_SHARED struct sf_total sf_total_of_key(const struct sf_merging *job, uint32_t number,
                                          uint32_t quad)
{
    const struct sf_span all = job->spans[number], shorts = sf_runs_within(all, SF_SHORT_RUN);
    struct sf_total total = sf_no_total();
    sf_add_entries(job, all.begin, shorts.begin, quad, &total);
    if (shorts.begin == all.end)
        return total;
    const struct sf_span longs = sf_runs_within(shorts, SF_LONG_RUN);
    const struct sf_sums *short_sums = job->short_sums + quad;
    sf_add_runs(job, short_sums, shorts.begin / SF_SHORT_RUN, longs.begin / SF_SHORT_RUN, &total);
    sf_add_runs(job, job->long_sums + quad, longs.begin / SF_LONG_RUN, longs.end / SF_LONG_RUN,
                &total);
    sf_add_runs(job, short_sums, longs.end / SF_SHORT_RUN, shorts.end / SF_SHORT_RUN, &total);
    sf_add_entries(job, shorts.end, all.end, quad, &total);
    return total;
}

/* For each quad of each distinct key. Fills in `merged`, or else `sums` and `slots`. */
struct sf_sum_keys {
    struct sf_merging job;
    double batch_size;
    struct sf_merged *merged;
    uint64_t *non_finite;
    double *sums;
    int32_t *slots;
};

SF_SHARED void sf_give_sums(const struct sf_sum_keys *step, uint32_t number, uint32_t quad,
                            const struct sf_total *total)
{
    uint32_t floats = SF_LEADING + step->job.width;
    for (uint32_t k = 0; k < SF_QUAD; k++)
        if (quad * SF_QUAD + k - 1 < floats)
            step->sums[(uint64_t)number * floats + (quad * SF_QUAD + k - 1)] = total->sums.at[k];
    if (quad == 0)
        step->slots[number] = total->slot;
}

SF_SHARED void sf_sum_quad(const struct sf_sum_keys *step, uint32_t number, uint32_t quad)
{
    struct sf_total total = sf_total_of_key(&step->job, number, quad);
    for (uint32_t k = 0; k < SF_QUAD; k++)
        total.sums.at[k] *= quad == 0 && k < SF_LEADING ? 1 : step->batch_size;
    if (!step->merged) {
        sf_give_sums(step, number, quad, &total);
        return;
    }
    struct sf_quad rounded;
    uint32_t non_finite = 0;
    for (uint32_t k = 0; k < SF_QUAD; k++) {
        bool is_finite = fabs(total.sums.at[k]) <= FLT_MAX;
        rounded.at[k] = is_finite ? (float)total.sums.at[k] : 0;
        non_finite += !is_finite;
    }
    if (non_finite)
        sf_atomic_add(step->non_finite, non_finite);
    if (quad == 0)
        rounded.at[0] = sf_float_of((uint32_t)total.slot);
    ((struct sf_quad *)step->merged)[(uint64_t)number * step->job.quads + quad] = rounded;
}

SF_SHARED void sf_sum_keys_at(const struct sf_sum_keys *step, uint64_t i)
{
    uint32_t quads = step->job.quads;
    if (i >= sf_count_of(step->job.distinct) * quads)
        return;
    uint32_t number = (uint32_t)(i / quads);
    sf_sum_quad(step, number, (uint32_t)(i - (uint64_t)number * quads));
}

#define SF_MERGE_STEPS(each) each(sf_sum_short_runs) each(sf_sum_long_runs)
SF_MERGE_STEPS(SF_EACH_DECLARE)
SF_EACH_DECLARE(sf_list_entries)
SF_EACH_DECLARE(sf_sum_keys)

#endif
