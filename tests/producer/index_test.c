/* The count of each chunk's records: when it is built, and where it is kept. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/backend.h"
#include "tests/support/example.h"
#include "tests/support/generate.h"
#include "tests/support/metering.h"
#include "tests/support/oracle.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

enum { ROWS = 200000, FEW_ROWS = 5000, CLOCK_TICK_MICROSECONDS = 20000 };

/* Counting involves no device, so these services start at once on either back end. */
static struct service *serve(const struct feed *feed, const char *settings)
{
    struct service *service = service_create("threads = 2\nio = pread\n%s", settings);
    service_add_feed(service, feed);
    service_start(service);
    return service;
}

static uint64_t count_rows(const struct service *service, const char *pipeline)
{
    return trainer_count(trainer_options(service, pipeline)).rows;
}

static uint64_t bytes_read_to_count(const struct service *service, const struct feed *feed)
{
    uint64_t before = metering_bytes_read(service);
    assert_int_equal(count_rows(service, feed->name), ROWS);
    return metering_bytes_read(service) - before;
}

static uint64_t bytes_a_new_service_reads(const struct feed *feed, const char *settings)
{
    struct service *service = serve(feed, settings);
    uint64_t bytes = bytes_read_to_count(service, feed);
    assert_in_range(bytes_read_to_count(service, feed), 0, feed->bytes / 10);
    service_stop(service);
    return bytes;
}

/* The paths of the files under a folder, one a line. */
static const char *files_under(const char *folder)
{
    const char *path = scratch_path("%s", folder);
    const char *arguments[] = { "/usr/bin/find", path, "-type", "f", NULL };
    return access(path, F_OK) == 0 ? output_of(process_run(arguments)) : "";
}

static void a_second_service_counts_from_the_cache(void **state)
{
    metering_require();
    struct feed *feed = generate_numbered("cached", ROWS);
    const char *settings = "cache = kept/not/yet/made";
    assert_true(bytes_a_new_service_reads(feed, settings) >= feed->bytes);
    assert_string_not_equal(files_under("kept"), "");
    assert_string_equal(files_under(feed->name), scratch_format("%s\n", feed->files[0]));
    assert_in_range(bytes_a_new_service_reads(feed, settings), 0, feed->bytes / 10);

    /* None of these changes a chunk's count. */
    feed->shuffle = true;
    feed->seed = 3;
    feed->batch_size = 7;
    assert_in_range(bytes_a_new_service_reads(feed, settings), 0, feed->bytes / 10);
}

static void the_cache_is_the_users_unless_turned_off(void **state)
{
    metering_require();
    struct feed *feed = generate_numbered("uncached", ROWS);
    const char *before = files_under(".cache/slotfeed");
    for (int turn = 0; turn < 2; turn++)
        assert_true(bytes_a_new_service_reads(feed, "cache = none") >= feed->bytes);
    assert_string_equal(files_under(".cache/slotfeed"), before);
    bytes_a_new_service_reads(feed, "");
    assert_string_not_equal(files_under(".cache/slotfeed"), before);
}

static void a_lone_trainer_needs_no_index(void **state)
{
    struct feed *feed = generate_numbered("lone", FEW_ROWS);
    feed->shuffle = true;
    struct service *service = serve(feed, "cache = unneeded");
    assert_int_equal(trainer_read(trainer_options(service, NULL)).rows, FEW_ROWS);
    service_stop(service);
    assert_string_equal(files_under("unneeded"), "");
}

static void check_shared(const struct service *service, const struct feed *feed)
{
    struct table records = oracle_read(feed);
    assert_int_equal(count_rows(service, feed->name), records.rows);
    struct slotfeed_options options = trainer_options(service, feed->name);
    options.device = SLOTFEED_DEVICE_CPU;
    options.world = 3;
    job_check_epoch(options, feed, &records);
}

static void check_shared_by_a_new_service(const struct feed *feed, const char *settings)
{
    struct service *service = serve(feed, settings);
    check_shared(service, feed);
    service_stop(service);
}

/* Turns one record into a blank line, which leaves the file's size as it was. */
static void blank_out_a_record(const struct feed *feed, size_t near_byte)
{
    size_t size;
    char *text = (char *)scratch_read(feed->files[0], &size);
    char *line = strstr(text + near_byte, "\n1") + 1;
    memset(line, ' ', strcspn(line, "\n"));
    usleep(CLOCK_TICK_MICROSECONDS);
    scratch_write_bytes(feed->files[0] + strlen(scratch_folder()) + 1, text, size);
}

static void a_changed_file_is_counted_again(void **state)
{
    struct feed *feed = generate_numbered("changing", 4 * FEW_ROWS);
    feed->batch_size = 1000;
    feed->chunk_size = 4096;
    struct service *service = serve(feed, "");
    check_shared(service, feed);

    describe_case("the same size, while the service runs");
    blank_out_a_record(feed, feed->bytes / 7 * 3);
    check_shared(service, feed);
    service_stop(service);

    describe_case("the same size, between services");
    blank_out_a_record(feed, feed->bytes / 7 * 4);
    check_shared_by_a_new_service(feed, "");

    describe_case("the same size and time of writing, as `cp -p` may leave it");
    struct stat status;
    assert_return_code(stat(feed->files[0], &status), errno);
    blank_out_a_record(feed, feed->bytes / 7 * 5);
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    assert_return_code(utimensat(AT_FDCWD, feed->files[0], times, 0), errno);
    check_shared_by_a_new_service(feed, "");

    describe_case("a shorter file, and one more");
    generate_numbered(feed->name, FEW_ROWS);
    generate_numbered_file(feed, FEW_ROWS, 10);
    check_shared_by_a_new_service(feed, "");
}

