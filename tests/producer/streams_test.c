/* A FIFO or standard input as a source of records. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

enum { ROWS = 400000 };

static struct feed *numbered;

static void add_stream(struct service *service, const char *name, const char *settings)
{
    assert_int_equal(mkfifo(scratch_path("%s", name), 0600), 0);
    service_add(service, name, "files = %s\nslots = label:float user:id\nbatch_size = 3\n%s", name,
                settings);
}

static int start_service(void **state)
{
    struct service *service = *state = service_create("memory = 64MiB");
    add_stream(service, "patient", "max_wait_ms = 3600000\n");
    add_stream(service, "hasty", "max_wait_ms = 20\n");
    add_stream(service, "handed-on", "max_wait_ms = 3600000\n");
    add_stream(service, "abandoned", "max_wait_ms = 3600000\nchunk_size = 40\n");
    add_stream(service, "faulty", "max_wait_ms = 0\n");
    add_stream(service, "faulty-later", "");
    add_stream(service, "joined", "max_wait_ms = 3600000\n");
    add_stream(service, "replaced", "");
    add_stream(service, "piped", "pipe_command = \"tr x 7\"\n");
    add_stream(service, "refusing", "");
    service_add(service, "twin", "extends = refusing\nslots = label:float user:hex\n");

    numbered = generate_numbered("numbered", ROWS);
    struct feed *torrent = feed_copy(numbered, "torrent");
    torrent->files[0] = scratch_path("torrent");
    torrent->batch_size = 1000;
    torrent->more_settings = "max_wait_ms = 3600000\n";
    assert_int_equal(mkfifo(torrent->files[0], 0600), 0);
    service_add_feed(service, torrent);
    service_start(service);
    return 0;
}

/* Once a trainer has attached. */
static int start_writing(const char *name, const char *text)
{
    int fd = open(scratch_path("%s", name), O_WRONLY | O_CLOEXEC);
    assert_true(fd >= 0 && dprintf(fd, "%s", text) >= 0);
    return fd;
}

static void check_next(struct slotfeed_reader *reader, const char *rows)
{
    struct table found = { 0 };
    struct slotfeed_batch *batch = trainer_take(reader);
    batch_add_rows(reader, batch, &found);
    trainer_release(batch);
    check_describes_as(&found, rows);
}

static struct slotfeed_error check_no_batch(struct slotfeed_reader *reader, int code)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error failure = { .code = code };
    int timeout = code == -ETIMEDOUT ? 200 : PATIENCE_MILLISECONDS;
    assert_int_equal(slotfeed_reader_next(reader, timeout, &batch, &failure), code);
    return failure;
}

static void each_writer_makes_an_epoch_with_its_own_header(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "patient"));
    int writer = start_writing("patient", "label,user\n1,1\n0,2\n1,3\n0,4\n1,");
    check_next(reader, "[1] [1]; [0] [2]; [1] [3]");
    check_no_batch(reader, -ETIMEDOUT);
    dprintf(writer, "55");
    close(writer);
    check_next(reader, "[0] [4]; [1] [55]");
    check_no_batch(reader, -ENODATA);

    check_no_batch(reader, -ETIMEDOUT);
    close(start_writing("patient", "user\tlabel\n6\t0\n"));
    check_next(reader, "[0] [6]");
    check_no_batch(reader, -ENODATA);
    slotfeed_reader_close(reader);
}

static void a_short_batch_comes_after_the_wait_but_never_half_a_line(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "hasty"));
    int writer = start_writing("hasty", "1,1\n0,2");
    check_next(reader, "[1] [1]");
    check_no_batch(reader, -ETIMEDOUT);
    dprintf(writer, "2\n1,3\n1,4\n1,5\n");
    check_next(reader, "[0] [22]; [1] [3]; [1] [4]");
    check_next(reader, "[1] [5]");
    close(writer);
    check_no_batch(reader, -ENODATA);
    slotfeed_reader_close(reader);
}

