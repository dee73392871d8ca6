/* The ranks of a job, played one after another, and what they must get between them. */
#ifndef SF_TESTS_RANKS_H
#define SF_TESTS_RANKS_H

#include "tests/support/trainer.h"

#define ALL_STEPS SIZE_MAX

struct step {
    size_t first_row;
    size_t rows;
    struct slotfeed_position after;
};

/* Batches that one rank took in a row, within one epoch. */
struct pass {
    struct table table;
    const struct step *steps;
    size_t step_count;
    uint64_t first_index;
    struct slotfeed_position end; /* the reader's: the next epoch's start, if this one ended */
};

/* Takes batches until the epoch ends, but no more than `most_steps`. */
struct pass pass_continue(struct slotfeed_reader *reader, size_t most_steps);
/* The same with a reader of its own. */
struct pass pass_read(struct slotfeed_options options, size_t most_steps);

/* `found` has the batches of `whole` from `first_step` to its end, with their positions. */
void check_rest_of_pass(const struct pass *found, const struct pass *whole, size_t first_step);

/* How some records are to be shared. */
struct sharing {
    size_t records;
    uint32_t world;
    uint32_t batch_size;
    bool drop_last;
};

/* False if some rank would be left with an empty batch, so that the job must be refused. */
bool sharing_is_possible(struct sharing sharing);
size_t sharing_steps(struct sharing sharing);

struct job {
    struct pass *ranks;
    struct table table; /* of all ranks, one after another */
};

/* Reads every rank's share, or its first steps, and checks the batches' sizes and positions. */
struct job job_read(struct slotfeed_options options, struct sharing sharing, size_t most_steps);

/* Reads an epoch, and checks that the ranks share `records` as the feed's settings demand. */
struct job job_check_epoch(struct slotfeed_options options, const struct feed *feed,
                           const struct table *records);

void check_refused_naming(struct slotfeed_options options, const char *setting);

/* With its count, and without its slots. */
struct slotfeed_description trainer_count(struct slotfeed_options options);

#endif
