/* A data file as it was when first seen, and reading from it one call at a time. */
#ifndef SF_PRODUCER_IO_FILE_H
#define SF_PRODUCER_IO_FILE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { SF_HEAD_BYTES = 4096 };

struct sf_file {
    const char *path;
    /* Its text, where that is not its own bytes, is in one of these. */
    struct sf_frames *frames;
    struct sf_backlog *backlog;
    struct sf_spooled *spooled; /* which owns finished frames */
    struct sf_meter *meter;     /* of those who read it; may be NULL */
    const char *head; /* its first stored bytes, while one thread looks it over; or NULL */
    bool is_stream;
    /* Of the text, without any rows of only separators at its end. It grows as text arrives. */
    _Atomic uint64_t size;
    uint64_t stored_size;
    uint64_t inode;
    int64_t modified_ns;
    int64_t touched_ns;  /* also moves when a copy keeps the old time, but so it does on a chmod */
    uint64_t data_begin; /* after any byte order mark and header */
};

/* Opens file->path and notes its identity. */
int sf_file_first_open(struct sf_file *file, int *fd, struct sf_error *err);
/* Opens it again, or fails with -ESTALE if it has changed. A stream gives an empty stand-in. */
int sf_file_open(const struct sf_file *file, int *fd, struct sf_error *err);
/* Fails in the same way if it has been written to since, which may have spoilt what was read. */
int sf_file_confirm(const struct sf_file *file, int fd, struct sf_error *err);
bool sf_file_is_unchanged(const struct sf_file *file);

/* Reads all of `bytes`, or fails. */
int sf_file_read(const struct sf_file *file, int fd, void *to, uint64_t bytes, uint64_t offset,
                 struct sf_error *err);

/* The offset after the first newline in [from, limit), or `limit` if there is none. */
int sf_file_next_line(const struct sf_file *file, int fd, uint64_t from, uint64_t limit,
                      uint64_t *next, struct sf_error *err);

/* The number, from 1, of the line that holds `offset`. Gives up early once *cancelled is set. */
int sf_file_line_number(const struct sf_file *file, uint64_t offset, const atomic_bool *cancelled,
                        uint64_t *line, struct sf_error *err);

#endif
