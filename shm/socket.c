#include "shm/socket.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 10 };

/* A new socket, and `path` as an address for it. */
static int prepare(const char *path, int flags, struct sockaddr_un *address, struct sf_error *err)
{
    size_t length = strlen(path);
    if (length == 0)
        return sf_fail(err, -EINVAL, "the socket's path is empty");
    if (length >= sizeof address->sun_path)
        return sf_fail(err, -ENAMETOOLONG,
                       "the socket's path is too long (%zu bytes; Linux allows %zu): %s", length,
                       sizeof address->sun_path - 1, path);
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(address->sun_path, path, length + 1);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    return fd < 0 ? sf_fail_errno(err, "cannot create a socket") : fd;
}

int sf_socket_check_vacant(const char *path, struct sf_error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return sf_fail(err, -EEXIST, "cannot listen on %s: it exists and is not a socket", path);

    struct sockaddr_un address;
    int probe = prepare(path, SOCK_NONBLOCK, &address, err);
    if (probe < 0)
        return probe;
    int outcome = connect(probe, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
    close(probe);
    if (outcome == EACCES)
        return sf_fail(err, -EACCES, "cannot listen on %s: it is another user's socket", path);
    if (outcome != ECONNREFUSED && outcome != ENOENT)
        return sf_fail(err, -EADDRINUSE, "another service is already listening on %s", path);
    return 0;
}

/*
 * Between its bind() and listen(), another service's socket looks stale. So each holds PATH.lock
 * meanwhile, and then removes it: a file that has lost its name is no longer the lock.
 */
static int take_lock(const char *path, const char *lock_path, int *lock, struct sf_error *err)
{
    struct stat status = { 0 };
    *lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*lock < 0)
        return sf_fail_errno(err, "cannot listen on %s: cannot create %s", path, lock_path);
    int rc = flock(*lock, LOCK_EX | LOCK_NB) < 0 || fstat(*lock, &status) < 0
                 ? sf_fail_errno(err, "cannot lock %s", lock_path)
                 : 0;
    if (rc == -EWOULDBLOCK || (rc == 0 && status.st_nlink == 0))
        rc = sf_fail(err, -EADDRINUSE, "another service is starting to listen on %s", path);
    if (rc < 0)
        close(*lock);
    return rc;
}

static int bind_and_listen(int fd, const struct sockaddr_un *address, struct sf_error *err)
{
    const char *path = address->sun_path;
    int rc = sf_socket_check_vacant(path, err);
    if (rc == 0 && unlink(path) < 0 && errno != ENOENT)
        rc = sf_fail_errno(err, "cannot remove the stale socket %s", path);
    /* Nobody can connect before listen(), so the mode is in place in time. */
    if (rc == 0 && (bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
                    chmod(path, S_IRUSR | S_IWUSR) < 0 || listen(fd, SOMAXCONN) < 0))
        rc = sf_fail_errno(err, "cannot listen on %s", path);
    return rc;
}

int sf_socket_listen(const char *path, int *listener, struct sf_error *err)
{
    struct sockaddr_un address;
    char lock_path[PATH_MAX];
    int lock;
    int fd = prepare(path, SOCK_NONBLOCK, &address, err);
    if (fd < 0)
        return fd;
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    int rc = take_lock(path, lock_path, &lock, err);
    if (rc == 0) {
        rc = bind_and_listen(fd, &address, err);
        unlink(lock_path);
        close(lock);
    }
    if (rc < 0) {
        close(fd);
        return rc;
    }
    *listener = fd;
    return 0;
}

static int explain_failed_connect(const char *path, struct sf_error *err)
{
    if (errno == ECONNREFUSED)
        return sf_fail(err, -ECONNREFUSED, "no service is listening on %s", path);
    if (errno == EAGAIN)
        return sf_fail(err, -ETIMEDOUT, "the service on %s accepts no connections", path);
    return sf_fail_errno(err, "cannot connect to %s", path);
}

int sf_socket_connect(const char *path, int *socket, struct sf_error *err)
{
    struct sockaddr_un address;
    int fd = prepare(path, 0, &address, err);
    if (fd < 0)
        return fd;
    /* Bounds the wait behind a stopped service's full backlog. */
    struct timeval limit = { .tv_sec = CONNECT_SECONDS };
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0) {
        int rc = explain_failed_connect(path, err);
        close(fd);
        return rc;
    }
    *socket = fd;
    return 0;
}

int sf_socket_peer(int socket, struct sf_peer *peer, struct sf_error *err)
{
    struct ucred credentials;
    socklen_t bytes = sizeof credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &bytes) < 0)
        return sf_fail_errno(err, "cannot identify the other end of a connection");
    *peer = (struct sf_peer){ .pid = credentials.pid,
                              .uid = credentials.uid,
                              .gid = credentials.gid,
                              .pidfd = sf_watch_process(credentials.pid) };
    return 0;
}

int sf_watch_process(pid_t pid)
{
    return pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}
