/*
 * Runs an element function for each number below a count, in any order, on either back end.
 *
 * A step NAME is `struct NAME` (its arguments), `SF_SHARED void NAME_at(const struct NAME *,
 * uint64_t)`, and SF_EACH_DECLARE(NAME), in a header. SF_EACH_DEFINE(NAME), in one .c and one .cu
 * file, then gives the function NAME(device, stream, &arguments, count, err), which does not wait.
 */
#ifndef SF_KERNELS_ARRAYS_EACH_H
#define SF_KERNELS_ARRAYS_EACH_H

#include "base/sizes.h"
#include "kernels/device/device.h"

#ifdef __CUDACC__
#include "kernels/device/launch.cuh"
#define SF_C_LINKAGE extern "C"
#else
#define SF_C_LINKAGE
#endif

#define SF_EACH_SIGNATURE(function, name)                                                          \
    SF_C_LINKAGE int function(struct sf_device *device, struct sf_stream *stream,                  \
                              const struct name *arguments, uint64_t count, struct sf_error *err)

#define SF_EACH_DECLARE(name)                                                                      \
    SF_EACH_SIGNATURE(name, name);                                                                 \
    SF_EACH_SIGNATURE(name##_cuda, name);

#ifdef __CUDACC__

#define SF_EACH_DEFINE(name) SF_EACH_DEFINE_AS(name, )

/* For a step that waits on memory: it gets so few registers that so many blocks run at once. */
#define SF_EACH_DEFINE_CROWDED(name, blocks) SF_EACH_DEFINE_AS(name, __launch_bounds__(256, blocks))

#define SF_EACH_DEFINE_AS(name, bounds)                                                            \
    static __global__ void bounds name##_kernel(const __grid_constant__ struct name arguments,     \
                                                uint64_t count)                                    \
    {                                                                                              \
        uint64_t i = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;                              \
        if (i < count)                                                                             \
            name##_at(&arguments, i);                                                              \
    }                                                                                              \
    SF_EACH_SIGNATURE(name##_cuda, name)                                                           \
    {                                                                                              \
        SF_CUDA_USE(device);                                                                       \
        name##_kernel<<<blocks_for(count, 256), 256, 0, (cudaStream_t)stream>>>(*arguments,        \
                                                                                count);            \
        return sf_cuda_check(cudaGetLastError(), "start work on the GPU", err);                    \
    }

#else

/* Cuts [0, count) into runs, for the device's threads if it has any. */
void sf_each_run(const struct sf_device *device, uint64_t count,
                 void (*run)(const void *context, uint64_t begin, uint64_t end),
                 const void *context);

#if SF_WITH_CUDA
#define SF_EACH_TRY_GPU(name)                                                                      \
    if (device->gpu)                                                                               \
    return name##_cuda(device, stream, arguments, count, err)
#else
#define SF_EACH_TRY_GPU(name)
#endif

#define SF_EACH_DEFINE(name)                                                                       \
    static void name##_run(const void *context, uint64_t begin, uint64_t end)                      \
    {                                                                                              \
        const struct name arguments = *(const struct name *)context;                               \
        for (uint64_t i = begin; i < end; i++)                                                     \
            name##_at(&arguments, i);                                                              \
    }                                                                                              \
    SF_EACH_DEFINE_WITH_RUN(name)

/* For a step that the host loops over in its own way, as NAME_run. */
#define SF_EACH_DEFINE_WITH_RUN(name)                                                              \
    SF_EACH_SIGNATURE(name, name)                                                                  \
    {                                                                                              \
        SF_EACH_TRY_GPU(name);                                                                     \
        sf_each_run(device, count, name##_run, arguments);                                         \
        return 0;                                                                                  \
    }

#endif
#endif
