/* The rates of copies from pinned memory to the device, and within it: no feed can be faster. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/sizes.h"
#include "tests/bench/trainer.h"

enum { COPY_BYTES = 64 * SF_MIB, WARM_UP_COPIES = 8, TIMED_COPIES = 64 };

static double time_copies(struct trainer *trainer, void *to, const void *from, int copies)
{
    double start = sf_now();
    for (int i = 0; i < copies; i++)
        trainer_check(trainer, sf_stream_copy(&trainer->device, trainer->stream, to, from,
                                              COPY_BYTES, &trainer->err));
    trainer_check(trainer, sf_stream_wait(&trainer->device, trainer->stream, &trainer->err));
    return sf_now() - start;
}

static double rate_of_copies(struct trainer *trainer, void *to, const void *from)
{
    time_copies(trainer, to, from, WARM_UP_COPIES);
    return (double)COPY_BYTES * TIMED_COPIES / time_copies(trainer, to, from, TIMED_COPIES);
}

int main(int argc, char **argv)
{
    struct trainer trainer;
    trainer_start(&trainer, argc, argv);
    void *from, *to, *beside;
    trainer_check(&trainer, sf_pinned_alloc(&trainer.device, COPY_BYTES, &from, &trainer.err));
    trainer_check(&trainer, sf_device_alloc(&trainer.device, COPY_BYTES, &to, &trainer.err));
    trainer_check(&trainer, sf_device_alloc(&trainer.device, COPY_BYTES, &beside, &trainer.err));
    memset(from, '7', COPY_BYTES);

    double inward = rate_of_copies(&trainer, to, from);
    printf("{\"device\":\"%s\",\"bytes_per_second\":%.0f,\"within_per_second\":%.0f}\n",
           trainer.device.name, inward, rate_of_copies(&trainer, beside, to));

    sf_device_free(&trainer.device, beside, COPY_BYTES);
    sf_device_free(&trainer.device, to, COPY_BYTES);
    sf_pinned_free(&trainer.device, from, COPY_BYTES);
    trainer_stop(&trainer);
    return 0;
}
