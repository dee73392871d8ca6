#include "producer/io/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "producer/config/stream_path.h"

enum { POLL_MILLISECONDS = 100, PIPE_BYTES = 1 << 20 };

struct sf_text_stream {
    const char *path;
    int anchor; /* holds a FIFO's lock, and keeps it open between writers; else -1 */
    bool has_ended;
};

static int open_fifo(const char *path, int *fd, struct sf_error *err)
{
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? sf_fail_errno(err, "cannot open %s", path) : 0;
}

/* Two readers would each get pieces of the lines. */
static int claim(struct sf_text_stream *stream, struct sf_error *err)
{
    static atomic_bool input_is_claimed;
    if (strcmp(stream->path, SF_STANDARD_INPUT) != 0) {
        int rc = open_fifo(stream->path, &stream->anchor, err);
        if (rc == 0 && flock(stream->anchor, LOCK_EX | LOCK_NB) < 0)
            return sf_fail(err, -EBUSY,
                           "%s is read by another pipeline, and a stream can have only one reader",
                           stream->path);
        return rc;
    }
    if (isatty(STDIN_FILENO))
        return sf_fail(err, -EINVAL, "standard input is a terminal; pipe the records into it");
    if (atomic_exchange(&input_is_claimed, true))
        return sf_fail(err, -EBUSY, "standard input has been read already, and cannot be again");
    return 0;
}

int sf_text_stream_open(const char *path, struct sf_text_stream **out, struct sf_error *err)
{
    struct sf_text_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return sf_fail_memory(err);
    *stream = (struct sf_text_stream){ .path = path, .anchor = -1 };
    int rc = claim(stream, err);
    if (rc < 0) {
        sf_text_stream_close(stream);
        return rc;
    }
    /* Only for speed. With the usual 64 KiB, writer and reader mostly wait for each other. */
    fcntl(stream->anchor < 0 ? STDIN_FILENO : stream->anchor, F_SETPIPE_SZ, PIPE_BYTES);
    *out = stream;
    return 0;
}

void sf_text_stream_close(struct sf_text_stream *stream)
{
    if (stream && stream->anchor >= 0)
        close(stream->anchor);
    free(stream);
}

/* `patience` is in polls, or negative for no limit. */
static int await_text(int fd, int patience, const atomic_bool *cancelled, struct sf_error *err)
{
    struct pollfd watched = { fd, POLLIN, 0 };
    while (!*cancelled && patience != 0 && poll(&watched, 1, POLL_MILLISECONDS) <= 0)
        patience -= patience > 0;
    return *cancelled ? sf_fail(err, -ECANCELED, "the producer is stopping") : 0;
}

/* Else a writer that makes its FIFO anew would be awaited at the old one for ever. */
static int await_writer(const struct sf_text_stream *stream, int fd, const atomic_bool *cancelled,
                        struct sf_error *err)
{
    struct pollfd watched = { fd, POLLIN, 0 };
    for (struct stat status; !*cancelled && poll(&watched, 1, POLL_MILLISECONDS) <= 0;)
        if (stream->anchor >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 0)
            return sf_fail(err, -ESTALE, "%s has been deleted or replaced; attach again",
                           stream->path);
    return await_text(fd, 0, cancelled, err);
}

static int pass_on(const struct sf_text_stream *stream, int fd, const atomic_bool *cancelled,
                   struct sf_sink sink, struct sf_error *err)
{
    char text[256 << 10];
    for (ssize_t got; (got = read(fd, text, sizeof text)) != 0;) {
        int rc = got > 0 ? sink.write(sink.context, text, (size_t)got, err)
                 : errno == EAGAIN || errno == EINTR
                     ? 0
                     : sf_fail_errno(err, "cannot read %s", stream->path);
        /* poll() says nothing of a FIFO's writer that left before we opened it, but read() does. */
        if (rc == 0 && (got < 0 || stream->anchor < 0))
            rc = await_text(fd, stream->anchor < 0 ? -1 : 1, cancelled, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int sf_text_stream_read(struct sf_text_stream *stream, const struct sf_filter_command *command,
                        struct sf_sink sink, struct sf_error *err)
{
    bool is_fifo = stream->anchor >= 0;
    if (stream->has_ended)
        return sf_fail(err, -ESPIPE, "standard input has ended, so there is no further epoch");
    stream->has_ended = !is_fifo;
    /* Afresh, because a descriptor that has seen its last writer leave reports that for ever. */
    int fd = STDIN_FILENO;
    char same_fifo[32]; /* the path may by now name another, which is not ours */
    snprintf(same_fifo, sizeof same_fifo, "/proc/self/fd/%d", stream->anchor);
    int rc = is_fifo ? open_fifo(same_fifo, &fd, err) : 0;
    if (rc < 0)
        return rc;
    rc = await_writer(stream, fd, command->cancelled, err);
    if (rc == 0 && is_fifo && command->line)
        fcntl(fd, F_SETFL, 0);
    if (rc == 0)
        rc = command->line ? sf_filter_command_run(command, fd, stream->path, sink, err)
                           : pass_on(stream, fd, command->cancelled, sink, err);
    if (is_fifo)
        close(fd);
    return rc;
}
