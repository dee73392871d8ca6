/* Producers and trainers are killed at random moments, and no trainer's batches change. */
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/support/backend.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"
#include "tests/support/soak.h"
#include "tests/support/trainee.h"

enum {
    LANES = 4,
    EPOCHS = 8,
    TRAINEES = MENU_DISHES / LANES,
    /* A trainer gives up on a producer that dies five times with no batch in between. */
    MOST_KILLS_IN_A_ROW = 3,
    MOST_BATCHES_BETWEEN = 40,
};

/* A service and its trainees, disturbed by a process of their own. */
struct lane {
    struct service *service;
    const char *cached_files; /* a pattern */
    struct trainee *trainees[TRAINEES];
    struct random random;
    pid_t pid;
};

static void await_trainees(struct lane *lane, uint64_t batches)
{
    for (size_t i = 0; i < TRAINEES; i++)
        assert_true(trainee_await(lane->trainees[i], batches));
}

/* So that the next producer may be killed while it fills it. */
static void empty_cache(const struct lane *lane)
{
    glob_t found = { 0 };
    glob(lane->cached_files, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_return_code(unlink(found.gl_pathv[i]), errno);
    globfree(&found);
}

static void kill_one(struct lane *lane)
{
    if (random_one_in(&lane->random, 2)) {
        struct trainee *trainee = random_pick(&lane->random, lane->trainees);
        process_kill(trainee->pid);
        trainee_start(trainee);
        return;
    }
    process_kill(lane->service->child);
    if (random_one_in(&lane->random, 3))
        empty_cache(lane);
    service_launch(lane->service);
}

/* The first kill of a series meets steady work. The others meet starting, attaching or resuming. */
static void run_lane(struct lane *lane, unsigned kills)
{
    uint64_t recovery_microseconds = backend_is_cuda() ? 1500000 : 300000;
    service_launch(lane->service);
    for (size_t i = 0; i < TRAINEES; i++)
        trainee_start(lane->trainees[i]);
    while (kills > 0) {
        await_trainees(lane, random_size(&lane->random, MOST_BATCHES_BETWEEN));
        for (uint64_t left = random_between(&lane->random, 1, MOST_KILLS_IN_A_ROW);
             left > 0 && kills > 0; left--, kills--) {
            usleep((useconds_t)random_size(&lane->random, recovery_microseconds));
            kill_one(lane);
        }
    }
    await_trainees(lane, MOST_BATCHES_BETWEEN);
    for (size_t i = 0; i < TRAINEES; i++)
        trainee_finish(lane->trainees[i]);
    service_stop(lane->service);
}

static void start_lane(struct lane *lane, unsigned number, unsigned kills)
{
    *lane = (struct lane){
        .service = menu_service(scratch_format("memory = 256MiB\ncache = cache-%u", number)),
        .cached_files = scratch_path("cache-%u/*", number),
        .random = random_for_case(number),
    };
    for (size_t i = 0; i < TRAINEES; i++)
        lane->trainees[i] = trainee_create(lane->service, menu_dish((size_t)number * TRAINEES + i));
    lane->pid = fork();
    assert_return_code(lane->pid, errno);
    if (lane->pid > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failure would go on with the parent's tests */
    run_lane(lane, kills);
    _exit(EXIT_SUCCESS);
}

static void no_batch_is_lost_repeated_or_torn(void **state)
{
    unsigned kills = random_rounds(trial_rounds(24, 1000, 100));
    struct lane lanes[LANES];
    menu_prepare_epochs(EPOCHS);
    for (unsigned i = 0; i < LANES; i++)
        start_lane(&lanes[i], i, (kills + i) / LANES);

    size_t checked = 0, held = 0, trainer_kills = 0;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        int status = 0;
        assert_int_equal(waitpid(lane->pid, &status, 0), lane->pid);
        assert_int_equal(status, 0);
        for (size_t i = 0; i < TRAINEES; i++) {
            checked += lane->trainees[i]->checked;
            held += lane->trainees[i]->held_in_outages;
            trainer_kills += lane->trainees[i]->starts - 1;
        }
    }
    print_message("%zu kills of producers and %zu of trainers; %zu batches were as undisturbed, "
                  "%zu of them held when a producer died\n",
                  kills - trainer_kills, trainer_kills, checked, held);
    assert_true(held > 0 || kills < 100);
}

int main(int argc, char **argv)
{
    trainee_main(argc, argv);
    const struct CMUnitTest tests[] = { cmocka_unit_test(no_batch_is_lost_repeated_or_torn) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
