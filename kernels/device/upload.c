#include "kernels/device/upload.h"

#include <stdlib.h>

enum { LANE_BUFFERS = 2 };

struct lane {
    struct sf_event *copied[LANE_BUFFERS];
    unsigned current;
};

struct sf_uploader {
    struct sf_device *device;
    uint8_t *pinned;
    size_t piece_bytes;
    unsigned lane_count;
    struct lane lanes[];
};

static size_t pinned_bytes(const struct sf_uploader *uploader)
{
    return uploader->piece_bytes * uploader->lane_count * LANE_BUFFERS;
}

int sf_uploader_create(struct sf_device *device, unsigned lanes, size_t piece_bytes,
                       struct sf_uploader **out, struct sf_error *err)
{
    struct sf_uploader *uploader = calloc(1, sizeof *uploader + lanes * sizeof(struct lane));
    if (!uploader)
        return sf_fail_memory(err);
    uploader->device = device;
    uploader->piece_bytes = piece_bytes;
    uploader->lane_count = lanes;

    int rc = 0;
    if (device->gpu)
        rc = sf_pinned_alloc(device, pinned_bytes(uploader), (void **)&uploader->pinned, err);
    for (unsigned i = 0; rc == 0 && i < lanes * LANE_BUFFERS; i++)
        rc = sf_event_create(device, &uploader->lanes[i / LANE_BUFFERS].copied[i % LANE_BUFFERS],
                             err);
    if (rc < 0) {
        sf_uploader_destroy(uploader);
        return rc;
    }
    *out = uploader;
    return 0;
}

void sf_uploader_destroy(struct sf_uploader *uploader)
{
    if (!uploader)
        return;
    for (unsigned i = 0; i < uploader->lane_count * LANE_BUFFERS; i++)
        sf_event_destroy(uploader->device,
                         uploader->lanes[i / LANE_BUFFERS].copied[i % LANE_BUFFERS]);
    sf_pinned_free(uploader->device, uploader->pinned, pinned_bytes(uploader));
    free(uploader);
}

static uint8_t *current_buffer(const struct sf_uploader *uploader, unsigned lane)
{
    return uploader->pinned +
           uploader->piece_bytes * (lane * LANE_BUFFERS + uploader->lanes[lane].current);
}

int sf_upload_begin(struct sf_uploader *uploader, unsigned lane, uint8_t *to, uint8_t **host,
                    struct sf_error *err)
{
    struct lane *own = &uploader->lanes[lane];
    *host = uploader->pinned ? current_buffer(uploader, lane) : to;
    return sf_event_wait(uploader->device, own->copied[own->current], err);
}

int sf_upload_commit(struct sf_uploader *uploader, unsigned lane, struct sf_stream *stream,
                     uint8_t *to, size_t bytes, struct sf_error *err)
{
    if (!uploader->pinned || bytes == 0)
        return 0;
    struct lane *own = &uploader->lanes[lane];
    int rc =
        sf_stream_copy(uploader->device, stream, to, current_buffer(uploader, lane), bytes, err);
    if (rc == 0)
        rc = sf_event_record(uploader->device, own->copied[own->current], stream, err);
    own->current = (own->current + 1) % LANE_BUFFERS;
    return rc;
}
