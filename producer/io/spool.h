/* Text that cannot be read at any offset, an archive's or a command's, is stored so that it can. */
#ifndef SF_PRODUCER_IO_SPOOL_H
#define SF_PRODUCER_IO_SPOOL_H

#include "producer/io/command.h"
#include "producer/io/file.h"

struct sf_spool_means {
    const char *cache;                /* a folder, or NULL */
    struct sf_filter_command command; /* without a line, only its `cancelled` is used */
};

/*
 * Makes a file that was just opened as `fd` stand for its text, if that is not its own bytes.
 * All users in the process share one text, so that splits agree even if a command shuffles. An
 * archive's is kept in the cache. A command's is not: nothing tells of all changes to its program.
 * -EINPROGRESS when the text has yet to be stored.
 */
int sf_spool_find(struct sf_file *file, int fd, const struct sf_spool_means *means,
                  struct sf_error *err);

/* Is told as frames grow. If they are never finished, they become its own to close. */
struct sf_spool_watcher {
    void (*grew)(void *context, struct sf_frames *frames);
    void *context;
};

/* Stores that text, or waits for the thread that is doing so. `watcher` may be NULL. */
int sf_spool_store(const struct sf_file *file, int fd, const struct sf_spool_means *means,
                   const struct sf_spool_watcher *watcher, struct sf_frames **out,
                   struct sf_error *err);

/*
 * Reads a file's frames. If an archive's are damaged, it is unpacked again first, which the
 * `cancelled` that sf_spool_find() was given can cut short. So that must outlive the file.
 */
int sf_spool_read(const struct sf_file *file, void *to, uint64_t bytes, uint64_t offset,
                  struct sf_error *err);

/* Also after a failure. */
void sf_spool_release(struct sf_file *file);

#endif
