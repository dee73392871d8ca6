/*
 * A block's search for a region's k-th entry, a digit at a time: those of the key, then those of
 * the position. It ends as soon as so few entries are left that they can be sorted.
 */
#ifndef SF_KERNELS_TOPK_DIGITS_CUH
#define SF_KERNELS_TOPK_DIGITS_CUH

#include <cub/block/block_scan.cuh>

#include "kernels/topk/entries.cuh"

constexpr uint32_t THREADS = 256;
constexpr uint32_t PER_THREAD = 8;
constexpr uint32_t TILE = THREADS * PER_THREAD;
constexpr uint32_t DIGIT_BITS = 11;
constexpr uint32_t DIGITS = 1 << DIGIT_BITS;

/* Starts as zeros. */
template <typename Key> struct Search {
    Entry<Key> floor; /* the k-th entry's digits so far, then zeros */
    uint32_t above;   /* entries with higher digits */
    uint32_t is_over;
    uint32_t collected;
    uint32_t pieces_counted;
};

static __host__ __device__ inline uint32_t digits_in(uint32_t bits)
{
    return (bits + DIGIT_BITS - 1) / DIGIT_BITS;
}

template <typename Key> struct Digit {
    bool is_of_key;
    uint32_t shift;
    uint32_t range;
    uint32_t unused_bits; /* those that every position has set, once inverted */

    __device__ Digit(uint32_t pass, uint32_t key_bits, uint32_t length)
    {
        uint32_t position_bits = 32 - __clz(length - 1);
        is_of_key = pass < digits_in(key_bits);
        int32_t left = is_of_key ? key_bits - pass * DIGIT_BITS
                                 : position_bits - (pass - digits_in(key_bits)) * DIGIT_BITS;
        uint32_t bits = max(0, min(left, (int32_t)DIGIT_BITS));
        shift = max(0, left - (int32_t)bits) + (is_of_key ? 8 * sizeof(Key) - key_bits : 0);
        range = 1U << bits;
        unused_bits = UINT32_MAX << position_bits;
    }

    /* Outside the range, unless its earlier digits are the floor's. */
    __device__ __forceinline__ Key of(Entry<Key> entry, Entry<Key> floor) const
    {
        if (is_of_key)
            return (entry.key - floor.key) >> shift;
        return entry.key == floor.key ? (entry.earliness - (floor.earliness | unused_bits)) >> shift
                                      : range;
    }

    __device__ void set(Entry<Key> &floor, uint32_t digit) const
    {
        if (is_of_key)
            floor.key |= (Key)digit << shift;
        else
            floor.earliness |= unused_bits | digit << shift;
    }
};

/* The block's warps take turns along the task. */
template <typename Key, typename Use>
static __device__ __forceinline__ void for_each_share(const sf_topk_task &task, sf_topk_order order,
                                                      Use use)
{
    Span span(task);
    uint32_t warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    for (uint32_t start = span.begin + warp * WARP * PER_THREAD; start < span.end; start += TILE)
        use(Share<Key, PER_THREAD>(task, order, start, span));
}

/* `counts` is in shared memory. This and the next end with a barrier. */
template <typename Key>
static __device__ __forceinline__ void count_digits(const sf_topk_task &task, sf_topk_order order,
                                                    Digit<Key> digit, Entry<Key> floor,
                                                    uint32_t *counts)
{
    for (uint32_t i = threadIdx.x; i < DIGITS; i += THREADS)
        counts[i] = 0;
    __syncthreads();
    for_each_share<Key>(task, order, [=](const Share<Key, PER_THREAD> &share) {
#pragma unroll
        for (uint32_t i = 0; i < PER_THREAD; i++)
            if (Key found = digit.of(share.entry(i), floor); share.has(i) && found < digit.range)
                atomicAdd(&counts[found], 1);
    });
    __syncthreads();
}

/* Settles a digit from its counts. The search is over if `room` holds all from the floor up. */
template <typename Key>
static __device__ __forceinline__ void narrow(Search<Key> *search, Digit<Key> digit,
                                              const uint32_t *counts, uint32_t k, uint32_t room)
{
    constexpr uint32_t OWN = DIGITS / THREADS;
    using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    uint32_t highest = DIGITS - 1 - threadIdx.x * OWN, earlier = search->above, own = 0, above;
#pragma unroll
    for (uint32_t i = 0; i < OWN; i++)
        own += counts[highest - i];
    Scan(storage).ExclusiveSum(own, above);
    above += earlier;
    if (above < k && k <= above + own) {
        for (; above + counts[highest] < k; highest--)
            above += counts[highest];
        digit.set(search->floor, highest);
        search->above = above;
        search->is_over = above + counts[highest] <= room;
    }
    __syncthreads();
}

/* Adds the task's entries from the floor up to those in `to`, in any order. */
template <typename Key>
static __device__ __forceinline__ void collect(const sf_topk_task &task, sf_topk_order order,
                                               Search<Key> *search, Entry<Key> *to, uint32_t room)
{
    Entry<Key> floor = search->floor;
    for_each_share<Key>(task, order, [=](const Share<Key, PER_THREAD> &share) {
        auto is_chosen = [&](uint32_t i) { return share.has(i) & !floor.beats(share.entry(i)); };
        uint32_t count = 0;
#pragma unroll
        for (uint32_t i = 0; i < PER_THREAD; i++)
            count += is_chosen(i);
        if (!__any_sync(ALL_LANES, count))
            return;
        uint32_t sum = sum_up_to_lane(count);
        uint32_t earlier = lane_index() == WARP - 1 ? atomicAdd(&search->collected, sum) : 0;
        uint32_t end = __shfl_sync(ALL_LANES, earlier, WARP - 1) + sum;
        if (end > room) /* only if offsets overlap, or values change meanwhile */
            return;
        Entry<Key> *next = to + (end - count);
#pragma unroll
        for (uint32_t i = 0; i < PER_THREAD; i++)
            if (is_chosen(i))
                *next++ = share.entry(i);
    });
}

#endif
