/* A producer that dies and comes back changes nothing that a trainer sees. */
#include <errno.h>
#include <signal.h>

#include "tests/consumer/private_producers.h"
#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/scratch.h"

enum {
    BATCHES = 3000, /* more than any ring holds */
    BATCH_SIZE = 8,
    EPOCHS = 2,
    MOST_HELD = 16,
    SHORT_TIMEOUT_MS = 20,
};

struct notices {
    unsigned count;
    char last[256];
};

static void take_notice(void *context, const char *message)
{
    struct notices *notices = context;
    notices->count++;
    snprintf(notices->last, sizeof(notices->last), "%s", message);
}

static struct feed *feed;

static int write_feed(void **state)
{
    feed = generate_numbered("numbered", BATCHES * BATCH_SIZE);
    feed->batch_size = BATCH_SIZE;
    feed->shuffle = true;
    feed->chunk_size = 4096;
    feed->shuffle_window = 8;
    return 0;
}

static struct service *service_for(const struct feed *served)
{
    struct service *service = service_create("threads = 2\nmemory = 256MiB");
    service_add_feed(service, served);
    service_write_ini(service);
    return service;
}

/* Takes and releases batches until the reader has noticed its loss. Returns how many it took. */
static size_t read_until_noticed(struct slotfeed_reader *reader, const struct notices *notices)
{
    size_t taken = 0;
    while (notices->count == 0) {
        struct slotfeed_batch *batch;
        struct slotfeed_error err;
        if (slotfeed_reader_next(reader, SHORT_TIMEOUT_MS, &batch, &err) == 0) {
            trainer_release(batch);
            taken++;
        } else {
            check_ended_with(&err, -ETIMEDOUT);
        }
    }
    return taken;
}

static void restart_service(struct service *service)
{
    service_kill(service);
    service_start(service);
}

static void signal_private_producer(int signal_number)
{
    pid_t producer = private_producer_of(getpid());
    assert_true(producer > 0);
    assert_return_code(kill(producer, signal_number), errno);
    /* Tearing down a CUDA context takes a while. */
    if (signal_number == SIGKILL)
        wait_until(process_has_ended(producer));
}

static void kill_private_producer(struct service *service)
{
    signal_private_producer(SIGKILL);
}

static void check_undisturbed(struct slotfeed_options options, struct service *service,
                              void (*disturb)(struct service *), unsigned case_number)
{
    struct table expected[EPOCHS];
    for (options.epoch = 0; options.epoch < EPOCHS; options.epoch++)
        expected[options.epoch] = trainer_read(options);
    options.epoch = 0;
    options.epochs = EPOCHS;
    struct slotfeed_reader *reader = trainer_open(options);

    struct random random = random_for_case(case_number);
    struct slotfeed_batch *held[MOST_HELD];
    size_t held_count = 0;
    size_t batches = expected[0].rows / BATCH_SIZE;
    for (size_t epoch = 0; epoch < EPOCHS; epoch++) {
        size_t moment = random_below(&random, batches);
        for (size_t index = 0; index <= batches; index++) {
            bool disturbs = index == moment || (epoch == 0 && index == batches);
            if (disturbs) {
                disturb(service);
                usleep(250000); /* so that it is noticed just here */
            }
            if (index == batches)
                break;
            struct slotfeed_batch *batch = trainer_take(reader);
            assert_int_equal(slotfeed_batch_info(batch)->epoch, epoch);
            assert_int_equal(slotfeed_batch_info(batch)->index, index);
            check_batch(reader, batch, &expected[epoch]);
            if (index + 1 == moment || disturbs || index == 0)
                held[held_count++] = batch;
            else
                trainer_release(batch);
        }
        trainer_check_rest(reader, batches, &expected[epoch]);
    }
    trainer_check_rest(reader, batches, &expected[0]);
    while (held_count--) {
        struct slotfeed_batch *batch = held[held_count];
        check_batch(reader, batch, &expected[slotfeed_batch_info(batch)->epoch]);
        trainer_release(batch);
    }
    slotfeed_reader_close(reader);
}

static void a_restarted_service_gives_the_same_batches(void **state)
{
    struct service *service = service_for(feed);
    service_start(service);
    struct slotfeed_options options = trainer_options(service, NULL);
    check_undisturbed(options, service, restart_service, 0);
    options.rank = 1;
    options.world = 2;
    check_undisturbed(options, service, restart_service, 1);
    service_stop(service);
}

static void a_killed_private_producer_gives_the_same_batches(void **state)
{
    struct service *service = service_for(feed);
    check_undisturbed(private_options(service), service, kill_private_producer, 2);
    assert_int_equal(private_producer_of(getpid()), 0);
}

