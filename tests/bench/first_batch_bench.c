/* The time from attaching to the first batch, for a trainer that is already using its device. */
#include <stdio.h>

#include "base/clock.h"
#include "tests/bench/trainer.h"

int main(int argc, char **argv)
{
    struct trainer trainer;
    trainer_start(&trainer, argc, argv);

    double start = sf_now();
    struct slotfeed_reader *reader = trainer_attach(&trainer);
    double attached = sf_now();
    if (!trainer_take(reader, -1))
        trainer_fail("the pipeline has no records");
    printf("{\"seconds\":%.6f,\"attach_seconds\":%.6f}\n", sf_now() - start, attached - start);

    slotfeed_reader_close(reader);
    trainer_stop(&trainer);
    return 0;
}
