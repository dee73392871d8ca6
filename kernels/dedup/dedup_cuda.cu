/* Four launches, with a row of blocks for each list. No block waits for another. */
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "kernels/dedup/work.h"

SF_EACH_DEFINE(sf_pack_flags)

namespace
{

constexpr uint32_t THREADS = 512;
constexpr uint32_t CELLS_PER_STORE = sizeof(uint4) / sizeof(uint32_t);
constexpr uint32_t GROUPS_PER_WARP = 2;
constexpr uint32_t KEYS_PER_CLOSING_BLOCK = THREADS / WARP * GROUPS_PER_WARP * SF_FLAGS_PER_GROUP;
constexpr uint32_t MOST_GRID_ROWS = 65535;

#define DEDUP_KERNEL(name)                                                                         \
    __global__ void __launch_bounds__(THREADS)                                                     \
        name(const __grid_constant__ sf_dedup_call call, uint32_t first_list)

/* Only as many cells as the exact count needs. */
DEDUP_KERNEL(clear_kernel)
{
    const sf_dedup_work work = sf_dedup_work_for(&call, first_list + blockIdx.y);
    if (thread_index() < work.contest.cell_count / CELLS_PER_STORE)
        ((uint4 *)work.contest.cells)[thread_index()] =
            make_uint4(SF_NO_ENTRY, SF_NO_ENTRY, SF_NO_ENTRY, SF_NO_ENTRY);
    if (thread_index() == 0)
        *work.closed_blocks = *work.list.distinct_count = 0;
}

/* A block first holds a contest of its own, so that a hot key reaches its cell once a block. */
DEDUP_KERNEL(enter_kernel)
{
    constexpr uint32_t HEAT_CELLS = 4 * THREADS;
    __shared__ uint64_t keys[THREADS];
    __shared__ uint32_t heat_cells[HEAT_CELLS];
    __shared__ uint32_t final_cells[THREADS];
    const sf_dedup_work work = sf_dedup_work_for(&call, first_list + blockIdx.y);
    if (blockIdx.x * THREADS >= work.count)
        return;
    uint32_t i = thread_index();
    bool has_key = i < work.count;
    uint64_t key = keys[threadIdx.x] = has_key ? sf_key_at(&work.list.keys, i) : 0;
    for (uint32_t cell = threadIdx.x; cell < HEAT_CELLS; cell += THREADS)
        heat_cells[cell] = SF_NO_ENTRY;
    __syncthreads();

    sf_contest heat = sf_contest_among(sf_keys{ keys, false, { THREADS, nullptr } }, heat_cells);
    heat.cell_count = HEAT_CELLS;
    uint32_t cell = has_key ? sf_enter_key(&heat, threadIdx.x, key) : 0;
    __syncthreads();

    uint32_t leader = has_key ? sf_leader_in(&heat, cell) : THREADS;
    if (leader == threadIdx.x)
        final_cells[leader] = sf_enter_key(&work.contest, i, key);
    __syncthreads();
    if (has_key)
        work.links[i] = final_cells[leader];
}

/* The whole block calls it. True in the last of `blocks`, which then sees what all have written. */
__device__ bool is_last_to_arrive(uint32_t *arrived, uint32_t blocks)
{
    __threadfence();
    __syncthreads();
    bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicAdd(arrived, 1) == blocks - 1);
    if (is_last)
        __threadfence();
    return is_last;
}

/* As sf_array_sum(), by one block. Gives the total. */
__device__ uint32_t sum_in_block(uint64_t *values, uint32_t count)
{
    constexpr uint32_t ITEMS = 8;
    using Load = cub::BlockLoad<uint32_t, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    using Store = cub::BlockStore<uint32_t, THREADS, ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Store::TempStorage store;
    } shared;
    uint32_t total = 0;
    for (uint32_t first = 0; first < count; first += THREADS * ITEMS) {
        int valid = (int)min(count - first, THREADS * ITEMS);
        uint32_t items[ITEMS], sum;
        Load(shared.load).Load(values + first, items, valid, 0U);
        __syncthreads();
        Scan(shared.scan).ExclusiveSum(items, items, sum);
        for (uint32_t &item : items)
            item += total;
        total += sum;
        __syncthreads();
        Store(shared.store).Store(values + first, items, valid);
        __syncthreads();
    }
    return total;
}

