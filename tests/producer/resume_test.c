/* Going on from a position: with the same ranks, with others, and when that must be refused. */
#include <errno.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/cases.h"
#include "tests/support/metering.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { ROWS = 1003, BATCH_SIZE = 50, STEPS_TAKEN = 3, ROWS_TAKEN = STEPS_TAKEN * BATCH_SIZE };
enum { LONG_ROWS = 200000, MOST_RANKS = 6 };

#define COMMON_SETTINGS                                                                            \
    "files = original/*\nslots = a:int b:id\nseparator = comma\nheader = no\nbatch_size = 50\n"    \
    "chunk_size = 256\nshuffle_window = 4\nseed = 5\n"

/* Each is a pipeline that differs from "original" in one setting. */
static const struct change {
    const char *settings;
    const char *named;
    bool matters_unshuffled;
} changes[] = {
    { "files = longer/*", "files", true },
    { "files = edited/*", "files", true },
    { "files = original/2 original/1", "files", true },
    { "files = original/1", "files", true },
    { "slots = a:int b:hex", "slots", true },
    { "slots = a:int c:id", "slots", true },
    { "label = a", "slots", true },
    { "list_separator = semicolon", "format", true },
    { "quotes = backslash", "format", true },
    { "skip_lines = 1", "format", true },
    { "split = 0:0.9", "split", true },
    { "split = 0:0.9\nsplit_by = random", "split", true },
    { "drop_last = yes", "drop_last", true },
    { "batch_size = 51", "batch_size", true },
    { "seed = 6", "seed", false },
    { "chunk_size = 300", "chunk_size", true },
    { "shuffle_window = 5", "shuffle_window", false },
};

static void write_folder(const char *folder, const char *first_record)
{
    struct buffer text = { 0 };
    for (size_t row = 1; row < ROWS - 2; row++)
        buffer_printf(&text, "%zu,%zu\n", row, row * row);
    scratch_write(scratch_format("%s/1", folder), "%s\n%s", first_record, text.bytes);
    scratch_write(scratch_format("%s/2", folder), "%d,1\n%d,2\n", ROWS - 2, ROWS - 1);
}

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    write_folder("original", "0,1");
    write_folder("longer", "0,11");
    write_folder("edited", "0,2");
    write_folder("other/machine/original", "0,1");
    service_add(service, "original", COMMON_SETTINGS);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        service_add(service, scratch_format("change%zu", i), "extends = original\n%s",
                    changes[i].settings);
    service_start(service);
    return 0;
}

static struct slotfeed_options original_options(const struct service *service, uint32_t world,
                                                bool shuffle)
{
    describe_case("%u ranks, shuffle %d", world, shuffle);
    struct slotfeed_options options = trainer_options(service, "original");
    options.shuffle = shuffle ? SLOTFEED_SHUFFLE_ON : SLOTFEED_SHUFFLE_OFF;
    options.world = world;
    options.rank = world - 1;
    options.epoch = 2;
    return options;
}

static struct slotfeed_options after_steps(struct slotfeed_options options, const struct pass *pass,
                                           size_t steps)
{
    options.position = pass->steps[steps - 1].after.text;
    options.epoch = 0;
    return options;
}

static void check_resumes(struct slotfeed_options options, const struct pass *whole, size_t steps)
{
    struct pass rest = pass_read(after_steps(options, whole, steps), ALL_STEPS);
    check_rest_of_pass(&rest, whole, steps);
}

/* Runs `test` alone and with ranks, in file order and shuffled. */
static void in_every_mode(const struct service *service,
                          void (*test)(struct slotfeed_options, const struct pass *whole))
{
    for (int mode = 0; mode < 4; mode++) {
        struct slotfeed_options options = original_options(service, mode / 2 ? 3 : 1, mode % 2);
        struct pass whole = pass_read(options, ALL_STEPS);
        test(options, &whole);
    }
}

static void resume_after_each_batch(struct slotfeed_options options, const struct pass *whole)
{
    for (size_t steps = 1; steps <= whole->step_count; steps++)
        check_resumes(options, whole, steps);
}

static void the_position_after_any_batch_gives_the_rest(void **state)
{
    in_every_mode(*state, resume_after_each_batch);
}

static void resume_at_either_start(struct slotfeed_options options, const struct pass *whole)
{
    struct slotfeed_description description = trainer_count(options);
    struct slotfeed_options resumed = options;
    resumed.epoch = 0;
    resumed.position = description.start.text;
    struct pass found = pass_read(resumed, ALL_STEPS);
    check_rest_of_pass(&found, whole, 0);

    options.epoch++;
    struct pass next = pass_read(options, ALL_STEPS);
    resumed.position = whole->end.text;
    found = pass_read(resumed, ALL_STEPS);
    check_rest_of_pass(&found, &next, 0);
}

