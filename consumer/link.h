/* One attachment to a producer: its connection, its ring and the arenas that came through it. */
#ifndef SF_CONSUMER_LINK_H
#define SF_CONSUMER_LINK_H

#include "consumer/connection.h"
#include "shm/ring.h"

struct sf_borrowed_arena {
    struct sf_borrowed_arena *next;
    struct sf_link *link;
    struct sf_share share; /* `base` is NULL once it is unmapped */
    uint32_t id;
    uint32_t places;
    uint32_t held;
    uint32_t unreturned; /* batches, the held ones included */
};

struct sf_link {
    struct sf_link *next;
    struct sf_device *device;
    struct sf_connection connection;
    struct sf_ring_reader *ring;
    struct sf_borrowed_arena *arena;    /* where new batches lie */
    struct sf_borrowed_arena *replaced; /* until the producer has heard that they are closed */
    uint32_t held;                      /* these two count over all its arenas */
    uint32_t unreturned;
    bool owes_stop;
};

/* Takes over the connection, even on failure. The ring's fds stay the caller's. */
int sf_link_create(struct sf_device *device, struct sf_connection *connection, const int fds[2],
                   struct sf_link **out, struct sf_error *err);
/* No stream may still use its arenas. */
void sf_link_destroy(struct sf_link *link);

int sf_link_replace_arena(struct sf_link *link, const struct sf_entry *entry, struct sf_error *err);

/* Closes the replaced arenas that are empty, and sends what the producer has yet to hear. */
void sf_link_tidy(struct sf_link *link);
/* Whether a full socket kept that from closing one. */
bool sf_link_is_untidy(const struct sf_link *link);

/* 0, or -EPIPE if the producer is gone or stopping. Makes a system call. */
int sf_link_check(struct sf_link *link, struct sf_error *err);

#endif
