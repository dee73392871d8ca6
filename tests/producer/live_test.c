/* Archives and commands that are read in order are not stored first, and give the same batches. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/packing.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

enum { FILES = 3, FILE_ROWS = 150000, RANDOM_CASES = 40 };

static struct feed *plain;
static struct table records;

static int make_data(void **state)
{
    plain = generate_numbered("plain", FILE_ROWS);
    for (size_t file = 1; file < FILES; file++)
        generate_numbered_file(plain, file * FILE_ROWS, FILE_ROWS);
    plain->chunk_size = 5000;
    plain->batch_size = 1000;
    records = oracle_read(plain);
    return 0;
}

static struct service *serve(const struct feed *feed, const char *memory)
{
    struct service *service = service_create("cache = %s\nmemory = %s\nthreads = 3",
                                             scratch_path("%s-cache", feed->name), memory);
    service_add_feed(service, feed);
    service_start(service);
    return service;
}

static size_t stored_files(const struct feed *feed)
{
    glob_t found = { 0 };
    glob(scratch_path("%s-cache/*.text", feed->name), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void check_epochs(struct slotfeed_options options, const struct table *expected)
{
    struct slotfeed_reader *reader = trainer_open(options);
    for (uint64_t number = 0; number < 3; number++) {
        struct epoch epoch = trainer_finish_epoch(reader, number, 0);
        check_ended_with(&epoch.end, -ENODATA);
        check_same_rows(&epoch.table, expected);
    }
    slotfeed_reader_close(reader);
}

static void epochs_are_whole_with_any_memory_and_nothing_is_stored(void **state)
{
    static const char *const memories[] = { "8MiB", "24MiB", "1GiB" };
    for (size_t i = 0; i < COUNT_OF(memories); i++) {
        describe_case("memory = %s", memories[i]);
        struct feed *feed = packed_copy(plain, "whole", i % 2 ? append_zstd : append_gzip, 0);
        if (i == 1)
            feed->files[1] = plain->files[1];
        struct service *service = serve(feed, memories[i]);
        check_epochs(trainer_options(service, "whole"), &records);
        assert_int_equal(stored_files(feed), 0);
        service_stop(service);
    }
}

static void random_feeds_match_the_oracle(void **state)
{
    struct service *service = service_create("cache = none\nmemory = 64MiB");
    struct table expected[RANDOM_CASES];
    for (unsigned i = 0; i < RANDOM_CASES; i++) {
        struct random random = random_for_case(i);
        struct feed *feed = generate_feed(&random, scratch_format("text%u", i));
        feed->shuffle = feed->drop_last = false;
        feed->chunk_size = (uint32_t)(feed->bytes / 1000 + 1);
        expected[i] = oracle_read(feed);
        service_add_feed(service, packed_copy(feed, scratch_format("case%u", i), append_zstd, 0));
    }
    service_start(service);
    for (unsigned i = 0; i < RANDOM_CASES; i++) {
        describe_case("SLOTFEED_TEST_SEED=%" PRIu64 ", case %u", random_seed(), i);
        check_epochs(trainer_options(service, scratch_format("case%u", i)), &expected[i]);
    }
    service_stop(service);
}

static void a_position_holds_once_the_text_is_stored(void **state)
{
    enum { STEPS = 170 };
    struct feed *feed = packed_copy(plain, "resumed", append_gzip, 0);
    feed->more_settings = "sample_rate = 0.9\n";
    struct service *service = serve(feed, "64MiB");
    struct slotfeed_options options = trainer_options(service, "resumed");
    struct pass whole = pass_read(options, ALL_STEPS);
    assert_int_equal(stored_files(feed), 0);
    options.position = whole.steps[STEPS - 1].after.text;
    struct pass rest = pass_read(options, ALL_STEPS);
    check_rest_of_pass(&rest, &whole, STEPS);
    assert_int_equal(stored_files(feed), FILES);
    service_stop(service);
}

static void a_cut_archive_fails_after_the_files_before_it(void **state)
{
    struct feed *feed = packed_copy(plain, "cut", append_gzip, 100);
    feed->files[0] = packed_copy(plain, "uncut", append_gzip, 0)->files[0];
    struct service *service = serve(feed, "64MiB");
    struct epoch epoch = trainer_try(trainer_options(service, "cut"));
    check_ended_with(&epoch.end, -EBADMSG);
    check_contains(epoch.end.message, scratch_format("%s is cut short", feed->files[1]));
    assert_in_range(epoch.table.rows, FILE_ROWS, 2 * FILE_ROWS - 1);
    check_run_of(&epoch.table, &records, 0);
    service_stop(service);
}

static struct feed *labelled(const char *name, const struct buffer *text)
{
    struct feed *feed = feed_create(scratch_format("%s-text", name), DELIMITED);
    feed_add_slot(feed, SLOT_FLOAT)->is_label = true;
    feed_add_slot(feed, SLOT_ID);
    feed->chunk_size = 4000;
    feed->batch_size = 10000;
    feed_add_file(feed, text);
    return packed_copy(feed, name, append_zstd, 0);
}

static void add_lines(struct buffer *text, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "1\t%zu\n", i * 0x9E3779B97F4A7C15);
}

static void a_bad_record_has_its_line_though_earlier_text_is_gone(void **state)
{
    enum { GOOD = 400000 };
    struct buffer text = { 0 };
    add_lines(&text, GOOD);
    buffer_add_text(&text, "1\tx\n1\t2\n");
    struct feed *feed = labelled("bad", &text);
    struct service *service = serve(feed, "32MiB");
    struct epoch epoch = trainer_try(trainer_options(service, "bad"));
    check_stopped_at(&epoch, scratch_format("%s:%d: ", feed->files[0], GOOD + 1));
    assert_int_equal(epoch.table.rows, GOOD);
    service_stop(service);
}

static void a_long_record_and_many_empty_rows_read_as_in_a_file(void **state)
{
    enum { LINES = 60000, IDS = 3000000 };
    struct buffer text = { 0 };
    add_lines(&text, LINES);
    buffer_add_text(&text, "0\t7");
    buffer_repeat(&text, "|7", IDS - 1);
    buffer_add_char(&text, '\n');
    buffer_repeat(&text, "\t\r\n", 3000000);
    struct service *service = serve(labelled("odd", &text), "1GiB");
    struct table found = trainer_read(trainer_options(service, "odd"));
    assert_int_equal(found.rows, LINES + 1);
    assert_int_equal(table_cell(&found, LINES, 1)->count, IDS);
    service_stop(service);
}

static void batches_come_while_a_command_runs_and_it_runs_once(void **state)
{
    struct feed *feed = feed_copy(plain, "piped");
    feed->more_settings =
        "pipe_command = \"cat; until [ -e go ]; do sleep 0.01; done; echo >> runs\"\n";
    struct service *service = serve(feed, "64MiB");
    struct slotfeed_options options = trainer_options(service, "piped");
    /* The first trainer leaves while its commands still run. */
    for (int trainer = 0; trainer < 2; trainer++) {
        struct slotfeed_reader *reader = trainer_open(options);
        trainer_check_next(reader, 100, &records);
        if (trainer == 1) {
            scratch_write("go/on", "%s", "");
            trainer_check_rest(reader, 100, &records);
        }
        slotfeed_reader_close(reader);
    }
    size_t runs = strlen(scratch_read(scratch_path("runs"), NULL));
    check_epochs(options, &records);
    assert_int_equal(strlen(scratch_read(scratch_path("runs"), NULL)), runs);
    service_stop(service);
}

