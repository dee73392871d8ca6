/* A row as a line of Paddle's text form. docs/checkpoints.md lists its fields. */
#ifndef SF_CONSUMER_CHECKPOINT_PADDLE_LINE_H
#define SF_CONSUMER_CHECKPOINT_PADDLE_LINE_H

#include <stdio.h>

#include "consumer/checkpoint/piece.h"

enum { SF_MOST_TEXT_THREADS = 16 };

/* The thread's locale must be "C". */
void sf_paddle_print(FILE *out, const struct sf_piece *piece, size_t row);

/* Without its newline, and followed by SF_TEXT_PADDING readable bytes. */
struct sf_line {
    const uint8_t *at, *end;
};

/* A blank line, the padding's or another rank's gets a width of -1. A message names no place. */
int sf_paddle_parse(struct sf_line line, uint32_t rank, uint32_t world, struct sf_piece *piece,
                    size_t row, struct sf_error *err);

#endif
