/* Many trainers at once, many after one another, and none. */
#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tests/support/backend.h"
#include "tests/support/menu.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"
#include "tests/support/soak.h"

enum { CROWD = 64, VISITORS = 4, WARMING_VISITS = 200 };

static int start_service(void **state)
{
    menu_prepare();
    *state = menu_service("memory = 128MiB");
    service_start(*state);
    return 0;
}

static size_t count_matches(const char *pattern)
{
    glob_t found = { 0 };
    glob(pattern, GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* The sum over the lines that have this label, in a file such as /proc/PID/status. */
static uint64_t sum_of(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    uint64_t sum = 0;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strstr(line, label))
            sum += strtoull(strchr(line, ':') + 1, NULL, 10);
    if (file)
        fclose(file);
    return sum;
}

struct holdings {
    size_t descriptors;
    size_t threads;
    uint64_t resident_kib;
};

static struct holdings holdings_now(const struct service *service)
{
    const char *status = scratch_format("/proc/%d/status", service->producer);
    return (struct holdings){ count_matches(scratch_format("/proc/%d/fd/*", service->producer)),
                              count_matches(scratch_format("/proc/%d/task/*", service->producer)),
                              sum_of(status, "VmRSS:") };
}

/* Of all threads but the CUDA driver's, which submit nothing of their own. */
static uint64_t wakeups_of(pid_t pid)
{
    glob_t tasks = { 0 };
    uint64_t wakeups = 0;
    glob(scratch_format("/proc/%d/task/*", pid), 0, NULL, &tasks);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char name[16] = "";
        FILE *file = fopen(scratch_format("%s/comm", tasks.gl_pathv[i]), "re");
        if (file && fgets(name, sizeof name, file) && strncmp(name, "cuda", strlen("cuda")) != 0)
            wakeups += sum_of(scratch_format("%s/status", tasks.gl_pathv[i]), "ctxt_switches:");
        if (file)
            fclose(file);
    }
    globfree(&tasks);
    return wakeups;
}

static bool sleeps_through(pid_t pid, double seconds)
{
    uint64_t before = wakeups_of(pid);
    usleep((useconds_t)(seconds * 1e6));
    return wakeups_of(pid) == before;
}

/* Every trainer has a socket there, which goes last. The listener is one too. */
static size_t count_sockets(const struct service *service)
{
    glob_t found = { 0 };
    size_t count = 0;
    glob(scratch_format("/proc/%d/fd/*", service->producer), GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[sizeof "socket"] = "";
        count += readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 strcmp(target, "socket") == 0;
    }
    globfree(&found);
    return count;
}

struct worker {
    pthread_t thread;
    const char *socket;
    unsigned number;
    unsigned visits;
    pthread_barrier_t *all_attached;
    struct slotfeed_error err;
    bool is_content;
};

static void run_workers(struct worker model, unsigned count, void *(*work)(void *))
{
    struct worker *workers = scratch_allocate(count * sizeof *workers);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = model;
        workers[i].number = i;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    for (unsigned i = 0; i < count; i++)
        check(workers[i].is_content, "trainer %u: %s", i, workers[i].err.message);
}

static void *read_in_crowd(void *argument)
{
    struct worker *worker = argument;
    const struct dish *dish = menu_dish(worker->number);
    struct slotfeed_options options = dish_options(dish, worker->socket);
    struct slotfeed_reader *reader;
    slotfeed_reader_open(&options, &reader, &worker->err);
    pthread_barrier_wait(worker->all_attached);
    worker->is_content = reader && dish_read(dish, reader, 0, dish->batches, &worker->err);
    slotfeed_reader_close(reader);
    return NULL;
}

static void a_crowd_of_trainers_all_get_their_batches(void **state)
{
    struct service *service = menu_service("memory = 2GiB");
    service_start(service);
    pthread_barrier_t all_attached;
    pthread_barrier_init(&all_attached, NULL, CROWD);
    run_workers((struct worker){ .socket = service->socket, .all_attached = &all_attached }, CROWD,
                read_in_crowd);
    pthread_barrier_destroy(&all_attached);
    service_stop(service);
}

