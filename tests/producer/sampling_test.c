/* sample_rate and negative_rate choose one subset, whoever reads it and however. */
#include <math.h>

#include "tests/support/backend.h"
#include "tests/support/cases.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { ROWS = 6000, ONE_POSITIVE_IN = 4, POSITIVES = ROWS / ONE_POSITIVE_IN, WORLD = 3 };

#define SAMPLED "sample_rate = 0.3\n"
#define RANDOM_SPLIT "split_by = random\n"

static struct feed *clicks;

static void add_variant(struct service *service, const char *name, const char *settings)
{
    struct feed *feed = feed_copy(clicks, name);
    feed->more_settings = settings;
    service_add_feed(service, feed);
}

/* Slot 0 numbers the records. The label is 1, 0 or -1. */
static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    clicks = feed_create("clicks", DELIMITED);
    feed_add_slot(clicks, SLOT_INT);
    feed_add_slot(clicks, SLOT_FLOAT)->is_label = true;
    struct buffer text = { 0 };
    for (int row = 0; row < ROWS; row++)
        buffer_printf(&text, "%d\t%d\n", row, row % ONE_POSITIVE_IN ? -(row % 2) : 1);
    feed_add_file(clicks, &text);

    add_variant(service, "sampled", SAMPLED);
    add_variant(service, "rechunked", SAMPLED "chunk_size = 301");
    add_variant(service, "reseeded", SAMPLED "sample_seed = 1");
    add_variant(service, "negatives", "negative_rate = 0.1\nchunk_size = 2000");
    add_variant(service, "both", "sample_rate = 0.5\nnegative_rate = 0.5");
    add_variant(service, "front", SAMPLED "split = 0:0.8\nchunk_size = 2000");
    add_variant(service, "back", "split = 0.8:1\nchunk_size = 2000");
    add_variant(service, "random-front", SAMPLED RANDOM_SPLIT "split = 0:0.8");
    add_variant(service, "random-back", RANDOM_SPLIT "split = 0.8:1");
    service_start(service);
    return 0;
}

static struct table read_in_order(const struct service *service, const char *pipeline)
{
    struct table found = trainer_read(trainer_options(service, pipeline));
    struct table all = oracle_read(clicks);
    check_in_order_of(&found, &all);
    return found;
}

static void check_near(size_t found, double draws, double chance)
{
    check(fabs((double)found - draws * chance) < 5 * sqrt(draws * chance * (1 - chance)),
          "%zu of %.0f, expected about %.0f", found, draws, draws * chance);
}

static size_t count_positives(const struct table *table)
{
    size_t count = 0;
    for (size_t row = 0; row < table->rows; row++)
        count += cell_float(table_cell(table, row, 1), 0) > 0;
    return count;
}

static void the_subset_depends_on_sample_seed_alone(void **state)
{
    struct table sample = read_in_order(*state, "sampled");
    check_near(sample.rows, ROWS, 0.3);

    struct slotfeed_options options = trainer_options(*state, "rechunked");
    options.device = SLOTFEED_DEVICE_CPU;
    options.epoch = 3;
    struct table again = trainer_read(options);
    check_same_rows(&again, &sample);

    options = trainer_options(*state, "rechunked");
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    options.has_seed = true;
    options.seed = 9;
    again = trainer_read(options);
    check_permutation_of(&again, &sample);

    struct table other = read_in_order(*state, "reseeded");
    check_near(numbered_in_common(&other, &sample), ROWS, 0.3 * 0.3);
}

static void negative_rate_keeps_every_positive(void **state)
{
    struct table sample = read_in_order(*state, "negatives");
    assert_int_equal(count_positives(&sample), POSITIVES);
    check_near(sample.rows - POSITIVES, ROWS - POSITIVES, 0.1);

    struct slotfeed_options options = trainer_options(*state, "negatives");
    options.world = WORLD;
    job_check_epoch(options, clicks, &sample);
}

static void the_rates_multiply(void **state)
{
    struct table sample = read_in_order(*state, "both");
    check_near(count_positives(&sample), POSITIVES, 0.5);
    check_near(sample.rows - count_positives(&sample), ROWS - POSITIVES, 0.25);
}

static void a_sampled_part_stays_apart_from_a_whole_one(void **state)
{
    static const char *const pairs[][2] = { { "front", "back" },
                                            { "random-front", "random-back" } };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        describe_case("pipeline %s", pairs[i][0]);
        struct table front = read_in_order(*state, pairs[i][0]);
        struct table back = read_in_order(*state, pairs[i][1]);
        assert_int_equal(numbered_in_common(&front, &back), 0);
        check_near(back.rows, ROWS, 0.2);
        check_near(front.rows, (double)(ROWS - back.rows), 0.3);
    }
}

static void sample_case(struct feed_case *test, struct service *service)
{
    test->feed->more_settings =
        scratch_format("sample_rate = 0.%u\nsample_seed = %u", 3 + test->number % 7, test->number);
    struct feed *plain = feed_copy(test->feed, scratch_format("plain%u", test->number));
    plain->shuffle = plain->drop_last = false;
    plain->chunk_size = generate_chunk_size(&test->random, plain);
    service_add_feed(service, plain);
}

static void judge_case(struct feed_case *test)
{
    case_describe(test, "in file order on the CPU");
    struct slotfeed_options options = test->options;
    options.pipeline = scratch_format("plain%u", test->number);
    options.device = SLOTFEED_DEVICE_CPU;
    options.epoch = 0;
    struct table sample = trainer_read(options);
    check_in_order_of(&sample, &test->records);
    if (sample.rows == 0)
        return;

    test->records = sample;
    test->options.world = case_choose_world(test);
    case_describe(test, "among %u ranks", test->options.world);
    job_check_epoch(test->options, test->feed, &sample);
}

static void ranks_share_the_survivors_of_any_feed(void **state)
{
    cases_run((struct case_plan){
        .cpu_cases = 100, .cuda_cases = 12, .prepare = sample_case, .judge = judge_case });
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_subset_depends_on_sample_seed_alone),
        cmocka_unit_test(negative_rate_keeps_every_positive),
        cmocka_unit_test(the_rates_multiply),
        cmocka_unit_test(a_sampled_part_stays_apart_from_a_whole_one),
        cmocka_unit_test(ranks_share_the_survivors_of_any_feed),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
