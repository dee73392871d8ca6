#include "consumer/loans.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/sizes.h"
#include "consumer/reader.h"

/* Asking about an event costs more than recording it, so ask once per this share of an arena. */
enum { POLLS_PER_ARENA = 8 };

static void push(struct slotfeed_batch **list, struct slotfeed_batch *batch)
{
    batch->next = *list;
    *list = batch;
}

struct sf_entry *sf_loans_blank_entry(struct slotfeed_reader *reader)
{
    struct sf_loans *loans = &reader->loans;
    if (!loans->spare) {
        struct slotfeed_batch *batch = malloc(sizeof *batch + sf_ring_entry_bytes(reader->ring));
        if (!batch)
            return NULL;
        *batch = (struct slotfeed_batch){ .reader = reader,
                                          .entry = (struct sf_entry *)(batch + 1),
                                          .previous_allocation = loans->last_allocation };
        loans->last_allocation = batch;
        loans->spare = batch;
    }
    return loans->spare->entry;
}

int sf_loans_hold(struct slotfeed_reader *reader, struct slotfeed_batch **out, struct sf_error *err)
{
    struct sf_loans *loans = &reader->loans;
    struct slotfeed_batch *batch = loans->spare;
    const struct sf_entry *entry = batch->entry;
    if (!loans->arena || entry->batch.ticket.arena != loans->arena->id)
        return sf_fail(err, -EPROTO, "the producer sent a batch outside its current arena");
    loans->spare = batch->next;
    loans->arena->held++;
    loans->arena->unreturned++;
    batch->arena = loans->arena;
    batch->is_held = true;
    batch->info = (struct slotfeed_batch_info){ .epoch = entry->batch.epoch,
                                                .index = entry->batch.index,
                                                .rows = entry->batch.rows };
    *out = batch;
    return 0;
}

static void unmap_arena(struct slotfeed_reader *reader, struct sf_borrowed_arena *arena)
{
    if (arena->share.base)
        sf_share_close(&reader->device, &arena->share);
}

/* False if the producer could not be told yet. */
static bool close_arena(struct slotfeed_reader *reader, struct sf_borrowed_arena *arena)
{
    unmap_arena(reader, arena);
    struct sf_message notice = { .kind = SF_MESSAGE_ARENA_CLOSED, .arena = arena->id };
    struct sf_error ignored;
    return sf_connection_send(&reader->connection, &notice, &ignored) == 0;
}

static void close_unused_arenas(struct slotfeed_reader *reader)
{
    for (struct sf_borrowed_arena **link = &reader->loans.replaced; *link;) {
        struct sf_borrowed_arena *arena = *link;
        if (arena->unreturned == 0 && close_arena(reader, arena)) {
            *link = arena->next;
            free(arena);
        } else {
            link = &arena->next;
        }
    }
}

static void retire_current_arena(struct sf_loans *loans)
{
    if (!loans->arena)
        return;
    loans->arena->next = loans->replaced;
    loans->replaced = loans->arena;
    loans->arena = NULL;
}

static int import_arena(struct slotfeed_reader *reader, const struct sf_share_handle *handle,
                        struct sf_share *share, struct sf_error *err)
{
    int fds[SF_MESSAGE_MAX_FDS] = { -1 };
    struct sf_message message;
    int rc = 0;
    if (handle->needs_fd)
        rc = sf_connection_expect(&reader->connection, SF_MESSAGE_ARENA_FD, &message, fds, err);
    if (rc < 0)
        return rc;
    rc = sf_share_import(&reader->device, handle, fds[0], share, err);
    if (handle->needs_fd)
        close(fds[0]);
    /* A dead producer's handle cannot be opened, and then its death is the news. */
    return rc < 0 && sf_connection_check(&reader->connection, err) < 0 ? -EPIPE : rc;
}

int sf_loans_replace_arena(struct slotfeed_reader *reader, const struct sf_entry *entry,
                           struct sf_error *err)
{
    retire_current_arena(&reader->loans);
    close_unused_arenas(reader);

    struct sf_borrowed_arena *arena = malloc(sizeof *arena);
    if (!arena)
        return sf_fail_memory(err);
    *arena = (struct sf_borrowed_arena){ .id = entry->arena.id, .places = entry->arena.places };
    int rc = import_arena(reader, &entry->arena.handle, &arena->share, err);
    if (rc < 0) {
        free(arena);
        return rc;
    }
    reader->loans.arena = arena;
    reader->loans.poll_at = 0;
    return 0;
}

int sf_loans_fence(struct slotfeed_batch *batch, void *stream, struct sf_error *err)
{
    if (!sf_device_is_asynchronous(&batch->reader->device))
        return 0;
    int rc = sf_fences_add(&batch->reader->loans.fences, stream, batch, err);
    if (rc == 0)
        batch->fences++;
    return rc;
}

static void finish_if_unused(struct slotfeed_batch *batch)
{
    if (batch->is_held || batch->fences > 0)
        return;
    batch->reader->loans.released--;
    push(&batch->reader->loans.finished, batch);
}

static void pass_fence(struct slotfeed_batch *batch)
{
    batch->fences--;
    finish_if_unused(batch);
}

void sf_loans_release(struct slotfeed_batch *batch)
{
    batch->is_held = false;
    batch->arena->held--;
    batch->reader->loans.released++;
    finish_if_unused(batch);
}

static void return_finished(struct slotfeed_reader *reader)
{
    struct sf_loans *loans = &reader->loans;
    bool owes_doorbell = false;
    while (loans->finished) {
        struct slotfeed_batch *batch = loans->finished;
        int rc = sf_ring_return(reader->ring, batch->entry->batch.ticket);
        owes_doorbell |= rc != 0;
        if (rc < 0)
            break;
        batch->arena->unreturned--;
        loans->finished = batch->next;
        push(&loans->spare, batch);
    }
    if (owes_doorbell)
        sf_connection_ring_doorbell(&reader->connection);
}

int sf_loans_settle(struct slotfeed_reader *reader, bool eager, struct sf_error *err)
{
    struct sf_loans *loans = &reader->loans;
    int rc = 0;
    if (loans->fences.pending > 0 && (eager || loans->fences.pending >= loans->poll_at)) {
        rc = sf_fences_poll(&loans->fences, pass_fence, err);
        uint32_t places = loans->arena ? loans->arena->places : 0;
        loans->poll_at = loans->fences.pending + sf_max(1, places / POLLS_PER_ARENA);
    }
    return_finished(reader);
    close_unused_arenas(reader);
    return rc;
}

bool sf_loans_are_pending(const struct sf_loans *loans)
{
    for (const struct sf_borrowed_arena *arena = loans->replaced; arena; arena = arena->next)
        if (arena->unreturned == 0)
            return true;
    return loans->released > 0 || loans->finished;
}

void sf_loans_destroy(struct slotfeed_reader *reader)
{
    struct sf_loans *loans = &reader->loans;
    sf_fences_destroy(&loans->fences);
    retire_current_arena(loans);
    while (loans->replaced) {
        struct sf_borrowed_arena *arena = loans->replaced;
        loans->replaced = arena->next;
        unmap_arena(reader, arena);
        free(arena);
    }
    while (loans->last_allocation) {
        struct slotfeed_batch *batch = loans->last_allocation;
        loans->last_allocation = batch->previous_allocation;
        free(batch);
    }
}
