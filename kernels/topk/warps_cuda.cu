/*
 * Selection for k up to 32, in one reading. A warp keeps a task's best entries in order, one in
 * each lane. Values that may beat the k-th wait in shared memory until they are worth sorting.
 */
#include "kernels/topk/entries.cuh"

namespace
{

constexpr uint32_t WARPS = 4;
constexpr uint32_t MOST_TASKS = 8; /* of a warp, whose lanes look them up together */
constexpr uint32_t PER_LANE = 8;
constexpr uint32_t TILE = PER_LANE * WARP;
constexpr uint32_t WORTH_SORTING = 24;
constexpr uint32_t MOST_WAITING = WARP + TILE;

/* A bitonic sort of one key from each lane. */
template <typename Key> __device__ __forceinline__ Key kth_largest(Key key, uint32_t k)
{
#pragma unroll
    for (uint32_t half = 1; half < WARP; half *= 2)
#pragma unroll
        for (uint32_t distance = half; distance; distance /= 2) {
            Key other = __shfl_xor_sync(ALL_LANES, key, distance == half ? 2 * half - 1 : distance);
            key = lane_index() & distance ? min(key, other) : max(key, other);
        }
    return __shfl_sync(ALL_LANES, key, k - 1);
}

/* The better half of a falling and a rising run, falling. */
template <typename Key> __device__ __forceinline__ Entry<Key> merge(Entry<Key> a, Entry<Key> b)
{
    Entry<Key> own = a.beats(b) ? a : b;
#pragma unroll
    for (uint32_t distance = WARP / 2; distance; distance /= 2) {
        Entry<Key> other = { __shfl_xor_sync(ALL_LANES, own.earliness, distance),
                             __shfl_xor_sync(ALL_LANES, own.key, distance) };
        if (other.beats(own) == !(lane_index() & distance))
            own = other;
    }
    return own;
}

template <typename Key> struct Picker {
    Entry<Key> *waiting;
    uint32_t k;
    uint32_t count = 0;
    Key least = 0; /* no lower key can be among the results */
    Entry<Key> best = {};
    bool has_best = false;

    /* Once k values have this key, later ones need a higher. */
    __device__ __forceinline__ void pass(Key key)
    {
        least = max(least, max(key, key + 1));
    }

    template <uint32_t COUNT>
    __device__ __forceinline__ void sift(const sf_topk_task &task, sf_topk_order order,
                                         uint32_t start)
    {
        Share<Key, COUNT> share(task, order, start);
        Key top = 0, bar = least;
#pragma unroll
        for (uint32_t i = 0; i < COUNT; i++)
            top = max(top, share.keys[i]);
        uint32_t lanes = __ballot_sync(ALL_LANES, top >= least);
        if (!lanes)
            return;
        /* What k lanes reach, k values do. */
        if (COUNT > 1 && (uint32_t)__popc(lanes) >= k) {
            bar = kth_largest(top, k);
            pass(bar);
        }
        share.store(
            waiting, UINT32_MAX, [=](Entry<Key> entry) { return entry.key >= bar; },
            [&](uint32_t more) { return (count += more) - more; });
    }

    __device__ __forceinline__ void sort_waiting()
    {
        waiting[count + lane_index()] = {};
        __syncwarp();
#pragma unroll 1
        for (uint32_t at = 0; at < count; at += WARP) {
            Entry<Key> *run = waiting + at, own = run[lane_index()];
            uint32_t length = min(WARP, count - at);
            if (has_best && !__any_sync(ALL_LANES, own.beats(kth_best())))
                continue;
            uint32_t place = count_better(run, length, own);
            __syncwarp();
            if (lane_index() < length)
                run[place] = own;
            __syncwarp();
            best = has_best ? merge(best, run[WARP - 1 - lane_index()]) : run[lane_index()];
            has_best = true;
        }
        __syncwarp();
        count = 0;
    }

    __device__ __forceinline__ Entry<Key> kth_best() const
    {
        return { __shfl_sync(ALL_LANES, best.earliness, k - 1),
                 __shfl_sync(ALL_LANES, best.key, k - 1) };
    }

    __device__ __forceinline__ void run(const sf_topk_task &task, sf_topk_order order)
    {
        for (uint32_t start = task.begin, end = task.end; start < end; start += TILE) {
            if (end - start > TILE / 2)
                sift<PER_LANE>(task, order, start);
            else if (end - start > WARP)
                sift<PER_LANE / 2>(task, order, start);
            else
                sift<1>(task, order, start);
            bool is_last = end - start <= TILE;
            if (count >= (is_last ? 1 : WORTH_SORTING)) {
                sort_waiting();
                if (!is_last)
                    pass(kth_best().key);
            }
        }
        if (lane_index() < k)
            sf_topk_put(&task, order.bytes, lane_index(), best.position());
    }
};

/* A warp's tasks are far apart, so that long rows in a row do not all fall to one. */
template <typename Key, int BLOCKS>
__global__ void __launch_bounds__(WARPS *WARP, BLOCKS)
    select_kernel(const __grid_constant__ sf_topk_plan plan, uint32_t level, uint32_t tasks_each)
{
    __shared__ sf_topk_task all_tasks[WARPS][MOST_TASKS];
    alignas(16) __shared__ Entry<Key> waiting[WARPS][MOST_WAITING + WARP];
    uint32_t warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    sf_topk_task *tasks = all_tasks[warp];
    uint64_t number = ((uint64_t)lane_index() * gridDim.x + blockIdx.x) * WARPS + warp;
    bool is_busy = lane_index() < tasks_each && number < plan.levels[level].tasks;
    if (is_busy) {
        sf_topk_task task = sf_topk_task_at(&plan, level, number);
        tasks[lane_index()] = task;
        is_busy = !task.is_idle;
    }
    __syncwarp();
    for (uint32_t busy = __ballot_sync(ALL_LANES, is_busy); busy; busy &= busy - 1)
        Picker<Key>{ waiting[warp], plan.job.k }.run(tasks[__ffs(busy) - 1],
                                                     plan.job.regions.order);
}

int run_level(sf_device *device, sf_stream *stream, const sf_topk_plan *plan, uint32_t level,
              sf_error *err)
{
    enum { WARPS_PER_PROCESSOR = 128, VALUES_PER_WARP = 4096 };
    SF_CUDA_USE(device);
    const sf_topk_regions &regions = plan->job.regions;
    uint64_t tasks = plan->levels[level].tasks;
    uint64_t warps = sf_max(WARPS_PER_PROCESSOR * device->processors,
                            level ? 0 : regions.value_count / VALUES_PER_WARP);
    uint32_t each = (uint32_t)sf_clamp(tasks / warps, 1, MOST_TASKS);
    auto kernel = regions.order.bytes == sizeof(uint64_t) ? select_kernel<uint64_t, 6>
                                                          : select_kernel<uint32_t, 10>;
    kernel<<<blocks_for(tasks, each * WARPS), WARPS * WARP, 0, (cudaStream_t)stream>>>(*plan, level,
                                                                                       each);
    return sf_cuda_check(cudaGetLastError(), "start a selection on the GPU", err);
}

} // namespace

int sf_topk_select_by_warps(sf_device *device, sf_stream *stream, const sf_topk *job, sf_error *err)
{
    sf_topk_cuts cuts = {};
    cuts.tasks = 128 * device->processors;
    cuts.shortest = 1024;
    cuts.longest = 8192;
    cuts.uncut = 4096;
    return sf_topk_run_levels(device, stream, job, cuts, run_level, err);
}
