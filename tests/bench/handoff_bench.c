/* What it costs a trainer to take a batch that is ready, and to return it on its stream. */
#include <stdio.h>

#include "base/clock.h"
#include "shm/limits.h"
#include "tests/bench/trainer.h"

enum { WARM_UP_ROUNDS = 5, TIMED_ROUNDS = 30 };
static const double REFILL_SECONDS = 0.03;

struct tally {
    double seconds;
    long batches;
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
    double start = sf_now(), end = start;
    struct slotfeed_batch *batch;
    for (int taken = 0; taken < SF_MAX_PLACES && (batch = trainer_take(reader, 0)); taken++) {
        trainer_release(trainer, batch);
        end = sf_now();
        tally->batches++;
    }
    tally->seconds += end - start;
}

int main(int argc, char **argv)
{
    struct trainer trainer;
    trainer_start(&trainer, argc, argv);
    struct slotfeed_reader *reader = trainer_attach(&trainer);

    struct tally warm_up = { 0 }, timed = { 0 };
    for (int round = 0; round < WARM_UP_ROUNDS + TIMED_ROUNDS; round++) {
        let_ring_fill();
        empty_ring(&trainer, reader, round < WARM_UP_ROUNDS ? &warm_up : &timed);
    }
    if (timed.batches == 0)
        trainer_fail("no batch was ever ready");
    printf("{\"batches\":%ld,\"seconds_per_batch\":%.9f}\n", timed.batches,
           timed.seconds / (double)timed.batches);

    slotfeed_reader_close(reader);
    trainer_stop(&trainer);
    return 0;
}
