#include "tests/support/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16 };

struct allocation {
    struct allocation *previous;
    max_align_t bytes[];
};

static struct allocation *last_allocation;
static char folder[PATH_MAX];
static pid_t folder_owner;

void *scratch_allocate(size_t size)
{
    struct allocation *allocation = calloc(1, sizeof(*allocation) + size);
    check(allocation, "cannot allocate %zu bytes", size);
    allocation->previous = last_allocation;
    last_allocation = allocation;
    return allocation->bytes;
}

const void *scratch_mark(void)
{
    return last_allocation;
}

void scratch_rewind(const void *mark)
{
    while (last_allocation != mark) {
        struct allocation *previous = last_allocation->previous;
        free(last_allocation);
        last_allocation = previous;
    }
}

const char *scratch_format_list(const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);
    char *text = scratch_allocate(size);
    vsnprintf(text, size, format, arguments);
    return text;
}

const char *scratch_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = scratch_format_list(format, arguments);
    va_end(arguments);
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == folder_owner) /* not in a forked child */
        nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* The user's own cache must neither be filled nor answer for a test. */
static void redirect_caches(void)
{
    unsetenv("CACHE_DIRECTORY");
    setenv("XDG_CACHE_HOME", scratch_format("%s/.cache", folder), 1);
}

const char *scratch_folder(void)
{
    if (folder_owner)
        return folder;
    const char *parent = getenv("TMPDIR");
    const char *pattern = scratch_format("%s/slotfeed-test-XXXXXX", parent ? parent : "/tmp");
    const char *made = mkdtemp((char *)pattern);
    check(made && realpath(made, folder), "cannot make %s: %s", pattern, strerror(errno));
    folder_owner = getpid();
    redirect_caches();
    if (getenv("SLOTFEED_TEST_KEEP"))
        print_message("keeping %s\n", folder);
    else
        atexit(remove_folder);
    return folder;
}

const char *scratch_path(const char *name, ...)
{
    va_list arguments;
    va_start(arguments, name);
    const char *relative = scratch_format_list(name, arguments);
    va_end(arguments);
    return scratch_format("%s/%s", scratch_folder(), relative);
}

static void make_parents(const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = scratch_path("%.*s", (int)(slash - name), name);
        check(mkdir(parent, 0700) == 0 || errno == EEXIST, "cannot make %s", parent);
    }
}

const char *scratch_write_bytes(const char *name, const void *bytes, size_t size)
{
    make_parents(name);
    const char *path = scratch_path("%s", name);
    FILE *file = fopen(path, "wbe");
    check(file, "cannot create %s: %s", path, strerror(errno));
    bool is_whole = size == 0 || fwrite(bytes, 1, size, file) == size;
    check(fclose(file) == 0 && is_whole, "cannot write %s: %s", path, strerror(errno));
    return path;
}

const char *scratch_write(const char *name, const char *content_format, ...)
{
    va_list arguments;
    va_start(arguments, content_format);
    const char *content = scratch_format_list(content_format, arguments);
    va_end(arguments);
    return scratch_write_bytes(name, content, strlen(content));
}

const char *scratch_read(const char *path, size_t *size)
{
    struct stat status;
    check(stat(path, &status) == 0, "cannot find %s: %s", path, strerror(errno));
    char *content = scratch_allocate((size_t)status.st_size + 1);
    FILE *file = fopen(path, "rbe");
    check(file, "cannot open %s: %s", path, strerror(errno));
    size_t count = fread(content, 1, (size_t)status.st_size, file);
    fclose(file);
    if (size)
        *size = count;
    return content;
}
