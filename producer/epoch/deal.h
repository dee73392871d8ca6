/*
 * How an epoch's records, numbered in the epoch's order, are dealt to ranks and cut into steps.
 * It is arithmetic on counts alone, so ranks agree without talking.
 *
 * They are dealt in rounds, a piece to each rank. A shuffled epoch has one round. One in file order
 * has many, so that the ranks move through time together.
 */
#ifndef SF_PRODUCER_EPOCH_DEAL_H
#define SF_PRODUCER_EPOCH_DEAL_H

#include "base/sizes.h"

/* Records [first, first + count). */
struct sf_run {
    uint64_t first;
    uint64_t count;
};

struct sf_deal_rules {
    uint32_t world;
    uint32_t batch_size;
    bool drop_last;
    uint64_t largest_piece; /* 0: one round */
};

struct sf_deal {
    struct sf_deal_rules rules;
    struct sf_run *runs; /* what is to be dealt, in rising order */
    size_t run_count;
    uint64_t records;
    uint64_t steps;
    uint64_t piece;
    uint64_t full_rounds; /* a last one shares out the rest */
};

/* These two return false without host memory. */
bool sf_deal_all(struct sf_deal *deal, struct sf_deal_rules rules, uint64_t records);
/* Deals again, by new rules, what is left after every rank has taken `steps`. */
bool sf_deal_rest(struct sf_deal *deal, uint64_t steps, struct sf_deal_rules rules);
void sf_deal_free(struct sf_deal *deal);

/* Whether every rank has a record for every step. */
bool sf_deal_is_possible(const struct sf_deal *deal);

/* How many records a rank has had after `steps`. */
uint64_t sf_deal_taken(const struct sf_deal *deal, uint32_t rank, uint64_t steps);

/* The records that come next for a rank that has had `taken`, as far as they are neighbours. */
struct sf_run sf_deal_next(const struct sf_deal *deal, uint32_t rank, uint64_t taken);

#endif
