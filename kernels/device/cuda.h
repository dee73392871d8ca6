/* What the files that call the CUDA runtime share. */
#ifndef SF_KERNELS_DEVICE_CUDA_H
#define SF_KERNELS_DEVICE_CUDA_H

#include "kernels/device/device.h"

#if SF_WITH_CUDA
#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 0 for cudaSuccess; else an error that says "cannot <action>". */
int sf_cuda_check(cudaError_t status, const char *action, struct sf_error *err);

/*
 * Makes `device` current for the rest of the block. The thread's earlier choice comes back
 * afterwards, because in a trainer the thread is not ours.
 */
#define SF_CUDA_USE(device)                                                                        \
    int sf_earlier_device_ __attribute__((cleanup(sf_cuda_leave), unused)) = sf_cuda_enter(device)
int sf_cuda_enter(const struct sf_device *device);
void sf_cuda_leave(const int *earlier);

#ifdef __cplusplus
}
#endif
#endif
#endif
