/* What a GPU provides to device.c, whose header describes each operation. */
#ifndef SF_KERNELS_DEVICE_OPS_H
#define SF_KERNELS_DEVICE_OPS_H

#include "kernels/device/device.h"

struct sf_device_ops {
    int (*alloc)(struct sf_device *, size_t bytes, void **out, struct sf_error *);
    void (*free)(struct sf_device *, void *memory);
    int (*pin)(struct sf_device *, void *memory, size_t bytes, struct sf_error *);
    void (*unpin)(struct sf_device *, void *memory);
    int (*reach)(struct sf_device *, const void *memory, void **out, struct sf_error *);
    int (*stream_create)(struct sf_device *, struct sf_stream **out, struct sf_error *);
    void (*stream_destroy)(struct sf_device *, struct sf_stream *);
    int (*stream_wait)(struct sf_device *, struct sf_stream *, struct sf_error *);
    int (*stream_alloc)(struct sf_device *, struct sf_stream *, size_t bytes, void **out,
                        struct sf_error *);
    void (*stream_free)(struct sf_device *, struct sf_stream *, void *memory);
    int (*copy)(struct sf_device *, struct sf_stream *, void *to, const void *from, size_t bytes,
                struct sf_error *);
    int (*call)(struct sf_device *, struct sf_stream *, void (*function)(void *), void *context,
                struct sf_error *);
    int (*download)(struct sf_device *, void *to, const void *from, size_t bytes,
                    struct sf_error *);
    int (*event_create)(struct sf_device *, struct sf_event **out, struct sf_error *);
    void (*event_destroy)(struct sf_device *, struct sf_event *);
    int (*event_record)(struct sf_device *, struct sf_event *, struct sf_stream *,
                        struct sf_error *);
    int (*event_record_all)(struct sf_device *, struct sf_event *, struct sf_error *);
    int (*event_done)(struct sf_device *, struct sf_event *, struct sf_error *);
    int (*event_wait)(struct sf_device *, struct sf_event *, struct sf_error *);
    int (*stream_follow)(struct sf_device *, struct sf_stream *, struct sf_event *,
                         struct sf_error *);
};

/* Fills in the GPU that device->id names. */
int sf_cuda_open(struct sf_device *device, struct sf_error *err);

#endif
