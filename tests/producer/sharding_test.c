/* How the ranks of a job share an epoch. */
#include <errno.h>

#include "tests/support/backend.h"
#include "tests/support/cases.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { MOST_TINY_ROWS = 9, LONG_ROWS = 60000, LONG_BATCH_SIZE = 250, WORLD = 4 };

static struct feed *tiny[MOST_TINY_ROWS + 1], *long_feed, *one_window;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    for (size_t rows = 1; rows <= MOST_TINY_ROWS; rows++) {
        tiny[rows] = generate_numbered(scratch_format("tiny%zu", rows), rows);
        service_add_feed(service, tiny[rows]);
    }
    long_feed = generate_numbered("long", LONG_ROWS);
    long_feed->batch_size = LONG_BATCH_SIZE;
    long_feed->chunk_size = 1024;
    long_feed->shuffle_window = 64;
    service_add_feed(service, long_feed);

    one_window = generate_numbered("one_window", 4000);
    one_window->shuffle = true;
    service_add_feed(service, one_window);
    service_start(service);
    return 0;
}

/* The same feed, with the settings that a trainer may choose. */
static struct job check_tiny(const struct service *service, struct sharing sharing, bool shuffle)
{
    describe_case("%zu records, %u ranks, batches of %u, drop_last %d, shuffle %d", sharing.records,
                  sharing.world, sharing.batch_size, sharing.drop_last, shuffle);
    struct feed *feed = feed_copy(tiny[sharing.records], tiny[sharing.records]->name);
    struct slotfeed_options options = trainer_options(service, feed->name);
    options.world = sharing.world;
    options.batch_size = feed->batch_size = sharing.batch_size;
    feed->shuffle = shuffle;
    feed->drop_last = sharing.drop_last;
    options.shuffle = shuffle ? SLOTFEED_SHUFFLE_ON : SLOTFEED_SHUFFLE_OFF;
    options.drop_last = sharing.drop_last ? SLOTFEED_DROP_LAST_ON : SLOTFEED_DROP_LAST_OFF;
    struct table records = oracle_read(feed);
    if (sharing_is_possible(sharing))
        return job_check_epoch(options, feed, &records);
    /* Every rank, or the others would wait for it at their first step. */
    for (options.rank = 0; options.rank < options.world; options.rank++)
        check_refused_naming(options, "drop_last");
    return (struct job){ 0 };
}

static void a_single_chunk_is_shared_or_refused_at_every_small_size(void **state)
{
    size_t stride = backend_is_cuda() ? 4 : 1;
    for (size_t rows = 1; rows <= MOST_TINY_ROWS; rows += stride)
        for (uint32_t world = 1; world <= WORLD; world++)
            for (uint32_t batch_size = 1; batch_size <= 3; batch_size++)
                for (int drop_last = 0; drop_last < 2; drop_last++)
                    check_tiny(*state, (struct sharing){ rows, world, batch_size, drop_last },
                               (rows + world + batch_size) % 2);
}

static void a_rank_with_too_few_records_shortens_a_batch_to_fill_the_next(void **state)
{
    struct job job = check_tiny(*state, (struct sharing){ 9, 2, 4, false }, false);
    check(job.ranks, "the job was refused");
    const struct pass *poorer = &job.ranks[job.ranks[0].table.rows == 4 ? 0 : 1];
    assert_int_equal(poorer->step_count, 2);
    assert_int_equal(poorer->steps[0].rows, 3);
    assert_int_equal(poorer->steps[1].rows, 1);
}

static void a_rank_outside_its_world_is_refused(void **state)
{
    static const uint32_t places[][2] = { { 1, 0 }, { 1, 1 }, { 4, 4 }, { UINT32_MAX, 2 } };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct slotfeed_options options = trainer_options(*state, long_feed->name);
        options.rank = places[i][0];
        options.world = places[i][1];
        check_refused_naming(options, "rank");
    }
}

static void unshuffled_ranks_move_through_the_file_together(void **state)
{
    struct slotfeed_options options = trainer_options(*state, long_feed->name);
    options.world = WORLD;
    struct table records = oracle_read(long_feed);
    struct job job = job_check_epoch(options, long_feed, &records);
    for (const struct pass *pass = job.ranks; pass < job.ranks + WORLD; pass++) {
        for (size_t row = 0; row < pass->table.rows; row++) {
            int64_t lead = (int64_t)numbered_record(&pass->table, row) - (int64_t)(row * WORLD);
            check(lead > -LONG_ROWS / 20 && lead < LONG_ROWS / 20,
                  "row %zu of a rank is %lld records from its place", row, (long long)lead);
        }
    }
}

