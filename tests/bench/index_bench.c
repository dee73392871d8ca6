/* The time to count an epoch's records, which builds the index unless the service has it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/bench/trainer.h"

int main(int argc, char **argv)
{
    struct trainer trainer;
    trainer_start(&trainer, argc, argv);

    struct slotfeed_description description;
    struct slotfeed_error err;
    double start = sf_now();
    if (slotfeed_describe(&trainer.options, true, &description, &err) < 0)
        trainer_fail(err.message);
    printf("{\"seconds\":%.6f,\"rows\":%" PRIu64 ",\"batches\":%" PRIu64 "}\n", sf_now() - start,
           description.rows, description.batches);

    free(description.slots);
    trainer_stop(&trainer);
    return 0;
}
