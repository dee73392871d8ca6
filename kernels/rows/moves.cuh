/* The GPU's way through moves.h: a block locates a tile of rows, then copies them as one run. */
#ifndef SF_KERNELS_ROWS_MOVES_CUH
#define SF_KERNELS_ROWS_MOVES_CUH

#include "kernels/device/launch.cuh"

constexpr uint32_t MOVE_THREADS = 256;
constexpr uint32_t MOVE_TILE_BYTES = 16 << 10;
constexpr uint32_t LOADS_IN_FLIGHT = 4;

template <typename Unit>
static __device__ __forceinline__ void copy_tile(const struct sf_move *moves, uint32_t rows,
                                                 uint32_t row_units)
{
    uint32_t row = threadIdx.x / row_units, column = threadIdx.x % row_units;
    const uint32_t row_step = MOVE_THREADS / row_units, column_step = MOVE_THREADS % row_units;
    while (row < rows) {
        Unit values[LOADS_IN_FLIGHT];
        Unit *places[LOADS_IN_FLIGHT];
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++) {
            struct sf_move move = row < rows ? moves[row] : sf_move_of(nullptr, nullptr);
            places[k] = move.to ? (Unit *)move.to + column : nullptr;
            values[k] = move.from ? __ldcg((const Unit *)move.from + column) : Unit{};
            column += column_step;
            row += row_step + (column >= row_units);
            column -= column >= row_units ? row_units : 0;
        }
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (places[k])
                __stcs(places[k], values[k]);
    }
}

template <typename Unit, typename Step>
static __global__
__launch_bounds__(MOVE_THREADS) void move_kernel(const __grid_constant__ Step step, sf_count count,
                                                 uint32_t tile_rows, uint32_t row_units)
{
    __shared__ __align__(16) struct sf_move moves[MOVE_THREADS];
    uint64_t first = (uint64_t)blockIdx.x * tile_rows;
    uint32_t rows = (uint32_t)sf_min(tile_rows, sf_excess(sf_count_of(count), first));
    struct sf_move own = sf_move_of(nullptr, nullptr);
    if (threadIdx.x < rows)
        moves[threadIdx.x] = own = step.at(first + threadIdx.x);
    if (__syncthreads_or(own.to != nullptr))
        copy_tile<Unit>(moves, rows, row_units);
}

template <typename Unit, typename Step>
static void launch_moves_of(cudaStream_t stream, const Step &step, sf_moves moves)
{
    uint32_t tile_rows = (uint32_t)sf_clamp(MOVE_TILE_BYTES / moves.row_bytes, 1, MOVE_THREADS);
    move_kernel<Unit><<<blocks_for(moves.count.most, tile_rows), MOVE_THREADS, 0, stream>>>(
        step, moves.count, tile_rows, (uint32_t)(moves.row_bytes / sizeof(Unit)));
}

/* Copies in the widest unit that every row is aligned to. */
template <typename Step>
static void launch_moves(cudaStream_t stream, const Step &step, sf_moves moves)
{
    uint64_t bits = moves.address_bits | moves.row_bytes;
    if (bits % 16 == 0)
        launch_moves_of<uint4>(stream, step, moves);
    else if (bits % 8 == 0)
        launch_moves_of<uint2>(stream, step, moves);
    else if (bits % 4 == 0)
        launch_moves_of<uint32_t>(stream, step, moves);
    else if (bits % 2 == 0)
        launch_moves_of<uint16_t>(stream, step, moves);
    else
        launch_moves_of<uint8_t>(stream, step, moves);
}

#endif
