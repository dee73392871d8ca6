#include "kernels/gather/gather.h"

#include "kernels/arrays/layout.h"
#include "kernels/gather/tiles.h"

struct sf_gather_tables sf_gather_tables_in(const struct sf_gather_job *job, void *memory)
{
    struct sf_gather_tables tables;
    size_t batches = sf_gather_batches(job);
    size_t used = 0;
#define CARVE(array, count) tables.array = sf_carve(memory, &used, (count) * sizeof *tables.array)
    CARVE(blocks, job->block_count);
    CARVE(block_starts, job->block_count);
    CARVE(window_starts, job->window_count);
    CARVE(windows, job->window_count);
    CARVE(matrix_starts, job->matrix_count + 1);
    CARVE(matrix_at, job->matrix_count);
    CARVE(places, batches);
    tables.input_bytes = used;
    CARVE(value_starts, batches * (job->cells + 1));
    CARVE(fault, 1);
#undef CARVE
    tables.bytes = used;
    return tables;
}

struct sf_tiling sf_gather_tiling(const struct sf_gather_job *job, uint32_t tile_rows, void *memory)
{
    struct sf_tiling tiling = { .tile_rows = tile_rows };
    tiling.tiles_per_batch = (uint32_t)sf_divide_up(sf_batch_rows(job, 0), tile_rows);
    tiling.tiles = tiling.tiles_per_batch * sf_gather_batches(job);
    tiling.sum_count = (uint64_t)tiling.tiles * job->cells;
    tiling.rows = sf_carve(memory, &tiling.bytes, job->rows * sizeof *tiling.rows);
    tiling.sums = sf_carve(memory, &tiling.bytes, (tiling.sum_count + 1) * sizeof *tiling.sums);
    return tiling;
}

size_t sf_gather_scratch_bytes(struct sf_device *device, const struct sf_gather_job *job)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_gather_scratch_bytes_cuda(device, job);
#endif
    return sf_gather_scratch_bytes_cpu(job);
}

int sf_gather(struct sf_device *device, struct sf_stream *stream, const struct sf_gather_job *job,
              void *scratch, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_gather_cuda(device, stream, job, scratch, err);
#endif
    sf_gather_cpu(device, job, scratch);
    return 0;
}
