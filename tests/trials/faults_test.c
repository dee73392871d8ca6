/* Files, disks and memory that fail in mid-epoch give an error or the right epoch, and no other. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/sizes.h"
#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/menu.h"
#include "tests/support/namespaces.h"
#include "tests/support/packing.h"
#include "tests/support/scratch.h"
#include "tests/support/soak.h"

/* Far more than a service with SMALL_MEMORY reads ahead. The numbers keep their width. */
enum { ROWS = 250000, FIRST_NUMBER = 1000000, OTHER_NUMBER = 2000000, BATCH_SIZE = 1000 };
#define SMALL_MEMORY (backend_is_cuda() ? "memory = 32MiB" : "memory = 8MiB")

enum form { PLAIN, SHUFFLED, GZIP, ZSTD, FORMS };
enum harm { TRUNCATE, OVERWRITE, REPLACE, DELETE, HARMS };

static struct feed *originals[FORMS], *others[FORMS];

static void write_forms(struct feed **forms, const char *name, size_t first)
{
    struct feed *feed = feed_create(name, MULTISLOT);
    feed_add_slot(feed, SLOT_INT);
    feed_add_slot(feed, SLOT_ID);
    generate_numbered_file(feed, first, ROWS);
    feed->batch_size = BATCH_SIZE;
    forms[PLAIN] = feed;
    forms[GZIP] = packed_copy(feed, scratch_format("%s-gzip", name), append_gzip, 0);
    forms[ZSTD] = packed_copy(feed, scratch_format("%s-zstd", name), append_zstd, 0);
    forms[SHUFFLED] = feed_copy(feed, scratch_format("%s-shuffled", name));
    forms[SHUFFLED]->shuffle = true;
    forms[SHUFFLED]->shuffle_window = 4;
}

static int write_files(void **state)
{
    menu_prepare();
    write_forms(originals, "original", FIRST_NUMBER);
    write_forms(others, "other", OTHER_NUMBER);
    return 0;
}

static const char *copy_file(const char *from, const char *name)
{
    size_t size;
    const char *bytes = scratch_read(from, &size);
    return scratch_write_bytes(name, bytes, size);
}

static void do_harm(struct random *random, enum harm harm, const char *path, const char *other)
{
    size_t size;
    const char *bytes = scratch_read(other, &size);
    if (harm == TRUNCATE)
        assert_return_code(truncate(path, (off_t)random_below(random, size / 10 * 9)), errno);
    if (harm == REPLACE)
        assert_return_code(rename(copy_file(other, "replacement"), path), errno);
    if (harm == DELETE)
        assert_return_code(unlink(path), errno);
    if (harm != OVERWRITE)
        return;
    int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(file, bytes, size), size);
    close(file);
}

/* Returns whether the harm ended the epoch. */
static bool harm_in_mid_epoch(const struct service *service, unsigned round,
                              const struct table *expected)
{
    struct random random = random_for_case(round);
    enum form form = round % FORMS;
    enum harm harm = round / FORMS % HARMS;
    describe_case("round %u: form %d, harm %d", round, form, harm);
    const char *path = copy_file(originals[form]->files[0], scratch_format("victim-%d", form));
    struct timespec long_ago[] = { { .tv_sec = round }, { .tv_sec = round } };
    assert_return_code(utimensat(AT_FDCWD, path, long_ago, 0), errno);

    struct slotfeed_reader *reader = trainer_open(trainer_options(service, originals[form]->name));
    size_t taken = random_size(&random, ROWS / BATCH_SIZE / 2) - 1;
    trainer_check_next(reader, taken, &expected[form]);
    do_harm(&random, harm, path, others[form]->files[0]);
    struct epoch rest = trainer_finish_epoch(reader, 0, taken);
    slotfeed_reader_close(reader);
    check_run_of(&rest.table, &expected[form], taken * BATCH_SIZE);
    if (rest.end.code == -ENODATA)
        assert_int_equal(taken * BATCH_SIZE + rest.table.rows, ROWS);
    else
        check_contains(rest.end.message, path);
    return rest.end.code != -ENODATA;
}