static void a_command_that_fails_late_is_an_error(void **state)
{
    struct feed *feed = feed_copy(plain, "failing");
    feed->more_settings = "pipe_command = \"cat; exit 7\"\n";
    struct service *service = serve(feed, "64MiB");
    struct slotfeed_reader *reader = NULL;
    struct slotfeed_error failure;
    struct slotfeed_options options = trainer_options(service, "failing");
    if (slotfeed_reader_open(&options, &reader, &failure) == 0) {
        failure = trainer_finish_epoch(reader, 0, 0).end;
        slotfeed_reader_close(reader);
    }
    check_ended_with(&failure, -EBADMSG);
    check_contains(failure.message, "status 7");
    service_stop(service);
}

/* The FIFO reads as ended once every process that has it open for writing is gone. */
static void a_command_does_not_outlive_a_killed_service(void **state)
{
    struct feed *feed = feed_copy(plain, "deaf");
    feed->more_settings = "pipe_command = \"exec 3> alive; cat; sleep 200 | cat\"\n";
    assert_int_equal(mkfifo(scratch_path("alive"), 0600), 0);
    int alive = open(scratch_path("alive"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct service *service = serve(feed, "64MiB");
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, "deaf"));
    trainer_take(reader);
    char byte;
    assert_int_equal(read(alive, &byte, 1), -1);
    service_kill(service);
    wait_until(read(alive, &byte, 1) == 0);
    close(alive);
    slotfeed_reader_close(reader);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epochs_are_whole_with_any_memory_and_nothing_is_stored),
        cmocka_unit_test(random_feeds_match_the_oracle),
        cmocka_unit_test(a_position_holds_once_the_text_is_stored),
        cmocka_unit_test(a_cut_archive_fails_after_the_files_before_it),
        cmocka_unit_test(a_bad_record_has_its_line_though_earlier_text_is_gone),
        cmocka_unit_test(a_long_record_and_many_empty_rows_read_as_in_a_file),
        cmocka_unit_test(batches_come_while_a_command_runs_and_it_runs_once),
        cmocka_unit_test(a_command_that_fails_late_is_an_error),
        cmocka_unit_test(a_command_does_not_outlive_a_killed_service),
    };
    return cmocka_run_group_tests(tests, make_data, NULL);
}
