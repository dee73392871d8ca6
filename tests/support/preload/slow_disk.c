/*
 * For LD_PRELOAD. Files in a folder called slow-disk are read at 10 MB/s, and not at all while that
 * folder holds a file called stuck. It cannot slow io_uring.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static void delay(int fd, size_t bytes)
{
    static const char folder[] = "/slow-disk/";
    char link[32];
    char path[PATH_MAX + 8] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    char *found = readlink(link, path, PATH_MAX) > 0 ? strstr(path, folder) : NULL;
    if (!found)
        return;
    memcpy(found + strlen(folder), "stuck", sizeof "stuck");
    usleep((useconds_t)(bytes / 10));
    while (access(path, F_OK) == 0)
        usleep(10000);
}

EXPORTED ssize_t read(int fd, void *buf, size_t nbytes)
{
    delay(fd, nbytes);
    return syscall(SYS_read, fd, buf, nbytes);
}

EXPORTED ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    delay(fd, nbytes);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

EXPORTED ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    return pread(fd, buf, nbytes, offset);
}
