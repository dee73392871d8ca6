/* Parts of a pipeline's records, taken in file order or at random. */
#include <math.h>

#include "tests/support/backend.h"
#include "tests/support/cases.h"
#include "tests/support/example.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { FILE_ROWS = 10000, ROWS = 3 * FILE_ROWS, PARTS = 3, STEPS_TAKEN = 2 };

static const uint32_t borders[PARTS + 1] = { 0, FEED_WHOLE / 10 * 7, FEED_WHOLE / 10 * 9,
                                             FEED_WHOLE };
static struct feed *whole, *parts[PARTS], *rechunked, *reseeded;

static struct feed *add_random_part(struct service *service, const struct feed *of,
                                    const char *name, uint32_t from, uint32_t to)
{
    struct feed *part = feed_copy(of, name);
    part->splits_at_random = true;
    part->split_from = from;
    part->split_to = to;
    service_add_feed(service, part);
    return part;
}

static void add_examples(struct service *service)
{
    struct buffer hundred = { 0 };
    for (int i = 0; i < 100; i++)
        buffer_printf(&hundred, "%d\n%s", i, i % 7 ? "" : "\n");
    scratch_write("hundred.csv", "a\n%s", hundred.bytes);
    /* In floating point, 100 times either of these falls short of a whole number. */
    service_add(service, "exact", "files = hundred.csv\nsplit = 0.57:0.58\n" HEADED_CSV_OF("a:id"));

    scratch_write("faulty.csv", "1\n2\nx\n4\n5\n6\n7\nx\n9\n10\n");
    service_add(service, "between", "files = faulty.csv\nsplit = 0.3:0.7\n" CSV_OF("a:id"));
    service_add(service, "between_shuffled", "extends = between\nshuffle = yes\nchunk_size = 6");
    service_add(service, "faulty", "extends = between\nsplit = 0.5:1");
}

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    whole = generate_numbered("whole", FILE_ROWS);
    generate_numbered_file(whole, FILE_ROWS, FILE_ROWS);
    generate_numbered_file(whole, 2 * FILE_ROWS, FILE_ROWS);
    whole->batch_size = 500;
    whole->chunk_size = 4096;
    whole->shuffle_window = 16;
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = add_random_part(service, whole, scratch_format("part%zu", i), borders[i],
                                   borders[i + 1]);

    struct feed *variant = feed_copy(whole, "variant");
    variant->split_seed = 1;
    reseeded = add_random_part(service, variant, "reseeded", borders[1], borders[2]);
    variant->split_seed = 0;
    variant->chunk_size = 333;
    rechunked = add_random_part(service, variant, "rechunked", borders[1], borders[2]);
    add_examples(service);
    service_start(service);
    return 0;
}

static struct table read_part(const struct service *service, const char *name)
{
    describe_case("pipeline %s", name);
    return trainer_read(trainer_options(service, name));
}

static void a_border_is_exact_and_counts_only_records(void **state)
{
    struct table found = read_part(*state, "exact");
    check_describes_as(&found, "[57]");
}

static void a_bad_record_matters_only_in_its_own_part(void **state)
{
    struct table found = read_part(*state, "between");
    check_describes_as(&found, "[4]; [5]; [6]; [7]");
    struct table shuffled = read_part(*state, "between_shuffled");
    check_permutation_of(&shuffled, &found);
    struct epoch epoch = trainer_try(trainer_options(*state, "faulty"));
    check_stopped_at(&epoch, scratch_format("%s:8: ", scratch_path("faulty.csv")));
}

static void check_about(size_t found, size_t draws, double chance)
{
    double expected = (double)draws * chance;
    check(fabs((double)found - expected) < 5 * sqrt(expected * (1 - chance)),
          "%zu records, where chance gives about %.0f", found, expected);
}

static double share_of(const struct feed *part)
{
    return (double)(part->split_to - part->split_from) / FEED_WHOLE;
}

static void random_parts_have_their_share_of_every_stretch(void **state)
{
    enum { STRETCHES = 10 };
    for (size_t i = 0; i < PARTS; i++) {
        struct table part = read_part(*state, parts[i]->name);
        size_t counts[STRETCHES] = { 0 }, neighbours = 0;
        for (size_t row = 0; row < part.rows; row++) {
            counts[numbered_record(&part, row) * STRETCHES / ROWS]++;
            neighbours += row && numbered_record(&part, row) == numbered_record(&part, row - 1) + 1;
        }
        check_about(part.rows, ROWS, share_of(parts[i]));
        for (size_t stretch = 0; stretch < STRETCHES; stretch++)
            check_about(counts[stretch], ROWS / STRETCHES, share_of(parts[i]));
        /* Records are drawn one by one, not by the chunk. */
        check_about(neighbours, part.rows, share_of(parts[i]));
    }
}

