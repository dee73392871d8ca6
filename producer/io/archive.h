/* Compressed files, known by their first bytes whatever their names. */
#ifndef SF_PRODUCER_IO_ARCHIVE_H
#define SF_PRODUCER_IO_ARCHIVE_H

#include "producer/io/sink.h"

enum sf_archive_kind { SF_NO_ARCHIVE, SF_GZIP, SF_ZSTD };

enum sf_archive_kind sf_archive_kind(int fd);

/* Reads `fd` on from where it stands. An archive that is cut short or damaged is -EBADMSG. */
int sf_archive_unpack(int fd, const char *path, struct sf_sink sink, struct sf_error *err);

#endif
