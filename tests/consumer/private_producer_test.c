/* A target that is an INI file starts a producer, which lives just as long as it is needed. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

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

static struct slotfeed_options private_options(const struct service *service)
{
    struct slotfeed_options options = trainer_options(service, NULL);
    options.target = service->ini_path;
    options.producer = slotfeed_command();
    return options;
}

static bool command_line_has(const char *path, const char *argument)
{
    char line[8192];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    size_t size = fread(line, 1, sizeof(line), file);
    fclose(file);
    return memmem(line, size, argument, strlen(argument)) != NULL;
}

static size_t processes_using(const struct service *service)
{
    glob_t paths;
    assert_int_equal(glob("/proc/[0-9]*/cmdline", 0, NULL, &paths), 0);
    size_t count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++)
        count += command_line_has(paths.gl_pathv[i], service->ini_path);
    globfree(&paths);
    return count;
}

static void readers_share_a_producer_that_ends_with_the_last(void **state)
{
    const struct service *service = *state;
    struct slotfeed_reader *first = trainer_open(private_options(service));
    struct slotfeed_reader *second = trainer_open(private_options(service));
    assert_int_equal(processes_using(service), 1);
    check(access(service->socket, F_OK) != 0, "a private producer took the service's socket");
    trainer_check_rest(first, 0, &records);
    slotfeed_reader_close(first);

    trainer_check_rest(second, 0, &records);
    trainer_check_rest(second, 0, &records);
    slotfeed_reader_close(second);
    wait_until(processes_using(service) == 0);
}

static void a_later_reader_gets_a_new_producer(void **state)
{
    for (int turn = 0; turn < 2; turn++) {
        struct table found = trainer_read(private_options(*state));
        check_same_rows(&found, &records);
        wait_until(processes_using(*state) == 0);
    }
}

static void the_producer_ends_when_its_trainer_is_killed(void **state)
{
    const struct service *service = *state;
    pid_t trainer = start_stuck_trainer(service->ini_path, NULL);
    assert_int_equal(processes_using(service), 2);
    process_kill(trainer);
    wait_until(processes_using(service) == 0);
}

static void a_refused_reader_leaves_no_producer(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.pipeline = "unheard_of";
    struct slotfeed_error err = trainer_first_failure(options);
    check_contains(err.message, options.pipeline);
    wait_until(processes_using(*state) == 0);
}

static void a_fault_in_the_configuration_reaches_the_trainer(void **state)
{
    struct slotfeed_options options = private_options(*state);
    options.target = scratch_write("faulty.ini", "[service]\nthraeds = 2\n");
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
        cmocka_unit_test(a_refused_reader_leaves_no_producer),
        cmocka_unit_test(a_fault_in_the_configuration_reaches_the_trainer),
        cmocka_unit_test(a_producer_that_cannot_be_run_is_named),
    };
    return cmocka_run_group_tests(tests, write_configuration, NULL);
}
