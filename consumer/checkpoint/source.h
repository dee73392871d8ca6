/* A checkpoint that is open for reading. */
#ifndef SF_CONSUMER_CHECKPOINT_SOURCE_H
#define SF_CONSUMER_CHECKPOINT_SOURCE_H

#include "consumer/checkpoint/format.h"

struct sf_source {
    const char *path;
    int fd;
    struct sf_head head;
    struct sf_row_form form;
};

/* Reads and checks its head. Close it even on failure. */
int sf_source_open(struct sf_source *source, const char *path, struct sf_error *err);
void sf_source_close(struct sf_source *source);

/* Checks all that may hold this rank's rows, and stores those in `table` unless that is NULL. */
int sf_source_read(const struct sf_source *source, uint32_t rank, uint32_t world,
                   struct slotfeed_table *table, struct sf_error *err);

#endif
