#include "consumer/checkpoint/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "consumer/reader.h"
#include "consumer/table/hold.h"
#include "kernels/table/owner.h"

struct sf_rank_report {
    _Alignas(uint64_t) char news[SF_NEWS_BYTES];
    int32_t code;
    uint32_t rank;
    char message[952];
};

static int join(struct sf_team *team, const struct slotfeed_ranks *given, struct sf_error *err)
{
    struct slotfeed_ranks ranks = given ? *given : (struct slotfeed_ranks){ .world = 1 };
    if (ranks.rank >= ranks.world || ranks.world > SF_MOST_RANKS)
        return sf_fail(err, -EINVAL, "rank %u of %u is impossible; a world has 1 to %d ranks",
                       ranks.rank, ranks.world, SF_MOST_RANKS);
    if (ranks.world > 1 && !ranks.gather)
        return sf_fail(err, -EINVAL, "several ranks need a `gather` function");
    team->ranks = ranks;
    team->reports = calloc(ranks.world, sizeof *team->reports);
    return team->reports ? 0 : sf_fail_memory(err);
}

int sf_team_run(struct slotfeed_table *table, const struct slotfeed_ranks *ranks,
                int (*work)(struct sf_team *team, void *context, struct sf_error *err),
                void *context, struct slotfeed_error *err)
{
    struct sf_error failure;
    if (sf_table_hold(table, &failure) < 0)
        return sf_team_withdraw(ranks, &failure, err);
    struct sf_team team = { .table = table };
    int rc = join(&team, ranks, &failure);
    rc = rc < 0 ? rc : sf_team_agree(&team, 0, &failure);
    rc = rc < 0 ? rc : work(&team, context, &failure);
    sf_table_let_go(table);
    free(team.reports);
    return sf_report(rc, &failure, err);
}

int sf_team_withdraw(const struct slotfeed_ranks *ranks, struct sf_error *failure,
                     struct slotfeed_error *err)
{
    struct sf_team team = { 0 };
    int rc = join(&team, ranks, failure);
    rc = rc < 0 ? rc : sf_team_agree(&team, failure->code, failure);
    free(team.reports);
    return sf_report(rc, failure, err);
}

int sf_team_share(struct sf_team *team, int rc, const void *news, size_t bytes,
                  struct sf_error *err)
{
    const struct slotfeed_ranks *ranks = &team->ranks;
    struct sf_rank_report mine = { .code = rc, .rank = ranks->rank };
    if (rc < 0)
        snprintf(mine.message, sizeof mine.message, "%.*s", (int)sizeof mine.message - 1,
                 err->message);
    else if (news)
        memcpy(mine.news, news, bytes);
    team->reports[0] = mine;
    int sent =
        ranks->world > 1 ? ranks->gather(ranks->context, &mine, sizeof mine, team->reports) : 0;
    if (rc < 0)
        return rc;
    if (sent != 0)
        return sf_fail(err, sent < 0 ? sent : -EIO, "the other ranks cannot be reached");
    for (uint32_t rank = 0; rank < ranks->world; rank++) {
        const struct sf_rank_report *report = &team->reports[rank];
        if (report->rank != rank)
            return sf_fail(err, -EINVAL, "rank %u says that it is rank %u", rank, report->rank);
        if (report->code < 0)
            return sf_fail(err, report->code, "rank %u: %s", rank, report->message);
    }
    return 0;
}

int sf_team_agree(struct sf_team *team, int rc, struct sf_error *err)
{
    return sf_team_share(team, rc, NULL, 0, err);
}

const void *sf_team_news(const struct sf_team *team, uint32_t rank)
{
    return team->reports[rank].news;
}

bool sf_team_owns(const struct sf_team *team, int64_t key)
{
    return sf_owner_of((uint64_t)key, team->ranks.world) == team->ranks.rank;
}