/* The whole warp calls it. All reads come before any write, so that they overlap. */
__device__ void list_leaders(const sf_dedup_work &work, uint32_t first_group)
{
    constexpr uint32_t ITEMS = GROUPS_PER_WARP * SF_FLAGS_PER_GROUP / WARP;
    uint32_t first = first_group * SF_FLAGS_PER_GROUP + lane_index();
    uint32_t leaders[ITEMS], bits[ITEMS];
#pragma unroll
    for (uint32_t k = 0; k < ITEMS; k++)
        leaders[k] = first + k * WARP < work.count ? sf_leader_of(&work, first + k * WARP) : 0;
#pragma unroll
    for (uint32_t k = 0; k < ITEMS; k++) {
        uint32_t i = first + k * WARP;
        if (i < work.count)
            work.links[i] = leaders[k];
        bits[k] = __ballot_sync(ALL_LANES, i < work.count && leaders[k] == i);
    }
#pragma unroll
    for (uint32_t k = 0; k < GROUPS_PER_WARP; k++) {
        if (lane_index() > 0 || first + k * SF_FLAGS_PER_GROUP >= work.count)
            return;
        ((uint2 *)work.ranking.listed)[first_group + k] = make_uint2(bits[2 * k], bits[2 * k + 1]);
        work.ranking.sums[first_group + k] = __popc(bits[2 * k]) + __popc(bits[2 * k + 1]);
    }
}

/* Finds the leaders, and ranks them. */
DEDUP_KERNEL(close_kernel)
{
    const sf_dedup_work work = sf_dedup_work_for(&call, first_list + blockIdx.y);
    uint32_t blocks = (uint32_t)sf_divide_up(work.count, KEYS_PER_CLOSING_BLOCK);
    if (blockIdx.x >= blocks)
        return;
    list_leaders(work, warp_index() * GROUPS_PER_WARP);
    if (!is_last_to_arrive(work.closed_blocks, blocks))
        return;
    uint32_t total = sum_in_block(work.ranking.sums, (uint32_t)sf_groups_of(work.count));
    if (threadIdx.x == 0)
        *work.list.distinct_count = total;
}

DEDUP_KERNEL(number_kernel)
{
    const sf_dedup_work work = sf_dedup_work_for(&call, first_list + blockIdx.y);
    if (thread_index() < work.count)
        sf_number_key(&work, thread_index());
}

} // namespace

int sf_dedup_cuda(sf_device *device, sf_stream *queue, const sf_dedup_call *call, sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    uint64_t keys = call->job.most_keys;
    uint32_t cells = sf_contest_cells(sf_min(keys, call->job.most_distinct));
    for (uint32_t first = 0; first < call->job.count; first += MOST_GRID_ROWS) {
        uint32_t lists = (uint32_t)sf_min(call->job.count - first, MOST_GRID_ROWS);
        dim3 for_cells(blocks_for(cells, THREADS * CELLS_PER_STORE), lists);
        dim3 for_keys(blocks_for(keys, THREADS), lists);
        dim3 for_groups(blocks_for(keys, KEYS_PER_CLOSING_BLOCK), lists);
        clear_kernel<<<for_cells, THREADS, 0, stream>>>(*call, first);
        enter_kernel<<<for_keys, THREADS, 0, stream>>>(*call, first);
        close_kernel<<<for_groups, THREADS, 0, stream>>>(*call, first);
        number_kernel<<<for_keys, THREADS, 0, stream>>>(*call, first);
    }
    return sf_cuda_check(cudaGetLastError(), "start deduplicating on the GPU", err);
}
