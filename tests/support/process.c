#include "tests/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/support/scratch.h"

enum { EXIT_NOT_STARTED = 127, SIGNAL_STATUS_BASE = 128 };

const char *slotfeed_command(void)
{
    char self[PATH_MAX] = { 0 };
    check(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0, "cannot find this program");
    const char *command = scratch_format("%s/../../bin/slotfeed", dirname(self));
    check(access(command, X_OK) == 0, "cannot run %s: %s", command, strerror(errno));
    return command;
}

pid_t process_start(const char *const *arguments, int out, int err, bool (*prepare)(void))
{
    pid_t pid = fork();
    check(pid >= 0, "cannot fork: %s", strerror(errno));
    if (pid > 0)
        return pid;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(err, STDERR_FILENO) >= 0 && (!prepare || prepare()))
        execv(arguments[0], (char *const *)arguments);
    _exit(EXIT_NOT_STARTED);
}

bool process_has_ended(pid_t pid)
{
    siginfo_t info = { 0 };
    assert_return_code(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT), errno);
    return info.si_pid != 0;
}

int process_wait(pid_t pid, struct rusage *usage)
{
    int status = 0;
    wait_until(wait4(pid, &status, WNOHANG, usage) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
}

void process_kill(pid_t pid)
{
    assert_return_code(kill(pid, SIGKILL), errno);
    assert_int_equal(process_wait(pid, NULL), SIGNAL_STATUS_BASE + SIGKILL);
}

int open_for_output(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    check(descriptor >= 0, "cannot create %s: %s", path, strerror(errno));
    return descriptor;
}

struct outcome process_run(const char *const *arguments)
{
    const char *out_path = scratch_path("stdout"), *err_path = scratch_path("stderr");
    int out = open_for_output(out_path), err = open_for_output(err_path);
    int status = process_wait(process_start(arguments, out, err, NULL), NULL);
    close(out);
    close(err);
    return (struct outcome){ status, scratch_read(out_path, NULL), scratch_read(err_path, NULL) };
}

const char *output_of(struct outcome outcome)
{
    check(outcome.status == 0, "ended with status %d: %s", outcome.status, outcome.err);
    return outcome.out;
}

void check_failure(struct outcome outcome, const char *reason)
{
    check(outcome.status > 0 && outcome.status < EXIT_NOT_STARTED, "ended with status %d: %s",
          outcome.status, outcome.err);
    check_contains(outcome.err, reason);
}

pid_t start_stuck_trainer(const char *target, const char *pipeline)
{
    int ends[2];
    assert_return_code(pipe2(ends, O_CLOEXEC), errno);
    const char *arguments[] = { slotfeed_command(), "dump", target, pipeline, NULL };
    pid_t pid = process_start(arguments, ends[1], STDERR_FILENO, NULL);
    close(ends[1]);
    /* The reading end stays open, or the trainer would end by itself. */
    struct pollfd output = { .fd = ends[0], .events = POLLIN };
    check(poll(&output, 1, PATIENCE_SECONDS * 1000) == 1 && output.revents == POLLIN,
          "the trainer printed nothing, or has ended");
    return pid;
}
