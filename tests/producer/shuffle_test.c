/* How well rows are mixed, and what the order depends on. */
#include <math.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/trainer.h"

enum { ROWS = 200000, BATCH_SIZE = 1000, FEW_ROWS = 3000, SEED = 7 };

static struct feed *sorted, *few;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    sorted = generate_numbered("sorted", ROWS);
    sorted->shuffle = true;
    sorted->batch_size = BATCH_SIZE;
    sorted->chunk_size = 512; /* about a dozen windows of the default length */
    service_add_feed(service, sorted);

    few = generate_numbered("few", FEW_ROWS);
    few->shuffle = true;
    few->seed = SEED;
    few->batch_size = BATCH_SIZE;
    few->chunk_size = 2048;
    few->shuffle_window = 8;
    service_add_feed(service, few);

    struct feed *copy = generate_numbered("elsewhere", FEW_ROWS);
    copy->batch_size = few->batch_size;
    copy->chunk_size = few->chunk_size;
    copy->shuffle_window = few->shuffle_window;
    service_add_feed(service, copy);
    service_start(service);
    return 0;
}

static uint64_t record_number(const struct table *table, size_t row)
{
    return table_cell(table, row, 0)->values[0];
}

/* How far a batch's label mean strays, if the first half of the file is labelled 1. */
static double label_spread(const struct table *table)
{
    double squares = 0;
    for (size_t first = 0; first < ROWS; first += BATCH_SIZE) {
        double ones = 0;
        for (size_t row = first; row < first + BATCH_SIZE; row++)
            ones += record_number(table, row) < ROWS / 2;
        squares += pow(ones / BATCH_SIZE - 0.5, 2);
    }
    return sqrt(squares * BATCH_SIZE / ROWS);
}

static size_t neighbours_kept(const struct table *table)
{
    size_t count = 0;
    for (size_t row = 1; row < table->rows; row++)
        count += record_number(table, row) == record_number(table, row - 1) + 1;
    return count;
}

static void a_sorted_file_is_mixed_nearly_as_by_a_full_shuffle(void **state)
{
    struct table records = oracle_read(sorted);
    struct table found = trainer_read(trainer_options(*state, sorted->name));
    check_permutation_of(&found, &records);

    /* Over 200 batches, chance alone moves this ratio by about 0.05. */
    double ratio = label_spread(&found) / (0.5 / sqrt(BATCH_SIZE));
    check(ratio > 0.75 && ratio < 1.3, "labels stray %.2f times as far as by chance", ratio);
    assert_in_range(neighbours_kept(&found), 0, ROWS / 1000);
}

static void check_unrelated(const struct table *one, const struct table *other)
{
    check_permutation_of(one, other);
    size_t unmoved = 0;
    for (size_t row = 0; row < one->rows; row++)
        unmoved += record_number(one, row) == record_number(other, row);
    assert_in_range(unmoved, 0, one->rows / 100);
}

static void every_seed_and_epoch_has_its_own_order(void **state)
{
    static const uint64_t choices[][2] = {
        { 0, 0 }, { 0, 1 }, { 1, 0 }, { 1, 1 }, { 1ULL << 32, 0 }, { 0, 1ULL << 32 },
    };
    struct table orders[COUNT_OF(choices)];
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct slotfeed_options options = trainer_options(*state, few->name);
        options.has_seed = true;
        options.seed = choices[i][0];
        options.epoch = choices[i][1];
        orders[i] = trainer_read(options);
        for (size_t earlier = 0; earlier < i; earlier++)
            check_unrelated(&orders[i], &orders[earlier]);
    }
}

static void an_epoch_is_the_same_when_reached_by_reading(void **state)
{
    struct slotfeed_options options = trainer_options(*state, few->name);
    struct slotfeed_reader *reader = trainer_open(options);
    for (options.epoch = 0; options.epoch < 3; options.epoch++) {
        struct table direct = trainer_read(options);
        trainer_check_rest(reader, 0, &direct);
    }
    slotfeed_reader_close(reader);
}

static void a_trainer_may_turn_shuffling_off(void **state)
{
    struct slotfeed_options options = trainer_options(*state, few->name);
    options.shuffle = SLOTFEED_SHUFFLE_OFF;
    struct table found = trainer_read(options), records = oracle_read(few);
    check_same_rows(&found, &records);
}

static void a_copy_of_the_data_with_the_same_seed_has_the_same_order(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "elsewhere");
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    options.has_seed = true;
    options.seed = SEED;
    struct table found = trainer_read(options);
    struct table configured = trainer_read(trainer_options(*state, few->name));
    check_same_rows(&found, &configured);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sorted_file_is_mixed_nearly_as_by_a_full_shuffle),
        cmocka_unit_test(every_seed_and_epoch_has_its_own_order),
        cmocka_unit_test(an_epoch_is_the_same_when_reached_by_reading),
        cmocka_unit_test(a_trainer_may_turn_shuffling_off),
        cmocka_unit_test(a_copy_of_the_data_with_the_same_seed_has_the_same_order),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
