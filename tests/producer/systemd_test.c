/* The real command, with this program in systemd's place. */
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum { PINGS = 5, MOST_THREADS = 256, RIVALS = 6 };

static struct sockaddr_un manager_address = { .sun_family = AF_UNIX };
static int manager;
static int inbox[2]; /* what it has received */

static bool pass_environment(void)
{
    struct stat log;
    char stream[48];
    fstat(STDERR_FILENO, &log);
    snprintf(stream, sizeof(stream), "%ju:%ju", (uintmax_t)log.st_dev, (uintmax_t)log.st_ino);
    return setenv("NOTIFY_SOCKET", manager_address.sun_path, 1) == 0 &&
           setenv("WATCHDOG_USEC", "400000", 1) == 0 && setenv("JOURNAL_STREAM", stream, 1) == 0;
}

/* As systemd does, always takes messages: a service would wait behind ten that are unread. */
static void *take_messages(void *unused)
{
    char message[4096];
    for (ssize_t bytes; (bytes = recv(manager, message, sizeof(message), 0)) >= 0;)
        send(inbox[1], message, (size_t)bytes, message[0] == 'W' ? MSG_DONTWAIT : 0);
    return NULL;
}

/* NULL if there is none within that time. */
static const char *receive(int milliseconds)
{
    static char message[4096];
    if (poll(&(struct pollfd){ .fd = inbox[0], .events = POLLIN }, 1, milliseconds) <= 0)
        return NULL;
    ssize_t bytes = recv(inbox[0], message, sizeof(message) - 1, 0);
    message[bytes > 0 ? bytes : 0] = '\0';
    return message;
}

static const char *next_news(void)
{
    const char *message;
    do
        check((message = receive(PATIENCE_MILLISECONDS)), "the service has fallen silent");
    while (strcmp(message, "WATCHDOG=1") == 0);
    return message;
}

static void check_pings_go_on(void)
{
    while (receive(0))
        continue;
    for (int i = 0; i < PINGS; i++) {
        const char *message = receive(PATIENCE_MILLISECONDS);
        check(message && strcmp(message, "WATCHDOG=1") == 0, "no ping came");
    }
}

static bool has_logged(const struct service *service, const char *text)
{
    return strstr(scratch_read(service->log_path, NULL), text);
}

static int start_service(void **state)
{
    snprintf(manager_address.sun_path, sizeof(manager_address.sun_path), "%s",
             scratch_path("notify"));
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(manager, (struct sockaddr *)&manager_address, sizeof(manager_address)),
                       errno);
    pthread_t taker;
    assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, inbox), errno);
    assert_int_equal(pthread_create(&taker, NULL, take_messages, NULL) || pthread_detach(taker), 0);
    struct service *service = *state = service_create("threads = 2\nmemory = 512MiB");
    service_add_feed(service, generate_numbered("plain", 100000));
    service_add(service, "slow", "files = %s\nslots = n:int\nshuffle = yes\npipe_command = %s",
                scratch_write("slow.txt", "1\n2\n"),
                "'touch began; until test -e gate; do sleep 0.05; done; cat'");
    service->prepare = pass_environment;
    service_start(service);
    return 0;
}

static void ready_comes_first_and_means_attachable(void **state)
{
    const struct service *service = *state;
    assert_string_equal(receive(PATIENCE_MILLISECONDS),
                        scratch_format("READY=1\nSTATUS=Serving on %s", service->socket));
    slotfeed_reader_close(trainer_open(trainer_options(service, "plain")));
    assert_true(has_logged(service, "<6>serving on "));
}

static void pings_go_on_under_backpressure(void **state)
{
    const struct service *service = *state;
    pid_t stuck = start_stuck_trainer(service->socket, "plain");
    check_pings_go_on();
    process_kill(stuck);
}

static void pings_go_on_during_a_long_load(void **state)
{
    const struct service *service = *state;
    int out = open_for_output(scratch_path("slow.out"));
    pid_t trainer =
        process_start((const char *[]){ slotfeed_command(), "dump", service->socket, "slow", NULL },
                      out, out, NULL);
    close(out);
    wait_until(access(scratch_path("began"), F_OK) == 0);
    check_pings_go_on();
    assert_false(process_has_ended(trainer));
    scratch_write("gate", "\n");
    assert_int_equal(process_wait(trainer, NULL), 0);
}

