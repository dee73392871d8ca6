#include "producer/epoch/deal.h"

#include <stdlib.h>

/* Even small data gets this many, or the first rank would have all the early records. */
enum { FEWEST_ROUNDS = 32 };

static void set_rules(struct sf_deal *deal, struct sf_deal_rules rules)
{
    uint64_t per_step = (uint64_t)rules.world * rules.batch_size;
    uint64_t per_rank = deal->records / rules.world;
    deal->rules = rules;
    deal->steps =
        rules.drop_last ? deal->records / per_step : sf_divide_up(deal->records, per_step);
    deal->piece = sf_clamp(per_rank / FEWEST_ROUNDS, 1, rules.largest_piece);
    deal->full_rounds =
        rules.largest_piece && rules.world > 1 ? sf_excess(per_rank / deal->piece, 1) : 0;
}

/* A rank's piece of a round, numbered among the records that are being dealt. */
static struct sf_run piece_of(const struct sf_deal *deal, uint64_t round, uint32_t rank)
{
    uint64_t world = deal->rules.world;
    uint64_t start = round * deal->piece * world;
    uint64_t records = round < deal->full_rounds ? deal->piece * world : deal->records - start;
    return (struct sf_run){ start + records / world * rank + sf_min(rank, records % world),
                            records / world + (rank < records % world) };
}

static uint64_t round_at(const struct sf_deal *deal, uint64_t taken)
{
    return sf_min(taken / deal->piece, deal->full_rounds);
}

/* What a rank that has had `taken` has still to get of a round. */
static struct sf_run rest_of_piece(const struct sf_deal *deal, uint64_t round, uint32_t rank,
                                   uint64_t taken)
{
    struct sf_run piece = piece_of(deal, round, rank);
    uint64_t had = sf_min(sf_excess(taken, round * deal->piece), piece.count);
    return (struct sf_run){ piece.first + had, piece.count - had };
}

/* Renumbers a run as the epoch does, cutting it at the first gap. */
static struct sf_run in_epoch(const struct sf_deal *deal, struct sf_run dealt)
{
    const struct sf_run *run = deal->runs;
    for (; run + 1 < deal->runs + deal->run_count && dealt.first >= run->count; run++)
        dealt.first -= run->count;
    return (struct sf_run){ run->first + dealt.first,
                            sf_min(dealt.count, run->count - dealt.first) };
}

bool sf_deal_all(struct sf_deal *deal, struct sf_deal_rules rules, uint64_t records)
{
    *deal =
        (struct sf_deal){ .runs = malloc(sizeof *deal->runs), .run_count = 1, .records = records };
    if (!deal->runs)
        return false;
    deal->runs[0] = (struct sf_run){ 0, records };
    set_rules(deal, rules);
    return true;
}

static bool keep(const struct sf_deal *deal, struct sf_run dealt, struct sf_deal *rest,
                 size_t *capacity)
{
    while (dealt.count > 0) {
        if (!sf_grow(&rest->runs, capacity, rest->run_count + 1, sizeof *rest->runs))
            return false;
        struct sf_run run = rest->runs[rest->run_count++] = in_epoch(deal, dealt);
        rest->records += run.count;
        dealt = (struct sf_run){ dealt.first + run.count, dealt.count - run.count };
    }
    return true;
}

bool sf_deal_rest(struct sf_deal *deal, uint64_t steps, struct sf_deal_rules rules)
{
    /* Ranks differ by at most one record, the first being furthest on. */
    uint32_t world = deal->rules.world;
    uint64_t first_round = round_at(deal, sf_deal_taken(deal, world - 1, steps));
    uint64_t last_round = round_at(deal, sf_deal_taken(deal, 0, steps));
    struct sf_deal rest = { 0 };
    size_t capacity = 0;
    bool kept = true;
    for (uint64_t round = first_round; round <= last_round; round++)
        for (uint32_t rank = 0; kept && rank < world; rank++)
            kept = keep(deal, rest_of_piece(deal, round, rank, sf_deal_taken(deal, rank, steps)),
                        &rest, &capacity);
    struct sf_run last = piece_of(deal, last_round, world - 1);
    uint64_t untouched = last.first + last.count;
    kept = kept &&
           keep(deal, (struct sf_run){ untouched, deal->records - untouched }, &rest, &capacity);

    sf_deal_free(deal);
    *deal = rest;
    set_rules(deal, rules);
    return kept;
}

void sf_deal_free(struct sf_deal *deal)
{
    free(deal->runs);
    deal->runs = NULL;
}

bool sf_deal_is_possible(const struct sf_deal *deal)
{
    return deal->records / deal->rules.world >= deal->steps;
}

uint64_t sf_deal_taken(const struct sf_deal *deal, uint32_t rank, uint64_t steps)
{
    uint64_t world = deal->rules.world;
    uint64_t records = deal->records / world + (rank < deal->records % world);
    steps = sf_min(steps, deal->steps);
    /* A record is kept back for each step still to come. */
    return sf_min(steps * deal->rules.batch_size, sf_excess(records, deal->steps - steps));
}

struct sf_run sf_deal_next(const struct sf_deal *deal, uint32_t rank, uint64_t taken)
{
    struct sf_run dealt = rest_of_piece(deal, round_at(deal, taken), rank, taken);
    dealt.count = sf_min(dealt.count, sf_excess(sf_deal_taken(deal, rank, deal->steps), taken));
    return dealt.count ? in_epoch(deal, dealt) : dealt;
}
