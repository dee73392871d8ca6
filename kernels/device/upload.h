/*
 * Lets several threads put bytes into device memory at once. Each lane alternates between two small
 * pinned buffers, so one is filled while the other is copied. The CPU needs none: it is written in
 * place.
 */
#ifndef SF_KERNELS_DEVICE_UPLOAD_H
#define SF_KERNELS_DEVICE_UPLOAD_H

#include "kernels/device/device.h"

struct sf_uploader;

int sf_uploader_create(struct sf_device *device, unsigned lanes, size_t piece_bytes,
                       struct sf_uploader **out, struct sf_error *err);
void sf_uploader_destroy(struct sf_uploader *uploader);

/* Gives host memory in which to write up to a piece bound for `to`. One thread per lane. */
int sf_upload_begin(struct sf_uploader *uploader, unsigned lane, uint8_t *to, uint8_t **host,
                    struct sf_error *err);
/* The bytes have arrived once the stream has finished. */
int sf_upload_commit(struct sf_uploader *uploader, unsigned lane, struct sf_stream *stream,
                     uint8_t *to, size_t bytes, struct sf_error *err);

#endif
