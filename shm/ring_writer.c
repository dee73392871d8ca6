/* The producer's end of a ring. */
#include <linux/futex.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memfd.h"
#include "shm/ring_layout.h"

static int create_queues(struct sf_ring_view *view, int fds[2], struct sf_error *err)
{
    void *base = NULL;
    int ready_fd = -1;
    view->ready_bytes = sf_ready_offset(view->entry_bytes, view->capacity);
    int rc = sf_memfd_create("slotfeed-ready", view->ready_bytes, false, &ready_fd, &base, err);
    if (rc < 0)
        return rc;
    view->ready = base;
    view->ready->capacity = view->capacity;
    view->ready->entry_bytes = view->entry_bytes;

    view->returned_bytes = sizeof *view->returned;
    rc = sf_memfd_create("slotfeed-returned", view->returned_bytes, true, &fds[1], &base, err);
    if (rc < 0) {
        close(ready_fd);
        return rc;
    }
    view->returned = base;
    fds[0] = ready_fd;
    return 0;
}

int sf_ring_create(uint32_t capacity, uint32_t entry_bytes, struct sf_ring_writer **out, int fds[2],
                   struct sf_error *err)
{
    struct sf_ring_view view = { .capacity = capacity, .entry_bytes = entry_bytes };
    if (!sf_ring_has_valid_shape(&view))
        return sf_fail(err, -EINVAL, "a ring cannot have %u entries of %u bytes", capacity,
                       entry_bytes);
    struct sf_ring_writer *ring = malloc(sizeof *ring);
    if (!ring)
        return sf_fail_memory(err);
    *ring = (struct sf_ring_writer){ .view = view };
    int rc = create_queues(&ring->view, fds, err);
    if (rc < 0) {
        sf_ring_destroy(ring);
        return rc;
    }
    *out = ring;
    return 0;
}

void sf_ring_destroy(struct sf_ring_writer *ring)
{
    if (!ring)
        return;
    sf_ring_unmap(&ring->view);
    free(ring);
}

uint32_t sf_ring_room(struct sf_ring_writer *ring)
{
    /* Pairs with TAKEN in sf_ring_take(): the entries counted there have been copied out. */
    uint64_t taken = atomic_load_explicit(&ring->view.returned->taken, memory_order_acquire);
    if (taken > ring->taken && taken <= ring->published)
        ring->taken = taken;
    return (uint32_t)sf_excess(ring->view.capacity, ring->appended - ring->taken);
}

uint32_t sf_ring_untaken_batches(struct sf_ring_writer *ring)
{
    uint64_t entries = sf_min(ring->view.capacity - sf_ring_room(ring), ring->appended);
    uint32_t batches = 0;
    for (uint64_t i = ring->appended - entries; i < ring->appended; i++)
        batches += sf_ring_entry(&ring->view, i)->kind == SF_ENTRY_BATCH;
    return batches;
}

struct sf_entry *sf_ring_append(struct sf_ring_writer *ring)
{
    return sf_ring_entry(&ring->view, ring->appended++);
}

/*
 * WAKE: pairs with SLEEP in sf_ring_sleep(). Each side stores its news and then loads the other's,
 * all sequentially consistent, so the trainer sees the entry or we see that it sleeps.
 */
