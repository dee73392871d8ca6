/* A target that is an INI file starts a producer, which lives just as long as it is needed. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "tests/consumer/private_producers.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum { ROWS = 20000 };

static struct table records;

/* Never started: only its INI file is used. */
static int write_configuration(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    struct feed *feed = generate_numbered("numbered", ROWS);
    records = oracle_read(feed);
    service_add_feed(service, feed);
    service_write_ini(service);
    return 0;
}

static void readers_share_a_producer_that_ends_with_the_last(void **state)
{
    const struct service *service = *state;
    struct slotfeed_reader *first = trainer_open(private_options(service));
    struct slotfeed_reader *second = trainer_open(private_options(service));
    assert_true(private_producer_of(getpid()) > 0);
    check(access(service->socket, F_OK) != 0, "a private producer took the service's socket");
    trainer_check_rest(first, 0, &records);
    slotfeed_reader_close(first);

    trainer_check_rest(second, 0, &records);
    trainer_check_rest(second, 0, &records);
    slotfeed_reader_close(second);
    wait_until(private_producer_of(getpid()) == 0);
}

static void a_later_reader_gets_a_new_producer(void **state)
{
    for (int turn = 0; turn < 2; turn++) {
        struct table found = trainer_read(private_options(*state));
        check_same_rows(&found, &records);
        wait_until(private_producer_of(getpid()) == 0);
    }
}

static void the_producer_ends_when_its_trainer_is_killed(void **state)
{
    const struct service *service = *state;
    pid_t trainer = start_stuck_trainer(service->ini_path, NULL);
    pid_t producer = private_producer_of(trainer);
    assert_true(producer > 0);
    process_kill(trainer);
    wait_until(!is_private_producer(producer));
}

static void one_producer_serves_other_files_and_bare_settings(void **state)
{
    scratch_write("elsewhere/three", "1\n2\n3\n");
    const char *const settings[] = { "files=three", "format=delimited", "separator=comma",
                                     "header=no", "slots=n:int" };
    struct slotfeed_reader *first = trainer_open(private_options(*state));
    pid_t producer = private_producer_of(getpid());
    struct slotfeed_options options = private_options(*state);
    options.target = NULL;
    options.settings = settings;
    options.setting_count = COUNT_OF(settings);
    options.folder = scratch_path("elsewhere");
    struct slotfeed_reader *second = trainer_open(options);
    assert_int_equal(private_producer_of(getpid()), producer);
    struct epoch epoch = trainer_finish_epoch(second, 0, 0);
    check_describes_as(&epoch.table, "[1]; [2]; [3]");
    trainer_check_rest(first, 0, &records);
    slotfeed_reader_close(first);
    slotfeed_reader_close(second);
}

static void retaining_keeps_the_producer_between_readers(void **state)
{
    slotfeed_producer_retain();
    trainer_read(private_options(*state));
    pid_t producer = private_producer_of(getpid());
    assert_true(producer > 0);
    trainer_read(private_options(*state));
    assert_int_equal(private_producer_of(getpid()), producer);
    slotfeed_producer_release();
    assert_int_equal(private_producer_of(getpid()), 0);
}

static long peak_kib_after_reading(struct slotfeed_options options, uint64_t rows)
{
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *batch;
    while (slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, NULL) == 0) {
        rows -= slotfeed_batch_info(batch)->rows;
        slotfeed_batch_release(batch, NULL, NULL);
    }
    assert_int_equal(rows, 0);
    long peak = number_in_status(private_producer_of(getpid()), "\nVmHWM:");
    slotfeed_reader_close(reader);
    return peak;
}

static void blocks_of_a_lone_epoch_are_kept_only_if_retained(void **state)
{
    enum { SHORT_ROWS = 24 << 20, BLOCKS_KIB = SHORT_ROWS / 1024 * 8 };
    FILE *file = fopen(scratch_path("ones"), "we");
    for (int i = 0; i < SHORT_ROWS; i++)
        fputs("1\n", file);
    assert_return_code(fclose(file), errno);
    struct slotfeed_options options = private_options(*state);
    options.target = scratch_write("ones.ini", "[service]\nthreads = 2\nmemory = 512MiB\n"
                                               "[pipeline.ones]\nfiles = ones\nheader = no\n"
                                               "format = delimited\nseparator = comma\n"
                                               "slots = n:int\nbatch_size = 65536\n");
    options.device = SLOTFEED_DEVICE_CPU;
    options.epochs = 1;
    long alone = peak_kib_after_reading(options, SHORT_ROWS);
    slotfeed_producer_retain();
    long retained = peak_kib_after_reading(options, SHORT_ROWS);
    slotfeed_producer_release();
    check(alone + BLOCKS_KIB / 4 < retained, "peaks of %ld and %ld KiB", alone, retained);
}

