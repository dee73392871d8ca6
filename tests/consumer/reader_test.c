/* The small promises of the public header, which no back end changes. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/support/example.h"
#include "tests/support/generate.h"
#include "tests/support/scratch.h"

enum { ROWS = 50000, THREADS = 4 };

struct counter {
    pthread_t thread;
    struct slotfeed_options options;
    uint64_t sum;
    struct slotfeed_error end;
};

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    scratch_write("small", "1,0.5,x,7|8,2|3,4,9\n0,1.5,y,,4|5,6,10\n");
    service_add(service, "small",
                "files = small\nextra = user\n" CSV_OF(
                    "click:float a:float unread:skip ids:id b:float[2] n:int user:id"));
    service_add(
        service, "dropped",
        "files = small\nbatch_size = 3\ndrop_last = yes\n" CSV_OF("click:float c1..c6:skip"));
    service_add_feed(service, generate_numbered("numbered", ROWS));
    service_start(service);
    return 0;
}

static void slots_are_found_by_name_and_skipped_ones_are_not(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "small"));
    const struct slotfeed_reader_info *info = slotfeed_reader_info(reader);
    assert_string_equal(info->device_name, "cpu");
    assert_int_equal(info->slot_count, 6);
    assert_true(info->slots[0].is_label);
    assert_int_equal(slotfeed_reader_find_slot(reader, "click"), 0);
    assert_int_equal(slotfeed_reader_find_slot(reader, "ids"), 2);
    assert_int_equal(slotfeed_reader_find_slot(reader, "unread"), -ENOENT);

    struct slotfeed_batch *batch = trainer_take(reader);
    struct slotfeed_tensor tensor;
    assert_int_equal(slotfeed_batch_slot(batch, 2, &tensor, NULL), 0);
    assert_int_equal(slotfeed_batch_slot(batch, info->slot_count, &tensor, NULL), -ENOENT);
    assert_int_equal(slotfeed_batch_tensor(batch, "unheard_of", &tensor), -ENOENT);
    slotfeed_reader_close(reader);
}

static void check_tensor(const struct slotfeed_batch *batch, const char *name, const void *expected,
                         size_t size)
{
    struct slotfeed_tensor tensor;
    assert_int_equal(slotfeed_batch_tensor(batch, name, &tensor), 0);
    assert_memory_equal(tensor.data, expected, size);
}

static void tensors_are_read_in_place_and_hide_labels_and_extras(void **state)
{
    static const float dense[] = { 0.5f, 2, 3, 1.5f, 4, 5 };
    static const int64_t ints[] = { 4, 6 }, values[] = { 7, 8 };
    static const int32_t offsets[] = { 0, 2, 2 };
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "small"));
    struct slotfeed_batch *batch = trainer_take(reader);
    check_tensor(batch, "dense", dense, sizeof(dense));
    check_tensor(batch, "ints", ints, sizeof(ints));
    check_tensor(batch, "values", values, sizeof(values));
    check_tensor(batch, "offsets", offsets, sizeof(offsets));

    struct slotfeed_tensor b;
    assert_int_equal(slotfeed_batch_slot(batch, 3, &b, NULL), 0);
    assert_true(((const float *)b.data)[b.strides[0] + b.strides[1]] == 5);
    slotfeed_reader_close(reader);
}

static void the_epochs_option_ends_the_feed(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.epoch = 5;
    options.epochs = 2;
    struct slotfeed_reader *reader = trainer_open(options);
    for (uint64_t number = 5; number < 9; number++) {
        struct epoch epoch = trainer_finish_epoch(reader, number, 0);
        check_ended_with(&epoch.end, -ENODATA);
        assert_int_equal(epoch.table.rows, number < 7 ? 2 : 0);
    }
    slotfeed_reader_close(reader);
}

static void skip_applies_to_the_first_epoch_only(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.batch_size = 1;
    options.skip = 1;
    struct slotfeed_reader *reader = trainer_open(options);
    assert_int_equal(trainer_finish_epoch(reader, 0, 1).batches, 1);
    assert_int_equal(trainer_finish_epoch(reader, 1, 0).batches, 2);
    slotfeed_reader_close(reader);
}

static void an_epoch_with_nothing_to_give_just_ends(void **state)
{
    assert_int_equal(trainer_read(trainer_options(*state, "dropped")).rows, 0);
    struct slotfeed_options options = trainer_options(*state, "small");
    options.skip = 1;
    assert_int_equal(trainer_read(options).rows, 0);
}

static void a_slow_producer_is_a_timeout_and_not_a_failure(void **state)
{
    const struct service *service = *state;
    struct slotfeed_options options = trainer_options(service, "numbered");
    options.batch_size = 10;
    struct slotfeed_reader *reader = trainer_open(options);
    assert_return_code(kill(service->producer, SIGSTOP), errno);
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    uint64_t taken = 0;
    for (; slotfeed_reader_next(reader, 50, &batch, &err) == 0; taken++)
        slotfeed_batch_release(batch, NULL, NULL);
    assert_return_code(kill(service->producer, SIGCONT), errno);

    check_ended_with(&err, -ETIMEDOUT);
    assert_null(batch);
    assert_int_equal(trainer_finish_epoch(reader, 0, taken).batches, ROWS / 10 - taken);
    slotfeed_reader_close(reader);
}

/* Off the main thread, so it reports and does not check. */
static void *sum_record_numbers(void *argument)
{
    struct counter *counter = argument;
    struct slotfeed_reader *reader;
    if (slotfeed_reader_open(&counter->options, &reader, &counter->end) < 0)
        return NULL;
    struct slotfeed_batch *batch;
    while (slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &counter->end) == 0) {
        struct slotfeed_tensor numbers;
        slotfeed_batch_slot(batch, 0, &numbers, NULL);
        for (int64_t row = 0; row < numbers.shape[0]; row++)
            counter->sum += ((const uint64_t *)numbers.data)[row * numbers.strides[0]];
        slotfeed_batch_release(batch, NULL, NULL);
    }
    slotfeed_reader_close(reader);
    return NULL;
}

