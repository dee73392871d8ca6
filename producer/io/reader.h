/* Many reads at once through io_uring, or one after another where it is refused. */
#ifndef SF_PRODUCER_IO_READER_H
#define SF_PRODUCER_IO_READER_H

#include "producer/io/file.h"

enum { SF_MAX_READS = 32 };

struct sf_read {
    int fd; /* negative: leave this one out */
    uint32_t bytes;
    uint64_t offset;
    uint8_t *to;
    bool is_packed; /* only sf_read_finish() can do it */
    uint32_t done;
};

/* One thread at a time. NULL is a reader too, which reads nothing ahead. */
struct sf_reader;

/* NULL, with errno set, when the kernel or a container refuses io_uring. */
struct sf_reader *sf_reader_create(void);
void sf_reader_destroy(struct sf_reader *reader);

/* Starts up to SF_MAX_READS reads and waits for them. Each may be left short, for any reason. */
void sf_reader_try(struct sf_reader *reader, struct sf_read *reads, unsigned count);

/* Does what is left of a read with pread, which also names the reason if it cannot be done. */
int sf_read_finish(const struct sf_read *read, const struct sf_file *file, struct sf_error *err);

#endif
