#include "consumer/checkpoint/paddle_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/sizes.h"

/* A sorted listing of the names that may be parts, or else tables. */
struct listing {
    struct dirent **entries;
    int count;
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static int is_part(const struct dirent *entry)
{
    return matches("part-*", entry->d_name) && !matches("*.@(crc|md5)", entry->d_name);
}

static int is_table(const struct dirent *entry)
{
    return matches("[0-9][0-9][0-9]", entry->d_name);
}

static int list(const char *folder, int (*is_wanted)(const struct dirent *), struct listing *out,
                struct sf_error *err)
{
    *out = (struct listing){ 0 };
    int count = scandir(folder, &out->entries, is_wanted, versionsort);
    out->count = count > 0 ? count : 0;
    return count < 0 ? sf_fail_errno(err, "cannot read %s", folder) : 0;
}

static void free_listing(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

/* Takes `path`, which may be NULL. */
static int add(struct sf_paddle_files *files, char *path, struct sf_error *err)
{
    if (!path || !sf_grow(&files->paths, &files->capacity, files->count + 1, sizeof path)) {
        free(path);
        return sf_fail_memory(err);
    }
    files->paths[files->count++] = path;
    return 0;
}

static char *join(const char *folder, const char *name)
{
    char *path;
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    return asprintf(&path, "%s%s%s", folder, slash, name) < 0 ? NULL : path;
}

/* Shards are numbered on from one server to the next. *next is -1 before the first. */
static int check_numbering(const char *folder, const char *name, long *next, struct sf_error *err)
{
    if (!matches("part-[0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9]?([.-]*)", name))
        return 0;
    long shard = strtol(name + strlen("part-000-"), NULL, 10);
    if (*next < 0)
        *next = matches("part-000-*", name) ? 0 : shard;
    if (shard > *next)
        return sf_fail(err, -ENOENT,
                       "%s lacks shard %ld, which comes before %s; if that is meant, import its "
                       "files one at a time",
                       folder, *next, name);
    *next = shard + 1;
    return 0;
}

static int add_parts(const char *folder, struct sf_paddle_files *files, struct sf_error *err)
{
    struct listing parts;
    long next = -1;
    int rc = list(folder, is_part, &parts, err);
    for (int i = 0; rc == 0 && i < parts.count; i++) {
        const char *name = parts.entries[i]->d_name;
        if (!matches("*([!.])[0-9]?(.txt)?(.gz|.zst)", name))
            rc = sf_fail(err, -EINVAL,
                         "%s holds %s, which may be a stray copy of a part; move or rename it",
                         folder, name);
        rc = rc < 0 ? rc : check_numbering(folder, name, &next, err);
        rc = rc < 0 ? rc : add(files, join(folder, name), err);
    }
    free_listing(&parts);
    return rc;
}

static int add_only_table(const char *folder, struct sf_paddle_files *files, struct sf_error *err)
{
    struct listing tables;
    int rc = list(folder, is_table, &tables, err);
    if (tables.count > 1)
        rc = sf_fail(err, -EINVAL, "%s holds several tables; name one, such as its folder %s",
                     folder, tables.entries[0]->d_name);
    if (tables.count == 1) {
        char *inner = join(folder, tables.entries[0]->d_name);
        rc = inner ? add_parts(inner, files, err) : sf_fail_memory(err);
        free(inner);
    }
    free_listing(&tables);
    return rc;
}

int sf_paddle_files_find(const char *path, struct sf_paddle_files *files, struct sf_error *err)
{
    *files = (struct sf_paddle_files){ 0 };
    struct stat about;
    if (stat(path, &about) < 0)
        return sf_fail_errno(err, "cannot read %s", path);
    if (S_ISREG(about.st_mode) && about.st_size == 0) /* among others, a shard may well be */
        return sf_fail(err, -EBADMSG, "%s is empty", path);
    if (!S_ISDIR(about.st_mode))
        return add(files, strdup(path), err);
    int rc = add_parts(path, files, err);
    if (rc == 0 && files->count == 0)
        rc = add_only_table(path, files, err);
    if (rc == 0 && files->count == 0)
        return sf_fail(err, -ENOENT, "%s holds no files named part-*; name a file instead", path);
    return rc;
}

void sf_paddle_files_free(struct sf_paddle_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->paths[i]);
    free(files->paths);
}
