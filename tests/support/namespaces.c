#include "tests/support/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/scratch.h"

static bool write_text(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_written = write(file, text, strlen(text)) == (ssize_t)strlen(text);
    close(file);
    return is_written;
}

/* As the same user, in a user namespace that gives the right to. */
static bool enter(int kinds)
{
    const char *users = scratch_format("%1$u %1$u 1", geteuid());
    const char *groups = scratch_format("%1$u %1$u 1", getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | kinds) < 0)
        return false;
    write_text("/proc/self/setgroups", "deny"); /* which sandboxes lack, and do not need */
    return write_text("/proc/self/uid_map", users) && write_text("/proc/self/gid_map", groups) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool mount_empty(const char *folder, const char *options)
{
    return mount("tmpfs", folder, "tmpfs", 0, options) == 0;
}

static bool hide_all_but(const char *socket)
{
    int kept = open(socket, O_PATH | O_CLOEXEC);
    return kept >= 0 && mount_empty("/dev/shm", NULL) &&
           mount_empty(dirname((char *)scratch_format("%s", socket)), NULL) &&
           close(open(socket, O_CREAT | O_CLOEXEC, 0600)) == 0 &&
           mount(scratch_format("/proc/self/fd/%d", kept), socket, NULL, MS_BIND, NULL) == 0;
}

void namespaces_isolate(const char *socket)
{
    if (!enter(CLONE_NEWPID | CLONE_NEWIPC) || !hide_all_but(socket))
        skip_program("this system refuses namespaces: %s", strerror(errno));
    pid_t first = fork();
    int status = 0;
    if (first != 0)
        _exit(first > 0 && waitpid(first, &status, 0) == first && WIFEXITED(status)
                  ? WEXITSTATUS(status)
                  : EXIT_FAILURE);
    assert_return_code(prctl(PR_SET_PDEATHSIG, SIGKILL), errno);
    assert_int_equal(getpid(), 1);
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        print_message("the trainer keeps the outer /proc: %s\n", strerror(errno));
}

bool namespaces_mount_small_disk(const char *folder, size_t bytes)
{
    return enter(0) && mount_empty(folder, scratch_format("size=%zu", bytes));
}
