/* How much of its step rate a trainer that saturates the GPU loses to being fed on that GPU. */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/bench/busy_step.h"
#include "tests/bench/trainer.h"

enum {
    BATCH_ROWS = 8192,
    ROWS_PER_SECOND = 5000000,
    STEPS_PER_SECOND = ROWS_PER_SECOND / BATCH_ROWS,
    STEPS_QUEUED_AHEAD = 4,
    UNFED_INPUT_COUNT = BATCH_ROWS * 13,
    SERVICE_SETTLE_MICROSECONDS = 100000,
};

struct loop {
    struct trainer trainer;
    struct sf_event *step_done[STEPS_QUEUED_AHEAD];
    struct busy_step unfed_step;
};

static struct busy_step step_reading(const struct loop *loop, const struct slotfeed_batch *batch)
{
    struct slotfeed_tensor dense;
    if (slotfeed_batch_tensor(batch, "dense", &dense) < 0 || !dense.data)
        trainer_fail("the pipeline needs a float slot");
    struct busy_step step = loop->unfed_step;
    step.input = dense.data;
    step.input_count = (unsigned)(dense.shape[0] * dense.shape[1]);
    return step;
}

/* Steps per second, timed from the first step. With a reader, it stops at the end of the epoch. */
static double run_steps(struct loop *loop, struct slotfeed_reader *reader, int most_steps)
{
    struct trainer *trainer = &loop->trainer;
    struct sf_device *device = &trainer->device;
    double start = 0;
    int steps = 0;
    for (; steps < most_steps; steps++) {
        struct sf_event *done = loop->step_done[steps % STEPS_QUEUED_AHEAD];
        trainer_check(trainer, sf_event_wait(device, done, &trainer->err));
        struct slotfeed_batch *batch = reader ? trainer_take(reader, -1) : NULL;
        if (reader && !batch)
            break;
        if (steps == 0)
            start = sf_now();
        struct busy_step step = batch ? step_reading(loop, batch) : loop->unfed_step;
        trainer_check(trainer, busy_step_queue(device, trainer->stream, &step, &trainer->err));
        if (batch)
            trainer_release(trainer, batch);
        trainer_check(trainer, sf_event_record(device, done, trainer->stream, &trainer->err));
    }
    trainer_check(trainer, sf_stream_wait(device, trainer->stream, &trainer->err));
    return steps / (sf_now() - start);
}

/* Several passes, because a step also has a fixed cost and the GPU's clock takes time to rise. */
static void calibrate(struct loop *loop)
{
    loop->unfed_step.rounds = 2000;
    run_steps(loop, NULL, STEPS_QUEUED_AHEAD);
    for (int pass = 0; pass < 4; pass++) {
        double rate = run_steps(loop, NULL, STEPS_PER_SECOND / 10);
        loop->unfed_step.rounds = (unsigned)(loop->unfed_step.rounds * rate / STEPS_PER_SECOND) + 1;
    }
}

int main(int argc, char **argv)
{
    struct loop loop;
    struct trainer *trainer = &loop.trainer;
    trainer_start(trainer, argc, argv);
    if (!sf_device_is_asynchronous(&trainer->device))
        trainer_fail("this benchmark needs a GPU");
    trainer->options.batch_size = BATCH_ROWS;
    trainer->options.epochs = 1;

    void *values;
    size_t bytes = UNFED_INPUT_COUNT * sizeof(float);
    trainer_check(trainer, sf_device_alloc(&trainer->device, bytes, &values, &trainer->err));
    loop.unfed_step =
        (struct busy_step){ .input = values, .input_count = UNFED_INPUT_COUNT, .output = values };
    for (int i = 0; i < STEPS_QUEUED_AHEAD; i++)
        trainer_check(trainer,
                      sf_event_create(&trainer->device, &loop.step_done[i], &trainer->err));

    calibrate(&loop);
    double before = run_steps(&loop, NULL, STEPS_PER_SECOND / 2);
    struct slotfeed_reader *reader = trainer_attach(trainer);
    double fed = run_steps(&loop, reader, 4 * STEPS_PER_SECOND);
    slotfeed_reader_close(reader);
    usleep(SERVICE_SETTLE_MICROSECONDS);
    double after = run_steps(&loop, NULL, STEPS_PER_SECOND / 2);

    printf("{\"rows_per_second_before\":%.0f,\"rows_per_second_fed\":%.0f,"
           "\"rows_per_second_after\":%.0f,\"loss\":%.5f}\n",
           before * BATCH_ROWS, fed * BATCH_ROWS, after * BATCH_ROWS,
           1 - fed / ((before + after) / 2));

    for (int i = 0; i < STEPS_QUEUED_AHEAD; i++)
        sf_event_destroy(&trainer->device, loop.step_done[i]);
    sf_device_free(&trainer->device, values, bytes);
    trainer_stop(trainer);
    return 0;
}
