/* The steps of a trainer, through the public header. Each fails the test if it goes wrong. */
#ifndef SF_TESTS_TRAINER_H
#define SF_TESTS_TRAINER_H

#include "tests/support/batch.h"
#include "tests/support/service.h"

enum { PATIENCE_MILLISECONDS = PATIENCE_SECONDS * 1000 };

struct epoch {
    struct table table;
    uint64_t batches;
    uint64_t skipped;          /* as its last batch told */
    struct slotfeed_error end; /* -ENODATA, unless something stopped it */
};

/* On this run's back end. */
struct slotfeed_options trainer_options(const struct service *service, const char *pipeline);

struct slotfeed_reader *trainer_open(struct slotfeed_options options);

/* What stopped a trainer before its first batch, whether on attaching or on asking for it. */
struct slotfeed_error trainer_first_failure(struct slotfeed_options options);

struct slotfeed_batch *trainer_take(struct slotfeed_reader *reader);
/* NULL at the end of the epoch. */
struct slotfeed_batch *trainer_take_if_any(struct slotfeed_reader *reader);
void trainer_release(struct slotfeed_batch *batch);

/* Take, check against `epoch` and release this many batches. */
void trainer_check_next(struct slotfeed_reader *reader, size_t batches, const struct table *epoch);

/* The same for the batches from `next_index` to the end of the epoch, and for that end. */
void trainer_check_rest(struct slotfeed_reader *reader, size_t next_index,
                        const struct table *epoch);

/* Read until the epoch ends or fails. Its batches must be numbered as the arguments say. */
struct epoch trainer_finish_epoch(struct slotfeed_reader *reader, uint64_t epoch,
                                  uint64_t next_index);

/* Attach, read one epoch and detach. For trainer_read(), the epoch must end normally. */
struct epoch trainer_try(struct slotfeed_options options);
struct table trainer_read(struct slotfeed_options options);

/* One epoch of a feed in file order is what the oracle makes of its files. */
void check_feed(const struct service *service, const struct feed *feed);

void check_ended_with(const struct slotfeed_error *end, int code);

/* The epoch met a bad record, and the message starts with `place`. */
void check_stopped_at(const struct epoch *epoch, const char *place);

#endif
