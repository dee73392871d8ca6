#include "producer/graph/blocks.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/threads.h"

int sf_block_reader_open(const struct sf_device *device, const struct sf_index_means *means,
                         uint64_t bytes, struct sf_block_reader *out, struct sf_error *err)
{
    *out = (struct sf_block_reader){ .doorbell = eventfd(0, EFD_CLOEXEC),
                                     .cancelled = means->cancelled };
    if (out->doorbell < 0)
        return sf_fail_errno(err, "cannot create an eventfd");
    /* On a GPU each thread needs pinned memory, which takes longer to get than a little text. */
    uint64_t useful_threads = 2 + bytes / (24 * SF_MIB);
    int rc = device->gpu && useful_threads < sf_threads_count(device->threads)
                 ? sf_threads_create((unsigned)useful_threads, &out->own_threads, err)
                 : 0;
    uint64_t memory = sf_clamp(16 * bytes, 256 * SF_MIB, 2 * SF_GIB);
    if (rc == 0)
        rc = sf_workspace_init(&out->workspace, &device->id,
                               out->own_threads ? out->own_threads : device->threads, memory, err);
    return rc < 0 ? rc : sf_loader_create(&out->workspace, true, out->doorbell, &out->loader, err);
}

void sf_block_reader_close(struct sf_block_reader *reader)
{
    sf_loader_destroy(reader->loader);
    sf_workspace_free(&reader->workspace);
    sf_threads_destroy(reader->own_threads);
    if (reader->doorbell >= 0)
        close(reader->doorbell);
}

static int take_turn(struct sf_block_reader *reader, struct sf_error *err)
{
    eventfd_t rings;
    if (!sf_loader_has_work(reader->loader, NULL) && eventfd_read(reader->doorbell, &rings) < 0 &&
        errno != EINTR)
        return sf_fail_errno(err, "cannot wait for the reader");
    sf_loader_plan(reader->loader);
    int rc = sf_loader_submit(reader->loader, err);
    if (rc == 0)
        rc = sf_workspace_finish_turn(&reader->workspace, true, err);
    sf_loader_finish(reader->loader, rc < 0 ? err : NULL);
    return rc;
}

/* A load's worth at most, which bounds what a visitor needs for them. */
static size_t count_ready(const struct sf_cursor *queue, size_t most)
{
    size_t count = 0;
    while (count < sf_min(most, queue->block_count) &&
           queue->blocks[count]->state == SF_BLOCK_READY)
        if (queue->blocks[count++]->fault)
            break;
    return count;
}

static void drop(struct sf_pool *pool, struct sf_cursor *queue, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sf_pool_unwant(pool, queue->blocks[i]);
    queue->block_count -= count;
    memmove(queue->blocks, queue->blocks + count, queue->block_count * sizeof(struct sf_block *));
}

int sf_block_reader_visit(struct sf_block_reader *reader, struct sf_source *source, uint64_t first,
                          uint64_t end, sf_block_visitor *visit, void *context,
                          struct sf_error *err)
{
    enum { LOADS_AHEAD = 5, SHORT_LINE = 4 };
    struct sf_pool *pool = reader->workspace.pool;
    uint64_t load = sf_divide_up(reader->workspace.burst_bytes, source->chunk_size);
    uint64_t fitting =
        sf_pool_memory(pool) / source->schema.layout.bytes * SHORT_LINE / source->chunk_size;
    size_t window = sf_clamp(sf_min(LOADS_AHEAD * load, fitting), 1, SF_MOST_VISITED_BLOCKS);
    struct sf_block *blocks[SF_MOST_VISITED_BLOCKS];
    struct sf_cursor queue = { .pool = pool, .blocks = blocks };
    /* No block is wanted twice, so spent slabs are to be used again at once. */
    struct sf_claim claim = { .source = source->id, .spends_blocks = true };
    sf_pool_claim(pool, &claim, 1);

    int rc = 0;
    while (rc == 0 && (first < end || queue.block_count)) {
        for (; rc == 0 && first < end && queue.block_count < window; first++) {
            size_t wanted = sf_pool_want(pool, source->id, &first, 1, blocks + queue.block_count);
            queue.block_count += wanted;
            rc = wanted ? 0 : sf_fail_memory(err);
        }
        while (rc == 0 && sf_loader_request(reader->loader, source, &queue, true))
            ;
        size_t ready = count_ready(&queue, load);
        if (rc == 0 && *reader->cancelled)
            rc = sf_fail(err, -ECANCELED, "reading the graph was stopped");
        if (rc == 0)
            rc = ready ? visit(context, blocks, ready, err) : take_turn(reader, err);
        drop(pool, &queue, ready);
    }
    drop(pool, &queue, queue.block_count);
    sf_pool_claim(pool, &claim, 0);
    return rc;
}