static void wake_trainer(struct sf_ring_writer *ring)
{
    if (!atomic_load(&ring->view.returned->is_asleep))
        return;
    atomic_fetch_add(&ring->view.ready->wakeups, 1);
    syscall(SYS_futex, &ring->view.ready->wakeups, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void sf_ring_publish(struct sf_ring_writer *ring)
{
    if (ring->published == ring->appended)
        return;
    ring->published = ring->appended;
    /*
     * PUBLISH: pairs with the load of `published` in sf_ring_take(). A trainer that sees the count
     * also sees those entries whole. This orders host memory only: the caller has already seen the
     * batches' device work finish. If we die before this store, the trainer never learns of them.
     */
    atomic_store(&ring->view.ready->published, ring->published);
    wake_trainer(ring);
}

void sf_ring_fail(struct sf_ring_writer *ring, const struct sf_error *failure)
{
    /* The trainer may be reading the first failure. */
    if (ring->has_failed)
        return;
    ring->has_failed = true;
    sf_ring_publish(ring);
    ring->view.ready->failure = *failure;
    /*
     * FAIL: pairs with the load of `has_failed` in sf_ring_take(), which then sees the whole
     * message and the final `published`. If we die before this store, it reports our death instead.
     */
    atomic_store(&ring->view.ready->has_failed, 1);
    wake_trainer(ring);
}

int sf_ring_collect(struct sf_ring_writer *ring, struct sf_ticket *ticket)
{
    struct sf_returned_queue *queue = ring->view.returned;
    /* Pairs with RETURN in sf_ring_return(). */
    uint64_t returned = atomic_load_explicit(&queue->returned, memory_order_acquire);
    if (returned == ring->collected)
        return 0;
    if (returned - ring->collected > SF_RETURNED_CAPACITY)
        return -EPROTO;
    uint64_t word = atomic_load_explicit(&queue->tickets[ring->collected % SF_RETURNED_CAPACITY],
                                         memory_order_relaxed);
    *ticket = (struct sf_ticket){ .arena = (uint32_t)(word >> 32), .place = (uint32_t)word };
    /* COLLECT: pairs with the load of `collected` in sf_ring_return(), which may reuse the cell. */
    atomic_store_explicit(&ring->view.ready->collected, ++ring->collected, memory_order_release);
    return 1;
}

bool sf_ring_is_starving(const struct sf_ring_writer *ring)
{
    /* The claim names the entry it waits for, so appending that entry ends it. */
    uint64_t awaited = atomic_load_explicit(&ring->view.returned->awaited, memory_order_acquire);
    return awaited == ring->appended + 1;
}

bool sf_ring_request_doorbell(struct sf_ring_writer *ring, uint32_t tickets)
{
    /*
     * DOORBELL: pairs with RETURN in sf_ring_return(). Each side stores and then loads, all
     * sequentially consistent, so we see the ticket that reaches the mark or it sees the mark.
     */
    atomic_store(&ring->view.ready->doorbell_at, ring->collected + tickets);
    return atomic_load(&ring->view.returned->returned) - ring->collected < tickets;
}

const struct sf_entry *sf_ring_appended(const struct sf_ring_writer *ring, uint64_t count)
{
    return count < ring->appended ? sf_ring_entry(&ring->view, count) : NULL;
}

uint32_t sf_ring_capacity(const struct sf_ring_writer *ring)
{
    return ring->view.capacity;
}

uint64_t sf_ring_taken(const struct sf_ring_writer *ring)
{
    return atomic_load_explicit(&ring->view.returned->taken, memory_order_relaxed);
}

double sf_ring_awaited_since(const struct sf_ring_writer *ring, uint64_t entry)
{
    struct sf_returned_queue *queue = ring->view.returned;
    /* Pairs with the store in sf_ring_starve(), which comes after that of the time. */
    if (atomic_load_explicit(&queue->awaited, memory_order_acquire) != entry)
        return INFINITY;
    return (double)atomic_load_explicit(&queue->awaited_since, memory_order_relaxed) * 1e-9;
}

/* OUTDATE: pairs with BEGIN. The trainer sees this, or a later load here sees its new epoch. */
void sf_ring_outdate(struct sf_ring_writer *ring)
{
    atomic_store(&ring->view.ready->is_outdated, 1);
}

bool sf_ring_is_outdated(const struct sf_ring_writer *ring)
{
    return atomic_load(&ring->view.ready->is_outdated);
}

uint64_t sf_ring_later_epochs(const struct sf_ring_writer *ring)
{
    return atomic_load(&ring->view.returned->later_epochs);
}