static void pipelines_that_count_one_file_differently_do_not_share_an_index(void **state)
{
    struct service *service = service_create("threads = 2");
    scratch_write("either.csv", "1\n2\n3\n4\n5\n6\n");
    service_add(service, "bare", "files = either.csv\n" CSV_OF("1:id"));
    service_add(service, "headed", "extends = bare\nheader = yes");
    service_add(service, "chunked", "extends = bare\nchunk_size = 3");
    service_add(service, "twice", "extends = bare\nfiles = either.csv either.csv");
    service_add(service, "low", "extends = twice\nsplit = 0:0.25\nsplit_by = random");
    service_add(service, "high", "extends = low\nsplit = 0.25:1");
    for (int turn = 0; turn < 2; turn++) {
        service_start(service);
        assert_int_equal(count_rows(service, "bare"), 6);
        assert_int_equal(count_rows(service, "headed"), 5);
        assert_int_equal(count_rows(service, "chunked"), 6);
        assert_int_equal(count_rows(service, "twice"), 12);
        assert_int_equal(count_rows(service, "low") + count_rows(service, "high"), 12);
        service_stop(service);
    }
}

enum damage { EMPTIED, CUT_SHORT, FIRST_BYTE, MIDDLE_BYTE, LAST_BYTE, ZEROED, LENGTHENED, DAMAGES };

static void damage_file(const char *path, enum damage damage)
{
    size_t size;
    char *bytes = (char *)scratch_read(path, &size);
    assert_true(size > 0);
    if (damage == FIRST_BYTE || damage == MIDDLE_BYTE || damage == LAST_BYTE)
        bytes[(size - 1) * (damage - FIRST_BYTE) / 2] ^= 1;
    if (damage == ZEROED)
        memset(bytes, 0, size);
    size = damage == EMPTIED ? 0 : damage == CUT_SHORT ? size / 2 : size + (damage == LENGTHENED);
    scratch_write_bytes(path + strlen(scratch_folder()) + 1, bytes, size);
}

static void a_damaged_cache_is_built_again(void **state)
{
    struct feed *feed = generate_numbered("damaged", FEW_ROWS);
    feed->chunk_size = 256;
    feed->batch_size = 500;
    check_shared_by_a_new_service(feed, "cache = damaged-cache");
    for (enum damage damage = 0; damage < DAMAGES; damage++) {
        describe_case("damage %d", damage);
        char *paths = (char *)files_under("damaged-cache");
        assert_string_not_equal(paths, "");
        while (*paths)
            damage_file(strsep(&paths, "\n"), damage);
        check_shared_by_a_new_service(feed, "cache = damaged-cache");
    }
}

static void a_cache_that_cannot_be_written_does_no_harm(void **state)
{
    struct feed *feed = generate_numbered("homeless", FEW_ROWS);
    /* Permissions would not stop the superuser. */
    scratch_write("plain-file", "not a folder");
    check_shared_by_a_new_service(feed, "cache = plain-file");
    check_shared_by_a_new_service(feed, "cache = plain-file/below");
    assert_string_equal(scratch_read(scratch_path("plain-file"), NULL), "not a folder");
}

struct bystander {
    const struct service *service;
    const struct feed *feed;
    unsigned calls;
};

/* A second call shows that the index was still unfinished once the other trainer had its epoch. */
static bool serve_bystander_then_give_up(void *context)
{
    struct bystander *bystander = context;
    if (bystander->calls++)
        return false;
    check_feed(bystander->service, bystander->feed);
    return true;
}

static void others_are_served_while_one_waits_for_its_index(void **state)
{
    /* Some 120 GB to count, which are never finished. */
    enum { LISTINGS = 20000 };
    struct feed *large = generate_numbered("large", ROWS), *small = generate_numbered("small", 99);
    struct buffer list = { 0 };
    buffer_repeat(&list, scratch_format("%s\n", large->files[0]), LISTINGS);
    scratch_write_bytes("large.list", list.bytes, list.size);
    struct service *service = service_create("threads = 2");
    service_add_feed(service, small);
    service_add(service, "vast", "extends = small\nfiles = @large.list\nchunk_size = 1MiB");
    service_start(service);
    check_feed(service, small);

    struct bystander bystander = { service, small, 0 };
    struct slotfeed_options options = trainer_options(service, "vast");
    options.world = 2;
    options.keep_waiting = serve_bystander_then_give_up;
    options.context = &bystander;
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINTR);
    assert_int_equal(bystander.calls, 2);
    check_feed(service, small);
    service_stop(service);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_service_counts_from_the_cache),
        cmocka_unit_test(the_cache_is_the_users_unless_turned_off),
        cmocka_unit_test(a_lone_trainer_needs_no_index),
        cmocka_unit_test(a_changed_file_is_counted_again),
        cmocka_unit_test(pipelines_that_count_one_file_differently_do_not_share_an_index),
        cmocka_unit_test(a_damaged_cache_is_built_again),
        cmocka_unit_test(a_cache_that_cannot_be_written_does_no_harm),
        cmocka_unit_test(others_are_served_while_one_waits_for_its_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
