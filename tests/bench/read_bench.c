/*
 * read_bench cached|direct|evict THREADS FOLDER: the time to list a folder and read its files,
 * through the page cache or past it, dropping the bytes. `evict` takes them out of that cache.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sizes.h"
#include "base/threads.h"

enum { SKIPPED = 77, SECTOR = 4096 };
enum { CACHED_PIECE = 256 * 1024, DIRECT_PIECE = 2 * SF_MIB, DIRECT_DEPTH = 32 };

struct reading {
    struct dirent **files;
    size_t file_count;
    size_t shares; /* of each file, which take turns with its pieces */
    bool is_direct;
    bool evicts;
    atomic_size_t next;
    atomic_uint_least64_t bytes;
};

static _Noreturn void fail(const char *name, int status)
{
    fprintf(stderr, "%s: %m\n", name);
    _exit(status);
}

static uint64_t read_share(const struct reading *reading, size_t task, void *buffer)
{
    const char *name = reading->files[task / reading->shares]->d_name;
    size_t piece = reading->is_direct ? DIRECT_PIECE : CACHED_PIECE;
    int file = open(name, O_RDONLY | O_CLOEXEC | (reading->is_direct ? O_DIRECT : 0));
    if (file < 0 && errno == EINVAL)
        fail("O_DIRECT", SKIPPED);
    if (file < 0 || (reading->evicts && (errno = posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED))))
        fail(name, 1);
    struct stat about; /* a direct read pins all of its buffer, however short the file */
    if (reading->is_direct && fstat(file, &about) == 0)
        piece = sf_min(piece, ((size_t)about.st_size / SECTOR + 1) * SECTOR);
    uint64_t bytes = 0;
    for (size_t number = task % reading->shares; !reading->evicts; number += reading->shares) {
        ssize_t got = pread(file, buffer, piece, (off_t)(number * piece));
        if (got < 0)
            fail(name, 1);
        bytes += (uint64_t)got;
        if ((size_t)got < piece)
            break;
    }
    close(file);
    return bytes;
}

static void read_shares(void *context, size_t thread)
{
    (void)thread;
    struct reading *reading = context;
    void *buffer = aligned_alloc(DIRECT_PIECE, DIRECT_PIECE);
    if (!buffer)
        fail("a buffer", 1);
    for (size_t task; (task = reading->next++) < reading->file_count * reading->shares;)
        reading->bytes += read_share(reading, task, buffer);
    free(buffer);
}

static int is_data(const struct dirent *file)
{
    return file->d_name[0] != '.' && !strstr(file->d_name, ".ini");
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: read_bench cached|direct|evict THREADS FOLDER\n", stderr);
        return 2;
    }
    struct reading reading = { .is_direct = strcmp(argv[1], "direct") == 0,
                               .evicts = strcmp(argv[1], "evict") == 0 };
    size_t count = sf_max(strtoul(argv[2], NULL, 10), reading.is_direct ? DIRECT_DEPTH : 1);
    struct sf_threads *threads;
    struct sf_error err;
    if (sf_threads_create((unsigned)count, &threads, &err) < 0)
        fail(err.message, 1);

    double start = sf_now();
    int files = chdir(argv[3]) == 0 ? scandir(".", &reading.files, is_data, NULL) : -1;
    if (files <= 0)
        fail(argv[3], 1);
    reading.file_count = (size_t)files;
    reading.shares = sf_divide_up(4 * count, reading.file_count);
    sf_threads_run(threads, count, read_shares, &reading);
    printf("{\"bytes\":%.0f,\"seconds\":%.6f}\n", (double)reading.bytes, sf_now() - start);

    for (int i = 0; i < files; i++)
        free(reading.files[i]);
    free((void *)reading.files);
    sf_threads_destroy(threads);
    return 0;
}
