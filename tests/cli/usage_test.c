/* Mistakes on the command line are named on standard error, and nothing else is printed. */
#include "tests/support/example.h"
#include "tests/support/scratch.h"

static int write_configuration(void **state)
{
    struct service *service = service_create("threads = 2");
    scratch_write("data", "1\n");
    service_add(service, "only", "files = data\n" CSV_OF("a:id"));
    *state = (void *)service_write_ini(service);
    return 0;
}

static void check_refused(struct outcome outcome, const char *reason)
{
    check_failure(outcome, reason);
    assert_string_equal(outcome.out, "");
}

static void help_lists_the_commands(void **state)
{
    const char *help = output_of(run_slotfeed("--help"));
    check_contains(help, "init");
    check_contains(help, "check");
    check_contains(help, "serve");
    check_contains(help, "dump");
    check_contains(help, "bench");
}

static void unknown_and_missing_words(void **state)
{
    check_refused(run_slotfeed(NULL), "--help");
    check_refused(run_slotfeed("unheard_of"), "unheard_of");
    check_refused(run_slotfeed("serve"), "CONF");
    check_refused(run_slotfeed("dump"), "TARGET");
    check_refused(run_slotfeed("init"), "FILE");
    check_refused(run_slotfeed("check"), "CONF");
    check_refused(run_slotfeed("check", *state, "unheard_of"), "unheard_of");
    check_refused(run_slotfeed("dump", *state, "unheard_of"), "unheard_of");
    check_refused(run_slotfeed("dump", *state, "--unheard-of"), "--unheard-of");
    check_refused(run_slotfeed("dump", *state, "--skip"), "--skip");
}

static void numbers_are_never_guessed(void **state)
{
    check_refused(run_slotfeed("dump", *state, "--epoch", "1x"), "--epoch");
    check_refused(run_slotfeed("dump", *state, "--skip", "-1"), "--skip");
    check_refused(run_slotfeed("dump", *state, "--batches", "18446744073709551616"), "--batches");
    check_refused(run_slotfeed("dump", *state, "--rank", "2", "--world", "2"), "--rank");
    check_refused(run_slotfeed("dump", *state, "--world", "0"), "--world");
    check_refused(run_slotfeed("dump", *state, "--reconnect", "0.5"), "--reconnect");
    check_refused(run_slotfeed("bench", *state, "--trainers", "0"), "--trainers");
}

static void targets_that_cannot_be_used(void **state)
{
    const char *absent = scratch_path("absent.ini");
    const char *faulty = scratch_write("faulty.ini", "[service]\n\nthreads = many\n[pipeline.p]\n");
    static const char *const commands[] = { "serve", "dump", "bench", "check" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        check_refused(run_slotfeed(commands[i], absent), absent);
        check_refused(run_slotfeed(commands[i], faulty), "faulty.ini:3: ");
    }
}

static void output_that_cannot_be_written_is_a_failure(void **state)
{
    check_refused(process_run((const char *[]){ "/bin/sh", "-c", "\"$0\" dump \"$1\" >/dev/full",
                                                slotfeed_command(), *state, NULL }),
                  "No space left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_lists_the_commands),
        cmocka_unit_test(unknown_and_missing_words),
        cmocka_unit_test(numbers_are_never_guessed),
        cmocka_unit_test(targets_that_cannot_be_used),
        cmocka_unit_test(output_that_cannot_be_written_is_a_failure),
    };
    return cmocka_run_group_tests(tests, write_configuration, NULL);
}
