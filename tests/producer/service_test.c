/* One service with several pipelines and trainers, and what its end does to them. */
#include <errno.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/trainer.h"

enum { ROWS = 40000, TRAINERS = 6, VISITS = 40, NOTICE_SECONDS = 2 };

static struct feed *plain, *mixed;
static struct table records;

static struct service *start_two_pipelines(void)
{
    struct service *service = service_create("threads = 3\nmemory = 512MiB");
    service_add_feed(service, plain);
    service_add_feed(service, mixed);
    service_start(service);
    return service;
}

static int start_service(void **state)
{
    plain = generate_numbered("plain", ROWS);
    plain->batch_size = 500;
    plain->chunk_size = 4096;
    records = oracle_read(plain);
    mixed = generate_numbered("mixed", ROWS / 2);
    mixed->batch_size = 300;
    mixed->shuffle = true;
    *state = start_two_pipelines();
    return 0;
}

static void trainers_read_at_their_own_pace(void **state)
{
    struct table shuffled = trainer_read(trainer_options(*state, mixed->name));
    struct slotfeed_reader *readers[TRAINERS];
    for (size_t i = 0; i < TRAINERS; i++) {
        struct slotfeed_options options =
            trainer_options(*state, i % 2 ? mixed->name : plain->name);
        options.batch_size = 200 + 10 * (uint32_t)i;
        readers[i] = trainer_open(options);
    }
    enum { TURNS = 10 };
    for (size_t turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; i < TRAINERS; i++)
            trainer_check_next(readers[i], i + 1, i % 2 ? &shuffled : &records);
    for (size_t i = 0; i < TRAINERS; i++) {
        trainer_check_rest(readers[i], TURNS * (i + 1), i % 2 ? &shuffled : &records);
        slotfeed_reader_close(readers[i]);
    }
}

static void a_stalled_trainer_holds_up_nobody_and_loses_nothing(void **state)
{
    struct slotfeed_options options = trainer_options(*state, plain->name);
    struct slotfeed_reader *stalled = trainer_open(options), *busy = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(stalled);
    for (int epoch = 0; epoch < 3; epoch++)
        trainer_check_rest(busy, 0, &records);
    slotfeed_reader_close(busy);

    check_batch(stalled, held, &records);
    trainer_release(held);
    trainer_check_rest(stalled, 1, &records);
    slotfeed_reader_close(stalled);
}

static void trainers_that_leave_abruptly_disturb_nobody(void **state)
{
    struct slotfeed_options options = trainer_options(*state, plain->name);
    struct slotfeed_reader *steady = trainer_open(options);
    for (size_t visit = 0; visit < VISITS; visit++) {
        struct slotfeed_reader *visitor = trainer_open(options);
        for (size_t held = 0; held < visit % 3; held++)
            trainer_take(visitor);
        slotfeed_reader_close(visitor);
        trainer_check_next(steady, 1, &records);
    }
    trainer_check_rest(steady, VISITS, &records);
    slotfeed_reader_close(steady);
}

static void a_wrong_or_missing_pipeline_name_lists_the_choices(void **state)
{
    static const char *const names[] = { "unheard_of", NULL };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct slotfeed_error err = trainer_first_failure(trainer_options(*state, names[i]));
        check_contains(err.message, plain->name);
        check_contains(err.message, mixed->name);
    }
}

static void a_second_service_does_not_take_over_the_socket(void **state)
{
    const struct service *service = *state;
    check_failure(run_slotfeed("serve", service->ini_path), service->socket);
    check_feed(service, plain);
}

static void check_trainer_outlives(struct service *service, void (*end)(struct service *))
{
    struct slotfeed_options options = trainer_options(service, plain->name);
    options.reconnect_ms = -1;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(reader), *batch;
    end(service);

    /* Batches that were ready may still come. */
    struct slotfeed_error err;
    int code;
    while ((code = slotfeed_reader_next(reader, NOTICE_SECONDS * 1000, &batch, &err)) == 0 ||
           code == -ENODATA)
        if (batch)
            trainer_release(batch);
    check_ended_with(&err, -EPIPE);
    check_contains(err.message, "producer");
    assert_int_equal(slotfeed_reader_next(reader, 0, &batch, NULL), -EPIPE);
    check_batch(reader, held, &records);
    trainer_release(held);
    slotfeed_reader_close(reader);
}

static void stopping_the_service_is_noticed_and_spares_held_batches(void **state)
{
    check_trainer_outlives(*state, service_terminate);
    service_await_end(*state);
}

static void killing_the_service_is_noticed_and_spares_held_batches(void **state)
{
    struct service *service = start_two_pipelines();
    check_trainer_outlives(service, service_kill);

    /* The socket that it left behind is no obstacle to the next. */
    service_start(service);
    struct slotfeed_options options = trainer_options(service, plain->name);
    options.device = SLOTFEED_DEVICE_CPU;
    assert_int_equal(trainer_read(options).rows, ROWS);
    service_stop(service);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trainers_read_at_their_own_pace),
        cmocka_unit_test(a_stalled_trainer_holds_up_nobody_and_loses_nothing),
        cmocka_unit_test(trainers_that_leave_abruptly_disturb_nobody),
        cmocka_unit_test(a_wrong_or_missing_pipeline_name_lists_the_choices),
        cmocka_unit_test(a_second_service_does_not_take_over_the_socket),
        cmocka_unit_test(stopping_the_service_is_noticed_and_spares_held_batches),
        cmocka_unit_test(killing_the_service_is_noticed_and_spares_held_batches),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
