/* What it costs a trainer to take a batch that is ready, and to return it on its stream. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "shm/limits.h"
#include "tests/bench/trainer.h"

enum { WARM_UP_ROUNDS = 5, TIMED_ROUNDS = 30 };
static const double REFILL_SECONDS = 0.03;

struct tally {
    double seconds[TIMED_ROUNDS * SF_MAX_PLACES]; /* of each batch */
    size_t batches;
};

/* Spins, because a training loop does not let its core fall asleep either. */
static void let_ring_fill(void)
{
    for (double start = sf_now(); sf_now() - start < REFILL_SECONDS;)
        continue;
}

/* The last call, which finds the ring empty, is not counted. */
static void empty_ring(const struct trainer *trainer, struct slotfeed_reader *reader,
                       struct tally *tally)
{
    double start = sf_now();
    struct slotfeed_batch *batch;
    for (int taken = 0; taken < SF_MAX_PLACES && (batch = trainer_take(reader, 0)); taken++) {
        trainer_release(trainer, batch);
        double end = sf_now();
        tally->seconds[tally->batches++] = end - start;
        start = end;
    }
}

static int compare_seconds(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Only the mean includes the batches that wake the producer, or find the caches cold. */
static void print_tally(struct tally *tally)
{
    double total = 0;
    for (size_t i = 0; i < tally->batches; i++)
        total += tally->seconds[i];
    qsort(tally->seconds, tally->batches, sizeof tally->seconds[0], compare_seconds);
    printf("{\"batches\":%zu,\"seconds_per_batch\":%.9f,\"median_seconds\":%.9f}\n", tally->batches,
           total / (double)tally->batches, tally->seconds[tally->batches / 2]);
}

int main(int argc, char **argv)
{
    struct trainer trainer;
    trainer_start(&trainer, argc, argv);
    struct slotfeed_reader *reader = trainer_attach(&trainer);

    struct tally tally = { 0 };
    for (int round = 0; round < WARM_UP_ROUNDS + TIMED_ROUNDS; round++) {
        if (round == WARM_UP_ROUNDS)
            tally.batches = 0;
        let_ring_fill();
        empty_ring(&trainer, reader, &tally);
    }
    if (tally.batches == 0)
        trainer_fail("no batch was ever ready");
    print_tally(&tally);

    slotfeed_reader_close(reader);
    trainer_stop(&trainer);
    return 0;
}
