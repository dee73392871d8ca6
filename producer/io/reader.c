#include "producer/io/reader.h"

#include <liburing.h>
#include <stdlib.h>

struct sf_reader {
    struct io_uring ring;
    bool broken; /* it holds reads that were never submitted, and must submit no more */
};

struct sf_reader *sf_reader_create(void)
{
    struct sf_reader *reader = calloc(1, sizeof *reader);
    int rc = reader ? io_uring_queue_init(SF_MAX_READS, &reader->ring, 0) : -ENOMEM;
    if (rc == 0)
        return reader;
    free(reader);
    errno = -rc;
    return NULL;
}

void sf_reader_destroy(struct sf_reader *reader)
{
    if (reader)
        io_uring_queue_exit(&reader->ring);
    free(reader);
}

void sf_reader_try(struct sf_reader *reader, struct sf_read *reads, unsigned count)
{
    if (!reader || reader->broken)
        return;
    int queued = 0;
    for (struct sf_read *read = reads; read < reads + count; read++) {
        if (read->fd < 0 || read->is_packed || read->bytes == 0)
            continue;
        struct io_uring_sqe *request = io_uring_get_sqe(&reader->ring);
        io_uring_prep_read(request, read->fd, read->to, read->bytes, read->offset);
        io_uring_sqe_set_data(request, read);
        queued++;
    }

    while (queued > 0 && !reader->broken) {
        int running = io_uring_submit(&reader->ring);
        reader->broken = running <= 0;
        /* The kernel may write to a buffer until its read completes, so waiting cannot give up. */
        while (running > 0) {
            struct io_uring_cqe *completion;
            if (io_uring_wait_cqe(&reader->ring, &completion) < 0)
                continue;
            struct sf_read *read = io_uring_cqe_get_data(completion);
            read->done = completion->res > 0 ? (uint32_t)completion->res : 0;
            io_uring_cqe_seen(&reader->ring, completion);
            running--;
            queued--;
        }
    }
}

int sf_read_finish(const struct sf_read *read, const struct sf_file *file, struct sf_error *err)
{
    return sf_file_read(file, read->fd, read->to + read->done, read->bytes - read->done,
                        read->offset + read->done, err);
}
