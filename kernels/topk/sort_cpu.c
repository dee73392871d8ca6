/* A radix sort from the top, whose digits fit the range of what is left. */
#include "kernels/topk/sort_cpu.h"

#include <string.h>

enum { FEW = 16, MOST_BUCKETS = 2048 };

static void sort_few(sf_topk_entry *entries, size_t count)
{
    sf_topk_entry unsorted[FEW];
    for (size_t i = 0; i < count; i++)
        unsorted[i] = entries[i];
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        for (size_t j = 0; j < count; j++)
            place += unsorted[j] > unsorted[i];
        entries[place] = unsorted[i];
    }
}

static void sort_nearly_sorted(sf_topk_entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        sf_topk_entry next = entries[i];
        size_t place = i;
        for (; place > 0 && next > entries[place - 1]; place--)
            entries[place] = entries[place - 1];
        entries[place] = next;
    }
}

/* Equal stretches of the range of the keys, or of the positions if all keys are equal. */
struct buckets {
    bool are_by_key;
    uint64_t highest;
    uint32_t shift;
    uint32_t count;
};

SF_SHARED uint64_t half_of(sf_topk_entry whole, bool is_key)
{
    return is_key ? (uint64_t)(whole >> 64) : (uint64_t)whole;
}

SF_SHARED size_t bucket_of(struct buckets buckets, sf_topk_entry whole)
{
    return (buckets.highest - half_of(whole, buckets.are_by_key)) >> buckets.shift;
}

SF_SHARED struct buckets buckets_for(const sf_topk_entry *entries, size_t count, bool are_by_key)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = sf_min(lowest, half_of(entries[i], are_by_key));
        highest = sf_max(highest, half_of(entries[i], are_by_key));
    }
    uint64_t range = highest - lowest, most = sf_min(2 * count, MOST_BUCKETS - 1);
    uint32_t shift = (uint32_t)sf_excess(__builtin_clzll(most), __builtin_clzll(range | 1));
    return (struct buckets){ are_by_key, highest, shift, (uint32_t)(range >> shift) + 1 };
}

/* Sorts by bucket, and gives where each ends. */
static void distribute(sf_topk_entry *entries, sf_topk_entry *spares, size_t count, uint32_t *ends)
{
    struct buckets buckets = buckets_for(entries, count, true);
    if (buckets.count == 1)
        buckets = buckets_for(entries, count, false);
    memset(ends, 0, (buckets.count + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        spares[i] = entries[i];
        ends[bucket_of(buckets, entries[i]) + 1]++;
    }
    for (uint32_t i = 1, sum = 0; i < buckets.count; i++)
        ends[i] = sum += ends[i];
    for (size_t i = 0; i < count; i++)
        entries[ends[bucket_of(buckets, spares[i])]++] = spares[i];
}

void sf_topk_sort_part(sf_topk_entry *entries, sf_topk_entry *spares, size_t count, size_t first,
                       size_t end)
{
    if (count <= FEW) {
        sort_few(entries, count);
        return;
    }
    uint32_t ends[MOST_BUCKETS + 1];
    distribute(entries, spares, count, ends);
    const uint32_t *bucket_end = ends;
    size_t start = 0;
    while (*bucket_end <= first)
        start = *bucket_end++;
    size_t unsorted = start;
    for (; start < end; start = *bucket_end++) {
        if (*bucket_end - start <= FEW / 2)
            continue;
        sort_nearly_sorted(entries + unsorted, start - unsorted);
        unsorted = *bucket_end;
        sf_topk_sort_part(entries + start, spares, unsorted - start, sf_excess(first, start),
                          sf_min(end, unsorted) - start);
    }
    sort_nearly_sorted(entries + unsorted, start - unsorted);
}