/* Stops all threads but the first, which does the pinging. Returns how many. */
static size_t freeze_workers(pid_t pid, pid_t *threads)
{
    size_t count = 0;
    DIR *tasks = opendir(scratch_format("/proc/%d/task", (int)pid));
    for (const struct dirent *task; tasks && count < MOST_THREADS && (task = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        if (thread > 0 && thread != pid && ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0 &&
            ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0 &&
            waitpid(thread, NULL, __WALL) == thread)
            threads[count++] = thread;
    }
    if (tasks)
        closedir(tasks);
    return count;
}

static void pings_stop_while_an_engine_is_stuck(void **state)
{
    const struct service *service = *state;
    pid_t threads[MOST_THREADS];
    size_t count = freeze_workers(service->producer, threads);
    if (count == 0) {
        print_message("this system does not allow ptrace\n");
        skip();
    }
    wait_until(!receive(500));
    const char *message = receive(500);
    for (size_t i = 0; i < count; i++)
        ptrace(PTRACE_DETACH, threads[i], NULL, NULL);
    assert_null(message);
    assert_true(has_logged(service, "<4>a device is stuck"));
    check_pings_go_on();
}

static void a_reload_is_announced_with_its_outcome(void **state)
{
    const struct service *service = *state;
    scratch_write(basename(service->ini_path), "[service]\nsockit = x\n[pipeline.p]\n");
    kill(service->producer, SIGHUP);
    check_contains(next_news(), "RELOADING=1");
    const char *outcome = next_news();
    check_contains(outcome, "READY=1\nSTATUS=Serving, but the last reload failed");
    check_contains(outcome, "sockit");
    assert_true(has_logged(service, "<3>cannot reload"));

    service_write_ini(service);
    kill(service->producer, SIGHUP);
    check_contains(next_news(), "RELOADING=1");
    check_contains(next_news(), "READY=1\nSTATUS=Serving on");
}

static void a_trainers_failure_is_a_warning(void **state)
{
    assert_int_equal(trainer_first_failure(trainer_options(*state, "unheard_of")).code, -ENOENT);
    wait_until(has_logged(*state, scratch_format("<4>trainer %d of user %u refused: no pipeline",
                                                 getpid(), geteuid())));
}

static void stopping_is_announced_and_waits_for_held_batches(void **state)
{
    struct service *service = *state;
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, "plain"));
    trainer_take(reader);
    service_terminate(service);
    check_contains(next_news(), "STOPPING=1");
    assert_false(process_has_ended(service->child));
    slotfeed_reader_close(reader);
    service_await_end(service);
}

static void a_private_producer_tells_its_trainers_manager_nothing(void **state)
{
    const struct service *service = *state;
    int out = open_for_output(scratch_path("private.out"));
    const char *dump[] = { slotfeed_command(), "dump", service->ini_path, "slow", NULL };
    assert_int_equal(process_wait(process_start(dump, out, out, pass_environment), NULL), 0);
    close(out);
    assert_null(receive(100));
}

static size_t count_running(const pid_t *processes)
{
    size_t count = 0;
    for (size_t i = 0; i < RIVALS; i++)
        count += !process_has_ended(processes[i]);
    return count;
}

static void one_of_many_that_start_at_once_gets_a_stale_socket(void **state)
{
    struct service *service = service_create("threads = 1\nmemory = 64MiB");
    service_add(service, "p", "files = slow.txt\nslots = n:int");
    service_start(service);
    service_kill(service);
    pid_t rivals[RIVALS];
    int log = open_for_output(scratch_path("rivals.log"));
    const char *serve[] = { slotfeed_command(), "serve", service->ini_path, NULL };
    for (size_t i = 0; i < RIVALS; i++)
        rivals[i] = process_start(serve, log, log, pass_environment);
    close(log);
    check_contains(next_news(), "READY=1");
    wait_until(count_running(rivals) <= 1);
    assert_int_equal(count_running(rivals), 1);
    assert_int_equal(trainer_read(trainer_options(service, NULL)).rows, 2);
    check_contains(scratch_read(scratch_path("rivals.log"), NULL), "<3>another service is");
    assert_int_not_equal(access(scratch_format("%s.lock", service->socket), F_OK), 0);
    for (size_t i = 0; i < RIVALS; i++) {
        kill(rivals[i], SIGTERM);
        process_wait(rivals[i], NULL);
    }
}

static void a_service_leaves_its_successors_socket_alone(void **state)
{
    struct service *first = service_create("threads = 1\nmemory = 64MiB");
    service_add(first, "p", "files = slow.txt\nslots = n:int");
    service_start(first);
    assert_int_equal(unlink(first->socket), 0);
    struct service second = *first;
    service_start(&second);
    service_terminate(first);
    assert_int_equal(process_wait(first->child, NULL), 0);
    assert_int_equal(trainer_read(trainer_options(&second, NULL)).rows, 2);
    service_stop(&second);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ready_comes_first_and_means_attachable),
        cmocka_unit_test(pings_go_on_under_backpressure),
        cmocka_unit_test(pings_go_on_during_a_long_load),
        cmocka_unit_test(pings_stop_while_an_engine_is_stuck),
        cmocka_unit_test(a_reload_is_announced_with_its_outcome),
        cmocka_unit_test(a_trainers_failure_is_a_warning),
        cmocka_unit_test(stopping_is_announced_and_waits_for_held_batches),
        cmocka_unit_test(a_private_producer_tells_its_trainers_manager_nothing),
        cmocka_unit_test(one_of_many_that_start_at_once_gets_a_stale_socket),
        cmocka_unit_test(a_service_leaves_its_successors_socket_alone),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
