/* A radix sort of keys in one launch, where CUB's nine would cost the host more than the work. */
#ifndef SF_KERNELS_ARRAYS_SHORT_SORT_CUH
#define SF_KERNELS_ARRAYS_SHORT_SORT_CUH

#include <cooperative_groups.h>
#include <utility>

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/arrays/arrays.h"
#include "kernels/device/launch.cuh"

/* A thread for each digit, and a block on each processor at most. */
constexpr uint32_t DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS;
constexpr uint32_t KEYS_PER_THREAD = 4, TILE_KEYS = DIGITS * KEYS_PER_THREAD;

struct digit_reader {
    uint32_t shift, mask;
    __device__ uint32_t Digit(uint64_t key) const
    {
        return (uint32_t)(key >> shift) & mask;
    }
};

static __global__ void __launch_bounds__(DIGITS)
    short_sort_kernel(sf_sorting sorting, uint32_t *tile_counts)
{
    using Rank = cub::BlockRadixRankMatch<DIGITS, DIGIT_BITS, false>;
    using Scan = cub::BlockScan<uint32_t, DIGITS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Rank::TempStorage ranking;
    __shared__ Scan::TempStorage scanning;
    __shared__ uint32_t starts[DIGITS + 1];
    const uint32_t first = blockIdx.x * TILE_KEYS,
                   valid = min((uint32_t)sorting.count - first, TILE_KEYS);
    uint64_t *from = sorting.keys, *to = sorting.spare_keys;
    for (uint32_t shift = 0; shift < sorting.key_bits; shift += DIGIT_BITS) {
        if (shift)
            cooperative_groups::this_grid().sync();
        const digit_reader reader = { shift,
                                      (1U << min(DIGIT_BITS, sorting.key_bits - shift)) - 1 };
        uint64_t keys[KEYS_PER_THREAD];
        int ranks[KEYS_PER_THREAD], start[1];
        cub::LoadDirectWarpStriped(threadIdx.x, from + first, keys, valid, UINT64_MAX);
        Rank(ranking).RankKeys(keys, ranks, reader, start);
        starts[threadIdx.x] = start[0];
        if (threadIdx.x == 0)
            starts[DIGITS] = TILE_KEYS;
        __syncthreads();
        tile_counts[thread_index()] = starts[threadIdx.x + 1] - start[0];
        cooperative_groups::this_grid().sync();

        uint32_t in_earlier_tiles = 0, in_all = 0, of_lower_digits;
#pragma unroll 16
        for (uint32_t tile = 0; tile < gridDim.x; tile++) {
            uint32_t count = __ldcg(tile_counts + tile * DIGITS + threadIdx.x);
            in_earlier_tiles += tile < blockIdx.x ? count : 0;
            in_all += count;
        }
        Scan(scanning).ExclusiveSum(in_all, of_lower_digits);
        starts[threadIdx.x] = of_lower_digits + in_earlier_tiles - start[0];
        __syncthreads();
        for (uint32_t k = 0; k < KEYS_PER_THREAD; k++)
            if ((uint32_t)ranks[k] < valid)
                to[starts[reader.Digit(keys[k])] + ranks[k]] = keys[k];
        uint64_t *filled = to;
        to = from;
        from = filled;
    }
}

static inline size_t short_sort_scratch_bytes(const sf_device *device)
{
    return device->processors * DIGITS * sizeof(uint32_t);
}

/* False if it is not such a sort, or this process cannot have all its blocks running at once. */
static inline bool try_short_sort(const sf_device *device, cudaStream_t stream, sf_sorting *sorting,
                                  void *scratch)
{
    if (sorting->values || sorting->count > device->processors * TILE_KEYS)
        return false;
    void *arguments[] = { sorting, &scratch };
    if (cudaLaunchCooperativeKernel(short_sort_kernel, blocks_for(sorting->count, TILE_KEYS),
                                    DIGITS, arguments, 0, stream) != cudaSuccess) {
        cudaGetLastError();
        return false;
    }
    if (sf_divide_up(sorting->key_bits, DIGIT_BITS) % 2)
        std::swap(sorting->keys, sorting->spare_keys);
    return true;
}

#endif
