/* The ranks that save or load a table, in steps that all end together. */
#ifndef SF_CONSUMER_CHECKPOINT_TEAM_H
#define SF_CONSUMER_CHECKPOINT_TEAM_H

#include "base/error.h"
#include "slotfeed_checkpoint.h"

enum { SF_MOST_RANKS = 1 << 16, SF_NEWS_BYTES = 64 };

struct sf_team {
    struct slotfeed_table *table;
    struct slotfeed_ranks ranks;
    struct sf_rank_report *reports;
};

/* Holds the table while `work` runs. If any rank cannot, `work` runs on none. */
int sf_team_run(struct slotfeed_table *table, const struct slotfeed_ranks *ranks,
                int (*work)(struct sf_team *team, void *context, struct sf_error *err),
                void *context, struct slotfeed_error *err);

/* Takes the place of sf_team_run() on a rank that has failed already. */
int sf_team_withdraw(const struct slotfeed_ranks *ranks, struct sf_error *failure,
                     struct slotfeed_error *err);

/* Ends a step whose outcome here was `rc`. After a failure, all ranks must take no further step. */
int sf_team_agree(struct sf_team *team, int rc, struct sf_error *err);
/* The same, telling the others something. */
int sf_team_share(struct sf_team *team, int rc, const void *news, size_t bytes,
                  struct sf_error *err);
/* What a rank told in the last step. */
const void *sf_team_news(const struct sf_team *team, uint32_t rank);

bool sf_team_owns(const struct sf_team *team, int64_t key);

/* Passes on the outcome of a public call on the table. */
#define sf_table_call(err, function, ...)                                                          \
    __extension__({                                                                                \
        struct slotfeed_error sf_cause_;                                                           \
        int sf_outcome_ = function(__VA_ARGS__, &sf_cause_);                                       \
        sf_outcome_ < 0 ? sf_fail(err, sf_outcome_, "%s", sf_cause_.message) : 0;                  \
    })

#endif
