/* Where a stream of bytes goes. */
#ifndef SF_BASE_SINK_H
#define SF_BASE_SINK_H

#include <stdint.h>

#include "base/error.h"

struct sf_sink {
    int (*write)(void *context, const void *bytes, size_t count, struct sf_error *err);
    void *context;
};

/* How much of a text has come. */
struct sf_text_extent {
    uint64_t size;
    uint64_t whole; /* up to and including its last newline */
};

/* A sink's `write` whose context points to a file descriptor. Its failure is -errno. */
int sf_sink_write_fd(void *fd, const void *bytes, size_t count, struct sf_error *err);

#endif
