/* Random feeds against the oracle, each read from two services with different resources. */
#include <errno.h>
#include <inttypes.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum { CASES_PER_SERVICE = 80, CPU_CASES = 320 };

struct test_case {
    unsigned number;
    struct random random;
    struct feed *feed;
    struct table records;
    uint64_t epoch;
    struct table order; /* of that epoch, as the first service gave it */
};

static void describe(const struct test_case *test, const char *step)
{
    describe_case("SLOTFEED_TEST_SEED=%" PRIu64 ", case %u, %s:\n%s", random_seed(), test->number,
                  step, feed_settings(test->feed));
}

static struct test_case create_case(unsigned number)
{
    struct test_case test = { .number = number, .random = random_for_case(number) };
    test.feed = generate_feed(&test.random, scratch_format("case%u", number));
    describe(&test, "the oracle");
    test.records = oracle_read(test.feed);
    test.epoch = random_size(&test.random, 1000) - 1;
    return test;
}

static size_t rows_delivered(const struct test_case *test, size_t batch_size)
{
    return test->records.rows - (test->feed->drop_last ? test->records.rows % batch_size : 0);
}

static void check_info(const struct slotfeed_reader_info *info, const struct feed *feed)
{
    assert_int_equal(info->batch_size, feed->batch_size);
    /* Empty rows below the records are not read. */
    bool may_have_filler = feed->format == DELIMITED && feed_has_dense_label(feed);
    assert_in_range(info->input_bytes, may_have_filler ? 1 : feed->bytes, feed->bytes);
    size_t count = 0;
    for (const struct slot *slot = feed->slots; slot < feed->slots + feed->slot_count; slot++) {
        if (slot->type == SLOT_SKIP)
            continue;
        assert_true(count < info->slot_count);
        const struct slotfeed_slot_info *found = &info->slots[count++];
        assert_string_equal(found->name, slot->name);
        assert_int_equal(found->dtype, slot_is_float(slot) ? SLOTFEED_FLOAT32 : SLOTFEED_INT64);
        assert_int_equal(found->is_ragged, !slot_is_dense(slot));
        assert_int_equal(found->is_label, slot->is_label);
        assert_int_equal(found->is_extra, slot->is_extra);
        assert_int_equal(found->is_string, slot_is_string(slot));
        assert_int_equal(found->has_weights, slot->has_weights);
        assert_int_equal(found->cardinality, 0);
    }
    assert_int_equal(info->slot_count, count);
}

static struct table read_epoch(const struct test_case *test, struct slotfeed_reader *reader,
                               uint64_t number)
{
    struct epoch epoch = trainer_finish_epoch(reader, number, 0);
    check_ended_with(&epoch.end, -ENODATA);
    if (test->feed->shuffle)
        check_drawn_from(&epoch.table, &test->records);
    else
        check_run_of(&epoch.table, &test->records, 0);
    assert_int_equal(epoch.table.rows, rows_delivered(test, test->feed->batch_size));
    return epoch.table;
}

/* Reads on into the next epoch, which comes from blocks that are already parsed. */
static void check_against_oracle(struct test_case *test, const struct service *service)
{
    describe(test, "against the oracle");
    struct slotfeed_options options = trainer_options(service, test->feed->name);
    options.epoch = test->epoch;
    struct slotfeed_reader *reader = trainer_open(options);
    check_info(slotfeed_reader_info(reader), test->feed);
    test->order = read_epoch(test, reader, test->epoch);
    read_epoch(test, reader, test->epoch + 1);
    slotfeed_reader_close(reader);
}

static void check_tail(struct test_case *test, struct slotfeed_options options)
{
    size_t batch_size = generate_batch_size(&test->random, test->records.rows);
    size_t rows = rows_delivered(test, batch_size);
    options.batch_size = (uint32_t)batch_size;
    options.epoch = test->epoch;
    options.skip = rows ? random_below(&test->random, rows) / batch_size : 0;
    describe(test, scratch_format("batches of %zu, skipping %" PRIu64, batch_size, options.skip));

    struct table tail = trainer_read(options);
    size_t first_row = options.skip * batch_size;
    assert_int_equal(tail.rows, rows - first_row);
    /* With drop_last, the other batch size may have dropped more. */
    if (rows > test->order.rows)
        tail.rows = first_row < test->order.rows ? test->order.rows - first_row : 0;
    check_run_of(&tail, &test->order, first_row);
}

static void check_same_order(struct test_case *test, const struct service *service)
{
    struct slotfeed_options options = trainer_options(service, test->feed->name);
    check_tail(test, options);

    describe(test, "on the CPU of the second service");
    options.device = SLOTFEED_DEVICE_CPU;
    options.epoch = test->epoch;
    struct table again = trainer_read(options);
    check_same_rows(&again, &test->order);
}

static void serve_cases(struct service *service, struct test_case *cases, size_t count,
                        void (*check_case)(struct test_case *, const struct service *))
{
    for (size_t i = 0; i < count; i++)
        service_add_feed(service, cases[i].feed);
    service_start(service);
    for (size_t i = 0; i < count; i++)
        check_case(&cases[i], service);
    service_stop(service);
}

static void run_cases(unsigned first, unsigned count)
{
    struct test_case *cases = scratch_allocate(count * sizeof(*cases));
    for (unsigned i = 0; i < count; i++)
        cases[i] = create_case(first + i);

    static const char *const ways_to_read[] = { "io_uring", "pread" };
    static const char *const memories[] = { "8MiB", "1GiB" };
    struct random random = random_for_case(~first);
    uint64_t io = random_bits(&random), memory = random_bits(&random);
    for (unsigned turn = 0; turn < 2; turn++) {
        struct service *service =
            service_create("threads = %" PRIu64 "\nio = %s\nmemory = %s", random_size(&random, 9),
                           ways_to_read[(io + turn) % 2], memories[(memory + turn) % 2]);
        serve_cases(service, cases, count, turn == 0 ? check_against_oracle : check_same_order);
    }
}

static void random_feeds_match_the_oracle_whatever_the_resources(void **state)
{
    random_run_in_groups(backend_is_cuda() ? CASES_PER_SERVICE : CPU_CASES, CASES_PER_SERVICE,
                         run_cases);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_feeds_match_the_oracle_whatever_the_resources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