/* Some leave at once, and some with a batch in hand. */
static void *visit(void *argument)
{
    struct worker *worker = argument;
    worker->is_content = true;
    for (unsigned i = 0; worker->is_content && i < worker->visits; i++) {
        const struct dish *dish = menu_dish(worker->number + i);
        struct slotfeed_options options = dish_options(dish, worker->socket);
        struct slotfeed_reader *reader;
        size_t taken = i % 3;
        worker->is_content = slotfeed_reader_open(&options, &reader, &worker->err) == 0 &&
                             dish_read(dish, reader, 0, taken / 2, &worker->err) &&
                             (!taken || dish_take(dish, reader, taken / 2, &worker->err));
        slotfeed_reader_close(reader);
    }
    return NULL;
}

static struct holdings holdings_after(const struct service *service, unsigned visits,
                                      size_t own_sockets)
{
    run_workers((struct worker){ .socket = service->socket, .visits = visits / VISITORS }, VISITORS,
                visit);
    wait_until(count_sockets(service) <= own_sockets);
    return holdings_now(service);
}

static void visits_leave_nothing_behind(void **state)
{
    /* A slab may be in use or not, and the allocator's heaps take a while to reach their size. */
    enum { SLACK_KIB = 10 << 10 };
    const struct service *service = *state;
    unsigned visits = random_rounds(is_soaking() ? 10000 : 300);

    for (size_t i = 0; i < MENU_DISHES; i++)
        menu_check(service, menu_dish(i));
    wait_until(sleeps_through(service->producer, 0.1));
    size_t own_sockets = count_sockets(service);
    struct holdings before = holdings_after(service, WARMING_VISITS, own_sockets);
    size_t own_descriptors = count_matches("/proc/self/fd/*");
    struct holdings after = holdings_after(service, visits, own_sockets);
    print_message(
        "%u visits: descriptors %zu to %zu, threads %zu to %zu, resident KiB %zu to %zu\n", visits,
        before.descriptors, after.descriptors, before.threads, after.threads,
        (size_t)before.resident_kib, (size_t)after.resident_kib);
    wait_until(holdings_now(service).descriptors <= before.descriptors &&
               holdings_now(service).threads <= before.threads);
    assert_in_range(count_matches("/proc/self/fd/*"), 1, own_descriptors);
#ifndef __SANITIZE_ADDRESS__ /* which keeps what is freed, and finds leaks itself */
    assert_in_range(after.resident_kib, 1, before.resident_kib + SLACK_KIB);
#endif
}

static double processor_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec time = { 0 };
    check(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0,
          "cannot tell the service's processor time");
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A thread that never wakes can submit nothing to the device. */
static void check_idle(const struct service *service, const char *situation)
{
    wait_until(sleeps_through(service->producer, 0.3));
    if (!is_soaking())
        return;
    const double seconds = 10;
    double before = processor_seconds(service->producer);
    assert_true(sleeps_through(service->producer, seconds));
    double percent = 100 * (processor_seconds(service->producer) - before) / seconds;
    print_message("idle %s: %.4f%% of a core\n", situation, percent);
    assert_true(percent < 0.1);
}

static void an_idle_service_sleeps(void **state)
{
    const struct service *service = *state;
    if (wakeups_of(service->producer) == 0 && !is_soaking())
        skip(); /* some sandboxes keep no count */
    if (wakeups_of(service->producer) == 0)
        print_message("this system counts no wake-ups, so only processor time is judged\n");
    check_idle(service, "without trainers");

    struct slotfeed_reader *readers[MENU_DISHES];
    for (size_t i = 0; i < MENU_DISHES; i++) {
        struct slotfeed_options options = dish_options(menu_dish(i), service->socket);
        options.epochs = 0;
        readers[i] = trainer_open(options);
        trainer_take(readers[i]);
    }
    check_idle(service, "with trainers that have paused");
    for (size_t i = 0; i < MENU_DISHES; i++)
        slotfeed_reader_close(readers[i]);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_of_trainers_all_get_their_batches),
        cmocka_unit_test(visits_leave_nothing_behind),
        cmocka_unit_test(an_idle_service_sleeps),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