static void a_terminated_private_producer_is_replaced_while_it_waits(void **state)
{
    struct notices notices = { 0 };
    struct slotfeed_options options = private_options(service_for(feed));
    struct table expected = trainer_read(options);
    options.notice = take_notice;
    options.context = &notices;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(reader);
    signal_private_producer(SIGTERM);
    size_t taken = 1 + read_until_noticed(reader, &notices);
    check_batch(reader, held, &expected);
    trainer_release(held);
    trainer_check_rest(reader, taken, &expected);
    slotfeed_reader_close(reader);
}

static void an_orderly_stop_waits_for_held_batches_only(void **state)
{
    struct service *service = service_for(feed);
    service_start(service);
    struct notices notices = { 0 };
    struct slotfeed_options options = trainer_options(service, NULL);
    struct table expected = trainer_read(options);
    options.notice = take_notice;
    options.context = &notices;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(reader), *none;

    service_terminate(service);
    size_t taken = 1 + read_until_noticed(reader, &notices);
    check_contains(notices.last, "stopping");
    check_batch(reader, held, &expected);
    assert_int_equal(slotfeed_batch_release(held, SLOTFEED_ALL_STREAMS, NULL), 0);
    while (!process_has_ended(service->child))
        assert_int_equal(slotfeed_reader_next(reader, SHORT_TIMEOUT_MS, &none, NULL), -ETIMEDOUT);
    service_await_end(service);

    service_start(service);
    trainer_check_rest(reader, taken, &expected);
    assert_int_equal(notices.count, 2);
    check_contains(notices.last, "back");
    slotfeed_reader_close(reader);
    service_stop(service);
}

static void skipped_batches_stay_skipped(void **state)
{
    struct service *service = service_for(feed);
    service_start(service);
    struct slotfeed_options options = trainer_options(service, NULL);
    struct table expected = trainer_read(options);
    options.skip = 100;
    struct slotfeed_reader *reader = trainer_open(options);
    restart_service(service);
    trainer_check_rest(reader, options.skip, &expected);
    slotfeed_reader_close(reader);
    service_stop(service);
}

static void a_service_that_stays_away_is_given_up(void **state)
{
    struct service *service = service_for(feed);
    service_start(service);
    struct slotfeed_options options = trainer_options(service, NULL);
    options.reconnect_ms = 300;
    struct slotfeed_reader *reader = trainer_open(options);
    service_kill(service);
    double start = sf_now();
    struct epoch epoch = trainer_finish_epoch(reader, 0, 0);
    check_ended_with(&epoch.end, -EPIPE);
    check_contains(epoch.end.message, "0.3 s");
    assert_true(sf_now() - start >= 0.3);
    slotfeed_reader_close(reader);

    /* Opening waits too, for a service that this process knows to have been there. */
    unlink(service->socket);
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EPIPE);
}

static void files_that_changed_meanwhile_are_refused(void **state)
{
    struct feed *changing = generate_numbered("changing", 100);
    struct service *service = service_for(changing);
    service_start(service);
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, NULL));
    service_kill(service);
    scratch_write("changing/part-0", "%s\n", scratch_read(changing->files[0], NULL));
    service_start(service);
    for (int call = 0; call < 2; call++) {
        struct epoch epoch = trainer_finish_epoch(reader, 0, 0);
        check_ended_with(&epoch.end, -EINVAL);
        check_contains(epoch.end.message, "`files`");
    }
    slotfeed_reader_close(reader);
    service_stop(service);
}

static void the_command_says_what_it_waits_for(void **state)
{
    struct service *service = service_for(feed);
    service_start(service);
    const char *log = scratch_path("bench.log");
    int output = open_for_output(log);
    const char *arguments[] = { slotfeed_command(),
                                "bench",
                                service->socket,
                                "--epochs",
                                "1000000000",
                                "--reconnect",
                                "1",
                                NULL };
    pid_t bench = process_start(arguments, output, output, NULL);
    close(output);
    wait_until(strstr(scratch_read(service->log_path, NULL), " reads "));
    service_kill(service);
    assert_int_equal(process_wait(bench, NULL), 1);
    check_contains(scratch_read(log, NULL), "waiting up to 1 s");
    check_contains(scratch_read(log, NULL), "did not come back");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restarted_service_gives_the_same_batches),
        cmocka_unit_test(a_killed_private_producer_gives_the_same_batches),
        cmocka_unit_test(a_terminated_private_producer_is_replaced_while_it_waits),
        cmocka_unit_test(an_orderly_stop_waits_for_held_batches_only),
        cmocka_unit_test(skipped_batches_stay_skipped),
        cmocka_unit_test(a_service_that_stays_away_is_given_up),
        cmocka_unit_test(files_that_changed_meanwhile_are_refused),
        cmocka_unit_test(the_command_says_what_it_waits_for),
    };
    return cmocka_run_group_tests(tests, write_feed, NULL);
}
