/* A warp locates a row in each lane, and then writes them all as one run. */
#include "kernels/table/pull_steps.h"

namespace
{

constexpr uint32_t PULL_THREADS = 128;
constexpr uint32_t FLOATS_PER_WARP = 4096;
constexpr uint32_t LOADS_IN_FLIGHT = 12;

__global__
__launch_bounds__(PULL_THREADS) void pull_kernel(const __grid_constant__ struct sf_pull_rows step,
                                                 uint32_t warp_rows)
{
    uint64_t first = (uint64_t)warp_index() * warp_rows;
    uint32_t rows = (uint32_t)sf_min(warp_rows, sf_excess(step.lookup.count, first));
    sf_row own = { nullptr, 0 };
    if (lane_index() < rows)
        own = sf_look_up(&step.lookup, first + lane_index());
    const uint64_t packed = sf_pack_row(own);

    const uint32_t floats = step.row_floats, total = rows * floats;
    const uint32_t row_step = WARP / floats, column_step = WARP % floats;
    uint32_t row = lane_index() / floats, column = lane_index() % floats;
    float *out = step.out + first * floats;
    for (uint32_t done = 0; done < total; done += WARP * LOADS_IN_FLIGHT) {
        float values[LOADS_IN_FLIGHT];
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++) {
            sf_row from = sf_unpack_row(__shfl_sync(ALL_LANES, packed, row));
            bool has_value = row < rows && column < sf_floats_to_pull(from);
            values[k] = has_value ? __ldg(sf_values_of(from) + column) : 0;
            column += column_step;
            row += row_step + (column >= floats);
            column -= column >= floats ? floats : 0;
        }
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (uint32_t at = done + k * WARP + lane_index(); at < total)
                __stcs(out + at, values[k]);
    }
}

} // namespace

SF_EACH_SIGNATURE(sf_pull_rows_cuda, sf_pull_rows)
{
    SF_CUDA_USE(device);
    uint32_t warp_rows = (uint32_t)sf_clamp(FLOATS_PER_WARP / arguments->row_floats, 1, WARP);
    uint32_t blocks = blocks_for(count, PULL_THREADS / WARP * warp_rows);
    pull_kernel<<<blocks, PULL_THREADS, 0, (cudaStream_t)stream>>>(*arguments, warp_rows);
    return sf_cuda_check(cudaGetLastError(), "start pulling rows on the GPU", err);
}
