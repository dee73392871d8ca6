/* Compressed files, known by their first bytes whatever their names. */
#ifndef SF_BASE_ARCHIVE_H
#define SF_BASE_ARCHIVE_H

#include <stdint.h>

#include "base/sink.h"

enum sf_archive_kind { SF_NO_ARCHIVE, SF_GZIP, SF_ZSTD };

enum sf_archive_kind sf_archive_kind(int fd);

struct sf_unpacker;

/* Reads `fd`, which stays the caller's, on from where it stands. */
int sf_unpacker_create(int fd, const char *path, struct sf_unpacker **out, struct sf_error *err);
void sf_unpacker_destroy(struct sf_unpacker *unpacker);

/* *got is 0 only at the end. An archive that is cut short or damaged is -EBADMSG. */
int sf_unpacker_read(struct sf_unpacker *unpacker, void *to, size_t room, size_t *got,
                     struct sf_error *err);

/* All of it at once. */
int sf_archive_unpack(int fd, const char *path, struct sf_sink sink, struct sf_error *err);

/* What it has taken from its file so far. */
struct sf_unpacker_use {
    uint64_t bytes;
    double read_seconds;
};
struct sf_unpacker_use sf_unpacker_use(const struct sf_unpacker *unpacker);

#endif