static void a_file_that_is_harmed_ends_the_epoch_or_is_read_as_it_was(void **state)
{
    struct service *service = menu_service(SMALL_MEMORY);
    struct table expected[FORMS];
    for (size_t form = 0; form < FORMS; form++) {
        struct feed *victim = feed_copy(originals[form], originals[form]->name);
        victim->files[0] = copy_file(victim->files[0], scratch_format("victim-%zu", form));
        service_add_feed(service, victim);
    }
    service_start(service);
    for (size_t form = 0; form < FORMS; form++)
        expected[form] = trainer_read(trainer_options(service, originals[form]->name));

    unsigned rounds = random_rounds(trial_rounds(1, 20, 2) * FORMS * HARMS);
    unsigned ended = 0;
    for (unsigned round = 0; round < rounds; round++) {
        const void *mark = scratch_mark();
        ended += harm_in_mid_epoch(service, round, expected);
        scratch_rewind(mark);
    }
    print_message("of %u harmed epochs, %u ended with an error and the rest were whole\n", rounds,
                  ended);
    assert_true(ended > 0);
    menu_check(service, menu_dish(0));
    service_stop(service);
}

static void a_file_cut_short_under_its_command_is_an_error(void **state)
{
    struct service *service = service_create("threads = 2");
    const char *path = scratch_write("filtered.csv", "1\n2\n3\n");
    /* The command has the file open, but reads it only once the test has cut it. */
    scratch_write("slow.sh", "touch begun; until [ -e cut ]; do sleep 0.01; done; cat\n");
    service_add(service, "filtered",
                "files = filtered.csv\nslots = a:id\npipe_command = sh slow.sh");
    service_start(service);
    const char *log = scratch_path("dump.log");
    int output = open_for_output(log);
    pid_t trainer =
        process_start((const char *[]){ slotfeed_command(), "dump", service->socket, NULL }, output,
                      output, NULL);
    close(output);
    wait_until(access(scratch_path("begun"), F_OK) == 0);
    assert_return_code(truncate(path, 2), errno);
    scratch_write("cut", "\n");
    assert_int_equal(process_wait(trainer, NULL), 1);
    check_contains(scratch_read(log, NULL), "filtered.csv changed while it was being read");
    service_stop(service);
}

enum { BAD_SECTOR_AT = 5000000 };

/* Every pread that covers that offset fails as on a failing disk. Only one file is so long. */
static bool spoil_a_sector(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pread64, 0, 7),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, BAD_SECTOR_AT, 5, 0),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, BAD_SECTOR_AT, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { .len = COUNT_OF(steps), .filter = steps };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void check_read_error(const struct slotfeed_error *end)
{
    check_ended_with(end, -EIO);
    check_contains(end->message, originals[PLAIN]->files[0]);
    check_contains(end->message, strerror(EIO));
}

static void a_read_error_is_reported_and_never_skipped(void **state)
{
    if (prctl(PR_GET_SECCOMP) < 0)
        skip();
    struct service *service = menu_service("io = pread\nmemory = 256MiB");
    service_add_feed(service, originals[PLAIN]);
    service_add_feed(service, originals[SHUFFLED]);
    service_add(service, "lenient", "extends = original\non_bad_record = skip");
    service->prepare = spoil_a_sector;
    service_start(service);
    const char *names[] = { "original", "original-shuffled", "lenient" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct slotfeed_options options = trainer_options(service, names[i]);
        struct epoch epoch = trainer_try(options);
        check_read_error(&epoch.end);
        options.world = 2; /* for which the records are counted first */
        struct slotfeed_error refusal = trainer_first_failure(options);
        check_read_error(&refusal);
    }
    menu_check(service, menu_dish(0));
    service_stop(service);
}

static const char *full_folder;

static bool fill_cache_disk(void)
{
    enum { PAGE = 4096 };
    return namespaces_mount_small_disk(full_folder, PAGE) &&
           posix_fallocate(open(scratch_format("%s/ballast", full_folder),
                                O_CREAT | O_WRONLY | O_CLOEXEC, 0600),
                           0, PAGE) == 0;
}

static void a_full_cache_disk_stops_only_what_needs_it(void **state)
{
    full_folder = scratch_path("full");
    assert_return_code(mkdir(full_folder, 0700), errno);
    const char *probe[] = { "/bin/sh", "-c", ":", NULL };
    if (process_wait(process_start(probe, STDOUT_FILENO, STDERR_FILENO, fill_cache_disk), NULL))
        skip(); /* this system refuses namespaces */
    struct service *service = menu_service("cache = full\nmemory = 256MiB");
    service->prepare = fill_cache_disk;
    service_start(service);
    for (size_t i = 0; i < MENU_DISHES; i++) {
        const struct dish *dish = menu_dish(i);
        if (strcmp(dish->pipeline, "stored") != 0) {
            menu_check(service, dish);
            continue;
        }
        struct slotfeed_error err = trainer_first_failure(dish_options(dish, service->socket));
        check_ended_with(&err, -ENOSPC);
        check_contains(err.message, full_folder);
    }
    service_stop(service);
}

