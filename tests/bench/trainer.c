#include "tests/bench/trainer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void trainer_fail(const char *message)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    exit(1);
}

void trainer_check(const struct trainer *trainer, int rc)
{
    if (rc < 0)
        trainer_fail(trainer->err.message);
}

static void set_option(struct slotfeed_options *options, const char *name, const char *value)
{
    if (strcmp(name, "world") == 0)
        options->world = strtoul(value, NULL, 10);
    else if (strcmp(name, "rank") == 0)
        options->rank = strtoul(value, NULL, 10);
    else if (strcmp(name, "skip") == 0)
        options->skip = strtoull(value, NULL, 10);
    else if (strcmp(name, "position") == 0)
        options->position = value;
    else
        trainer_fail("the options are world, rank, skip and position");
}

void trainer_start(struct trainer *trainer, int argc, char **argv)
{
    bool on_gpu = argc > 1 && strcmp(argv[1], "cuda") == 0;
    if (argc < 2 || (argc > 2 && argc % 2 == 0) || (!on_gpu && strcmp(argv[1], "cpu") != 0))
        trainer_fail("expected the arguments cpu|cuda [SOCKET_OR_INI [OPTION VALUE]...]");
    *trainer = (struct trainer){ .options = SLOTFEED_OPTIONS_INIT };
    trainer->options.target = argv[2];
    trainer->options.device = on_gpu ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    for (int i = 3; i < argc; i += 2)
        set_option(&trainer->options, argv[i], argv[i + 1]);

    struct sf_device_id id = { 0 };
    if (on_gpu)
        trainer_check(trainer, sf_device_find_gpu(0, &id, &trainer->err));
    trainer_check(trainer, sf_device_open(&trainer->device, &id, NULL, &trainer->err));
    trainer_check(trainer, sf_stream_create(&trainer->device, &trainer->stream, &trainer->err));
}

void trainer_stop(struct trainer *trainer)
{
    sf_stream_destroy(&trainer->device, trainer->stream);
}

struct slotfeed_reader *trainer_attach(const struct trainer *trainer)
{
    struct slotfeed_reader *reader;
    struct slotfeed_error err;
    if (slotfeed_reader_open(&trainer->options, &reader, &err) < 0)
        trainer_fail(err.message);
    return reader;
}

struct slotfeed_batch *trainer_take(struct slotfeed_reader *reader, int timeout_ms)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    int rc = slotfeed_reader_next(reader, timeout_ms, &batch, &err);
    if (rc < 0 && rc != -ENODATA && rc != -ETIMEDOUT)
        trainer_fail(err.message);
    return batch;
}

void trainer_release(const struct trainer *trainer, struct slotfeed_batch *batch)
{
    struct slotfeed_error err;
    if (slotfeed_batch_release(batch, trainer->stream, &err) < 0)
        trainer_fail(err.message);
}
