#include "consumer/link.h"

#include <stdlib.h>
#include <unistd.h>

int sf_link_create(struct sf_device *device, struct sf_connection *connection, const int fds[2],
                   struct sf_link **out, struct sf_error *err)
{
    struct sf_link *link = malloc(sizeof *link);
    if (!link) {
        sf_connection_close(connection);
        return sf_fail_memory(err);
    }
    *link = (struct sf_link){ .device = device, .connection = *connection };
    int rc = sf_ring_attach(fds, &link->ring, err);
    if (rc < 0) {
        sf_link_destroy(link);
        return rc;
    }
    *out = link;
    return 0;
}

static void unmap_arena(struct sf_borrowed_arena *arena)
{
    if (arena->share.base)
        sf_share_close(arena->link->device, &arena->share);
}

static void retire_current_arena(struct sf_link *link)
{
    if (!link->arena)
        return;
    link->arena->next = link->replaced;
    link->replaced = link->arena;
    link->arena = NULL;
}

void sf_link_destroy(struct sf_link *link)
{
    /* The producer frees the arenas when we hang up, so they must be unmapped by then. */
    retire_current_arena(link);
    while (link->replaced) {
        struct sf_borrowed_arena *arena = link->replaced;
        link->replaced = arena->next;
        unmap_arena(arena);
        free(arena);
    }
    sf_connection_close(&link->connection);
    sf_ring_detach(link->ring);
    free(link);
}

/* False if the socket is full. */
static bool tell_producer(struct sf_link *link, enum sf_message_kind kind, uint32_t arena)
{
    struct sf_message message = { .kind = kind, .arena = arena };
    struct sf_error ignored;
    return sf_connection_send(&link->connection, &message, &ignored) == 0;
}

void sf_link_tidy(struct sf_link *link)
{
    if (link->owes_stop)
        link->owes_stop = !tell_producer(link, SF_MESSAGE_STOP, 0);
    for (struct sf_borrowed_arena **at = &link->replaced; *at;) {
        struct sf_borrowed_arena *arena = *at;
        if (arena->unreturned == 0)
            unmap_arena(arena);
        if (arena->unreturned == 0 && tell_producer(link, SF_MESSAGE_ARENA_CLOSED, arena->id)) {
            *at = arena->next;
            free(arena);
        } else {
            at = &arena->next;
        }
    }
}

bool sf_link_is_untidy(const struct sf_link *link)
{
    for (const struct sf_borrowed_arena *arena = link->replaced; arena; arena = arena->next)
        if (arena->unreturned == 0)
            return true;
    return false;
}

int sf_link_check(struct sf_link *link, struct sf_error *err)
{
    if (sf_ring_failure(link->ring, err) == -EPIPE)
        return -EPIPE;
    return sf_connection_check(&link->connection, err);
}

static int import_arena(struct sf_link *link, const struct sf_share_handle *handle,
                        struct sf_share *share, struct sf_error *err)
{
    int fds[SF_MESSAGE_MAX_FDS] = { -1 };
    struct sf_message message;
    int rc = 0;
    if (handle->needs_fd)
        rc = sf_connection_expect(&link->connection, SF_MESSAGE_ARENA_FD, &message, fds, err);
    if (rc < 0)
        return rc;
    rc = sf_share_import(link->device, handle, fds[0], share, err);
    if (handle->needs_fd)
        close(fds[0]);
    if (rc == 0)
        return 0;
    /* A dying producer's handle stops working before its socket does. Then its death is the news.
     */
    sf_connection_wait(&link->connection, 1);
    return sf_connection_check(&link->connection, err) < 0 ? -EPIPE : rc;
}

int sf_link_replace_arena(struct sf_link *link, const struct sf_entry *entry, struct sf_error *err)
{
    retire_current_arena(link);
    sf_link_tidy(link);

    struct sf_borrowed_arena *arena = malloc(sizeof *arena);
    if (!arena)
        return sf_fail_memory(err);
    *arena = (struct sf_borrowed_arena){ .link = link,
                                         .id = entry->arena.id,
                                         .places = entry->arena.places };
    int rc = import_arena(link, &entry->arena.handle, &arena->share, err);
    if (rc < 0) {
        free(arena);
        return rc;
    }
    link->arena = arena;
    return 0;
}