static void the_position_between_epochs_starts_the_next(void **state)
{
    in_every_mode(*state, resume_at_either_start);
}

static void resume_with_each_change(struct slotfeed_options options, const struct pass *whole)
{
    bool is_shuffled = options.shuffle == SLOTFEED_SHUFFLE_ON;
    struct slotfeed_options resumed = after_steps(options, whole, STEPS_TAKEN);
    resumed.shuffle = is_shuffled ? SLOTFEED_SHUFFLE_OFF : SLOTFEED_SHUFFLE_ON;
    check_refused_naming(resumed, "shuffle");
    resumed.shuffle = options.shuffle;

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        describe_case("%u ranks, shuffle %d, %s", options.world, is_shuffled, changes[i].settings);
        resumed.pipeline = scratch_format("change%zu", i);
        if (is_shuffled || changes[i].matters_unshuffled) {
            check_refused_naming(resumed, changes[i].named);
            continue;
        }
        struct table rest = pass_read(resumed, ALL_STEPS).table;
        assert_int_equal(rest.rows, whole->table.rows - ROWS_TAKEN);
        check_run_of(&rest, &whole->table, ROWS_TAKEN);
    }
}

static void a_change_is_refused_by_name_if_it_would_move_records(void **state)
{
    in_every_mode(*state, resume_with_each_change);
}

static void a_damaged_position_is_refused(void **state)
{
    struct slotfeed_options options = original_options(*state, 1, true);
    struct slotfeed_position position = pass_read(options, STEPS_TAKEN).end;
    options.position = position.text;
    char *middle = position.text + strlen(position.text) / 2;
    *middle = *middle == '1' ? '2' : '1';
    check_refused_naming(options, "position");
    *middle = '\0';
    check_refused_naming(options, "position");
}

static const struct service *other_service;

static void resume_on_the_other_service(struct slotfeed_options options, const struct pass *whole)
{
    options.target = other_service->socket;
    check_resumes(options, whole, STEPS_TAKEN);
}

static void a_position_holds_for_a_copy_of_the_data_and_other_resources(void **state)
{
    struct service *service =
        service_create("threads = 5\nmemory = 8MiB\nio = pread\ncache = none");
    service_add(service, "original", "extends = here\nfiles = other/machine/original/*");
    service_add(service, "here", COMMON_SETTINGS);
    service_start(service);
    other_service = service;
    in_every_mode(*state, resume_on_the_other_service);
    service_stop(service);
}

static void too_few_records_for_the_new_ranks_are_refused(void **state)
{
    struct slotfeed_options options = original_options(*state, 1, true);
    struct pass whole = pass_read(options, ALL_STEPS);
    options = after_steps(options, &whole, whole.step_count - 1);
    struct sharing sharing = { ROWS % BATCH_SIZE, ROWS % BATCH_SIZE, BATCH_SIZE, false };
    assert_int_equal(job_read(options, sharing, ALL_STEPS).table.rows, sharing.records);
    options.world = sharing.world + 1;
    check_refused_naming(options, "drop_last");
}

static void a_rank_left_alone_can_resume_in_a_later_epoch_too(void **state)
{
    for (int shuffle = 0; shuffle < 2; shuffle++) {
        struct pass shared = pass_read(original_options(*state, 2, shuffle), STEPS_TAKEN);
        struct slotfeed_options options = original_options(*state, 1, shuffle);
        struct slotfeed_reader *reader = trainer_open(after_steps(options, &shared, STEPS_TAKEN));
        pass_continue(reader, ALL_STEPS);
        struct pass later = pass_continue(reader, ALL_STEPS);
        slotfeed_reader_close(reader);

        struct pass rest = pass_read(after_steps(options, &later, STEPS_TAKEN), ALL_STEPS);
        assert_int_equal(rest.table.rows, ROWS - ROWS_TAKEN);
        check_run_of(&rest.table, &later.table, ROWS_TAKEN);
    }
}

static void the_ranks_may_change_32_times_in_an_epoch(void **state)
{
    struct slotfeed_options options = original_options(*state, 1, true);
    struct table all = pass_read(options, ALL_STEPS).table, seen = { 0 };
    struct sharing sharing = { .batch_size = 7 };
    for (uint32_t stretch = 0; stretch <= 32; stretch++) {
        sharing.records = ROWS - seen.rows;
        sharing.world = 1 + stretch % 2;
        struct job job = job_read(options, sharing, 1);
        table_add_all(&seen, &job.table);
        options.position = job.ranks[0].end.text;
    }
    sharing.records = ROWS - seen.rows;
    struct table rest = job_read(options, sharing, ALL_STEPS).table;
    table_add_all(&seen, &rest);
    check_permutation_of(&seen, &all);
    options.world = 2;
    check_refused_naming(options, "changed 32 times");
}

