/* Compressed files and pipe_command give what their text gives as a plain file. */
#include <errno.h>
#include <string.h>
#include <utime.h>

#include "tests/support/backend.h"
#include "tests/support/oracle.h"
#include "tests/support/packing.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

enum { FILES = 3, LINES = 20000, WORLD = 3, RESUME_AFTER = 5 };

static struct feed *plain, *shuffled;
static struct table records;

static void add_piped(struct service *service, struct feed *feed, const char *command)
{
    feed->more_settings = scratch_format("pipe_command = \"%s\"\n", command);
    service_add_feed(service, feed);
}

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = %s", scratch_path("cache"));
    plain = feed_create("plain", MULTISLOT);
    plain->chunk_size = 30000;
    plain->batch_size = 500;
    plain->shuffle_window = 4;
    feed_add_slot(plain, SLOT_INT);
    feed_add_slot(plain, SLOT_ID);
    for (size_t file = 0; file < FILES; file++) {
        struct buffer text = { 0 };
        for (size_t line = file * LINES; line < (file + 1) * LINES; line++)
            buffer_printf(&text, "1 %zu 2 7 %zu\n", line, line * 0x9E3779B97F4A7C15);
        feed_add_file(plain, &text);
    }
    records = oracle_judge(plain).table;
    shuffled = feed_copy(plain, "shuffled");
    shuffled->shuffle = true;

    service_add_feed(service, shuffled);
    service_add_feed(service, packed_copy(plain, "gzip", append_gzip, 0));
    service_add_feed(service, packed_copy(plain, "zstd", append_zstd, 0));
    service_add_feed(service, packed_copy(shuffled, "shuffled-gzip", append_gzip, 0));
    add_piped(service, packed_copy(plain, "piped", append_gzip, 0), "tac | tac");
    add_piped(service, feed_copy(plain, "first-lines"), "cat | head -n 2");
    scratch_write("reader.sh", "head -n 1\n");
    add_piped(service, feed_copy(plain, "script"), "sh reader.sh");
    service_add(service, "early",
                "extends = plain\npipe_command = shuf 2> shuf.log\nsplit = 0:0.5\n");
    service_add(service, "late", "extends = early\nsplit = 0.5:1\n");
    service_add_feed(service, plain);
    add_piped(service, feed_copy(plain, "failing"), "head -n 9; echo no reader.py >&2; exit 3");
    add_piped(service, feed_copy(plain, "failing-first"), "false | cat");
    service_start(service);
    return 0;
}

static void archives_and_commands_give_the_records(void **state)
{
    static const char *const pipelines[] = { "gzip", "zstd", "piped" };
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        describe_case("pipeline %s", pipelines[i]);
        struct table found = trainer_read(trainer_options(*state, pipelines[i]));
        check_same_rows(&found, &records);
    }
}

static void an_archive_is_shuffled_shared_and_resumed(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "shuffled-gzip");
    struct table found = trainer_read(options);
    struct table expected = trainer_read(trainer_options(*state, "shuffled"));
    check_same_rows(&found, &expected);

    options.world = WORLD;
    struct job job = job_check_epoch(options, shuffled, &records);
    options.rank = 1;
    options.position = job.ranks[0].steps[RESUME_AFTER - 1].after.text;
    struct pass rest = pass_read(options, ALL_STEPS);
    check_rest_of_pass(&rest, &job.ranks[1], RESUME_AFTER);
}

static void a_command_need_not_read_everything(void **state)
{
    assert_int_equal(trainer_read(trainer_options(*state, "first-lines")).rows, 2 * FILES);
}

static void an_edited_script_is_run_again(void **state)
{
    assert_int_equal(trainer_read(trainer_options(*state, "script")).rows, FILES);
    scratch_write("reader.sh", "head -n 10\n");
    assert_int_equal(trainer_read(trainer_options(*state, "script")).rows, 10 * FILES);
}

