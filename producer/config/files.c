#include "producer/config/files.h"

#include <ctype.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/sizes.h"
#include "producer/config/text.h"

#define GLOB_CHARACTERS "*?["

struct expansion {
    const char *folder;
    struct sf_file_list list;
    size_t capacity;
};

static int add_file(struct expansion *expansion, const char *path, struct sf_error *err)
{
    struct sf_file_list *list = &expansion->list;
    if (!sf_grow(&list->paths, &expansion->capacity, list->count + 1, sizeof(char *)))
        return sf_fail_memory(err);
    char *copy = strdup(path);
    if (!copy)
        return sf_fail_memory(err);
    list->paths[list->count++] = copy;
    return 0;
}

static int add_node(struct expansion *expansion, FTS *tree, FTSENT *node, struct sf_error *err)
{
    bool is_root = node->fts_level == FTS_ROOTLEVEL;
    /* Hadoop and Spark leave _SUCCESS, _temporary and .part-0.crc beside the data. */
    if (!is_root && (node->fts_name[0] == '.' || node->fts_name[0] == '_')) {
        fts_set(tree, node, FTS_SKIP);
        return 0;
    }
    switch (node->fts_info) {
    case FTS_F:
        return add_file(expansion, node->fts_path, err);
    case FTS_D:
    case FTS_DP:
        return 0;
    case FTS_DC:
        return sf_fail(err, -ELOOP, "%s links to a folder that contains it", node->fts_path);
    case FTS_SLNONE:
        return sf_fail(err, -ENOENT, "%s is a link to nothing", node->fts_path);
    case FTS_DEFAULT:
        return is_root ? sf_fail(err, -EINVAL, "%s is not a regular file%s", node->fts_path,
                                 S_ISFIFO(node->fts_statp->st_mode)
                                     ? "; a FIFO can only be a pipeline's one entry in `files`"
                                     : "")
                       : 0;
    default:
        errno = node->fts_errno;
        return sf_fail_errno(err, "cannot read %s", node->fts_path);
    }
}

static int compare_nodes(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Adds a file, or the files under a folder. */
static int add_tree(struct expansion *expansion, char *path, struct sf_error *err)
{
    FTS *tree = fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_nodes);
    if (!tree)
        return sf_fail_errno(err, "cannot read %s", path);
    int rc = 0;
    while (rc == 0) {
        errno = 0;
        FTSENT *node = fts_read(tree);
        if (!node) {
            rc = errno ? sf_fail_errno(err, "cannot list %s", path) : 0;
            break;
        }
        rc = add_node(expansion, tree, node, err);
    }
    fts_close(tree);
    return rc;
}

/* `pattern` as seen from `folder`, whose own name must match only itself. */
static char *anchor_pattern(const char *folder, const char *pattern)
{
    char *escaped = malloc(2 * strlen(folder) + 1);
    if (!escaped)
        return NULL;
    char *to = escaped;
    for (; *folder; folder++) {
        if (strchr(GLOB_CHARACTERS "\\", *folder))
            *to++ = '\\';
        *to++ = *folder;
    }
    *to = '\0';
    char *anchored = sf_path_from(escaped, pattern);
    free(escaped);
    return anchored;
}

/* Passing over a folder that cannot be listed would lose data without a word. */
static int stop_unless_absent(const char *path, int error)
{
    return error != ENOENT && error != ENOTDIR;
}

static int compare_paths(const void *a, const void *b, void *shared)
{
    size_t skipped = *(const size_t *)shared;
    return strverscmp(*(char *const *)a + skipped, *(char *const *)b + skipped);
}

/* What they all start with cannot decide, unless it ends inside a number. */
static void sort_paths(char **paths, size_t count)
{
    size_t shared = strlen(paths[0]);
    for (size_t i = 1; i < count; i++)
        while (strncmp(paths[0], paths[i], shared) != 0)
            shared--;
    while (shared > 0 && isdigit((unsigned char)paths[0][shared - 1]))
        shared--;
    qsort_r((void *)paths, count, sizeof *paths, compare_paths, &shared);
}

static int add_matches(struct expansion *expansion, const char *pattern, struct sf_error *err)
{
    /* glob would take it for *, and find one level of folders only. */
    if (strstr(pattern, "**"))
        return sf_fail(err, -EINVAL,
                       "%s: ** is not supported; name the folder to read all that is under it, or "
                       "write */ for each level",
                       pattern);
    char *anchored = anchor_pattern(expansion->folder, pattern);
    if (!anchored)
        return sf_fail_memory(err);
    glob_t matches = { 0 };
    int outcome = glob(anchored, GLOB_NOSORT, stop_unless_absent, &matches);
    int rc = 0;
    if (outcome == 0)
        sort_paths(matches.gl_pathv, matches.gl_pathc);
    else if (outcome != GLOB_NOMATCH)
        rc = sf_fail_errno(err, "cannot list the folders of %s", pattern);
    for (size_t i = 0; rc == 0 && i < matches.gl_pathc; i++)
        rc = add_tree(expansion, matches.gl_pathv[i], err);
    globfree(&matches);
    free(anchored);
    return rc;
}

static int add_entry(struct expansion *expansion, const char *entry, struct sf_error *err)
{
    char *path = sf_path_from(expansion->folder, entry);
    if (!path)
        return sf_fail_memory(err);
    size_t count_before = expansion->list.count;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    bool is_glob = !exists && strpbrk(entry, GLOB_CHARACTERS);
    int rc = is_glob ? add_matches(expansion, entry, err) : add_tree(expansion, path, err);

    if (rc == 0 && expansion->list.count == count_before)
        rc = sf_fail(err, -ENOENT,
                     is_glob ? "%s matches no file"
                             : "the folder %s has no files, apart from names starting with . or _",
                     path);
    if (rc == -ENOENT && !exists && strpbrk(entry, ", "))
        rc = sf_fail(err, rc, "%s (quotes make one name; write several as '\"a\" \"b\"')",
                     err->message);
    free(path);
    return rc;
}

int sf_file_list_expand(const struct sf_pipeline_config *pipeline, struct sf_file_list *out,
                        struct sf_error *err)
{
    struct expansion expansion = { .folder = pipeline->folder };
    const struct sf_file_list *listed = pipeline->listed;
    for (size_t i = 0; i < (listed ? listed->count : pipeline->pattern_count); i++) {
        int rc = listed ? add_file(&expansion, listed->paths[i], err)
                        : add_entry(&expansion, pipeline->patterns[i], err);
        if (rc < 0) {
            sf_file_list_free(&expansion.list);
            return sf_fail(err, rc, "%s: files: %s", pipeline->origin, err->message);
        }
    }
    *out = expansion.list;
    return 0;
}

int sf_file_list_match(const char *folder, const char *pattern, struct sf_file_list *out,
                       struct sf_error *err)
{
    struct expansion expansion = { .folder = folder };
    int rc = add_entry(&expansion, pattern, err);
    if (rc < 0)
        sf_file_list_free(&expansion.list);
    *out = expansion.list;
    return rc;
}

void sf_file_list_free(struct sf_file_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (struct sf_file_list){ 0 };
}