/* A checkpoint at nine tenths of an epoch, of files that no other checkpoint reads. */
struct checkpoint {
    uint32_t world_before;
    uint32_t world_after;
    bool shuffle;
    struct feed *feed;
    struct slotfeed_position position;
};

static void reach_checkpoint(const struct service *service, struct checkpoint *checkpoint)
{
    struct slotfeed_options options = trainer_options(service, checkpoint->feed->name);
    options.world = checkpoint->world_before;
    struct slotfeed_reader *reader = trainer_open(options);
    size_t steps = LONG_ROWS * 9 / 10 / options.world / checkpoint->feed->batch_size;
    while (steps--)
        trainer_release(trainer_take(reader));
    slotfeed_reader_position(reader, &checkpoint->position);
    slotfeed_reader_close(reader);
}

static void check_reads_little(const struct service *service, const struct checkpoint *checkpoint)
{
    describe_case("from %u ranks to %u, shuffle %d", checkpoint->world_before,
                  checkpoint->world_after, checkpoint->shuffle);
    struct slotfeed_options options = trainer_options(service, checkpoint->feed->name);
    options.position = checkpoint->position.text;
    uint64_t before = metering_bytes_read(service);
    job_read(options,
             (struct sharing){ LONG_ROWS / 10, checkpoint->world_after,
                               checkpoint->feed->batch_size, false },
             ALL_STEPS);
    assert_in_range(metering_bytes_read(service) - before, checkpoint->feed->bytes / 20,
                    checkpoint->feed->bytes / 4);
}

static void resuming_does_not_read_the_earlier_part(void **state)
{
    metering_require();
    struct checkpoint checkpoints[] = {
        { .world_before = 1, .world_after = 1 },
        { .world_before = 1, .world_after = 1, .shuffle = true },
        { .world_before = 2, .world_after = 2 },
        { .world_before = 2, .world_after = 2, .shuffle = true },
        { .world_before = 2, .world_after = 3 },
        { .world_before = 2, .world_after = 1, .shuffle = true },
    };
    struct service *first = service_create("threads = 2"), *second = service_create("io = pread");
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++) {
        struct feed *feed = generate_numbered(scratch_format("long%zu", i), LONG_ROWS);
        feed->shuffle = checkpoints[i].shuffle;
        feed->batch_size = 1000;
        feed->chunk_size = 8192;
        feed->shuffle_window = 16;
        checkpoints[i].feed = feed;
        service_add_feed(first, feed);
        service_add_feed(second, feed);
    }
    service_start(first);
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++)
        reach_checkpoint(first, &checkpoints[i]);
    service_kill(first);
    metering_start(second);
    for (size_t i = 0; i < COUNT_OF(checkpoints); i++)
        check_reads_little(second, &checkpoints[i]);
    service_stop(second);
}

/* Resumes somewhere in `whole`, and reads on into an epoch that must be as if begun afresh. */
static void check_resumes_and_goes_on(struct feed_case *test, struct slotfeed_options options,
                                      const struct pass *whole)
{
    size_t steps = random_between(&test->random, 1, whole->step_count);
    case_describe(test, "rank %u of %u, batches of %u, again after %zu steps", options.rank,
                  options.world, options.batch_size, steps);
    struct slotfeed_reader *reader = trainer_open(after_steps(options, whole, steps));
    struct pass rest = pass_continue(reader, ALL_STEPS);
    check_rest_of_pass(&rest, whole, steps);

    struct pass next = pass_continue(reader, ALL_STEPS);
    options.position = NULL;
    options.epoch = test->options.epoch + 1;
    struct pass afresh = pass_read(options, ALL_STEPS);
    assert_int_equal(next.step_count, afresh.step_count);
    check_same_rows(&next.table, &afresh.table);
    slotfeed_reader_close(reader);
}

static void check_a_rank_resumes(struct feed_case *test, struct slotfeed_options options,
                                 struct sharing sharing, const struct job *job)
{
    options.world = sharing.world;
    options.batch_size = sharing.batch_size;
    options.rank = (uint32_t)random_below(&test->random, sharing.world);
    if (job->ranks[options.rank].step_count)
        check_resumes_and_goes_on(test, options, &job->ranks[options.rank]);
}

