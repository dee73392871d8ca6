#include "producer/io/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/archive.h"
#include "base/log.h"
#include "producer/io/cache_folder.h"
#include "producer/io/frames.h"
#include "producer/io/stamp.h"

static struct sf_cache_kind texts = { .ending = "text" };

struct sf_spooled {
    uint64_t origin;
    unsigned users;
    bool is_listed;
    pthread_mutex_t lock; /* held while its frames are made */
    struct sf_frames *_Atomic frames;

    /* For an archive's, whose frames may turn out to be damaged: */
    const atomic_bool *cancelled; /* NULL for a command's */
    char *cache;
    bool was_mended;
    struct sf_frames *_Atomic mended;
};

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* of sf_spooled, by origin */

struct store {
    const struct sf_spool_means *means;
    const struct sf_spool_watcher *watcher;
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

static int fail_stopping(struct sf_error *err)
{
    return sf_fail(err, -ECANCELED, "the producer is stopping");
}

static void tell_watcher(const struct store *store)
{
    if (store->watcher)
        store->watcher->grew(store->watcher->context, store->frames);
}

static int append(void *context, const void *text, size_t bytes, struct sf_error *err)
{
    const struct store *store = context;
    if (*store->means->command.cancelled)
        return fail_stopping(err);
    if (sf_frames_append(store->frames, text, bytes, err) < 0)
        return fail_to_store(store->folder, err);
    tell_watcher(store);
    return 0;
}

static uint64_t name_of(const struct sf_file *file)
{
    return XXH3_64bits(file->path, strlen(file->path));
}

static int make_frames(const struct sf_file *file, int fd, const struct sf_spool_means *means,
                       const struct sf_spool_watcher *watcher, struct sf_frames *_Atomic *out,
                       struct sf_error *err)
{
    struct store store = { means, watcher, means->cache, NULL };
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
    tell_watcher(&store);
    struct sf_sink sink = { append, &store };
    rc = means->command.line ? sf_filter_command_run(&means->command, fd, file->path, sink, err)
                             : sf_archive_unpack(fd, file->path, sink, err);
    if (rc == 0 && sf_frames_finish(store.frames, err) < 0)
        rc = fail_to_store(store.folder, err);
    struct sf_cache_path path = sf_cache_path(store.folder, name_of(file), texts.ending);
    if (rc == 0 && is_kept && sf_cache_publish(draft, &path) < 0)
        sf_log(SF_LOG_WARNING, "cannot keep unpacked text in %s (%m); set [service] cache",
               means->cache);
    if (rc == 0)
        *out = store.frames;
    else if (!watcher)
        sf_frames_close(store.frames);
    return rc;
}

static struct sf_frames *open_cached(const struct sf_file *file, const char *cache)
{
    struct sf_cache_path path = sf_cache_path(cache, name_of(file), texts.ending);
    utimensat(AT_FDCWD, path.text, NULL, 0);
    sf_cache_sweep(cache, &texts);
    int cached = open(path.text, O_RDWR | O_CLOEXEC);
    return cached >= 0 ? sf_frames_open(cached, file->spooled->origin, path.text) : NULL;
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

static struct sf_spooled *join(uint64_t origin, const struct sf_spool_means *means)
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
        spooled->cache = means->cache ? strdup(means->cache) : NULL;
        spooled->cancelled = means->command.line ? NULL : means->command.cancelled;
        spooled->is_listed = tsearch(spooled, &tree, compare_origins) != NULL;
    }
    if (spooled)
        spooled->users++;
    pthread_mutex_unlock(&tree_lock);
    return spooled;
}

int sf_spool_find(struct sf_file *file, int fd, const struct sf_spool_means *means,
                  struct sf_error *err)
{
    if (!means->command.line && sf_archive_kind(fd) == SF_NO_ARCHIVE)
        return 0;
    const uint64_t state[] = { name_of(file), means->command.stamp, file->stored_size,
                               (uint64_t)file->modified_ns, (uint64_t)file->touched_ns };
    struct sf_spooled *spooled = file->spooled = join(XXH3_64bits(state, sizeof state), means);
    if (!spooled)
        return sf_fail_memory(err);
    if (means->cache && !means->command.line && pthread_mutex_trylock(&spooled->lock) == 0) {
        spooled->frames = spooled->frames ? spooled->frames : open_cached(file, means->cache);
        pthread_mutex_unlock(&spooled->lock);
    }
    file->frames = spooled->frames;
    if (!file->frames)
        return sf_fail(err, -EINPROGRESS, "%s has yet to be unpacked", file->path);
    file->size = sf_frames_extent(file->frames).size;
    return 0;
}

int sf_spool_store(const struct sf_file *file, int fd, const struct sf_spool_means *means,
                   const struct sf_spool_watcher *watcher, struct sf_frames **out,
                   struct sf_error *err)
{
    enum { POLL_MICROSECONDS = 5000 };
    struct sf_spooled *spooled = file->spooled;
    for (; pthread_mutex_trylock(&spooled->lock) != 0; usleep(POLL_MICROSECONDS))
        if (*means->command.cancelled)
            return fail_stopping(err);
    int rc = spooled->frames ? 0 : make_frames(file, fd, means, watcher, &spooled->frames, err);
    *out = spooled->frames;
    pthread_mutex_unlock(&spooled->lock);
    return rc;
}

static int unpack_again(const struct sf_file *file, struct sf_error *err)
{
    struct sf_spooled *spooled = file->spooled;
    const struct sf_spool_means means = { spooled->cache, { .cancelled = spooled->cancelled } };
    sf_error_set(err, -EBADMSG, "the stored text of %s is damaged", file->path);
    sf_warn_of_rebuilding(err);
    int fd;
    int rc = sf_file_open(file, &fd, err);
    if (rc < 0)
        return rc;
    rc = make_frames(file, fd, &means, NULL, &spooled->mended, err);
    close(fd);
    return rc;
}

/* Once only, and all who meet the damage meanwhile wait. A command might print something else. */
static int mend(const struct sf_file *file, struct sf_error *err)
{
    struct sf_spooled *spooled = file->spooled;
    if (!spooled->cancelled)
        return 0;
    pthread_mutex_lock(&spooled->lock);
    int rc = spooled->was_mended ? 0 : unpack_again(file, err);
    spooled->was_mended = true;
    pthread_mutex_unlock(&spooled->lock);
    return rc;
}

int sf_spool_read(const struct sf_file *file, void *to, uint64_t bytes, uint64_t offset,
                  struct sf_error *err)
{
    struct sf_spooled *spooled = file->spooled;
    int rc = spooled->mended ? -EIO : sf_frames_read(file->frames, to, bytes, offset);
    if (rc == -EIO && !spooled->mended && mend(file, err) < 0)
        return err->code;
    struct sf_frames *mended = spooled->mended;
    if (rc == -EIO && mended &&
        sf_frames_extent(mended).size == sf_frames_extent(file->frames).size)
        rc = sf_frames_read(mended, to, bytes, offset);
    if (rc != -EIO)
        return rc < 0 ? sf_fail_memory(err) : 0;
    return sf_fail(err, -EIO,
                   "the stored text of %s is damaged; start the epoch again, to store it afresh",
                   file->path);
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
        sf_frames_close(spooled->mended);
        free(spooled->cache);
        free(spooled);
    }
}
