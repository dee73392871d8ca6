#include "model.h"

enum { BLOCK_THREADS = 128 };

static __global__ void learn_rows(struct model *model, struct examples batch)
{
    int64_t row = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (row < batch.rows)
        learn_row(model, &batch, row);
}

static __global__ void update_weights(struct model *model)
{
    update_weight(model, blockIdx.x * BLOCK_THREADS + threadIdx.x);
}

void queue_gpu_step(struct model *model, const struct examples *batch, void *stream)
{
    cudaStream_t queue = static_cast<cudaStream_t>(stream);
    unsigned row_blocks = (batch->rows + BLOCK_THREADS - 1) / BLOCK_THREADS;
    learn_rows<<<row_blocks, BLOCK_THREADS, 0, queue>>>(model, *batch);
    update_weights<<<WEIGHT_COUNT / BLOCK_THREADS, BLOCK_THREADS, 0, queue>>>(model);
}
