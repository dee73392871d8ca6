/* What every .cu file needs. */
#ifndef SF_KERNELS_DEVICE_LAUNCH_CUH
#define SF_KERNELS_DEVICE_LAUNCH_CUH

#include "base/sizes.h"
#include "kernels/device/cuda.h"

constexpr uint32_t WARP = 32;
constexpr uint32_t ALL_LANES = 0xffffffff;

static inline uint32_t blocks_for(uint64_t items, uint32_t per_block)
{
    return (uint32_t)sf_max(1, sf_divide_up(items, per_block));
}

static __device__ __forceinline__ uint32_t thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ __forceinline__ uint32_t warp_index()
{
    return blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
}

static __device__ __forceinline__ uint32_t lane_index()
{
    return threadIdx.x % WARP;
}

/* A pointer that is kept as it is, where the compiler would work it out again at every use. */
template <typename T> static __device__ __forceinline__ T *settled(T *global)
{
    asm("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    return global;
}

/* The sum over this lane and those below it. The whole warp calls it. */
static __device__ __forceinline__ uint32_t sum_up_to_lane(uint32_t value)
{
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        uint32_t below = __shfl_up_sync(ALL_LANES, value, distance);
        value += lane_index() >= distance ? below : 0;
    }
    return value;
}

/* The bits that any lane has set. */
static __device__ __forceinline__ uint32_t bits_of_any_lane(uint32_t bits)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    for (uint32_t distance = 1; distance < WARP; distance *= 2)
        bits |= __shfl_xor_sync(ALL_LANES, bits, distance);
    return bits;
#endif
}

/* sf_find_run for a value that the whole warp shares: each step tries 32 entries. */
static __device__ __forceinline__ uint32_t warp_find_run(const uint32_t *sorted, uint32_t count,
                                                         uint32_t value)
{
    uint32_t low = 0;
    while (count > 1) {
        uint32_t step = (count + WARP - 1) / WARP;
        uint32_t tried = lane_index() * step;
        uint32_t passed = __ballot_sync(ALL_LANES, tried < count && sorted[low + tried] <= value);
        uint32_t skipped = (__popc(passed) - 1) * step;
        low += skipped;
        count = min(step, count - skipped);
    }
    return low;
}

/* Pinned host memory, as kernels address it. */
template <typename T> static T *seen_by_gpu(T *pinned)
{
    void *address = nullptr;
    cudaHostGetDevicePointer(&address, (void *)pinned, 0);
    return (T *)address;
}

static __global__ void fetch_kernel(uint4 *to, const uint4 *from, uint32_t count)
{
    if (thread_index() < count)
        to[thread_index()] = from[thread_index()];
}

/*
 * Brings a small table to the device with a kernel. A copy between two kernels would end the
 * producer's turn on a GPU that it shares with a trainer.
 */
static inline void fetch_table(cudaStream_t stream, void *to, const void *pinned, size_t bytes)
{
    uint32_t count = (uint32_t)sf_divide_up(bytes, sizeof(uint4));
    fetch_kernel<<<blocks_for(count, 128), 128, 0, stream>>>(
        (uint4 *)to, (const uint4 *)seen_by_gpu(pinned), count);
}

#endif
