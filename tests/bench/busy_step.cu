#include "tests/bench/busy_step.h"

#include "kernels/device/cuda.h"

enum { KERNELS_PER_STEP = 8, BLOCK_THREADS = 256, BLOCKS_PER_PROCESSOR = 32 };

static __global__ void compute(struct busy_step step)
{
    float value = step.input[(blockIdx.x * BLOCK_THREADS + threadIdx.x) % step.input_count];
    for (unsigned round = 0; round < step.rounds; round++)
        value = fmaf(value, 0.999F, 1.0F);
    /* Almost never true, but the compiler must compute the value to know. */
    if (value == -1.0F)
        *step.output = value;
}

int busy_step_queue(const struct sf_device *device, struct sf_stream *stream,
                    const struct busy_step *step, struct sf_error *err)
{
    unsigned blocks = device->processors * BLOCKS_PER_PROCESSOR;
    for (int kernel = 0; kernel < KERNELS_PER_STEP; kernel++)
        compute<<<blocks, BLOCK_THREADS, 0, reinterpret_cast<cudaStream_t>(stream)>>>(*step);
    return sf_cuda_check(cudaGetLastError(), "launch a step", err);
}
