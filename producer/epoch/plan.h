/* All that fixes one trainer's batches, given its data: their order, its rank, and where it starts.
 */
#ifndef SF_PRODUCER_EPOCH_PLAN_H
#define SF_PRODUCER_EPOCH_PLAN_H

#include "producer/epoch/deal.h"
#include "producer/epoch/order.h"
#include "producer/epoch/quota.h"
#include "shm/position.h"

/* Blocks that a trainer is done with. The first use of a block since it was parsed is a miss. */
struct sf_pool_use {
    uint64_t hits;
    uint64_t misses;
};

struct sf_plan {
    struct sf_order order;
    struct sf_position start;
    uint32_t rank;
    uint64_t epochs; /* 0: no end */
    uint64_t skip;
    uint64_t max_bad_records;
    bool reads_once; /* and nobody will want its blocks afterwards */
    bool is_sifted;  /* its blocks hold records that it leaves out */
    struct sf_pool_use pool_use;

    /* A live source's windows rise as its text comes, and `order.chunks` is only a guess. */
    bool is_live;
    bool has_end;   /* they will rise no further in this epoch */
    bool is_stream; /* each epoch goes on where the last ended */
    uint32_t max_wait_ms;

    /* A lone rank reads whatever comes, and needs none of the rest. */
    const uint32_t *chunk_rows;
    bool is_dealt;
    struct sf_deal first_deal; /* of what is left of the first epoch */
    struct sf_deal later_deal;
    uint64_t *window_rows[2]; /* of shuffled epochs, by their parity */
    uint64_t counted_epochs[2];
    struct sf_quota quota;
};

/*
 * Moves `start`, which so far stands at an epoch's beginning, to a saved position. Refuses one that
 * other files or settings led to, naming what differs.
 */
int sf_plan_resume(struct sf_plan *plan, const struct sf_position *saved, struct sf_error *err);

/* Whether starting somewhere in that epoch does. */
bool sf_plan_needs_index(const struct sf_plan *plan, uint64_t epoch);
/* Refuses a world that the records cannot be dealt to. `largest_piece` is as in sf_deal_rules. */
int sf_plan_deal(struct sf_plan *plan, uint64_t records, uint64_t largest_piece,
                 struct sf_error *err);
/* Deals the records of chunks. `chunk_rows` must outlive the plan. */
int sf_plan_use_index(struct sf_plan *plan, const uint32_t *chunk_rows, struct sf_error *err);
void sf_plan_free(struct sf_plan *plan);

const struct sf_deal *sf_plan_deal_of(const struct sf_plan *plan, uint64_t epoch);
/* Of a dealt epoch, with those of its earlier stretches. */
uint64_t sf_plan_batches(const struct sf_plan *plan, uint64_t epoch);
bool sf_plan_covers(const struct sf_plan *plan, uint64_t epoch);

/*
 * The rows of the next `batches` from the one with this index, as far as they make equal batches
 * and one shorter. Without an index, as if the epoch had no end.
 */
uint64_t sf_plan_rows(const struct sf_plan *plan, uint64_t epoch, uint64_t index, uint64_t batches);

/* Where a trainer stands in its plan, between two legs. */
struct sf_waypoint {
    uint64_t epoch;
    uint64_t taken;        /* its records in this epoch; without an index, rows of the window */
    uint64_t window;       /* the next record's, or an earlier one */
    uint64_t window_start; /* the records of all ranks before that window */
};

#define SF_UNKNOWN_ROWS UINT64_MAX

/* Rows [first, end) of a window, in its permuted order. */
struct sf_leg {
    uint64_t epoch;
    uint64_t window;
    uint64_t first;
    uint64_t end;         /* without an index, these two are unknown */
    uint64_t window_rows; /* 0: there is no window, and the leg only ends an epoch */
    bool ends_epoch;
};

/* With an index it is already past the batches to skip, and *index counts them. */
struct sf_waypoint sf_plan_start(const struct sf_plan *plan, uint64_t *index,
                                 uint64_t *left_to_skip);

/* Whether it is known yet what comes after a waypoint. */
bool sf_plan_can_go_on(const struct sf_plan *plan, const struct sf_waypoint *at);
/* Moves on by one leg. False without host memory. */
bool sf_plan_next_leg(struct sf_plan *plan, struct sf_waypoint *at, struct sf_leg *leg);

#endif
