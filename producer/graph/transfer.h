/* Bytes of a file to device memory, on all of the device's threads. */
#ifndef SF_PRODUCER_GRAPH_TRANSFER_H
#define SF_PRODUCER_GRAPH_TRANSFER_H

#include "kernels/device/upload.h"
#include "producer/io/file.h"

enum { SF_TRANSFER_PIECE_BYTES = 1 << 20 };

struct sf_transfer {
    struct sf_device *device;
    struct sf_stream *stream;
    struct sf_uploader *uploader;
    unsigned lanes;
};

/* `bytes` is about all that it will move. The caller closes `out` whatever the outcome. */
int sf_transfer_open(struct sf_device *device, uint64_t bytes, struct sf_transfer *out,
                     struct sf_error *err);
void sf_transfer_close(struct sf_transfer *transfer);

/* A file's checksum is the sum of these. */
uint64_t sf_transfer_checksum(const void *piece, size_t bytes, uint64_t offset);

/* Waits until they are there. Adds to *checksum, unless that is NULL. */
int sf_transfer_read(struct sf_transfer *transfer, const struct sf_file *file, int fd, void *to,
                     uint64_t bytes, uint64_t offset, uint64_t *checksum, struct sf_error *err);

#endif
