/* Device memory that another process maps: a CUDA IPC handle, or a sealed memfd on the CPU. */
#ifndef SF_KERNELS_DEVICE_SHARE_H
#define SF_KERNELS_DEVICE_SHARE_H

#include "kernels/device/device.h"

/* Plain bytes, safe to put in shared memory. */
struct sf_share_handle {
    uint8_t ipc[64]; /* a cudaIpcMemHandle_t */
    uint64_t bytes;
    uint32_t needs_fd; /* the importer also needs the exporter's `fd` */
    uint32_t reserved;
};

struct sf_share {
    void *base; /* device memory */
    struct sf_share_handle handle;
    int fd; /* the exporter's, or -1 */
};

/* What an export of `bytes` really takes. */
uint64_t sf_share_size(const struct sf_device *device, uint64_t bytes);

/* Allocates zeroed memory to lend. Free it only once the importer has closed it, or died. */
int sf_share_export(struct sf_device *device, uint64_t bytes, struct sf_share *out,
                    struct sf_error *err);
void sf_share_free(struct sf_device *device, struct sf_share *share);

/* Maps another process's export, writable. `fd` stays the caller's. */
int sf_share_import(struct sf_device *device, const struct sf_share_handle *handle, int fd,
                    struct sf_share *out, struct sf_error *err);
void sf_share_close(struct sf_device *device, struct sf_share *share);

#endif
