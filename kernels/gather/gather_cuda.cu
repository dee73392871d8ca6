/* On the GPU a tile is 32 rows, one for each lane of a warp. */
#include <cub/device/device_scan.cuh>

#include "kernels/device/launch.cuh"
#include "kernels/gather/transformed.h"

namespace
{

constexpr uint32_t THREADS = 256;
constexpr uint32_t WARPS = THREADS / WARP;
/* A thread block copies this much of a tile's rows. A warp's cells share a memory sector. */
constexpr uint32_t WARP_CELLS = 4;
constexpr uint32_t PART_CELLS = WARPS * WARP_CELLS;
constexpr uint32_t PART_WORDS = 128;
/* Longer lists would hold up their warp, so they are cut into pieces for the whole GPU. */
constexpr uint32_t PIECE_VALUES = 1024;

struct piece {
    const uint64_t *from;
    uint8_t *to;
    uint32_t count;
    uint32_t cell;
};

struct work {
    sf_gather_job job;
    sf_tiling tiling;
    uint32_t cell_parts;
    uint32_t dense_parts;
    uint32_t *piece_count;
    piece *pieces;
    unsigned long long *fault_mark;
};

__global__ void locate_rows(const __grid_constant__ work work)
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
template <bool PROGRAMS> __global__ void count_values(const __grid_constant__ work work)
{
    uint32_t number = warp_index() / work.cell_parts;
    uint32_t cell = warp_index() % work.cell_parts * PART_CELLS + lane_index();
    if (number >= work.tiling.tiles || cell >= work.job.cells)
        return;
    const sf_tile tile = sf_tile_at(&work.job, &work.tiling, number);
    uint64_t *result = &tile.sums[(size_t)cell * work.tiling.tiles_per_batch];
    if (PROGRAMS && !work.job.programs.programs[cell].is_plain) {
        *result = sf_count_chosen(&work.job, &tile, cell);
        return;
    }
    if (PROGRAMS)
        cell = work.job.programs.programs[cell].input_at;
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

__global__ void report_starts(const __grid_constant__ work work)
{
    uint32_t per_batch = work.job.cells + 1;
    if (thread_index() / per_batch < sf_gather_batches(&work.job))
        sf_report_start(&work.job, &work.tiling, thread_index() / per_batch,
                        thread_index() % per_batch);
}

__device__ void copy_dense(const sf_gather_job &job, const sf_tile &tile, uint32_t part)
{
    const uint32_t *starts = job.tables.matrix_starts;
    uint32_t first = 8 * job.cells + part * PART_WORDS * 4;
    uint32_t words = min(PART_WORDS, (job.layout.lengths_at - first) / 4);
    uint8_t *place = job.tables.places[tile.batch];
    for (uint32_t i = threadIdx.x; i < words * tile.rows; i += THREADS) {
        uint32_t row = i / words;
        uint32_t at = first + 4 * (i - row * words);
        uint32_t matrix = sf_find_run(starts, job.matrix_count, at);
        size_t to = (size_t)(tile.first_row + row) * (starts[matrix + 1] - starts[matrix]) +
                    job.tables.matrix_at[matrix] + at - starts[matrix];
        *(uint32_t *)(place + to) = *(const uint32_t *)(tile.sources[row] + at);
    }
}

/* A value of a cell that is copied value by value: as it is, or through its plain program. */
template <bool PROGRAMS> __device__ uint64_t mapped(const work &work, uint32_t cell, uint64_t word)
{
    if (PROGRAMS) {
        const sf_program &program = work.job.programs.programs[cell];
        sf_run_steps(&work.job.programs, program.first_step,
                     program.first_step + program.step_count, &word, nullptr);
    }
    return word;
}

__device__ void defer_list(const work &work, uint32_t cell, const sf_cell_target &target,
                           uint32_t start, const uint64_t *list, uint32_t length)
{
    piece *next = work.pieces + atomicAdd(work.piece_count, (length - 1) / PIECE_VALUES + 1);
    for (uint32_t done = 0; done < length; done += PIECE_VALUES)
        *next++ = { list + done, target.values + (size_t)(start + done) * (target.is_float ? 4 : 8),
                    min(PIECE_VALUES, length - done), cell };
}

/* Each lane brings a list. The warp copies them end to end, each lane finding its value's owner. */
template <bool PROGRAMS>
__device__ void copy_lists(const work &work, uint32_t cell, const sf_cell_target &target,
                           uint32_t start, const uint64_t *list, uint32_t length)
{
    uint32_t end = sum_up_to_lane(length);
    uint32_t total = __shfl_sync(ALL_LANES, end, WARP - 1);
    uint64_t from = (uint64_t)(list - (end - length));
    uint32_t to = start - (end - length);
#pragma unroll 4
    for (uint32_t first = 0; first < total; first += WARP) {
        uint32_t index = first + lane_index();
        uint32_t owner = 0;
        for (uint32_t step = WARP / 2; step; step /= 2)
            owner += __shfl_sync(ALL_LANES, end, owner + step - 1) <= index ? step : 0;
        const uint64_t *source = (const uint64_t *)__shfl_sync(ALL_LANES, from, owner);
        uint32_t offset = __shfl_sync(ALL_LANES, to, owner);
        if (index < total)
            sf_put_value(target.values, target.is_float, offset + index,
                         mapped<PROGRAMS>(work, cell, __ldg(source + index)));
    }
}

/* Gives where this lane's values start in the tile. The whole warp calls it. */
__device__ uint32_t write_offsets(const sf_tile &tile, const sf_cell_target &target,
                                  uint32_t length)
{
    uint32_t end = sum_up_to_lane(length);
    uint32_t start = end - length;
    if (lane_index() < tile.rows) {
        target.cell_offsets[lane_index()] = target.in_cell + start;
        if (tile.first_row + lane_index() + 1 == tile.batch_rows)
            target.cell_offsets[lane_index() + 1] = target.in_cell + end;
        if (target.offsets)
            target.offsets[lane_index()] = target.in_batch + start;
    }
    return start;
}

template <bool PROGRAMS>
__device__ void copy_cell(const work &work, const sf_tile &tile, uint32_t cell, uint64_t ids,
                          const uint8_t *row)
{
    const sf_cell_target target = sf_target_of(&work.job, &work.tiling, &tile, cell, ids);
    uint32_t from = PROGRAMS ? work.job.programs.programs[cell].input_at : cell;
    uint64_t word = row ? ((const uint64_t *)row)[from] : 0;
    uint32_t length = row ? sf_cell_length(row, work.job.layout, from) : 0;
    uint32_t start = write_offsets(tile, target, length);
    if (!__any_sync(ALL_LANES, length > 1)) {
        if (length)
            sf_put_value(target.values, target.is_float, start, mapped<PROGRAMS>(work, cell, word));
        return;
    }
    const uint64_t *list = row ? sf_cell_values(row, from, length) : nullptr;
    if (length >= PIECE_VALUES / 2) {
        defer_list(work, cell, target, start, list, length);
        length = 0;
    }
    copy_lists<PROGRAMS>(work, cell, target, start, list, length);
}

template <bool PROGRAMS>
__global__ void __launch_bounds__(THREADS) copy_tiles(const __grid_constant__ work work)
{
    uint32_t parts = work.cell_parts + work.dense_parts;
    uint32_t part = blockIdx.x % parts;
    const sf_tile tile = sf_tile_at(&work.job, &work.tiling, blockIdx.x / parts);
    if (part >= work.cell_parts)
        return copy_dense(work.job, tile, part - work.cell_parts);

    const uint8_t *row = lane_index() < tile.rows ? tile.sources[lane_index()] : nullptr;
    int64_t ids = sf_fitting_ids(&work.job, &work.tiling, &tile);
    uint32_t first = part * PART_CELLS + threadIdx.x / WARP * WARP_CELLS;
    uint32_t end = ids < 0 || tile.rows == 0 ? 0 : min(first + WARP_CELLS, work.job.cells);
    for (uint32_t cell = first; cell < end; cell++)
        if (!PROGRAMS || work.job.programs.programs[cell].is_plain)
            copy_cell<PROGRAMS>(work, tile, cell, (uint64_t)ids, row);
}

/* A warp for each cell of each tile. Apart from copy_tiles, which needs far fewer registers. */
__global__ void write_chosen_cells(const __grid_constant__ work work)
{
    const sf_gather_job &job = work.job;
    uint32_t number = warp_index() / job.programs.chosen_cell_count;
    if (number >= work.tiling.tiles)
        return;
    uint32_t cell = job.programs.chosen_cells[warp_index() % job.programs.chosen_cell_count];
    const sf_tile tile = sf_tile_at(&job, &work.tiling, number);
    int64_t ids = sf_fitting_ids(&job, &work.tiling, &tile);
    if (ids < 0 || tile.rows == 0)
        return;
    const sf_program program = job.programs.programs[cell];
    const sf_cell_target target = sf_target_of(&job, &work.tiling, &tile, cell, (uint64_t)ids);
    const uint8_t *row = lane_index() < tile.rows ? tile.sources[lane_index()] : nullptr;
    sf_choice_of_values choice = {};
    if (row)
        choice = sf_choose_values(&job.programs, &program, row, job.layout);
    size_t start = write_offsets(tile, target, choice.count);
    if (!sf_write_choice(&job.programs, &program, &choice, row, job.layout,
                         target.values + start * (target.is_float ? 4 : 8), 0, 1, nullptr))
        atomicMin(work.fault_mark, sf_fault_mark(&job, &tile, lane_index(), cell));
}

/* A thread block for each tile. Neighbouring threads write neighbouring columns. */
__global__ void write_dense_slots(const __grid_constant__ work work)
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

__global__ void report_fault(const __grid_constant__ work work)
{
    sf_report_fault(&work.job, &work.tiling, *work.fault_mark);
}

template <bool PROGRAMS> __global__ void copy_pieces(const __grid_constant__ work work)
{
    for (uint32_t number = blockIdx.x; number < *work.piece_count; number += gridDim.x) {
        const piece own = work.pieces[number];
        for (uint32_t i = threadIdx.x; i < own.count; i += THREADS)
            sf_put_value(own.to, own.cell >= work.job.id_cells, i,
                         mapped<PROGRAMS>(work, own.cell, __ldg(own.from + i)));
    }
}

struct plan {
    work on_device;
    void *tables;
    void *scan_storage;
    size_t scan_bytes;
    size_t bytes;
};

plan plan_scratch(const sf_gather_job *job, void *scratch)
{
    plan plan = {};
    work &work = plan.on_device;
    work.job = *job;
    work.tiling = sf_gather_tiling(job, WARP, scratch);
    work.cell_parts = (uint32_t)sf_divide_up(job->cells, PART_CELLS);
    if (!job->programs.programs)
        work.dense_parts =
            (uint32_t)sf_divide_up(job->layout.lengths_at / 4 - 2 * job->cells, PART_WORDS);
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

void launch_with_programs(sf_device *device, cudaStream_t stream, const work &work)
{
    const sf_programs &programs = work.job.programs;
    uint64_t tiles = work.tiling.tiles;
    if (work.cell_parts) {
        copy_tiles<true><<<tiles * work.cell_parts, THREADS, 0, stream>>>(work);
        copy_pieces<true><<<8 * device->processors, THREADS, 0, stream>>>(work);
    }
    if (programs.chosen_cell_count)
        write_chosen_cells<<<blocks_for(tiles * programs.chosen_cell_count, WARPS), THREADS, 0,
                             stream>>>(work);
    if (programs.lane_count)
        write_dense_slots<<<tiles, WARP * sf_min(programs.lane_count, WARPS), 0, stream>>>(work);
    report_fault<<<1, 1, 0, stream>>>(work);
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
    work &work = plan.on_device;
    work.job.tables = sf_gather_tables_in(job, plan.tables);
    work.job.tables.value_starts = seen_by_gpu(job->tables.value_starts);
    work.job.tables.fault = seen_by_gpu(job->tables.fault);
    auto count = job->programs.programs ? count_values<true> : count_values<false>;
    uint64_t tiles = work.tiling.tiles;
    uint64_t starts = (uint64_t)sf_gather_batches(job) * (job->cells + 1);

    fetch_table(stream, plan.tables, job->tables.blocks, job->tables.input_bytes);
    locate_rows<<<blocks_for(job->rows, THREADS), THREADS, 0, stream>>>(work);
    if (work.cell_parts)
        count<<<blocks_for(tiles * work.cell_parts, WARPS), THREADS, 0, stream>>>(work);
    cudaError_t status = cub::DeviceScan::ExclusiveSum(
        plan.scan_storage, plan.scan_bytes, work.tiling.sums, work.tiling.sum_count + 1, stream);
    if (status != cudaSuccess)
        return sf_cuda_check(status, "start gathering on the GPU", err);
    report_starts<<<blocks_for(starts, THREADS), THREADS, 0, stream>>>(work);
    if (job->programs.programs) {
        launch_with_programs(device, stream, work);
    } else {
        copy_tiles<false>
            <<<tiles *(work.cell_parts + work.dense_parts), THREADS, 0, stream>>>(work);
        copy_pieces<false><<<8 * device->processors, THREADS, 0, stream>>>(work);
    }
    return sf_cuda_check(cudaGetLastError(), "start gathering on the GPU", err);
}
