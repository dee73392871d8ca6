/* A shell command that turns a file into records. The file's name never reaches the shell. */
#ifndef SF_PRODUCER_IO_COMMAND_H
#define SF_PRODUCER_IO_COMMAND_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/sink.h"

struct sf_filter_command {
    const char *line;
    const char *folder; /* to run in */
    uint64_t stamp;
    const atomic_bool *cancelled;
};

/* Gives it the file, unpacked if it is an archive. A command that fails is -EBADMSG. */
int sf_filter_command_run(const struct sf_filter_command *command, int fd, const char *path,
                          struct sf_sink sink, struct sf_error *err);

/* Changes with the command, and with any file that it names, except after `>`. 0 without a line. */
uint64_t sf_filter_command_stamp(const char *line, const char *folder);

#endif
