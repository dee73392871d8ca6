/* A shell command that turns a file into records. The file's name never reaches the shell. */
#ifndef SF_PRODUCER_IO_COMMAND_H
#define SF_PRODUCER_IO_COMMAND_H

#include <stdatomic.h>

#include "producer/io/sink.h"

struct sf_filter_command {
    const char *line;
    const char *folder; /* to run in */
    const atomic_bool *cancelled;
};

/* Gives it the file, unpacked if it is an archive. A command that fails is -EBADMSG. */
int sf_filter_command_run(const struct sf_filter_command *command, int fd, const char *path,
                          struct sf_sink sink, struct sf_error *err);

#endif
