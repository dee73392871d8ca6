#include "producer/io/inflow.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/sizes.h"
#include "base/threads.h"
#include "producer/io/backlog.h"
#include "producer/io/frames.h"
#include "producer/io/meter.h"
#include "producer/io/stream.h"

enum { HEAD_BYTES = 2 * SF_SHORT_BACKLOG, INSISTED_BYTES = 32 << 20, STREAM_MEMORY = 64 << 20 };

enum progress { UNDER_WAY, COMPLETE, FAILED };

struct item {
    struct sf_inflow *inflow;
    struct sf_file *file;
    struct sf_frames *frames;
    enum progress progress;
};

struct sf_inflow {
    struct sf_inflow_means means;
    struct sf_backlog_store *store;
    struct sf_text_stream *stream;
    struct sf_threads *threads;
    struct sf_job job;
    size_t first_file;
    atomic_bool cancelled;
    _Atomic uint64_t stored_bytes; /* that have been turned into text so far */
    _Atomic uint64_t text_bytes;

    pthread_mutex_t lock; /* for the rest */
    int doorbell;
    const struct item *awaited;
    uint64_t awaited_size;
    const struct item *first_failed;
    struct sf_error failure;
    size_t count;
    struct item items[];
};

static bool stores_frames(const struct sf_inflow *inflow)
{
    return inflow->means.spooling.command.line && !inflow->stream;
}

int sf_inflow_create(struct sf_file *const *files, size_t count,
                     const struct sf_inflow_means *means, struct sf_inflow **out,
                     struct sf_error *err)
{
    struct sf_inflow *inflow = calloc(1, sizeof *inflow + count * sizeof *inflow->items);
    if (!inflow)
        return sf_fail_memory(err);
    pthread_mutex_init(&inflow->lock, NULL);
    inflow->means = *means;
    inflow->means.spooling.command.cancelled = &inflow->cancelled;
    inflow->means.threads = (unsigned)sf_min(means->threads, count);
    inflow->doorbell = -1;
    inflow->count = count;
    bool is_stream = files[0] && files[0]->is_stream;
    int rc = sf_backlog_store_create(count, is_stream ? STREAM_MEMORY : means->memory,
                                     inflow->means.threads, &inflow->store, err);
    if (rc == 0 && is_stream)
        rc = sf_text_stream_open(files[0]->path, &inflow->stream, err);
    if (rc < 0) {
        sf_inflow_destroy(inflow);
        return rc;
    }
    for (size_t i = 0; i < count; i++) {
        inflow->items[i] = (struct item){ .inflow = inflow, .file = files[i] };
        if (files[i] && !stores_frames(inflow))
            files[i]->backlog = sf_backlog_at(inflow->store, i);
    }
    *out = inflow;
    return 0;
}

void sf_inflow_destroy(struct sf_inflow *inflow)
{
    if (!inflow)
        return;
    sf_inflow_stop(inflow);
    for (size_t i = 0; i < inflow->count; i++)
        if (inflow->items[i].progress != COMPLETE)
            sf_frames_close(inflow->items[i].frames);
    sf_backlog_store_destroy(inflow->store);
    free(inflow);
}

/* The caller holds the lock, as for the next. */
static struct sf_text_extent extent_of(const struct item *item)
{
    return item->file->backlog ? sf_backlog_extent(item->file->backlog)
           : item->frames      ? sf_frames_extent(item->frames)
                               : (struct sf_text_extent){ 0 };
}

static void ring_if_due(const struct item *item)
{
    struct sf_inflow *inflow = item->inflow;
    if (inflow->awaited != item ||
        (item->progress == UNDER_WAY && extent_of(item).size < inflow->awaited_size))
        return;
    inflow->awaited = NULL;
    if (inflow->doorbell >= 0)
        eventfd_write(inflow->doorbell, 1);
}

static void note_growth(void *context, struct sf_frames *frames)
{
    struct item *item = context;
    pthread_mutex_lock(&item->inflow->lock);
    item->frames = frames;
    ring_if_due(item);
    pthread_mutex_unlock(&item->inflow->lock);
}

static int unpack_some(struct item *item, struct sf_unpacker *unpacker, size_t *got,
                       struct sf_error *err)
{
    uint8_t *room = NULL;
    size_t bytes = 0;
    int rc = sf_backlog_room(item->file->backlog, &room, &bytes, err);
    if (rc < 0)
        return rc;
    struct sf_unpacker_use before = sf_unpacker_use(unpacker);
    sf_meter_begin(item->file->meter, SF_STAGE_DECOMPRESSION);
    rc = sf_unpacker_read(unpacker, room, bytes, got, err);
    struct sf_unpacker_use after = sf_unpacker_use(unpacker);
    sf_stage_concede(SF_STAGE_DISK, after.read_seconds - before.read_seconds);
    sf_meter_end(item->file->meter);
    if (rc < 0)
        return rc;
    item->inflow->stored_bytes += after.bytes - before.bytes;
    item->inflow->text_bytes += *got;
    sf_backlog_commit(item->file->backlog, *got);
    return 0;
}

static int unpack(struct item *item, int fd, struct sf_error *err)
{
    struct sf_unpacker *unpacker = NULL;
    int rc = sf_unpacker_create(fd, item->file->path, &unpacker, err);
    for (size_t got = 1; rc == 0 && got > 0;) {
        rc = unpack_some(item, unpacker, &got, err);
        note_growth(item, NULL);
    }
    sf_unpacker_destroy(unpacker);
    return rc;
}

