/*
 * Threads that bring in the text of a list of files in order, several files at once: an archive's
 * or a stream's into a backlog, a command's into frames. One thread at a time uses an inflow.
 */
#ifndef SF_PRODUCER_IO_INFLOW_H
#define SF_PRODUCER_IO_INFLOW_H

#include "producer/io/spool.h"

struct sf_inflow_means {
    struct sf_spool_means spooling; /* its `cancelled` is not used */
    unsigned threads;
    uint64_t memory; /* for text that is ahead of need */
};

struct sf_inflow;

/*
 * Gives backlogs to the files that need them. NULL stands for a file whose text is there already.
 * The files, and the strings in `means`, must outlive it.
 */
int sf_inflow_create(struct sf_file *const *files, size_t count,
                     const struct sf_inflow_means *means, struct sf_inflow **out,
                     struct sf_error *err);
void sf_inflow_destroy(struct sf_inflow *inflow);

/* Does nothing if it has been started, and not rewound since. */
int sf_inflow_start(struct sf_inflow *inflow, size_t first_file, struct sf_error *err);
/* Ends the threads and closes a stream, for good. The text that has come can still be read. */
void sf_inflow_stop(struct sf_inflow *inflow);
/* Ends the threads, and forgets the backlogs' text. */
void sf_inflow_rewind(struct sf_inflow *inflow);

/* Nothing before this place will be read again. */
void sf_inflow_pass(struct sf_inflow *inflow, size_t file, uint64_t offset);

struct sf_arrival {
    struct sf_text_extent extent; /* except in a stream, `whole` is 0 until any header is there */
    struct sf_frames *frames;
    bool is_complete;
    const struct sf_error *failure;
};

struct sf_arrival sf_inflow_look(struct sf_inflow *inflow, size_t file);

/* The bytes of text that a byte of the files has given so far; 0 until that is known. */
double sf_inflow_growth(const struct sf_inflow *inflow);

/* An eventfd to add to, or -1. */
void sf_inflow_set_doorbell(struct sf_inflow *inflow, int doorbell);
/* Lets a file's text grow past `size`, whatever the memory. Rings when it is there, or has ended.
 */
void sf_inflow_await(struct sf_inflow *inflow, size_t file, uint64_t size);

#endif