static void each_thread_may_have_its_own_reader(void **state)
{
    struct counter counters[THREADS] = { 0 };
    for (struct counter *counter = counters; counter < counters + THREADS; counter++) {
        counter->options = trainer_options(*state, "numbered");
        counter->options.shuffle = SLOTFEED_SHUFFLE_ON;
        assert_int_equal(pthread_create(&counter->thread, NULL, sum_record_numbers, counter), 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(counters[i].thread, NULL);
    for (size_t i = 0; i < THREADS; i++) {
        check_ended_with(&counters[i].end, -ENODATA);
        assert_int_equal(counters[i].sum, (uint64_t)ROWS * (ROWS - 1) / 2);
    }
}

static void a_target_that_is_not_there_is_named(void **state)
{
    struct slotfeed_options options = trainer_options(*state, NULL);
    options.target = scratch_path("absent.sock");
    struct slotfeed_error err = trainer_first_failure(options);
    check_contains(err.message, options.target);

    struct slotfeed_reader *reader;
    assert_int_equal(slotfeed_reader_open(&options, &reader, NULL), err.code);
}

static void an_absurd_batch_size_is_refused(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.batch_size = UINT32_MAX;
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINVAL);
    check_contains(err.message, "batch");
}

static void a_rank_outside_its_world_is_refused(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.rank = options.world = 2;
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINVAL);
    check_contains(err.message, "rank");
}

static void a_service_takes_no_settings(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.settings = (const char *const[]){ "seed=1" };
    options.setting_count = 1;
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINVAL);
    check_contains(err.message, "seed=1");
}

static struct slotfeed_position start_of(struct slotfeed_options options)
{
    struct slotfeed_description description;
    struct slotfeed_error err;
    check(slotfeed_describe(&options, false, &description, &err) == 0, "%s", err.message);
    free(description.slots);
    return description.start;
}

