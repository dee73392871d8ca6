#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sizes.h"
#include "cli/trainer.h"
#include "kernels/device/device.h"

enum { MAX_TRAINERS = 1024, STOP_CHECK_MILLISECONDS = 100 };

struct tally {
    uint64_t rows;
    uint64_t items; /* of a graph: pairs, sampled edges, or else nodes */
    uint64_t bytes;
    uint64_t batches;
    double first_batch_seconds;
    double seconds;
};

struct trainer {
    struct bench *bench;
    pthread_t thread;
    struct slotfeed_reader *reader;
    struct tally tally;
};

struct bench {
    struct slotfeed_options options;
    uint64_t trainer_count;
    bool varies_seeds;
    struct trainer *trainers;
    double start;
    atomic_bool has_failed;
    struct sf_error failure; /* written by whoever set has_failed */
};

static void fail_bench(struct bench *bench, int code, const char *message)
{
    if (!atomic_exchange(&bench->has_failed, true))
        sf_error_set(&bench->failure, code, "%s", message);
}

static uint64_t items_in(const struct slotfeed_batch *batch,
                         const struct slotfeed_reader_info *info)
{
    struct slotfeed_tensor tensor;
    if (!info->slots->has_nodes || slotfeed_batch_slot(batch, 0, &tensor, NULL) < 0)
        return 0;
    int64_t items = info->slots->is_whole ? 0 : tensor.shape[0];
    for (size_t i = 0; info->slots->is_whole && i < info->slot_count; i++)
        if (strncmp(info->slots[i].name, "e_id", strlen("e_id")) == 0 &&
            slotfeed_batch_slot(batch, i, &tensor, NULL) == 0)
            items += tensor.shape[0];
    return (uint64_t)items;
}

static int take_epoch(const struct trainer *trainer, struct tally *tally,
                      struct slotfeed_error *err)
{
    while (!atomic_load_explicit(&trainer->bench->has_failed, memory_order_relaxed)) {
        struct slotfeed_batch *batch;
        int rc = slotfeed_reader_next(trainer->reader, STOP_CHECK_MILLISECONDS, &batch, err);
        if (rc == -ETIMEDOUT)
            continue;
        if (rc < 0)
            return rc == -ENODATA ? 0 : rc;
        tally->seconds = sf_now() - trainer->bench->start;
        if (tally->batches++ == 0)
            tally->first_batch_seconds = tally->seconds;
        tally->rows += slotfeed_batch_info(batch)->rows;
        tally->items += items_in(batch, slotfeed_reader_info(trainer->reader));
        rc = slotfeed_batch_release(batch, NULL, err);
        if (rc < 0)
            return rc;
    }
    return -ECANCELED;
}

static void *train(void *argument)
{
    struct trainer *trainer = argument;
    struct bench *bench = trainer->bench;
    struct tally tally = { 0 }; /* not in place: neighbours would share its cache line */
    struct slotfeed_error err;
    struct slotfeed_options options = bench->options;
    if (bench->varies_seeds) {
        options.has_seed = true;
        options.seed += (uint64_t)(trainer - bench->trainers);
    }
    int rc = slotfeed_reader_open(&options, &trainer->reader, &err);
    for (uint64_t epoch = 0; rc == 0 && epoch < bench->options.epochs; epoch++) {
        rc = take_epoch(trainer, &tally, &err);
        tally.bytes += slotfeed_reader_info(trainer->reader)->input_bytes / options.world;
    }
    if (rc < 0)
        fail_bench(bench, rc, err.message);
    if (tally.batches == 0)
        tally.seconds = sf_now() - bench->start;
    trainer->tally = tally;
    return NULL;
}

/* A real trainer has made its CUDA context long before it attaches. Opening reports any failure. */
static void warm_up_gpu(const struct slotfeed_options *options)
{
    struct sf_device_id id;
    struct sf_device device;
    struct sf_error ignored;
    if (options->device != SLOTFEED_DEVICE_CPU &&
        sf_device_find_gpu(options->device_index, &id, &ignored) == 0)
        sf_device_open(&device, &id, NULL, &ignored);
}

static void run_trainers(struct bench *bench)
{
    uint64_t started = 0;
    bench->start = sf_now();
    for (; started < bench->trainer_count; started++) {
        struct trainer *trainer = &bench->trainers[started];
        trainer->bench = bench;
        int failure = pthread_create(&trainer->thread, NULL, train, trainer);
        if (failure) {
            fail_bench(bench, -failure, "cannot start a thread for each trainer");
            break;
        }
    }
    for (uint64_t i = 0; i < started; i++)
        pthread_join(bench->trainers[i].thread, NULL);
}

