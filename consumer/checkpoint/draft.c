#include "consumer/checkpoint/draft.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sink.h"

#define PREFIX ".slotfeed-draft-"
#define LOCK "lock"

enum { NAME_DIGITS = 16, FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

int sf_draft_fail(const struct sf_draft *draft, struct sf_error *err)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return sf_fail(err, sf_errno(), "cannot write %s: %m%s", draft->path,
                   is_full ? "; free some space, or save elsewhere. Nothing was replaced" : "");
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    remove(path);
    return 0;
}

static void remove_tree(const char *folder)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Created by whoever comes first: a maker may have died between its folder and its lock. */
static int open_lock(int folder)
{
    return openat(folder, LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
}

static void remove_if_abandoned(const char *folder)
{
    int fd = open(folder, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd < 0)
        return;
    int lock = open_lock(fd);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        remove_tree(folder);
    if (lock >= 0)
        close(lock);
    close(fd);
}

static bool is_draft_name(const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    name += strlen(PREFIX);
    return strspn(name, "0123456789abcdef") == NAME_DIGITS && !name[NAME_DIGITS];
}

static void remove_leftovers(const char *parent)
{
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    char folder[PATH_MAX];
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_draft_name(entry->d_name) &&
            snprintf(folder, sizeof folder, "%s/%s", parent, entry->d_name) < PATH_MAX)
            remove_if_abandoned(folder);
    closedir(listing);
}

struct parent {
    char text[PATH_MAX];
};

static struct parent parent_of(const char *path)
{
    struct parent copy, parent;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    snprintf(parent.text, sizeof parent.text, "%s", dirname(copy.text));
    return parent;
}

/* These three return false with errno set. */
static bool name_draft(struct sf_draft *draft, uint64_t name)
{
    errno = ENAMETOOLONG;
    return snprintf(draft->folder, sizeof draft->folder, "%s/" PREFIX "%0*llx",
                    parent_of(draft->target).text, NAME_DIGITS,
                    (unsigned long long)name) < PATH_MAX;
}

static bool find_target(struct sf_draft *draft)
{
    if (realpath(draft->path, draft->target))
        return true;
    struct stat broken_link;
    if (errno != ENOENT || !*draft->path || lstat(draft->path, &broken_link) == 0)
        return false;
    errno = ENAMETOOLONG;
    return snprintf(draft->target, sizeof draft->target, "%s", draft->path) < PATH_MAX;
}

static bool make(struct sf_draft *draft, uint64_t *name)
{
    remove_leftovers(parent_of(draft->target).text);
    for (;;) {
        if (getrandom(name, sizeof *name, 0) < 0 || !name_draft(draft, *name) ||
            mkdir(draft->folder, 0777) < 0)
            return false;
        draft->fd = open(draft->folder, FOLDER_FLAGS);
        draft->lock = draft->fd < 0 ? -1 : open_lock(draft->fd);
        if (draft->lock < 0 && errno != ENOENT)
            return false;
        /* Where there are no locks, no one takes a draft for a leftover either. */
        if (draft->lock >= 0 && (flock(draft->lock, LOCK_EX | LOCK_NB) == 0 || errno != EAGAIN) &&
            faccessat(draft->fd, LOCK, F_OK, 0) == 0)
            return true;
        sf_draft_close(draft); /* another maker took it for a leftover before it was locked */
    }
}

static int find(struct sf_draft *draft, uint64_t name, struct sf_error *err)
{
    if (find_target(draft) && name_draft(draft, name) &&
        (draft->fd = open(draft->folder, FOLDER_FLAGS)) >= 0)
        return 0;
    if (errno != ENOENT)
        return sf_draft_fail(draft, err);
    return sf_fail(
        err, -ENOENT,
        "%s is not where rank 0 saves; give all ranks one path, on storage that they share",
        draft->path);
}

int sf_draft_open(struct sf_draft *draft, struct sf_team *team, struct sf_error *err)
{
    bool is_first = team->ranks.rank == 0;
    uint64_t name = 0;
    int rc =
        !is_first || (find_target(draft) && make(draft, &name)) ? 0 : sf_draft_fail(draft, err);
    if ((rc = sf_team_share(team, rc, &name, sizeof name, err)) < 0)
        return rc;
    name = *(const uint64_t *)sf_team_news(team, 0);
    return sf_team_agree(team, is_first ? 0 : find(draft, name, err), err);
}

int sf_draft_publish(struct sf_draft *draft, struct sf_error *err)
{
    struct stat earlier;
    if (stat(draft->target, &earlier) == 0)
        fchmodat(draft->fd, SF_DRAFT_RESULT, earlier.st_mode & ALLPERMS, 0);
    int parent = open(parent_of(draft->target).text, FOLDER_FLAGS);
    if (parent < 0)
        return sf_draft_fail(draft, err);
    int rc = 0;
    if (renameat(draft->fd, SF_DRAFT_RESULT, AT_FDCWD, draft->target) < 0)
        rc = sf_draft_fail(draft, err);
    else if (fsync(parent) < 0 && errno != EINVAL)
        rc = sf_fail_errno(err, "%s is in place, but may not be on the disk", draft->path);
    close(parent);
    return rc;
}

void sf_draft_close(struct sf_draft *draft)
{
    /* First, since NFS keeps a folder that holds an open file. */
    if (draft->lock >= 0) {
        close(draft->lock);
        remove_tree(draft->folder);
    }
    if (draft->fd >= 0)
        close(draft->fd);
    draft->fd = draft->lock = -1;
}

int sf_draft_write(const struct sf_draft *draft, int fd, const void *bytes, size_t count,
                   struct sf_error *err)
{
    off_t start = lseek(fd, 0, SEEK_CUR), page = sysconf(_SC_PAGESIZE);
    int rc = sf_sink_write_fd(&fd, bytes, count, err);
    if (rc < 0) {
        errno = -rc;
        return sf_draft_fail(draft, err);
    }
    /* Not the last page, which the next write might have to wait for. */
    off_t first = start / page * page, end = (start + (off_t)count) / page * page;
    if (end > first)
        sync_file_range(fd, first, end - first, SYNC_FILE_RANGE_WRITE);
    return 0;
}

int sf_draft_finish(const struct sf_draft *draft, int fd, int rc, struct sf_error *err)
{
    if (fd < 0)
        return rc;
    if (rc == 0 && fsync(fd) < 0 && errno != EINVAL)
        rc = sf_draft_fail(draft, err);
    return close(fd) < 0 && rc == 0 ? sf_draft_fail(draft, err) : rc;
}
