/*
 * Two single-writer queues between a producer and one trainer. `ready` carries entries to the
 * trainer, which can only read it; `returned` carries tickets back. Whatever the trainer writes
 * there, the producer's calls stay in bounds and end.
 */
#ifndef SF_SHM_RING_H
#define SF_SHM_RING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/device/share.h"

enum sf_entry_kind {
    SF_ENTRY_BATCH = 1,
    SF_ENTRY_ARENA,     /* later batches lie in this arena */
    SF_ENTRY_EPOCH_END, /* the next batch belongs to the next epoch; has batch.skipped */
    SF_ENTRY_FINISHED,  /* the last entry: all epochs asked for have ended */
};

/* Names a batch's place: an arena is cut into equal places that hold one batch each. */
struct sf_ticket {
    uint32_t arena;
    uint32_t place;
};

/* Contiguous and row-major. Entry i has the catalogue's name i. */
struct sf_tensor_entry {
    uint32_t dtype;
    uint32_t ndim;
    uint64_t shape[2];
    uint64_t offset; /* bytes from the arena's start, a multiple of 256 */
};

/* Elements of a vector. */
struct sf_range {
    uint32_t start;
    uint32_t count;
};

struct sf_entry {
    uint32_t kind;
    uint32_t reserved;
    union {
        struct {
            struct sf_ticket ticket;
            uint64_t epoch;
            uint64_t index; /* in its epoch */
            uint64_t rows;
            uint64_t window; /* with the epoch and index + 1, the progress after this batch */
            uint64_t row;
            uint64_t skipped; /* bad records met so far in the epoch */
        } batch;
        struct {
            uint32_t id; /* counts from 1 */
            uint32_t places;
            struct sf_share_handle handle;
        } arena;
    };
    struct sf_tensor_entry tensors[]; /* a batch's, followed by its ranges */
};

static inline uint32_t sf_entry_bytes(uint32_t tensor_count, uint32_t range_count)
{
    return (uint32_t)(sizeof(struct sf_entry) + tensor_count * sizeof(struct sf_tensor_entry) +
                      range_count * sizeof(struct sf_range));
}

static inline struct sf_range *sf_entry_ranges(struct sf_entry *entry, uint32_t tensor_count)
{
    return (struct sf_range *)(entry->tensors + tensor_count);
}

/* The producer's end. One thread at a time. */
struct sf_ring_writer;

/* `capacity` is a power of two. The two fds, ready then returned, are the caller's to close. */
int sf_ring_create(uint32_t capacity, uint32_t entry_bytes, struct sf_ring_writer **out, int fds[2],
                   struct sf_error *err);
void sf_ring_destroy(struct sf_ring_writer *ring);

/* How many more entries can be appended now. Only appending makes it less. */
uint32_t sf_ring_room(struct sf_ring_writer *ring);
/* How many of the last batches appended the trainer has yet to take. */
uint32_t sf_ring_untaken_batches(struct sf_ring_writer *ring);
/* The next entry, for the caller to fill. Needs room. */
struct sf_entry *sf_ring_append(struct sf_ring_writer *ring);
/* Shows the trainer what was appended, waking it if it sleeps. */
void sf_ring_publish(struct sf_ring_writer *ring);
/* Publishes, then ends the feed: the trainer meets `failure` after the last entry. Needs no room.
 */
void sf_ring_fail(struct sf_ring_writer *ring, const struct sf_error *failure);

/* 1 with the next returned ticket (not to be trusted), 0 when there is none, or -EPROTO. */
int sf_ring_collect(struct sf_ring_writer *ring, struct sf_ticket *ticket);
/* Whether the trainer has taken everything published, and has asked for more. */
bool sf_ring_is_starving(const struct sf_ring_writer *ring);
/*
 * Asks for a doorbell once `tickets` (at least 1) more than were collected have come back.
 * Returns false if they already have, in which case none may come.
 */
bool sf_ring_request_doorbell(struct sf_ring_writer *ring, uint32_t tickets);

/* The entry that was appended after `count` others; NULL if it has yet to be. */
const struct sf_entry *sf_ring_appended(const struct sf_ring_writer *ring, uint64_t count);

/* Any thread may call these three. The last two give the trainer's word, for display only. */
uint32_t sf_ring_capacity(const struct sf_ring_writer *ring);
uint64_t sf_ring_taken(const struct sf_ring_writer *ring);
/* Since when, by sf_now(), it has starved for this entry, counting from 1; else INFINITY. */
double sf_ring_awaited_since(const struct sf_ring_writer *ring, uint64_t entry);

/* Makes the trainer leave this ring at the end of its epoch. Any thread may call these three. */
void sf_ring_outdate(struct sf_ring_writer *ring);
bool sf_ring_is_outdated(const struct sf_ring_writer *ring);
/* How many epochs after its first it has begun (not to be trusted). Outdating ends their rise. */
uint64_t sf_ring_later_epochs(const struct sf_ring_writer *ring);

/* The trainer's end. One thread at a time. */
struct sf_ring_reader;

/* The fds stay the caller's. */
int sf_ring_attach(const int fds[2], struct sf_ring_reader **out, struct sf_error *err);
void sf_ring_detach(struct sf_ring_reader *ring);
uint32_t sf_ring_entry_bytes(const struct sf_ring_reader *ring);

/* 1 with the next entry copied to `entry`, 0 when there is none yet, or the producer's failure. */
int sf_ring_take(struct sf_ring_reader *ring, struct sf_entry *entry, struct sf_error *err);
/* The kind of the entry that would be taken next, or -EAGAIN when there is none yet. */
int sf_ring_next_kind(const struct sf_ring_reader *ring);
/* The failure that waits behind the last entry, or 0. */
int sf_ring_failure(const struct sf_ring_reader *ring, struct sf_error *err);
/* After an epoch's end, before taking on. False if the ring is outdated, and must be left. */
bool sf_ring_begin_epoch(struct sf_ring_reader *ring);
/* Sleeps until there is something to take, a signal arrives or the time is up. */
void sf_ring_sleep(struct sf_ring_reader *ring, uint32_t microseconds);

/*
 * 1 when the caller must now send a doorbell, else 0; or -EAGAIN when the queue is full: keep the
 * ticket, send a doorbell and try later.
 */
int sf_ring_return(struct sf_ring_reader *ring, struct sf_ticket ticket);
/*
 * Says that the trainer is idle for want of batches. True when the caller must now send a doorbell:
 * the first time, and again after anything was taken or returned.
 */
bool sf_ring_starve(struct sf_ring_reader *ring);

#endif
