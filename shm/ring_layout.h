/* What lies in a ring's two memfds, and what each end keeps to itself. Private to the ring. */
#ifndef SF_SHM_RING_LAYOUT_H
#define SF_SHM_RING_LAYOUT_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

#include "base/sizes.h"
#include "shm/limits.h"
#include "shm/ring.h"

enum { SF_CACHE_LINE = 64, SF_RETURNED_CAPACITY = 4 * SF_MAX_PLACES };

/* Written by the producer alone. All counters run freely from 0. */
struct sf_ready_queue {
    _Atomic uint64_t published;
    _Atomic uint64_t collected;
    _Atomic uint64_t doorbell_at; /* the count of returned tickets that should ring */
    _Atomic uint32_t has_failed;
    _Atomic uint32_t wakeups; /* the futex word */
    uint32_t capacity;
    uint32_t entry_bytes;
    struct sf_error failure;
    _Atomic uint32_t is_outdated; /* the next epoch is to be asked for anew */
    alignas(SF_CACHE_LINE) unsigned char entries[];
};

/* Written by the trainer alone, at any time and with any bytes: hence atomic throughout. */
struct sf_returned_queue {
    _Atomic uint64_t taken;
    _Atomic uint64_t returned;
    _Atomic uint64_t awaited; /* the entry it starves for, counting from 1 */
    _Atomic uint32_t is_asleep;
    _Atomic uint64_t later_epochs;  /* those after its first that it has begun */
    _Atomic uint64_t awaited_since; /* in nanoseconds of the monotonic clock */
    alignas(SF_CACHE_LINE) _Atomic uint64_t tickets[SF_RETURNED_CAPACITY]; /* arena << 32 | place */
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");
_Static_assert(offsetof(struct sf_ready_queue, entries) == 2112, "changes the protocol's version");
_Static_assert(offsetof(struct sf_returned_queue, tickets) == 64, "changes the protocol's version");

/* One end's mappings, with its own copy of every size. */
struct sf_ring_view {
    struct sf_ready_queue *ready;
    struct sf_returned_queue *returned;
    size_t ready_bytes;
    size_t returned_bytes;
    uint32_t capacity;
    uint32_t entry_bytes;
};

struct sf_ring_writer {
    struct sf_ring_view view;
    uint64_t appended;
    uint64_t published;
    uint64_t taken; /* the most that the trainer has credibly claimed */
    uint64_t collected;
    bool has_failed;
};

struct sf_ring_reader {
    struct sf_ring_view view;
    uint64_t taken;
    uint64_t published; /* as last seen, so that most takes leave the producer's line alone */
    uint64_t returned;
    bool said_starving;
};

/* Where entry `index` starts; with the capacity as the index, the memfd's size. */
static inline size_t sf_ready_offset(uint32_t entry_bytes, uint64_t index)
{
    return sizeof(struct sf_ready_queue) + index * sf_round_up(entry_bytes, SF_CACHE_LINE);
}

static inline struct sf_entry *sf_ring_entry(const struct sf_ring_view *view, uint64_t counter)
{
    size_t offset = sf_ready_offset(view->entry_bytes, counter & (view->capacity - 1));
    return (struct sf_entry *)((unsigned char *)view->ready + offset);
}

static inline bool sf_ring_has_valid_shape(const struct sf_ring_view *view)
{
    return __builtin_popcount(view->capacity) == 1 && view->entry_bytes >= sizeof(struct sf_entry);
}

static inline void sf_ring_unmap(const struct sf_ring_view *view)
{
    if (view->ready)
        munmap(view->ready, view->ready_bytes);
    if (view->returned)
        munmap(view->returned, view->returned_bytes);
}

#endif
