/*
 * Text stored as small independent zstd frames, so that any part of it can be read. A table of
 * their offsets and a trailer follow them, in the machine's byte order.
 */
#ifndef SF_PRODUCER_IO_FRAMES_H
#define SF_PRODUCER_IO_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/sink.h"

struct sf_frames;

/* Takes over `fd`, an empty file. `origin` stands for what the text is made from. */
int sf_frames_create(int fd, uint64_t origin, struct sf_frames **out, struct sf_error *err);
/* A sink's `write`, whose context is the frames. */
int sf_frames_append(void *context, const void *text, size_t bytes, struct sf_error *err);
int sf_frames_finish(struct sf_frames *frames, struct sf_error *err);

/* Takes over `fd`. NULL unless it holds finished frames of that origin. Logs any damage. */
struct sf_frames *sf_frames_open(int fd, uint64_t origin, const char *path);
void sf_frames_close(struct sf_frames *frames);

/* Of what can be read, also while more is being appended. */
struct sf_text_extent sf_frames_extent(struct sf_frames *frames);
/* Any thread may read. -ENOMEM, or -EIO for damage, which empties the file so that it is not opened
 * again. */
int sf_frames_read(struct sf_frames *frames, void *to, uint64_t bytes, uint64_t offset);
bool sf_frames_are_damaged(const struct sf_frames *frames);

#endif