static void a_shuffled_rank_gets_other_records_in_each_epoch(void **state)
{
    const struct feed *feeds[] = { long_feed, one_window };
    for (size_t i = 0; i < COUNT_OF(feeds); i++) {
        describe_case("pipeline %s", feeds[i]->name);
        struct slotfeed_options options = trainer_options(*state, feeds[i]->name);
        options.shuffle = SLOTFEED_SHUFFLE_ON;
        options.world = WORLD;
        options.rank = 1;
        struct slotfeed_reader *reader = trainer_open(options);
        struct table first = pass_continue(reader, ALL_STEPS).table;
        struct table second = pass_continue(reader, ALL_STEPS).table;
        slotfeed_reader_close(reader);
        /* A quarter, by chance. */
        assert_in_range(numbered_in_common(&first, &second), first.rows / 8, first.rows * 3 / 8);
    }
}

static void ranks_that_attach_at_once_share_as_those_that_take_turns(void **state)
{
    struct feed *feed = generate_numbered("together", LONG_ROWS);
    feed->batch_size = LONG_BATCH_SIZE;
    feed->shuffle = true;
    struct service *service = service_create("threads = 2");
    service_add_feed(service, feed);
    service_start(service);
    struct slotfeed_options options = trainer_options(service, feed->name);
    options.world = WORLD;
    struct slotfeed_reader *readers[WORLD];
    for (options.rank = 0; options.rank < WORLD; options.rank++)
        readers[options.rank] = trainer_open(options);

    struct table shares[WORLD] = { 0 }, records = oracle_read(feed);
    for (size_t step = 0; step < LONG_ROWS / LONG_BATCH_SIZE; step++) {
        struct pass pass = pass_continue(readers[step % WORLD], 1);
        table_add_all(&shares[step % WORLD], &pass.table);
    }
    struct job job = job_check_epoch(options, feed, &records);
    for (size_t rank = 0; rank < WORLD; rank++) {
        check_same_rows(&shares[rank], &job.ranks[rank].table);
        slotfeed_reader_close(readers[rank]);
    }
    service_stop(service);
}

static void check_one_rank(struct feed_case *test, const struct pass *whole)
{
    struct slotfeed_options options = test->options;
    case_describe(test, "counting for rank %u of %u", options.rank, options.world);
    struct slotfeed_description description = trainer_count(options);
    assert_int_equal(description.rows, whole->table.rows);
    assert_int_equal(description.batches, whole->step_count);

    /* On the CPU, so that a GPU's ranks are compared with it. */
    options.device = SLOTFEED_DEVICE_CPU;
    options.skip = random_between(&test->random, 0, whole->step_count);
    case_describe(test, "rank %u of %u, skipping %zu", options.rank, options.world,
                  (size_t)options.skip);
    struct pass tail = pass_read(options, ALL_STEPS);
    check_rest_of_pass(&tail, whole, options.skip);
}

static void check_case(struct feed_case *test)
{
    uint32_t world = test->options.world = case_choose_world(test);
    case_describe(test, "%u ranks", world);
    struct job job = job_check_epoch(test->options, test->feed, &test->records);
    test->options.rank = (uint32_t)random_below(&test->random, world);
    check_one_rank(test, &job.ranks[test->options.rank]);
}

static void random_feeds_are_shared_exactly_once(void **state)
{
    cases_run((struct case_plan){ .cpu_cases = 200, .cuda_cases = 30, .judge = check_case });
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_single_chunk_is_shared_or_refused_at_every_small_size),
        cmocka_unit_test(a_rank_with_too_few_records_shortens_a_batch_to_fill_the_next),
        cmocka_unit_test(a_rank_outside_its_world_is_refused),
        cmocka_unit_test(unshuffled_ranks_move_through_the_file_together),
        cmocka_unit_test(a_shuffled_rank_gets_other_records_in_each_epoch),
        cmocka_unit_test(ranks_that_attach_at_once_share_as_those_that_take_turns),
        cmocka_unit_test(random_feeds_are_shared_exactly_once),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