static void the_next_trainer_goes_on_where_the_last_stopped(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "handed-on");
    struct slotfeed_reader *reader = trainer_open(options);
    int writer = start_writing("handed-on", "user,label\n1,1\n2,1\n3,1\n4,0\n5");
    check_next(reader, "[1] [1]; [1] [2]; [1] [3]");
    check_contains(trainer_first_failure(options).message, "another trainer is reading it");
    slotfeed_reader_close(reader);

    reader = trainer_open(options);
    dprintf(writer, "5,0\n6,0\n");
    check_next(reader, "[0] [4]; [0] [55]; [0] [6]");
    close(writer);
    slotfeed_reader_close(reader);
}

/* The first writer has left by then, and the second stays. */
static void batches_that_a_trainer_leaves_go_to_the_next(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "abandoned");
    for (int stays = 0; stays < 2; stays++) {
        struct slotfeed_reader *reader = trainer_open(options);
        int writer = start_writing("abandoned", "");
        for (int user = 0; user < 60; user++)
            dprintf(writer, "1,%d\n", user);
        if (!stays)
            close(writer);
        for (int user = 0; user < 60; user += 3) {
            char rows[64];
            snprintf(rows, sizeof rows, "[1] [%d]; [1] [%d]; [1] [%d]", user, user + 1, user + 2);
            check_next(reader, rows);
            if (user % 2)
                continue;
            slotfeed_reader_close(reader);
            reader = trainer_open(options);
        }
        if (stays)
            close(writer);
        check_no_batch(reader, -ENODATA);
        slotfeed_reader_close(reader);
    }
}

static void a_bad_record_closes_the_stream_and_a_new_writer_starts_afresh(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "faulty");
    struct slotfeed_reader *reader = trainer_open(options);
    int writer = start_writing("faulty", "1,1\n");
    check_next(reader, "[1] [1]");
    dprintf(writer, "\n1,x\n");
    check_contains(check_no_batch(reader, -EBADMSG).message, "faulty:3: slot user");
    wait_until(write(writer, "\n", 1) < 0 && errno == EPIPE);
    close(writer);
    slotfeed_reader_close(reader);

    reader = trainer_open(options);
    close(start_writing("faulty", "0,2\n"));
    check_next(reader, "[0] [2]");
    slotfeed_reader_close(reader);
}

static void an_error_that_a_trainer_leaves_goes_to_the_next(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "faulty-later");
    struct slotfeed_reader *reader = trainer_open(options);
    close(start_writing("faulty-later", "1,1\n1,2\n1,3\n0,4\n0,5\n0,6\n1,x\n"));
    check_next(reader, "[1] [1]; [1] [2]; [1] [3]");
    slotfeed_reader_close(reader);

    reader = trainer_open(options);
    check_next(reader, "[0] [4]; [0] [5]; [0] [6]");
    check_contains(check_no_batch(reader, -EBADMSG).message, "faulty-later:7");
    slotfeed_reader_close(reader);
}

static void a_header_that_comes_again_is_no_record(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "joined"));
    int writer = start_writing("joined", "label,user\n1,1\nlabel,user\n0,2\n1,3\nlabel,");
    check_next(reader, "[1] [1]; [0] [2]; [1] [3]");
    dprintf(writer, "user\n1,4\n\xef\xbb\xbflabel,user\n1,5\n1,6\n1label,user\n");
    check_next(reader, "[1] [4]; [1] [5]; [1] [6]");
    check_contains(check_no_batch(reader, -EBADMSG).message, "joined:11: slot label");
    close(writer);
    slotfeed_reader_close(reader);
}

static void a_replaced_fifo_is_an_error_and_the_next_trainer_reads_it(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "replaced");
    struct slotfeed_reader *reader = trainer_open(options);
    assert_int_equal(mkfifo(scratch_path("new"), 0600), 0);
    assert_int_equal(rename(scratch_path("new"), scratch_path("replaced")), 0);
    check_contains(check_no_batch(reader, -ESTALE).message, "replaced has been deleted or");
    slotfeed_reader_close(reader);

    reader = trainer_open(options);
    close(start_writing("replaced", "\x1f\x8b\x08\n"));
    check_contains(check_no_batch(reader, -EBADMSG).message, "pipe_command = zcat");
    slotfeed_reader_close(reader);
}