/* Leaves the service little of the device's memory, whatever its `memory` says. */
struct squeeze {
    struct sf_device device;
    size_t count;
    struct {
        void *memory;
        size_t bytes;
    } taken[256];
};

static void limit_mappings(const struct service *service, rlim_t bytes)
{
    assert_return_code(
        prlimit(service->producer, RLIMIT_AS, &(struct rlimit){ bytes, RLIM_INFINITY }, NULL),
        errno);
}

static void squeeze_start(struct squeeze *squeeze, const struct service *service, size_t spare)
{
    if (!backend_is_cuda()) {
        char pages[32] = "";
        FILE *sizes = fopen(scratch_format("/proc/%d/statm", service->producer), "re");
        check(sizes && fgets(pages, sizeof pages, sizes), "cannot tell the service's size");
        fclose(sizes);
        limit_mappings(service, strtoull(pages, NULL, 10) * (size_t)getpagesize() + spare);
        return;
    }
    struct sf_error err;
    void *reserve = NULL;
    check(sf_device_open(&squeeze->device, backend_device_id(), NULL, &err) == 0 &&
              sf_device_alloc(&squeeze->device, spare, &reserve, &err) == 0,
          "%s", err.message);
    for (size_t bytes = 64 * SF_GIB;
         bytes >= 2 * SF_MIB && squeeze->count < COUNT_OF(squeeze->taken);)
        if (sf_device_alloc(&squeeze->device, bytes, &squeeze->taken[squeeze->count].memory,
                            &err) == 0)
            squeeze->taken[squeeze->count++].bytes = bytes;
        else
            bytes /= 2;
    sf_device_free(&squeeze->device, reserve, spare);
}

static void squeeze_end(struct squeeze *squeeze, const struct service *service)
{
    if (!backend_is_cuda())
        limit_mappings(service, RLIM_INFINITY);
    while (squeeze->count > 0) {
        squeeze->count--;
        sf_device_free(&squeeze->device, squeeze->taken[squeeze->count].memory,
                       squeeze->taken[squeeze->count].bytes);
    }
}

/* Returns whether it had to do without. */
static bool read_or_lack_memory(const struct dish *dish, struct slotfeed_reader *reader,
                                size_t first, struct slotfeed_error *err)
{
    bool is_whole = reader && dish_read(dish, reader, first, dish->batches, err);
    slotfeed_reader_close(reader);
    /* On the CPU, threads' stacks run out too. */
    check(is_whole || strstr(err->message, "memory") || strstr(err->message, "cannot start"),
          "%s: %s", dish->pipeline, err->message);
    return !is_whole;
}

static void running_out_of_device_memory_is_an_error_that_passes(void **state)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* it cannot work within a limit on mappings */
#endif
    if (backend_is_cuda() && !is_soaking())
        skip(); /* it would take the GPU from the tests that run beside it */
    unsigned lacking = 0;
    for (unsigned round = 0; round < trial_rounds(3, 100, 3); round++) {
        struct random random = random_for_case(round);
        struct service *service = menu_service("memory = 256MiB");
        service_start(service);
        const struct dish *early = menu_dish(round);
        struct slotfeed_reader *reader = trainer_open(dish_options(early, service->socket));
        struct slotfeed_error err;
        check(dish_read(early, reader, 0, 1, &err), "%s", err.message);

        struct squeeze squeeze = { 0 };
        describe_case("round %u", round);
        squeeze_start(&squeeze, service, round ? random_size(&random, 64) * SF_MIB : 1);
        for (size_t i = 0; i < MENU_DISHES; i++) {
            struct slotfeed_options options = dish_options(menu_dish(i), service->socket);
            struct slotfeed_reader *late;
            options.reconnect_ms = -1;
            slotfeed_reader_open(&options, &late, &err);
            lacking += read_or_lack_memory(menu_dish(i), late, 0, &err);
        }
        lacking += read_or_lack_memory(early, reader, 1, &err);
        squeeze_end(&squeeze, service);

        for (size_t i = 0; i < MENU_DISHES; i++)
            menu_check(service, menu_dish(i));
        service_stop(service);
    }
    print_message("%u trainers were told that memory ran out\n", lacking);
    assert_true(lacking > 0);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_is_harmed_ends_the_epoch_or_is_read_as_it_was),
        cmocka_unit_test(a_file_cut_short_under_its_command_is_an_error),
        cmocka_unit_test(a_read_error_is_reported_and_never_skipped),
        cmocka_unit_test(a_full_cache_disk_stops_only_what_needs_it),
        cmocka_unit_test(running_out_of_device_memory_is_an_error_that_passes),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
