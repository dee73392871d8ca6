/* Seeded randomness, so that a failing case can be run again. */
#ifndef SF_TESTS_RANDOM_H
#define SF_TESTS_RANDOM_H

#include "tests/support/testing.h"

struct random {
    uint64_t state;
};

#define random_pick(random, array) ((array)[random_below(random, COUNT_OF(array))])

/* $SLOTFEED_TEST_SEED, or 1. */
uint64_t random_seed(void);

/* $SLOTFEED_TEST_ROUNDS, or `usual`. */
unsigned random_rounds(unsigned usual);

/* Run random_rounds(usual) cases, a group at a time. A group's scratch memory ends with it. */
void random_run_in_groups(unsigned usual, unsigned group_size,
                          void (*run)(unsigned first, unsigned count));

/* The stream of one case, which does not depend on the cases before it. */
struct random random_for_case(unsigned number);

uint64_t random_bits(struct random *random);
uint64_t random_below(struct random *random, uint64_t limit);
uint64_t random_between(struct random *random, uint64_t least, uint64_t most);
bool random_one_in(struct random *random, uint64_t odds);

/* From 1 to `most`, with every power of two about as likely as the next. */
uint64_t random_size(struct random *random, uint64_t most);

#endif