/* Waiting for room is not waiting for the writer. */
static int append_streamed(void *context, const void *text, size_t bytes, struct sf_error *err)
{
    struct item *item = context;
    sf_meter_end(item->file->meter);
    int rc = sf_backlog_append(item->file->backlog, text, bytes, err);
    note_growth(item, NULL);
    sf_meter_begin(item->file->meter, SF_STAGE_WRITER);
    return rc;
}

static int read_stream(struct item *item, struct sf_error *err)
{
    struct sf_inflow *inflow = item->inflow;
    sf_meter_begin(item->file->meter, SF_STAGE_WRITER);
    int rc = sf_text_stream_read(inflow->stream, &inflow->means.spooling.command,
                                 (struct sf_sink){ append_streamed, item }, err);
    sf_meter_end(item->file->meter);
    return rc;
}

static int run_command(struct item *item, int fd, struct sf_error *err)
{
    struct sf_inflow *inflow = item->inflow;
    struct sf_frames *frames = NULL;
    sf_meter_begin(item->file->meter, SF_STAGE_WRITER);
    int rc = sf_spool_store(item->file, fd, &inflow->means.spooling,
                            &(struct sf_spool_watcher){ note_growth, item }, &frames, err);
    sf_meter_end(item->file->meter);
    if (rc < 0)
        return rc;
    inflow->stored_bytes += item->file->stored_size;
    inflow->text_bytes += sf_frames_extent(frames).size;
    note_growth(item, frames);
    return 0;
}

static int read_file(struct item *item, struct sf_error *err)
{
    int fd;
    int rc = sf_file_open(item->file, &fd, err);
    if (rc < 0)
        return rc;
    rc = item->file->backlog ? unpack(item, fd, err) : run_command(item, fd, err);
    close(fd);
    return rc;
}

static void bring_in(void *context, size_t task, unsigned worker)
{
    struct sf_inflow *inflow = context;
    struct item *item = &inflow->items[inflow->first_file + task];
    if (!item->file || item->progress == COMPLETE || inflow->cancelled)
        return;
    struct sf_error err;
    int rc = inflow->stream ? read_stream(item, &err) : read_file(item, &err);
    if (item->file->backlog)
        sf_backlog_finish(item->file->backlog, !inflow->stream);

    pthread_mutex_lock(&inflow->lock);
    if (rc != -ECANCELED)
        item->progress = rc < 0 ? FAILED : COMPLETE;
    if (item->progress == FAILED && (!inflow->first_failed || item < inflow->first_failed)) {
        inflow->first_failed = item;
        inflow->failure = err;
    }
    ring_if_due(item);
    pthread_mutex_unlock(&inflow->lock);
}

int sf_inflow_start(struct sf_inflow *inflow, size_t first_file, struct sf_error *err)
{
    if (inflow->job.run)
        return 0;
    int rc = sf_threads_create(inflow->means.threads, &inflow->threads, err);
    if (rc < 0)
        return rc;
    inflow->first_file = first_file;
    inflow->job =
        (struct sf_job){ .run = bring_in, .context = inflow, .tasks = inflow->count - first_file };
    sf_threads_submit(inflow->threads, &inflow->job);
    return 0;
}

static void end_threads(struct sf_inflow *inflow)
{
    if (!inflow->threads)
        return;
    inflow->cancelled = true;
    sf_backlog_store_interrupt(inflow->store);
    sf_threads_destroy(inflow->threads);
    inflow->threads = NULL;
}

void sf_inflow_stop(struct sf_inflow *inflow)
{
    end_threads(inflow);
    sf_text_stream_close(inflow->stream);
    inflow->stream = NULL;
}

void sf_inflow_rewind(struct sf_inflow *inflow)
{
    end_threads(inflow);
    sf_backlog_store_empty(inflow->store);
    for (size_t i = 0; !stores_frames(inflow) && i < inflow->count; i++)
        inflow->items[i].progress = UNDER_WAY;
    inflow->job.run = NULL;
    inflow->cancelled = false;
    inflow->awaited = inflow->first_failed = NULL;
}

void sf_inflow_pass(struct sf_inflow *inflow, size_t file, uint64_t offset)
{
    sf_backlog_pass(sf_backlog_at(inflow->store, file), offset);
}

struct sf_arrival sf_inflow_look(struct sf_inflow *inflow, size_t file)
{
    const struct item *item = &inflow->items[file];
    pthread_mutex_lock(&inflow->lock);
    struct sf_arrival arrival = { extent_of(item), item->frames, item->progress == COMPLETE,
                                  item->progress == FAILED ? &inflow->failure : NULL };
    if (item->progress == UNDER_WAY && !inflow->stream && arrival.extent.whole < HEAD_BYTES)
        arrival.extent.whole = 0;
    pthread_mutex_unlock(&inflow->lock);
    return arrival;
}

double sf_inflow_growth(const struct sf_inflow *inflow)
{
    uint64_t stored = inflow->stored_bytes;
    return stored ? (double)inflow->text_bytes / (double)stored : 0;
}

void sf_inflow_set_doorbell(struct sf_inflow *inflow, int doorbell)
{
    pthread_mutex_lock(&inflow->lock);
    inflow->doorbell = doorbell;
    pthread_mutex_unlock(&inflow->lock);
}

void sf_inflow_await(struct sf_inflow *inflow, size_t file, uint64_t size)
{
    const struct item *item = &inflow->items[file];
    if (item->file->backlog)
        sf_backlog_insist(item->file->backlog, size + INSISTED_BYTES);
    pthread_mutex_lock(&inflow->lock);
    inflow->awaited = item;
    inflow->awaited_size = size;
    ring_if_due(item);
    pthread_mutex_unlock(&inflow->lock);
}
