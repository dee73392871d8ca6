#include "producer/io/spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/log.h"
#include "producer/io/archive.h"
#include "producer/io/cache_folder.h"
#include "producer/io/frames.h"

struct store {
    const struct sf_spool_means *means;
    const char *folder;
    struct sf_frames *frames;
};

static int fail_to_store(const char *folder, struct sf_error *err)
{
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

static int make_frames(struct sf_file *file, int fd, const struct sf_spool_means *means,
                       uint64_t origin, const struct sf_cache_path *path, struct sf_error *err)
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
    int rc = sf_frames_create(draft, origin, &file->frames, err);
    if (rc < 0)
        return rc;
    store.frames = file->frames;
    struct sf_sink sink = { append, &store };
    rc = means->command.line ? sf_filter_command_run(&means->command, fd, file->path, sink, err)
                             : sf_archive_unpack(fd, file->path, sink, err);
    if (rc == 0 && sf_frames_finish(store.frames, err) < 0)
        rc = fail_to_store(store.folder, err);
    if (rc == 0 && is_kept && sf_cache_publish(draft, path) < 0)
        sf_log(SF_LOG_WARNING, "cannot keep unpacked text in %s (%m); set [service] cache",
               means->cache);
    return rc;
}

int sf_spool(struct sf_file *file, int fd, const struct sf_spool_means *means, struct sf_error *err)
{
    if (!means->command.line && sf_archive_kind(fd) == SF_NO_ARCHIVE)
        return 0;
    const int64_t state[] = { (int64_t)file->stored_size, file->modified_ns, file->touched_ns };
    uint64_t origin = XXH3_64bits(state, sizeof state);
    struct sf_cache_path path = sf_cache_path(means->cache ? means->cache : "",
                                              XXH3_64bits(file->path, strlen(file->path)), "text");

    int cached = means->cache && !means->command.line ? open(path.text, O_RDWR | O_CLOEXEC) : -1;
    file->frames = cached >= 0 ? sf_frames_open(cached, origin) : NULL;
    int rc = file->frames ? 0
             : means->may_take_long
                 ? make_frames(file, fd, means, origin, &path, err)
                 : sf_fail(err, -EINPROGRESS, "%s is compressed, and has yet to be unpacked",
                           file->path);
    if (rc == 0)
        file->size = sf_frames_size(file->frames);
    return rc;
}
