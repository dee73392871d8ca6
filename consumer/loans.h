/*
 * What a reader has borrowed from its producer: arenas, and the batches in them. A batch is held by
 * the caller, then released, then passed by every stream that uses it, and only then returned.
 */
#ifndef SF_CONSUMER_LOANS_H
#define SF_CONSUMER_LOANS_H

#include "consumer/connection.h"
#include "consumer/fences.h"
#include "shm/ring.h"
#include "slotfeed.h"

struct sf_borrowed_arena {
    struct sf_borrowed_arena *next;
    struct sf_share share; /* `base` is NULL once it is unmapped */
    uint32_t id;
    uint32_t places;
    uint32_t held;
    uint32_t unreturned; /* batches, the held ones included */
};

struct slotfeed_batch {
    struct slotfeed_reader *reader;
    struct sf_borrowed_arena *arena;
    struct sf_entry *entry; /* a copy, so that holding a batch takes no room in the ring */
    struct slotfeed_batch_info info;
    bool is_held;
    uint32_t fences;
    struct slotfeed_batch *next; /* among the spare or the finished ones */
    struct slotfeed_batch *previous_allocation;
};

/* Start from zero, with `fences.device` set. */
struct sf_loans {
    struct sf_borrowed_arena *arena;    /* where new batches lie */
    struct sf_borrowed_arena *replaced; /* until the producer has heard that they are closed */
    struct slotfeed_batch *spare;
    struct slotfeed_batch *finished; /* no longer in use, but not yet returned */
    struct slotfeed_batch *last_allocation;
    struct sf_fences fences;
    size_t poll_at;    /* the number of pending fences that is worth a look */
    uint32_t released; /* batches that wait for their fences */
};

/* Room for the ring's next entry, or NULL without memory. The same until sf_loans_hold(). */
struct sf_entry *sf_loans_blank_entry(struct slotfeed_reader *reader);

/* Makes a held batch of the entry that was just filled in. */
int sf_loans_hold(struct slotfeed_reader *reader, struct slotfeed_batch **out,
                  struct sf_error *err);

int sf_loans_replace_arena(struct slotfeed_reader *reader, const struct sf_entry *entry,
                           struct sf_error *err);

/* Keeps a held batch from being returned before the work now queued on `stream` is done. */
int sf_loans_fence(struct slotfeed_batch *batch, void *stream, struct sf_error *err);
void sf_loans_release(struct slotfeed_batch *batch);

/* Returns all that can be returned now. Polls the fences only if enough are new, unless `eager`. */
int sf_loans_settle(struct slotfeed_reader *reader, bool eager, struct sf_error *err);

/* Whether something remains that settling again, soon, could return. */
bool sf_loans_are_pending(const struct sf_loans *loans);

/* Waits for the fences, then unmaps and frees everything. */
void sf_loans_destroy(struct slotfeed_reader *reader);

#endif