/* Counts add up; times are the slowest trainer's. */
static struct tally add_up(const struct bench *bench)
{
    struct tally total = { 0 };
    for (uint64_t i = 0; i < bench->trainer_count; i++) {
        const struct tally *tally = &bench->trainers[i].tally;
        total.rows += tally->rows;
        total.items += tally->items;
        total.bytes += tally->bytes;
        total.batches += tally->batches;
        total.first_batch_seconds = fmax(total.first_batch_seconds, tally->first_batch_seconds);
        total.seconds = fmax(total.seconds, tally->seconds);
    }
    return total;
}

static void print_text(const struct bench *bench)
{
    struct tally total = add_up(bench);
    printf("device       %s\n", slotfeed_reader_info(bench->trainers[0].reader)->device_name);
    printf("trainers     %" PRIu64 "\n", bench->trainer_count);
    printf("epochs       %" PRIu64 "\n", bench->options.epochs);
    printf("batches      %" PRIu64 "\n", total.batches);
    printf("rows         %" PRIu64 " (%.2f M/s)\n", total.rows,
           (double)total.rows / total.seconds * 1e-6);
    if (total.items > 0)
        printf("items        %" PRIu64 " (%.2f M/s)\n", total.items,
               (double)total.items / total.seconds * 1e-6);
    printf("bytes        %" PRIu64 " (%.2f GB/s)\n", total.bytes,
           (double)total.bytes / total.seconds * 1e-9);
    printf("first batch  %.3f s\n", total.first_batch_seconds);
    printf("last batch   %.3f s\n", total.seconds);
}

static int print_json(const struct bench *bench, struct sf_error *err)
{
    const struct slotfeed_reader_info *info = slotfeed_reader_info(bench->trainers[0].reader);
    struct tally total = add_up(bench);
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        { "device", json_string(info->device == SLOTFEED_DEVICE_CUDA ? "cuda" : "cpu") },
        { "device_name", json_string(info->device_name) },
        { "trainers", json_integer((json_int_t)bench->trainer_count) },
        { "epochs", json_integer((json_int_t)bench->options.epochs) },
        { "rows", json_integer((json_int_t)total.rows) },
        { "items", json_integer((json_int_t)total.items) },
        { "bytes", json_integer((json_int_t)total.bytes) },
        { "batches", json_integer((json_int_t)total.batches) },
        { "seconds", json_real(total.seconds) },
        { "first_batch_seconds", json_real(total.first_batch_seconds) },
        { "rows_per_second", json_real((double)total.rows / total.seconds) },
        { "bytes_per_second", json_real((double)total.bytes / total.seconds) },
    };
    json_t *report = json_object();
    int rc = 0;
    for (size_t i = 0; i < SF_COUNT_OF(members); i++)
        if (json_object_set_new(report, members[i].name, members[i].value) < 0)
            rc = sf_fail_memory(err);
    if (rc == 0) {
        json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(9));
        putchar('\n');
    }
    json_decref(report);
    return rc;
}

static int run_bench(int argc, char **argv)
{
    struct bench bench = { .options = SLOTFEED_OPTIONS_INIT, .trainer_count = 1 };
    bench.options.epochs = 1;
    bool as_json = false;
    const struct sf_option own_options[] = {
        { "trainers", "N", "read with this many trainers at once (default 1)",
          .number = &bench.trainer_count, .least = 1, .most = MAX_TRAINERS },
        { "epochs", "N", "epochs for each trainer to read (default 1)",
          .number = &bench.options.epochs, .least = 1 },
        { "vary-seeds", NULL, "give trainer i the seed --seed + i, as in a sweep",
          .is_given = &bench.varies_seeds },
        { "json", NULL, "print one JSON object", .is_given = &as_json },
        { 0 },
    };
    sf_parse_trainer_arguments(&sf_bench_command, own_options, argc, argv, &bench.options);
    bench.trainers = calloc(bench.trainer_count, sizeof *bench.trainers);
    if (!bench.trainers)
        return sf_finish(sf_fail_memory(&bench.failure), bench.failure.message);

    warm_up_gpu(&bench.options);
    run_trainers(&bench);
    int rc = bench.failure.code;
    if (rc == 0 && as_json)
        rc = print_json(&bench, &bench.failure);
    else if (rc == 0)
        print_text(&bench);
    /* Only now, or a quick trainer could end a private producer before a slow one has attached. */
    for (uint64_t i = 0; i < bench.trainer_count; i++)
        slotfeed_reader_close(bench.trainers[i].reader);
    free(bench.trainers);
    return sf_finish(rc, bench.failure.message);
}

const struct sf_command sf_bench_command = {
    .name = "bench",
    .operands = SF_TRAINER_OPERANDS,
    .summary = "Measure how fast batches arrive",
    .details = "Each trainer takes every batch and releases it at once. The clock runs from\n"
               "attaching to the last batch.\n" SF_TRAINER_DETAILS,
    .run = run_bench,
};
