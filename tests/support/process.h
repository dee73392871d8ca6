/* Running the `slotfeed` command. Children are killed when this program ends. */
#ifndef SF_TESTS_PROCESS_H
#define SF_TESTS_PROCESS_H

#include <sys/resource.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/testing.h"

/* Long enough for a loaded machine or a sanitizer: only a hang takes this long. */
enum { PATIENCE_SECONDS = 120, POLL_MICROSECONDS = 2000 };

#define wait_until(condition)                                                                      \
    for (double deadline_ = sf_now() + PATIENCE_SECONDS; !(condition); usleep(POLL_MICROSECONDS))  \
    check(sf_now() < deadline_, "gave up waiting until %s", #condition)

struct outcome {
    int status;
    const char *out;
    const char *err;
};

/* The command that was built beside this test. */
const char *slotfeed_command(void);

/* `prepare`, unless NULL, runs in the child before the program does; false gives up. */
pid_t process_start(const char *const *arguments, int out, int err, bool (*prepare)(void));

/* Without waiting, and without collecting its status. */
bool process_has_ended(pid_t pid);

/* Its exit status, or 128 plus the signal that ended it. `usage` may be NULL. */
int process_wait(pid_t pid, struct rusage *usage);
void process_kill(pid_t pid);

/* A descriptor that writes to a new, empty file. */
int open_for_output(const char *path);

/* Run `slotfeed` with these arguments to its end. */
#define run_slotfeed(...) process_run((const char *[]){ slotfeed_command(), __VA_ARGS__, NULL })
struct outcome process_run(const char *const *arguments);

/* What a run printed, having checked that it succeeded. */
const char *output_of(struct outcome outcome);

/* The run ended by itself with a failing status, and gave `reason` on standard error. */
void check_failure(struct outcome outcome, const char *reason);

/*
 * A trainer in a process of its own, which has begun its epoch and then stays stuck:
 * `slotfeed dump`, writing to a pipe that nobody reads. The epoch must be more than a pipe holds.
 */
pid_t start_stuck_trainer(const char *target, const char *pipeline);

#endif