static void paths_are_resolved_once(void **state)
{
    const struct service *service = *state;
    struct slotfeed_options options = private_options(service);
    options.target = basename(service->ini_path);
    options.batch_size = 4;
    assert_return_code(chdir(scratch_folder()), errno);
    struct slotfeed_reader *reader = trainer_open(options);
    assert_return_code(chdir("/"), errno);
    assert_return_code(kill(private_producer_of(getpid()), SIGKILL), errno);
    trainer_check_rest(reader, 0, &records);
    slotfeed_reader_close(reader);
}

/* In a child, so it reports and does not check. */
static bool child_behaves(struct slotfeed_options options, struct slotfeed_reader *inherited,
                          struct slotfeed_batch *held)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    bool is_refused =
        slotfeed_reader_next(inherited, 0, &batch, &err) == -ECHILD && strstr(err.message, "fork");
    slotfeed_batch_release(held, NULL, NULL);
    slotfeed_reader_stop(inherited);
    slotfeed_reader_close(inherited);
    slotfeed_producer_release();

    struct slotfeed_reader *own;
    bool has_own = slotfeed_reader_open(&options, &own, NULL) == 0 &&
                   slotfeed_reader_next(own, PATIENCE_MILLISECONDS, &batch, NULL) == 0 &&
                   private_producer_of(getpid()) > 0;
    slotfeed_reader_close(own);
    return is_refused && has_own;
}

static void a_forked_child_disturbs_nothing_and_has_its_own_producer(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.batch_size = 4;
    options.reconnect_ms = -1;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(reader);
    pid_t child = fork();
    if (child == 0)
        _exit(!child_behaves(options, reader, held));
    assert_int_equal(process_wait(child, NULL), 0);
    trainer_check_rest(reader, 1, &records);
    check_batch(reader, held, &records);
    slotfeed_reader_close(reader);
}

static void a_forked_child_keeps_no_producer_alive(void **state)
{
    enum { SECONDS_BEFORE_IT_IS_KILLED = 10 };
    struct slotfeed_reader *reader = trainer_open(private_options(*state));
    pid_t child = fork();
    if (child == 0)
        _exit((int)sleep(PATIENCE_SECONDS));
    double start = sf_now();
    slotfeed_reader_close(reader);
    assert_true(sf_now() - start < SECONDS_BEFORE_IT_IS_KILLED);
    assert_int_equal(private_producer_of(getpid()), 0);
    process_kill(child);
}

static const char *write_script(const char *name, const char *line)
{
    const char *path = scratch_write(name, "#!/bin/sh\n%s\n", line);
    assert_return_code(chmod(path, S_IRWXU), errno);
    return path;
}

static void a_producer_that_always_dies_is_given_up(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.producer = write_script("dies", "exit 1");
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EPIPE);
    check_contains(err.message, "5 times");
}

static bool count_down(void *calls_left)
{
    return --*(int *)calls_left > 0;
}

static void a_long_attach_can_be_interrupted(void **state)
{
    int calls_left = 3;
    struct slotfeed_options options = private_options(*state);
    options.keep_waiting = count_down;
    options.context = &calls_left;
    options.producer = write_script("silent", "exec sleep 2");
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINTR);
    assert_int_equal(calls_left, 0);
}

static void a_refused_reader_leaves_no_producer(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.pipeline = "unheard_of";
    struct slotfeed_error err = trainer_first_failure(options);
    check_contains(err.message, options.pipeline);
    wait_until(private_producer_of(getpid()) == 0);
}

static void a_fault_in_the_configuration_reaches_the_trainer(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.target = scratch_write("faulty.ini", "[service]\nthraeds = 2\n[pipeline.p]\n");
    struct slotfeed_error err = trainer_first_failure(options);
    check_contains(err.message, "faulty.ini:2: ");
    check_contains(err.message, "thraeds");
}

static void a_producer_that_cannot_be_run_is_named(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.producer = scratch_path("absent");
    struct slotfeed_error err = trainer_first_failure(options);
    check_contains(err.message, options.producer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_share_a_producer_that_ends_with_the_last),
        cmocka_unit_test(a_later_reader_gets_a_new_producer),
        cmocka_unit_test(the_producer_ends_when_its_trainer_is_killed),
        cmocka_unit_test(one_producer_serves_other_files_and_bare_settings),
        cmocka_unit_test(retaining_keeps_the_producer_between_readers),
        cmocka_unit_test(blocks_of_a_lone_epoch_are_kept_only_if_retained),
        cmocka_unit_test(paths_are_resolved_once),
        cmocka_unit_test(a_forked_child_disturbs_nothing_and_has_its_own_producer),
        cmocka_unit_test(a_forked_child_keeps_no_producer_alive),
        cmocka_unit_test(a_producer_that_always_dies_is_given_up),
        cmocka_unit_test(a_long_attach_can_be_interrupted),
        cmocka_unit_test(a_refused_reader_leaves_no_producer),
        cmocka_unit_test(a_fault_in_the_configuration_reaches_the_trainer),
        cmocka_unit_test(a_producer_that_cannot_be_run_is_named),
    };
    return cmocka_run_group_tests(tests, write_configuration, NULL);
}
