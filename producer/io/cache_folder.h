/* Files in the cache folder appear whole or not at all, since several producers may share it. */
#ifndef SF_PRODUCER_IO_CACHE_FOLDER_H
#define SF_PRODUCER_IO_CACHE_FOLDER_H

#include <limits.h>
#include <stdint.h>
#include <time.h>

struct sf_cache_path {
    char text[PATH_MAX];
};

struct sf_cache_path sf_cache_path(const char *folder, uint64_t name, const char *ending);

/* A file with no name yet, making the folder if need be; or -1 with errno set. */
int sf_cache_draft(const char *folder);

/* Gives a finished draft its name, in place of any older file. -1 with errno set on failure. */
int sf_cache_publish(int draft, const struct sf_cache_path *path);

struct sf_cache_kind {
    const char *ending;
    _Atomic time_t swept_on;
};

/* At most once a day, removes the files of this kind that have not been touched for a week. */
void sf_cache_sweep(const char *folder, struct sf_cache_kind *kind);

#endif
