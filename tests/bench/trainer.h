/* What the benchmarks that play a trainer share. Every failure prints its message and exits. */
#ifndef SF_TESTS_BENCH_TRAINER_H
#define SF_TESTS_BENCH_TRAINER_H

#include <slotfeed.h>

#include "kernels/device/device.h"

struct trainer {
    struct sf_device device;
    struct sf_stream *stream;
    struct slotfeed_options options;
    struct sf_error err; /* for calls passed to trainer_check */
};

/* Makes the device's context and a stream, given `cpu|cuda [TARGET [OPTION VALUE]...]`. */
void trainer_start(struct trainer *trainer, int argc, char **argv);
void trainer_stop(struct trainer *trainer);

/* Exits with trainer->err's message if rc is negative. */
void trainer_check(const struct trainer *trainer, int rc);

struct slotfeed_reader *trainer_attach(const struct trainer *trainer);

/* NULL at the end of an epoch, or after the timeout. */
struct slotfeed_batch *trainer_take(struct slotfeed_reader *reader, int timeout_ms);
void trainer_release(const struct trainer *trainer, struct slotfeed_batch *batch);

_Noreturn void trainer_fail(const char *message);

#endif
