#include "producer/io/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct sf_cache_path sf_cache_path(const char *folder, uint64_t name, const char *ending)
{
    struct sf_cache_path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 ".%s", folder, name, ending);
    return path;
}

int sf_cache_draft(const char *folder)
{
    struct sf_cache_path path = sf_cache_path(folder, 0, "");
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

int sf_cache_publish(int draft, const struct sf_cache_path *path)
{
    char own_name[32];
    snprintf(own_name, sizeof own_name, "/proc/self/fd/%d", draft);
    unlink(path->text);
    /* If another producer has just put one there, that is as good. */
    return linkat(AT_FDCWD, own_name, AT_FDCWD, path->text, AT_SYMLINK_FOLLOW) == 0 ||
                   errno == EEXIST
               ? 0
               : -1;
}

void sf_cache_sweep(const char *folder, struct sf_cache_kind *kind)
{
    enum { DAY = 24 * 60 * 60, KEPT_DAYS = 7, NAME_DIGITS = 16 };
    time_t today = time(NULL) / DAY;
    DIR *entries = atomic_exchange(&kind->swept_on, today) == today ? NULL : opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        struct stat status;
        if (strspn(name, "0123456789abcdef") == NAME_DIGITS && name[NAME_DIGITS] == '.' &&
            strcmp(name + NAME_DIGITS + 1, kind->ending) == 0 &&
            fstatat(dirfd(entries), name, &status, 0) == 0 &&
            today - status.st_mtime / DAY > KEPT_DAYS)
            unlinkat(dirfd(entries), name, 0);
    }
    closedir(entries);
}
