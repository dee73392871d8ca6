/* Many trials on one service, each with its own seed, batch size and pace. */
#include <errno.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/metering.h"
#include "tests/support/oracle.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

enum { TRIALS = 8, ROWS = 120000, MANY_ROWS = 1000000 };

struct trial {
    struct slotfeed_reader *reader;
    size_t steps_per_turn;
    struct table rows;
    bool has_ended;
};

static struct feed *create_feed(const char *name, size_t rows)
{
    struct feed *feed = generate_numbered(name, rows);
    feed->shuffle = true;
    feed->chunk_size = 8192;
    feed->shuffle_window = 32;
    return feed;
}

static struct slotfeed_options trial_options(const struct service *service, const struct feed *feed,
                                             size_t number)
{
    struct slotfeed_options options = trainer_options(service, feed->name);
    options.has_seed = true;
    options.seed = number;
    options.batch_size = (uint32_t)(500 + 377 * number);
    return options;
}

static void start_trials(struct trial *trials, size_t count, const struct service *service,
                         const struct feed *feed)
{
    for (size_t i = 0; i < count; i++)
        trials[i] = (struct trial){ .reader = trainer_open(trial_options(service, feed, i)),
                                    .steps_per_turn = 1 + i * 5 % TRIALS };
}

static void run_an_epoch(struct trial *trials, size_t count)
{
    for (size_t running = count; running;) {
        for (struct trial *trial = trials; trial < trials + count; trial++) {
            if (trial->has_ended)
                continue;
            struct pass pass = pass_continue(trial->reader, trial->steps_per_turn);
            table_add_all(&trial->rows, &pass.table);
            trial->has_ended = pass.step_count < trial->steps_per_turn;
            running -= trial->has_ended;
        }
    }
}

static void a_sweep_reads_data_that_fits_only_once(void **state)
{
    metering_require();
    struct feed *feed = create_feed("fitting", ROWS);
    struct table records = oracle_read(feed);
    struct service *service = service_create("threads = 2\nio = pread");
    service_add_feed(service, feed);
    metering_start(service);
    uint64_t before = metering_bytes_read(service);

    struct trial trials[TRIALS];
    start_trials(trials, TRIALS, service, feed);
    run_an_epoch(trials, TRIALS);
    for (size_t i = 0; i < TRIALS; i++) {
        check_permutation_of(&trials[i].rows, &records);
        assert_false(table_equals(&trials[i].rows, &trials[(i + 1) % TRIALS].rows));
        slotfeed_reader_close(trials[i].reader);
    }
    /* Chunks are read with a margin, for the record that runs past their end. */
    uint64_t after_sweep = metering_bytes_read(service);
    assert_in_range(after_sweep - before, feed->bytes, feed->bytes * 3 / 2);

    /* A later trial finds the blocks still there, and gets what it got in company. */
    struct table alone = trainer_read(trial_options(service, feed, TRIALS - 1));
    check_same_rows(&alone, &trials[TRIALS - 1].rows);
    assert_in_range(metering_bytes_read(service) - after_sweep, 0, feed->bytes / 10);
    service_stop(service);
}

static void hold_every_batch(struct slotfeed_reader *reader)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    int code;
    do
        code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &err);
    while (code == 0 || code == -ENODATA);
    check_ended_with(&err, -ENOBUFS);
}

static uint64_t count_an_epoch(struct slotfeed_reader *reader)
{
    uint64_t rows = 0;
    struct slotfeed_batch *batch;
    struct slotfeed_error end;
    while (slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &end) == 0) {
        rows += slotfeed_batch_info(batch)->rows;
        trainer_release(batch);
    }
    check_ended_with(&end, -ENODATA);
    return rows;
}

/* The data is larger than the pool, so the others need the room of blocks read ahead for them. */
static void stalled_trials_hold_up_no_other(void **state)
{
    struct feed *feed = create_feed("overflowing", MANY_ROWS);
    struct service *service = service_create("threads = 2\nmemory = 48MiB");
    service_add_feed(service, feed);
    service_start(service);

    struct slotfeed_options options = trial_options(service, feed, 0);
    struct slotfeed_reader *paused = trainer_open(options);
    struct table found = pass_continue(paused, 1).table;
    struct slotfeed_reader *hoarder = trainer_open(trial_options(service, feed, 1));
    hold_every_batch(hoarder);
    pid_t stuck = start_stuck_trainer(service->socket, feed->name);

    struct slotfeed_reader *running = trainer_open(trial_options(service, feed, 2));
    for (int epoch = 0; epoch < 2; epoch++)
        assert_int_equal(count_an_epoch(running), MANY_ROWS);
    slotfeed_reader_close(running);
    slotfeed_reader_close(hoarder);
    process_kill(stuck);

    /* Well past all that can have been ready while it paused. */
    enum { STEPS = 400 };
    struct table rest = pass_continue(paused, STEPS - 1).table;
    table_add_all(&found, &rest);
    slotfeed_reader_close(paused);
    struct table undisturbed = pass_read(options, STEPS).table;
    check_same_rows(&found, &undisturbed);
    service_stop(service);
}

static void a_pass_over_large_data_leaves_small_data_in_the_pool(void **state)
{
    metering_require();
    struct feed *small = create_feed("small", 2000);
    struct feed *large = create_feed("huge", MANY_ROWS);
    struct service *service = service_create("threads = 2\nio = pread\nmemory = 16MiB");
    service_add_feed(service, small);
    service_add_feed(service, large);
    metering_start(service);

    trainer_read(trainer_options(service, small->name));
    assert_int_equal(trainer_read(trainer_options(service, large->name)).rows, MANY_ROWS);
    uint64_t before = metering_bytes_read(service);
    trainer_read(trainer_options(service, small->name));
    assert_in_range(metering_bytes_read(service) - before, 0, small->bytes / 2);
    service_stop(service);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_reads_data_that_fits_only_once),
        cmocka_unit_test(stalled_trials_hold_up_no_other),
        cmocka_unit_test(a_pass_over_large_data_leaves_small_data_in_the_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
