#include "producer/io/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/log.h"
#include "producer/io/archive.h"
#include "producer/io/cache_folder.h"
#include "producer/io/frames.h"

struct sf_spooled {
    uint64_t origin;
    unsigned users;
    bool is_listed;
    pthread_mutex_t lock; /* held while its frames are made */
    struct sf_frames *_Atomic frames;
};

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* of sf_spooled, by origin */

struct store {
    const struct sf_spool_means *means;
    const char *folder;
    struct sf_frames *frames;
};

static int fail_to_store(const char *folder, struct sf_error *err)
{
    if (err->code == -EMFILE)
        return sf_fail(err, -EMFILE, "each archive takes an open file; raise `ulimit -n`");
    return sf_fail(
        err, -ENOSPC,
        "cannot store unpacked text in %s (%s); set [service] cache to a folder with room", folder,
        strerror(-err->code));
}

static int append(void *context, const void *text, size_t bytes, struct sf_error *err)
{
    const struct store *store = context;
    if (*store->means->command.cancelled)
        return sf_fail(err, -ECANCELED, "the producer is stopping");
    return sf_frames_append(store->frames, text, bytes, err) < 0 ? fail_to_store(store->folder, err)
                                                                 : 0;
}

static int make_frames(const struct sf_file *file, int fd, const struct sf_spool_means *means,
                       const struct sf_cache_path *path, struct sf_error *err)
{
    struct store store = { means, means->cache, NULL };
    int draft = means->cache ? sf_cache_draft(means->cache) : -1;
    bool is_kept = draft >= 0 && !means->command.line;
    if (draft < 0) {
        const char *temporary = getenv("TMPDIR");
        store.folder = temporary && *temporary ? temporary : "/var/tmp";
        draft = sf_cache_draft(store.folder);
    }
    if (draft < 0) {
        err->code = sf_errno();
        return fail_to_store(store.folder, err);
    }
    int rc = sf_frames_create(draft, file->spooled->origin, &store.frames, err);
    if (rc < 0)
        return rc;
    struct sf_sink sink = { append, &store };
    rc = means->command.line ? sf_filter_command_run(&means->command, fd, file->path, sink, err)
                             : sf_archive_unpack(fd, file->path, sink, err);
    if (rc == 0 && sf_frames_finish(store.frames, err) < 0)
        rc = fail_to_store(store.folder, err);
    if (rc == 0 && is_kept && sf_cache_publish(draft, path) < 0)
        sf_log(SF_LOG_WARNING, "cannot keep unpacked text in %s (%m); set [service] cache",
               means->cache);
    if (rc == 0)
        file->spooled->frames = store.frames;
    else
        sf_frames_close(store.frames);
    return rc;
}

/* Gives file->spooled its frames. The caller holds its lock. */
static int find_frames(const struct sf_file *file, int fd, const struct sf_spool_means *means,
                       uint64_t name, struct sf_error *err)
{
    struct sf_spooled *spooled = file->spooled;
    struct sf_cache_path path = sf_cache_path(means->cache ? means->cache : "", name, "text");
    if (means->cache && !means->command.line) {
        utimensat(AT_FDCWD, path.text, NULL, 0);
        sf_cache_sweep(means->cache, "text");
        int cached = open(path.text, O_RDWR | O_CLOEXEC);
        spooled->frames = cached >= 0 ? sf_frames_open(cached, spooled->origin) : NULL;
    }
    if (spooled->frames)
        return 0;
    return means->may_take_long ? make_frames(file, fd, means, &path, err) : -EINPROGRESS;
}

static int compare_origins(const void *a, const void *b)
{
    uint64_t first = ((const struct sf_spooled *)a)->origin;
    uint64_t second = ((const struct sf_spooled *)b)->origin;
    return (first > second) - (first < second);
}

static void unlist(struct sf_spooled *spooled)
{
    if (spooled->is_listed)
        tdelete(spooled, &tree, compare_origins);
    spooled->is_listed = false;
}

static struct sf_spooled *join(uint64_t origin)
{
    const struct sf_spooled wanted = { .origin = origin,
                                       .is_listed = true,
                                       .lock = PTHREAD_MUTEX_INITIALIZER };
    pthread_mutex_lock(&tree_lock);
    struct sf_spooled **found = tfind(&wanted, &tree, compare_origins);
    struct sf_spooled *spooled = found ? *found : NULL;
    if (spooled && spooled->frames && sf_frames_are_damaged(spooled->frames)) {
        unlist(spooled);
        spooled = NULL;
    }
    if (!spooled && (spooled = malloc(sizeof *spooled))) {
        *spooled = wanted;
        spooled->is_listed = tsearch(spooled, &tree, compare_origins) != NULL;
    }
    if (spooled)
        spooled->users++;
    pthread_mutex_unlock(&tree_lock);
    return spooled;
}

int sf_spool(struct sf_file *file, int fd, const struct sf_spool_means *means, struct sf_error *err)
{
    if (!means->command.line && sf_archive_kind(fd) == SF_NO_ARCHIVE)
        return 0;
    uint64_t name = XXH3_64bits(file->path, strlen(file->path));
    const uint64_t state[] = { name, means->command.stamp, file->stored_size,
                               (uint64_t)file->modified_ns, (uint64_t)file->touched_ns };
    struct sf_spooled *spooled = file->spooled = join(XXH3_64bits(state, sizeof state));
    if (!spooled)
        return sf_fail_memory(err);

    int rc = spooled->frames ? 0 : -EINPROGRESS;
    if (rc < 0 &&
        (means->may_take_long ? pthread_mutex_lock : pthread_mutex_trylock)(&spooled->lock) == 0) {
        rc = spooled->frames ? 0 : find_frames(file, fd, means, name, err);

        pthread_mutex_unlock(&spooled->lock);
    }
    if (rc == -EINPROGRESS)
        return sf_fail(err, rc, "%s has yet to be unpacked", file->path);
    if (rc == 0) {
        file->frames = spooled->frames;
        file->size = sf_frames_size(file->frames);
    }
    return rc;
}

void sf_spool_release(struct sf_file *file)
{
    struct sf_spooled *spooled = file->spooled;
    file->spooled = NULL;
    file->frames = NULL;
    if (!spooled)
        return;
    pthread_mutex_lock(&tree_lock);
    bool is_last = --spooled->users == 0;
    if (is_last)
        unlist(spooled);
    pthread_mutex_unlock(&tree_lock);
    if (is_last) {
        sf_frames_close(spooled->frames);
        free(spooled);
    }
}
