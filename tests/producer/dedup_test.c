/* `dedup = yes` in slots pipelines. */
#include <errno.h>

#include "tests/support/backend.h"
#include "tests/support/cases.h"
#include "tests/support/first_seen.h"
#include "tests/support/scratch.h"

static void *fetch(const struct slotfeed_batch *batch, const char *name, enum slotfeed_dtype dtype,
                   size_t *count)
{
    struct slotfeed_tensor tensor;
    assert_int_equal(slotfeed_batch_tensor(batch, name, &tensor), 0);
    assert_int_equal(tensor.dtype, dtype);
    *count = (size_t)tensor.shape[0];
    return batch_download(batch, &tensor);
}

/* Gives the number of distinct keys in all batches together. */
static size_t check_epoch(struct slotfeed_options options)
{
    struct slotfeed_reader *reader = trainer_open(options);
    size_t all = 0;
    for (struct slotfeed_batch *batch; (batch = trainer_take_if_any(reader));) {
        size_t count, numbered, found;
        const uint64_t *values = fetch(batch, "values", SLOTFEED_INT64, &count);
        const uint32_t *inverse = fetch(batch, "inverse", SLOTFEED_INT32, &numbered);
        const uint64_t *distinct = fetch(batch, "distinct", SLOTFEED_INT64, &found);
        assert_int_equal(numbered, count);
        check_first_seen(values, count, distinct, found, inverse);
        all += found;
        trainer_release(batch);
    }
    slotfeed_reader_close(reader);
    return all;
}

static void add_twin(struct feed_case *test, struct service *service)
{
    struct feed *twin = feed_copy(test->feed, scratch_format("twin%u", test->number));
    twin->more_settings =
        scratch_format("%s\ndedup = yes", twin->more_settings ? twin->more_settings : "");
    service_add_feed(service, twin);
}

static void judge_twin(struct feed_case *test)
{
    struct slotfeed_options options = test->options;
    const struct table plain = trainer_read(options);
    options.pipeline = scratch_format("twin%u", test->number);
    const struct table with_dedup = trainer_read(options);
    check_same_rows(&with_dedup, &plain);
    check_epoch(options);
}

static void random_feeds_gain_two_tensors_and_nothing_else(void **state)
{
    cases_run((struct case_plan){ 60, 20, add_twin, judge_twin });
}

/* The late rows outgrow the first arena, and then the scratch that a small `memory` leaves. */
static void batches_may_grow_without_bound(void **state)
{
    struct buffer data = { 0 };
    buffer_repeat(&data, "1,2\n", 40000);
    for (unsigned row = 0; row < 4; row++) {
        for (unsigned id = 0; id < 1000U << 3 * row; id++)
            buffer_printf(&data, "%u|", id % 50000);
        buffer_add_text(&data, "7,7\n");
    }
    struct service *service = service_create("threads = 3\nmemory = 128MiB");
    service_add(service, "p",
                "files = %s\nslots = a:id b:id\nseparator = comma\nbatch_size = 1000\ndedup = "
                "yes\nchunk_size = 1MiB",
                scratch_write("growing", "%s", data.bytes));
    service_start(service);
    assert_int_equal(check_epoch(trainer_options(service, "p")), 40 * 2 + 50000);
    service_stop(service);
}

static void a_trainer_is_told_if_a_restart_changes_it(void **state)
{
    struct service *service = service_create("threads = 2");
    struct buffer data = { 0 };
    buffer_repeat(&data, "5\n", 5000);
    service_add(service, "p", "files = %s\nslots = a:id\nbatch_size = 1\n",
                scratch_write("fives", "%s", data.bytes));
    service_start(service);
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, "p"));
    struct slotfeed_batch *batch = trainer_take(reader);
    assert_int_equal(slotfeed_batch_tensor(batch, "distinct", &(struct slotfeed_tensor){ 0 }),
                     -ENOENT);
    trainer_release(batch);
    service_kill(service);
    buffer_add_text(&service->ini, "dedup = yes\n");
    service_start(service);
    struct epoch epoch = trainer_finish_epoch(reader, 0, 1);
    check_ended_with(&epoch.end, -ESTALE);
    check_contains(epoch.end.message, "`dedup`");
    slotfeed_reader_close(reader);
    service_stop(service);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_feeds_gain_two_tensors_and_nothing_else),
        cmocka_unit_test(batches_may_grow_without_bound),
        cmocka_unit_test(a_trainer_is_told_if_a_restart_changes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
