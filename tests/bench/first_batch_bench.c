/* The time from attaching to the first batch, for a trainer that is already using its device. */
#include <inttypes.h>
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
    const struct slotfeed_batch *batch = trainer_take(reader, -1);
    double taken = sf_now();
    if (!batch)
        trainer_fail("the pipeline has no records");
    struct slotfeed_position position;
    slotfeed_batch_position(batch, &position);
    printf("{\"seconds\":%.6f,\"attach_seconds\":%.6f,\"index\":%" PRIu64 ",\"position\":\"%s\"}\n",
           taken - start, attached - start, slotfeed_batch_info(batch)->index, position.text);

    slotfeed_reader_close(reader);
    trainer_stop(&trainer);
    return 0;
}