static void a_description_has_slots_counts_and_the_start(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.batch_size = 1;
    struct slotfeed_description description;
    assert_int_equal(slotfeed_describe(&options, true, &description, NULL), 0);
    assert_int_equal(description.rows, 2);
    assert_int_equal(description.batches, 2);
    assert_int_equal(description.slot_count, 6);
    assert_string_equal(description.slots[5].name, "user");
    free(description.slots);

    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_position position;
    slotfeed_reader_position(reader, &position);
    assert_string_equal(position.text, description.start.text);
    slotfeed_reader_close(reader);
}

static void check_stands_at(const struct slotfeed_position *position, uint64_t epoch,
                            uint64_t batch)
{
    uint64_t found_epoch, found_batch;
    assert_int_equal(slotfeed_position_read(position->text, &found_epoch, &found_batch, NULL), 0);
    assert_int_equal(found_epoch, epoch);
    assert_int_equal(found_batch, batch);
}

static void each_batch_keeps_its_own_position(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "small");
    options.batch_size = 1;
    options.epoch = 3;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *first = trainer_take(reader);
    trainer_finish_epoch(reader, 3, 1);
    struct slotfeed_position position;
    slotfeed_batch_position(first, &position);
    check_stands_at(&position, 3, 1);
    slotfeed_reader_position(reader, &position);
    check_stands_at(&position, 4, 0);
    slotfeed_reader_close(reader);
}

static void a_position_counts_the_batches_still_to_be_skipped(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "numbered");
    options.skip = 7;
    struct slotfeed_position position = start_of(options);
    check_stands_at(&position, 0, 7);
    struct table expected = trainer_read(options);

    options.skip = 0;
    options.position = position.text;
    assert_string_equal(start_of(options).text, position.text);
    struct slotfeed_reader *reader = trainer_open(options);
    struct epoch found = trainer_finish_epoch(reader, 0, 7);
    check_same_rows(&found.table, &expected);
    slotfeed_reader_close(reader);
}

static void comparing_positions_names_what_differs(void **state)
{
    static const char *const names[] = { "`files`", "`world`", "`batch_size`", "`epoch`",
                                         "`batch`" };
    struct slotfeed_options ours = trainer_options(*state, "numbered");
    ours.world = 2;
    struct slotfeed_options theirs[] = { ours, ours, ours, ours, ours, ours };
    theirs[0].pipeline = "small";
    theirs[1].world = 3;
    theirs[2].batch_size = 5;
    theirs[3].epoch = 1;
    theirs[4].skip = 1;
    theirs[5].rank = 1;
    struct slotfeed_position position = start_of(ours);
    for (size_t i = 0; i < COUNT_OF(theirs); i++) {
        struct slotfeed_error err;
        int code = slotfeed_position_compare(position.text, start_of(theirs[i]).text, &err);
        assert_int_equal(code, i < COUNT_OF(names) ? -EINVAL : 0);
        if (i < COUNT_OF(names))
            check_contains(err.message, names[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_are_found_by_name_and_skipped_ones_are_not),
        cmocka_unit_test(tensors_are_read_in_place_and_hide_labels_and_extras),
        cmocka_unit_test(the_epochs_option_ends_the_feed),
        cmocka_unit_test(skip_applies_to_the_first_epoch_only),
        cmocka_unit_test(an_epoch_with_nothing_to_give_just_ends),
        cmocka_unit_test(a_slow_producer_is_a_timeout_and_not_a_failure),
        cmocka_unit_test(each_thread_may_have_its_own_reader),
        cmocka_unit_test(a_target_that_is_not_there_is_named),
        cmocka_unit_test(an_absurd_batch_size_is_refused),
        cmocka_unit_test(a_rank_outside_its_world_is_refused),
        cmocka_unit_test(a_service_takes_no_settings),
        cmocka_unit_test(a_description_has_slots_counts_and_the_start),
        cmocka_unit_test(each_batch_keeps_its_own_position),
        cmocka_unit_test(a_position_counts_the_batches_still_to_be_skipped),
        cmocka_unit_test(comparing_positions_names_what_differs),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
