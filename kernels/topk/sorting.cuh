/* How a block sorts candidates, and merges sorted runs of them. */
#ifndef SF_KERNELS_TOPK_SORTING_CUH
#define SF_KERNELS_TOPK_SORTING_CUH

#include <cub/block/block_merge_sort.cuh>

#include "kernels/topk/digits.cuh"

/* Entries for each thread of a sort. Even counts would meet in the banks of shared memory. */
constexpr uint32_t IN_SMALL_SORT = 3;
constexpr uint32_t IN_LARGE_SORT = PER_THREAD + 1;

struct IsBetter {
    template <typename Key> __device__ bool operator()(Entry<Key> a, Entry<Key> b) const
    {
        return a.beats(b);
    }
};

template <typename Key, uint32_t EACH> using Sort = cub::BlockMergeSort<Entry<Key>, THREADS, EACH>;

template <typename Key> union SortRoom {
    uint32_t counts[DIGITS];
    Entry<Key> entries[IN_LARGE_SORT * THREADS];
    typename Sort<Key, IN_LARGE_SORT>::TempStorage sort;
};

/* These sort entries, which may be in the room already, into the room. They end with a barrier. */
template <uint32_t EACH, typename Key>
static __device__ __forceinline__ void sort_by_merging(const Entry<Key> *from, uint32_t count,
                                                       SortRoom<Key> &room)
{
    Entry<Key> own[EACH];
#pragma unroll
    for (uint32_t i = 0, at = threadIdx.x; i < EACH; i++, at += THREADS)
        own[i] = at < count ? from[at] : Entry<Key>{};
    __syncthreads();
    Sort<Key, EACH>((typename Sort<Key, EACH>::TempStorage &)room.sort).Sort(own, IsBetter());
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++)
        room.entries[threadIdx.x * EACH + i] = own[i];
    __syncthreads();
}

template <typename Key>
static __device__ __forceinline__ void sort_by_counting(const Entry<Key> *from, uint32_t count,
                                                        SortRoom<Key> &room)
{
    Entry<Key> own = threadIdx.x < count ? from[threadIdx.x] : Entry<Key>{};
    room.entries[threadIdx.x] = own;
    __syncthreads();
    uint32_t place = threadIdx.x < count ? count_better(room.entries, count, own) : threadIdx.x;
    __syncthreads();
    room.entries[place] = own;
    __syncthreads();
}

/* Two sorted runs. Only overlapping rows have equal entries, of which the second run's come first.
 */
template <typename Key> struct Runs {
    const Entry<Key> *first;
    const Entry<Key> *second;
    uint32_t first_count;
    uint32_t second_count;

    /* How many of the best `count` are in the first. Each step of the warp tries 32 answers. */
    __device__ uint32_t split(uint32_t count) const
    {
        uint32_t low = count - min(count, second_count), high = min(count, first_count);
        while (low < high) {
            uint32_t step = (high - low + WARP - 1) / WARP, tried = low + (lane_index() + 1) * step;
            bool holds = tried <= high && first[tried - 1].beats(second[count - tried]);
            low += __popc(__ballot_sync(ALL_LANES, holds)) * step;
            high = min(high, low + step - 1);
        }
        return low;
    }

    /* An entry's merged place, if the runs are neighbours, not empty, and a tile at most in all. */
    __device__ __forceinline__ uint32_t place_of(uint32_t at) const
    {
        bool is_first = at < first_count;
        const Entry<Key> *others = is_first ? second : first, own = first[at];
        uint32_t count = is_first ? second_count : first_count, before = 0;
#pragma unroll
        for (uint32_t step = TILE / 2; step; step /= 2) {
            Entry<Key> other = others[min(before + step, count) - 1];
            if (before + step <= count && (is_first ? !own.beats(other) : other.beats(own)))
                before += step;
        }
        return before + (is_first ? at : at - first_count);
    }
};

#endif
