#include "kernels/device/share.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memfd.h"
#include "base/sizes.h"
#include "kernels/device/cuda.h"

uint64_t sf_share_size(const struct sf_device *device, uint64_t bytes)
{
    /* A smaller CUDA allocation shares its 2 MiB with others, which the handle would expose. */
    return sf_round_up(bytes, device->gpu ? 2 * SF_MIB : 4 * SF_KIB);
}

#if SF_WITH_CUDA
_Static_assert(sizeof(cudaIpcMemHandle_t) == sizeof((struct sf_share_handle){ 0 }.ipc), "size");

static int export_gpu(struct sf_device *device, struct sf_share *share, struct sf_error *err)
{
    int rc = sf_device_alloc(device, share->handle.bytes, &share->base, err);
    if (rc < 0)
        return rc;
    SF_CUDA_USE(device);
    /* Recycled memory may hold another trainer's data. */
    cudaError_t status = cudaMemsetAsync(share->base, 0, share->handle.bytes, cudaStreamPerThread);
    if (status == cudaSuccess)
        status = cudaStreamSynchronize(cudaStreamPerThread);
    cudaIpcMemHandle_t handle = { { 0 } };
    if (status == cudaSuccess)
        status = cudaIpcGetMemHandle(&handle, share->base);
    memcpy(share->handle.ipc, &handle, sizeof handle);
    rc = sf_cuda_check(status, "export GPU memory", err);
    if (rc < 0)
        sf_device_free(device, share->base, share->handle.bytes);
    return rc;
}

static int import_gpu(struct sf_device *device, struct sf_share *share, struct sf_error *err)
{
    SF_CUDA_USE(device);
    cudaIpcMemHandle_t handle;
    memcpy(&handle, share->handle.ipc, sizeof handle);
    cudaError_t status = cudaIpcOpenMemHandle(&share->base, handle, cudaIpcMemLazyEnablePeerAccess);
    int rc = sf_cuda_check(status, "map the producer's GPU memory", err);
    if (rc < 0)
        return sf_fail(err, rc, "%s; with containers, try sharing the PID and IPC namespaces",
                       err->message);
    return 0;
}
#endif

int sf_share_export(struct sf_device *device, uint64_t bytes, struct sf_share *out,
                    struct sf_error *err)
{
    *out = (struct sf_share){ .handle.bytes = sf_share_size(device, bytes), .fd = -1 };
#if SF_WITH_CUDA
    if (device->gpu)
        return export_gpu(device, out, err);
#endif
    out->handle.needs_fd = 1;
    return sf_memfd_create("slotfeed-arena", out->handle.bytes, true, &out->fd, &out->base, err);
}

void sf_share_free(struct sf_device *device, struct sf_share *share)
{
    if (device->gpu)
        sf_device_free(device, share->base, share->handle.bytes);
    else if (share->base)
        munmap(share->base, share->handle.bytes);
    if (share->fd >= 0)
        close(share->fd);
    *share = (struct sf_share){ .fd = -1 };
}

int sf_share_import(struct sf_device *device, const struct sf_share_handle *handle, int fd,
                    struct sf_share *out, struct sf_error *err)
{
    *out = (struct sf_share){ .handle = *handle, .fd = -1 };
#if SF_WITH_CUDA
    if (device->gpu)
        return import_gpu(device, out, err);
#endif
    size_t bytes = 0;
    int rc = sf_memfd_map(fd, true, &out->base, &bytes, err);
    out->handle.bytes = bytes;
    return rc;
}

void sf_share_close(struct sf_device *device, struct sf_share *share)
{
#if SF_WITH_CUDA
    if (device->gpu) {
        SF_CUDA_USE(device);
        cudaIpcCloseMemHandle(share->base);
    }
#endif
    if (!device->gpu)
        munmap(share->base, share->handle.bytes);
    share->base = NULL;
}
