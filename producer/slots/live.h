/*
 * A source whose text is read as it comes: archives, a command's output, or a stream. Its chunks
 * are those that the plain files would have, but become known one after another, and only those
 * near its one trainer can be read. A stream's are cut wherever its text has paused.
 */
#ifndef SF_PRODUCER_SLOTS_LIVE_H
#define SF_PRODUCER_SLOTS_LIVE_H

#include "producer/slots/source.h"

struct sf_live;

/* Starts nothing yet. */
int sf_live_create(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                   const struct sf_index_means *means, struct sf_error *err);
void sf_live_destroy(struct sf_live *live);

/* Except for a stream, waits for the first chunks, and makes the source's estimate from them. */
int sf_live_begin(struct sf_live *live, const atomic_bool *cancelled, struct sf_error *err);

/* A stream serves one trainer after another, until one of them fails. */
bool sf_live_is_reusable(const struct sf_live *live);

/* From here on, the thread of the trainer's device uses it. */

struct sf_bookmark {
    uint64_t chunk;
    uint64_t row;
};

/* Adds to the eventfd `doorbell` when awaited text has come. */
int sf_live_attach(struct sf_live *live, const struct sf_device_id *device, int doorbell,
                   struct sf_bookmark *start, struct sf_error *err);
void sf_live_detach(struct sf_live *live, bool has_failed);

struct sf_horizon {
    uint64_t chunks; /* that are known */
    bool is_end;
    const struct sf_error *failure; /* why no more will come */
};

/* Forgets the text before the trainer's place, and takes in what has come. */
struct sf_horizon sf_live_advance(struct sf_live *live, struct sf_bookmark place);
/* How many an epoch is likely to have; 0 while there is no telling. */
double sf_live_expected_chunks(const struct sf_live *live);
/* Asks for the doorbell when there is more to take in. */
void sf_live_await(struct sf_live *live);

/* A stream's whole lines that are too few for a chunk; and making one of them after all. */
bool sf_live_has_leftovers(const struct sf_live *live);
void sf_live_flush(struct sf_live *live);

/* Whether a known chunk can be read now. If not, the doorbell will ring. */
bool sf_live_has_text(struct sf_live *live, struct sf_chunk_range range);

/* Once the trainer has passed the end. A stream then goes on to its next writer. */
void sf_live_end_epoch(struct sf_live *live);

#endif
