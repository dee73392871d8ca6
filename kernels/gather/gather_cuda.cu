/* On the GPU a tile is 32 rows, one for each lane of a warp. */
#include <cub/device/device_scan.cuh>

#include "kernels/arrays/layout.h"
#include "kernels/gather/copy.cuh"

namespace
{

constexpr uint32_t THREADS = 256;
constexpr uint32_t WARPS = THREADS / WARP;

__global__ void locate_rows(const __grid_constant__ gather_work work)
{
    if (thread_index() == 0) {
        *work.piece_count = 0;
        *work.fault_mark = SF_NO_FAULT_MARK;
        work.tiling.sums[work.tiling.sum_count] = 0;
    }
    if (thread_index() < work.job.rows)
        work.tiling.rows[thread_index()] =
            sf_row_address(&work.job, sf_source_row(&work.job, thread_index()));
}

/* Here a lane is a cell, so that a warp reads a row's length bytes together. */
__global__ void count_values(const __grid_constant__ gather_work work)
{
    uint32_t number = warp_index() / work.cell_parts;
    uint32_t cell = warp_index() % work.cell_parts * PART_CELLS + lane_index();
    if (number >= work.tiling.tiles || cell >= work.job.cells)
        return;
    const sf_tile tile = sf_tile_at(&work.job, &work.tiling, number);
    uint64_t *result = &tile.sums[(size_t)cell * work.tiling.tiles_per_batch];
    const sf_program *programs = work.job.programs.programs;
    if (programs && !programs[cell].is_plain)
        return;
    cell = programs ? programs[cell].input_at : cell;
    const sf_row_layout layout = work.job.layout;
    uint64_t sum = 0;
#pragma unroll 16
    for (uint32_t row = 0; row < tile.rows; row++)
        sum += tile.sources[row][layout.lengths_at + cell];
    if (sum >= SF_LONG_LIST) {
        sum = 0;
        for (uint32_t row = 0; row < tile.rows; row++)
            sum += sf_cell_length(tile.sources[row], layout, cell);
    }
    *result = sum;
}

/* A warp for each tile of each cell whose program is not plain. False for one that has none. */
__device__ bool find_chosen_cell(const gather_work &work, sf_tile *tile, uint32_t *cell)
{
    const sf_programs &programs = work.job.programs;
    uint32_t number = warp_index() / programs.chosen_cell_count;
    if (number >= work.tiling.tiles)
        return false;
    *cell = programs.chosen_cells[warp_index() % programs.chosen_cell_count];
    *tile = sf_tile_at(&work.job, &work.tiling, number);
    return true;
}

__global__ void count_chosen_values(const __grid_constant__ gather_work work)
{
    const sf_gather_job &job = work.job;
    sf_tile tile;
    uint32_t cell;
    if (!find_chosen_cell(work, &tile, &cell))
        return;
    uint64_t sum = lane_index() < tile.rows
                       ? sf_choose_values(&job.programs, &job.programs.programs[cell],
                                          tile.sources[lane_index()], job.layout)
                             .count
                       : 0;
    for (uint32_t distance = 1; distance < WARP; distance *= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (lane_index() == 0)
        tile.sums[(size_t)cell * work.tiling.tiles_per_batch] = sum;
}

__global__ void report_starts(const __grid_constant__ gather_work work)
{
    uint32_t per_batch = work.job.cells + 1;
    if (thread_index() / per_batch < sf_gather_batches(&work.job))
        sf_report_start(&work.job, &work.tiling, thread_index() / per_batch,
                        thread_index() % per_batch);
}

/* Apart from copy_tiles, which needs far fewer registers. */
__global__ void write_chosen_cells(const __grid_constant__ gather_work work)
{
    const sf_gather_job &job = work.job;
    sf_tile tile;
    uint32_t cell;
    if (!find_chosen_cell(work, &tile, &cell))
        return;
    int64_t ids = sf_fitting_ids(&job, &work.tiling, &tile);
    if (ids < 0 || tile.rows == 0)
        return;
    const sf_program program = job.programs.programs[cell];
    const sf_cell_target target = sf_target_of(&job, &work.tiling, &tile, cell, (uint64_t)ids);
    const uint8_t *row = lane_index() < tile.rows ? tile.sources[lane_index()] : nullptr;
    sf_choice_of_values choice = {};
    if (row)
        choice = sf_choose_values(&job.programs, &program, row, job.layout);
    uint32_t start = sum_up_to_lane(choice.count) - choice.count;
    write_offsets(tile, target, start, start + choice.count);
    if (!sf_write_choice(&job.programs, &program, &choice, row, job.layout,
                         target.values + (size_t)start * (target.is_float ? 4 : 8), 0, 1, nullptr))
        atomicMin(work.fault_mark, sf_fault_mark(&job, &tile, lane_index(), cell));
}

/* A thread block for each tile. Neighbouring threads write neighbouring columns. */
__global__ void write_dense_slots(const __grid_constant__ gather_work work)
{
    const sf_gather_job &job = work.job;
    const sf_tile tile = sf_tile_at(&job, &work.tiling, blockIdx.x);
    const uint32_t lanes = job.programs.lane_count;
    for (uint32_t i = threadIdx.x; i < lanes * tile.rows; i += blockDim.x) {
        uint32_t row = i / lanes;
        const sf_dense_lane lane = job.programs.lanes[i - row * lanes];
        const sf_program *program = &job.programs.programs[lane.program];
        if (!sf_write_dense(&job.programs, program, tile.sources[row], job.layout,
                            sf_dense_target(&job, &tile, program, row), lane.first_column,
                            SF_MOST_LANES))
            atomicMin(work.fault_mark, sf_fault_mark(&job, &tile, row, lane.program));
    }
}

struct plan {
    gather_work on_device;
    void *tables;
    void *scan_storage;
    size_t scan_bytes;
    size_t bytes;
};

plan plan_scratch(const sf_gather_job *job, void *scratch)
{
    plan plan = {};
    gather_work &work = plan.on_device;
    work.job = *job;
    work.tiling = sf_gather_tiling(job, WARP, scratch);
    work.cell_parts = (uint32_t)sf_divide_up(job->cells, PART_CELLS);
    work.dense_values = job->programs.programs ? job->programs.mapped_value_count
                                               : job->layout.lengths_at / 4 - 2 * job->cells;
    work.dense_parts = (uint32_t)sf_divide_up(work.dense_values, PART_VALUES);
    plan.bytes = work.tiling.bytes;
    plan.tables = sf_carve(scratch, &plan.bytes, sf_gather_tables_in(job, nullptr).input_bytes);

    /* A list's pieces hold at least half of PIECE_VALUES on average, of at least 4 bytes each. */
    uint64_t most_pieces = sf_gather_batches(job) * job->place.bytes / (2 * PIECE_VALUES);
    work.piece_count = (uint32_t *)sf_carve(scratch, &plan.bytes, sizeof(uint32_t));
    work.fault_mark = (unsigned long long *)sf_carve(scratch, &plan.bytes, sizeof(uint64_t));
    work.pieces = (piece *)sf_carve(scratch, &plan.bytes, most_pieces * sizeof(piece));

    cub::DeviceScan::ExclusiveSum(nullptr, plan.scan_bytes, work.tiling.sums,
                                  work.tiling.sum_count + 1);
    plan.scan_storage = sf_carve(scratch, &plan.bytes, plan.scan_bytes);
    return plan;
}

template <bool PROGRAMS>
void launch_copies(sf_device *device, cudaStream_t stream, const gather_work &work)
{
    const sf_programs &programs = work.job.programs;
    uint64_t tiles = work.tiling.tiles;
    if (uint32_t parts = work.cell_parts + work.dense_parts)
        copy_tiles<PROGRAMS><<<tiles * parts, PART_THREADS, 0, stream>>>(work);
    if (programs.chosen_cell_count)
        write_chosen_cells<<<blocks_for(tiles * programs.chosen_cell_count, WARPS), THREADS, 0,
                             stream>>>(work);
    if (programs.lane_count)
        write_dense_slots<<<tiles, WARP * sf_min(programs.lane_count, WARPS), 0, stream>>>(work);
    copy_pieces<PROGRAMS><<<8 * device->processors, THREADS, 0, stream>>>(work);
}

} // namespace

size_t sf_gather_scratch_bytes_cuda(sf_device *device, const sf_gather_job *job)
{
    SF_CUDA_USE(device);
    return plan_scratch(job, nullptr).bytes;
}

int sf_gather_cuda(sf_device *device, sf_stream *queue, const sf_gather_job *job, void *scratch,
                   sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    plan plan = plan_scratch(job, scratch);
    gather_work &work = plan.on_device;
    work.job.tables = sf_gather_tables_in(job, plan.tables);
    work.job.tables.value_starts = seen_by_gpu(job->tables.value_starts);
    work.job.tables.fault = seen_by_gpu(job->tables.fault);
    uint64_t tiles = work.tiling.tiles;
    uint64_t starts = (uint64_t)sf_gather_batches(job) * (job->cells + 1);

    fetch_table(stream, plan.tables, job->tables.blocks, job->tables.input_bytes);
    locate_rows<<<blocks_for(job->rows, THREADS), THREADS, 0, stream>>>(work);
    if (work.cell_parts)
        count_values<<<blocks_for(tiles * work.cell_parts, WARPS), THREADS, 0, stream>>>(work);
    if (uint32_t cells = job->programs.chosen_cell_count)
        count_chosen_values<<<blocks_for(tiles * cells, WARPS), THREADS, 0, stream>>>(work);
    cudaError_t status = cub::DeviceScan::ExclusiveSum(
        plan.scan_storage, plan.scan_bytes, work.tiling.sums, work.tiling.sum_count + 1, stream);
    if (status != cudaSuccess)
        return sf_cuda_check(status, "start gathering on the GPU", err);
    report_starts<<<blocks_for(starts, THREADS), THREADS, 0, stream>>>(work);
    (job->programs.programs ? launch_copies<true> : launch_copies<false>)(device, stream, work);
    return sf_cuda_check(cudaGetLastError(), "start gathering on the GPU", err);
}