static void check_same_world(struct feed_case *test)
{
    struct sharing sharing = { test->records.rows, case_choose_world(test), test->feed->batch_size,
                               test->feed->drop_last };
    if (random_one_in(&test->random, 3))
        sharing.world = 1;
    case_describe(test, "%u ranks", sharing.world);
    struct job job = job_read(test->options, sharing, ALL_STEPS);
    check_a_rank_resumes(test, test->options, sharing, &job);
}

static void sometimes_split(struct feed_case *test, struct service *service)
{
    if (random_one_in(&test->random, 4))
        case_split_in_order(test);
}

static void random_feeds_resume_exactly(void **state)
{
    cases_run((struct case_plan){ .cpu_cases = 100,
                                  .cuda_cases = 15,
                                  .prepare = sometimes_split,
                                  .judge = check_same_world });
}

/* Other ranks for what is left. Those that cannot share it, or a whole epoch, must be refused. */
static struct sharing choose_next_sharing(struct feed_case *test, struct slotfeed_options options,
                                          struct sharing before, size_t records)
{
    struct sharing sharing = before;
    sharing.records = records;
    for (int tries = 0; tries < MOST_RANKS; tries++) {
        while (sharing.world == before.world)
            sharing.world = (uint32_t)random_size(&test->random, MOST_RANKS);
        if (random_one_in(&test->random, 2))
            sharing.batch_size = generate_batch_size(&test->random, records / sharing.world);
        struct sharing whole_epoch = sharing;
        whole_epoch.records = test->records.rows;
        if (sharing_is_possible(sharing) && sharing_is_possible(whole_epoch))
            return sharing;
        case_describe(test, "%zu left for %u ranks", records, sharing.world);
        options.world = sharing.world;
        options.batch_size = sharing.batch_size;
        check_refused_naming(options, "drop_last");
        sharing.world = before.world;
    }
    before.records = records;
    return before;
}

static void check_changing_worlds(struct feed_case *test)
{
    struct sharing sharing = { test->records.rows, case_choose_world(test), test->feed->batch_size,
                               test->feed->drop_last };
    struct slotfeed_options options = test->options;
    struct table seen = { 0 };
    struct buffer history = { 0 };
    size_t steps_before = 0;
    for (size_t changes_left = random_between(&test->random, 1, 4);; changes_left--) {
        size_t steps = sharing_steps(sharing);
        bool is_last = changes_left == 0 || steps == 0;
        steps = is_last ? ALL_STEPS : random_size(&test->random, steps);
        buffer_printf(&history, " (%u ranks, batches of %u, %zd steps)", sharing.world,
                      sharing.batch_size, (ssize_t)steps);
        case_describe(test, "after%s", history.bytes);
        struct job job = job_read(options, sharing, steps);
        if (job.ranks[0].step_count)
            assert_int_equal(job.ranks[0].first_index, steps_before);
        for (uint32_t rank = 0; !test->feed->shuffle && rank < sharing.world; rank++)
            check_in_order_of(&job.ranks[rank].table, &test->records);
        table_add_all(&seen, &job.table);
        check_drawn_from(&seen, &test->records);
        if (is_last) {
            assert_true(sharing.drop_last || seen.rows == test->records.rows);
            check_a_rank_resumes(test, options, sharing, &job);
            return;
        }
        steps_before += steps;
        options.position = job.ranks[0].end.text;
        struct sharing next =
            choose_next_sharing(test, options, sharing, test->records.rows - seen.rows);
        if (next.world == sharing.world)
            return;
        sharing = next;
    }
}

static void other_ranks_share_what_is_left_exactly_once(void **state)
{
    cases_run((struct case_plan){ .cpu_cases = 150,
                                  .cuda_cases = 15,
                                  .prepare = sometimes_split,
                                  .judge = check_changing_worlds });
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_position_after_any_batch_gives_the_rest),
        cmocka_unit_test(the_position_between_epochs_starts_the_next),
        cmocka_unit_test(a_change_is_refused_by_name_if_it_would_move_records),
        cmocka_unit_test(a_damaged_position_is_refused),
        cmocka_unit_test(a_position_holds_for_a_copy_of_the_data_and_other_resources),
        cmocka_unit_test(too_few_records_for_the_new_ranks_are_refused),
        cmocka_unit_test(a_rank_left_alone_can_resume_in_a_later_epoch_too),
        cmocka_unit_test(the_ranks_may_change_32_times_in_an_epoch),
        cmocka_unit_test(resuming_does_not_read_the_earlier_part),
        cmocka_unit_test(random_feeds_resume_exactly),
        cmocka_unit_test(other_ranks_share_what_is_left_exactly_once),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
