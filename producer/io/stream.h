/* A FIFO, or standard input: text that can be read once, by one reader. */
#ifndef SF_PRODUCER_IO_STREAM_H
#define SF_PRODUCER_IO_STREAM_H

#include "producer/io/command.h"

struct sf_text_stream;

/* `path` is a FIFO's or SF_STANDARD_INPUT. -EBUSY if another pipeline or producer reads it. */
int sf_text_stream_open(const char *path, struct sf_text_stream **out, struct sf_error *err);
void sf_text_stream_close(struct sf_text_stream *stream);

/*
 * Waits for a writer, and passes on its text until no writer is left; through the command, if that
 * has a line. Standard input has only one such turn.
 */
int sf_text_stream_read(struct sf_text_stream *stream, const struct sf_filter_command *command,
                        struct sf_sink sink, struct sf_error *err);

#endif