static void a_command_filters_a_stream(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "piped"));
    close(start_writing("piped", "1,x\n0,1x\n"));
    check_next(reader, "[1] [7]; [0] [17]");
    check_no_batch(reader, -ENODATA);
    slotfeed_reader_close(reader);
}

static void a_fast_writer_loses_nothing(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "torrent"));
    struct table records = oracle_read(numbered);
    for (uint64_t number = 0; number < 2; number++) {
        int fifo = start_writing("torrent", "");
        pid_t writer =
            process_start((const char *[]){ "/bin/cat", numbered->files[0], NULL }, fifo, 2, NULL);
        close(fifo);
        struct epoch epoch = trainer_finish_epoch(reader, number, 0);
        check_same_rows(&epoch.table, &records);
        assert_int_equal(process_wait(writer, NULL), 0);
    }
    slotfeed_reader_close(reader);
}

static void check_refused(struct slotfeed_options options, const char *reason)
{
    struct slotfeed_error failure = trainer_first_failure(options);
    check_ended_with(&failure, -ESPIPE);
    check_contains(failure.message, reason);
}

static void what_needs_seeking_is_refused(void **state)
{
    const struct slotfeed_options options = trainer_options(*state, "refusing");
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_position position;
    slotfeed_reader_position(reader, &position);
    check_contains(trainer_first_failure(trainer_options(*state, "twin")).message, "one reader");
    slotfeed_reader_close(reader);

    struct slotfeed_options changed = options;
    changed.position = position.text;
    check_refused(changed, "cannot be resumed");
    changed = options;
    changed.world = 2;
    check_refused(changed, "cannot be sharded");
    changed = options;
    changed.shuffle = SLOTFEED_SHUFFLE_ON;
    check_refused(changed, "cannot be shuffled");
    struct slotfeed_description description;
    assert_int_equal(slotfeed_describe(&options, true, &description, NULL), -ESPIPE);
}

static void a_private_producer_reads_its_trainers_input(void **state)
{
    const char *ini = scratch_write("input.ini", "[pipeline.p]\nfiles = -\nslots = user:id\n");
    struct outcome outcome = process_run((const char *[]){
        "/bin/sh", "-c", "printf '4\\n5' | \"$0\" dump \"$1\"", slotfeed_command(), ini, NULL });
    check_contains(output_of(outcome), "\"values\":[4,5]");
    outcome =
        process_run((const char *[]){ "/bin/sh", "-c", "echo 4 | \"$0\" bench \"$1\" --epochs 2",
                                      slotfeed_command(), ini, NULL });
    check_failure(outcome, "standard input has ended");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_writer_makes_an_epoch_with_its_own_header),
        cmocka_unit_test(a_short_batch_comes_after_the_wait_but_never_half_a_line),
        cmocka_unit_test(the_next_trainer_goes_on_where_the_last_stopped),
        cmocka_unit_test(batches_that_a_trainer_leaves_go_to_the_next),
        cmocka_unit_test(a_bad_record_closes_the_stream_and_a_new_writer_starts_afresh),
        cmocka_unit_test(an_error_that_a_trainer_leaves_goes_to_the_next),
        cmocka_unit_test(a_header_that_comes_again_is_no_record),
        cmocka_unit_test(a_replaced_fifo_is_an_error_and_the_next_trainer_reads_it),
        cmocka_unit_test(a_command_filters_a_stream),
        cmocka_unit_test(a_fast_writer_loses_nothing),
        cmocka_unit_test(what_needs_seeking_is_refused),
        cmocka_unit_test(a_private_producer_reads_its_trainers_input),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