static void only_its_own_seed_moves_a_random_part(void **state)
{
    struct table part = read_part(*state, parts[1]->name);
    struct slotfeed_options options = trainer_options(*state, rechunked->name);
    options.device = SLOTFEED_DEVICE_CPU;
    struct table found = trainer_read(options);
    check_same_rows(&found, &part);

    options = trainer_options(*state, parts[1]->name);
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    options.has_seed = true;
    options.seed = 1;
    options.epoch = 9;
    found = trainer_read(options);
    check_permutation_of(&found, &part);
    assert_false(table_equals(&found, &part));

    found = read_part(*state, reseeded->name);
    check_about(numbered_in_common(&found, &part), found.rows, share_of(parts[1]));
}

/* Sharing, counting and resuming all go by the part's records. */
static void check_part(struct feed_case *test, const struct feed *feed, struct table records)
{
    struct feed_case part = *test;
    part.records = records;
    part.feed = feed_copy(feed, feed->name);
    struct slotfeed_options options = test->options;
    options.pipeline = feed->name;
    options.world = case_choose_world(&part);
    case_describe(&part, "%u ranks", options.world);
    struct job job = job_check_epoch(options, feed, &records);

    options.rank = (uint32_t)random_below(&part.random, options.world);
    const struct pass *pass = &job.ranks[options.rank];
    assert_int_equal(trainer_count(options).rows, pass->table.rows);
    if (pass->step_count) {
        size_t steps = random_between(&part.random, 1, pass->step_count);
        options.position = pass->steps[steps - 1].after.text;
        struct pass rest = pass_read(options, ALL_STEPS);
        check_rest_of_pass(&rest, pass, steps);
    }
    test->random = part.random;
}

static void split_in_order(struct feed_case *test, struct service *service)
{
    case_split_in_order(test);
}

static void check_in_order(struct feed_case *test)
{
    check_part(test, test->feed, test->records);
}

static void a_part_in_order_is_exactly_its_run_of_records(void **state)
{
    cases_run((struct case_plan){
        .cpu_cases = 150, .cuda_cases = 20, .prepare = split_in_order, .judge = check_in_order });
}

static const char *part_name(const struct feed_case *test, size_t part)
{
    return scratch_format("%s-%zu", test->feed->name, part);
}

/* The parts differ in their chunks and seed, neither of which may move a record between them. */
static void split_at_random(struct feed_case *test, struct service *service)
{
    struct feed *model = feed_copy(test->feed, test->feed->name);
    model->split_seed = random_size(&test->random, UINT64_MAX) - 1;
    uint32_t from = 0;
    for (size_t part = 0; part < PARTS; part++) {
        uint32_t end = (uint32_t)((part + 1) * FEED_WHOLE / PARTS);
        uint32_t to = end - (part + 1 < PARTS ? random_below(&test->random, FEED_WHOLE / 5) : 0);
        model->chunk_size = generate_chunk_size(&test->random, model);
        model->seed = random_bits(&test->random);
        add_random_part(service, model, part_name(test, part), from, to);
        from = to;
    }
}

static void check_at_random(struct feed_case *test)
{
    struct table all = { 0 };
    for (size_t part = 0; part < PARTS; part++) {
        case_describe(test, "part %zu in file order", part);
        struct slotfeed_options options = test->options;
        options.pipeline = part_name(test, part);
        options.shuffle = SLOTFEED_SHUFFLE_OFF;
        options.drop_last = SLOTFEED_DROP_LAST_OFF;
        options.epoch = part;
        struct table records = trainer_read(options);
        check_in_order_of(&records, &test->records);
        table_add_all(&all, &records);
        if (records.rows)
            check_part(test, feed_copy(test->feed, options.pipeline), records);
    }
    case_describe(test, "all parts");
    check_permutation_of(&all, &test->records);
}

static void random_parts_are_disjoint_and_complete(void **state)
{
    cases_run((struct case_plan){
        .cpu_cases = 70, .cuda_cases = 10, .prepare = split_at_random, .judge = check_at_random });
}

static void other_ranks_finish_a_random_part(void **state)
{
    struct table part = read_part(*state, parts[0]->name);
    for (int shuffle = 0; shuffle < 2; shuffle++) {
        struct slotfeed_options options = trainer_options(*state, parts[0]->name);
        options.shuffle = shuffle ? SLOTFEED_SHUFFLE_ON : SLOTFEED_SHUFFLE_OFF;
        struct table seen = { 0 };
        for (uint32_t world = 1; world <= 3; world++) {
            struct sharing sharing = { part.rows - seen.rows, world, whole->batch_size, false };
            struct job job = job_read(options, sharing, world < 3 ? STEPS_TAKEN : ALL_STEPS);
            table_add_all(&seen, &job.table);
            options.position = job.ranks[0].end.text;
        }
        check_permutation_of(&seen, &part);
    }
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_border_is_exact_and_counts_only_records),
        cmocka_unit_test(a_bad_record_matters_only_in_its_own_part),
        cmocka_unit_test(a_part_in_order_is_exactly_its_run_of_records),
        cmocka_unit_test(random_parts_have_their_share_of_every_stretch),
        cmocka_unit_test(only_its_own_seed_moves_a_random_part),
        cmocka_unit_test(random_parts_are_disjoint_and_complete),
        cmocka_unit_test(other_ranks_finish_a_random_part),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