static void splits_share_one_run_of_a_command(void **state)
{
    struct table both = trainer_read(trainer_options(*state, "early"));
    struct table late = trainer_read(trainer_options(*state, "late"));
    table_add_rows(&both, &late, 0, late.rows);
    check_permutation_of(&both, &records);
}

static void a_failing_command_is_an_error(void **state)
{
    struct slotfeed_error failure = trainer_first_failure(trainer_options(*state, "failing"));
    check_ended_with(&failure, -EBADMSG);
    check_contains(failure.message, "status 3");
    check_contains(failure.message, "no reader.py");
    failure = trainer_first_failure(trainer_options(*state, "failing-first"));
    check_ended_with(&failure, -EBADMSG);
}

static struct outcome dump_alone(const struct feed *feed)
{
    struct service *service = service_create("cache = %s", scratch_path("%s-cache", feed->name));
    service_add_feed(service, feed);
    return run_slotfeed("dump", service_write_ini(service));
}

static void a_truncated_archive_is_an_error(void **state)
{
    static const size_t missing[] = { 1, 8, 5000 };
    for (size_t i = 0; i < COUNT_OF(missing); i++) {
        describe_case("%zu bytes missing", missing[i]);
        check_failure(dump_alone(packed_copy(plain, "cut", append_gzip, missing[i])), "cut short");
        check_failure(dump_alone(packed_copy(plain, "cut", append_zstd, missing[i])), "cut short");
    }
}

static void append_bgzip_block(struct buffer *archive, const char *text, size_t size)
{
    enum { PLAIN_HEADER_BYTES = 10 };
    static const char header[] = "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\0\0";
    struct buffer member = { 0 };
    append_gzip(&member, text, size);
    buffer_add(archive, header, sizeof header - 1);
    buffer_add(archive, member.bytes + PLAIN_HEADER_BYTES, member.size - PLAIN_HEADER_BYTES);
}

static void append_bgzip(struct buffer *archive, const char *text, size_t size)
{
    append_bgzip_block(archive, text, size);
    append_bgzip_block(archive, "", 0);
}

static void bgzip_is_whole_only_with_its_last_block(void **state)
{
    check_failure(dump_alone(packed_copy(plain, "no-end", append_bgzip_block, 0)), "cut short");
    assert_string_equal(output_of(dump_alone(packed_copy(plain, "bgzip", append_bgzip, 0))),
                        output_of(dump_alone(plain)));
}

static void only_old_copies_leave_the_cache(void **state)
{
    const char *old = scratch_write("aging-cache/0123456789abcdef.text", "x");
    const char *recent = scratch_write("aging-cache/1123456789abcdef.text", "x");
    const char *foreign = scratch_write("aging-cache/notes.text", "x");
    assert_int_equal(utime(old, &(struct utimbuf){ 0 }) | utime(foreign, &(struct utimbuf){ 0 }),
                     0);
    output_of(dump_alone(packed_copy(plain, "aging", append_zstd, 0)));
    assert_int_not_equal(access(old, F_OK), 0);
    assert_int_equal(access(recent, F_OK) | access(foreign, F_OK), 0);
}

static void init_looks_inside_an_archive(void **state)
{
    const struct feed *feed = packed_copy(plain, "guessed", append_zstd, 0);
    check_contains(output_of(run_slotfeed("init", feed->files[0])), "format = multislot");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(archives_and_commands_give_the_records),
        cmocka_unit_test(an_archive_is_shuffled_shared_and_resumed),
        cmocka_unit_test(a_command_need_not_read_everything),
        cmocka_unit_test(an_edited_script_is_run_again),
        cmocka_unit_test(splits_share_one_run_of_a_command),
        cmocka_unit_test(a_failing_command_is_an_error),
        cmocka_unit_test(a_truncated_archive_is_an_error),
        cmocka_unit_test(bgzip_is_whole_only_with_its_last_block),
        cmocka_unit_test(only_old_copies_leave_the_cache),
        cmocka_unit_test(init_looks_inside_an_archive),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
