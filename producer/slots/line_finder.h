/*
 * Completes a bad record's message with its file and line. That means counting every line before
 * it, so it is done on a thread of its own while other trainers carry on.
 */
#ifndef SF_PRODUCER_SLOTS_LINE_FINDER_H
#define SF_PRODUCER_SLOTS_LINE_FINDER_H

#include "producer/epoch/pool.h"
#include "producer/io/file.h"

struct sf_line_finder;

/* Adds to the eventfd `doorbell` when it is done. `file` must outlive it. */
int sf_line_finder_start(const struct sf_file *file, const struct sf_block_fault *fault,
                         int doorbell, struct sf_line_finder **out, struct sf_error *err);

/* The whole message, or NULL while the count goes on. */
const struct sf_error *sf_line_finder_result(const struct sf_line_finder *finder);

void sf_line_finder_destroy(struct sf_line_finder *finder);

#endif
