/* What passes over a connection: a Unix SEQPACKET socket, one struct sf_message a packet. */
#ifndef SF_SHM_MESSAGE_H
#define SF_SHM_MESSAGE_H

#include <stdint.h>

#include "base/error.h"
#include "kernels/device/device.h"
#include "shm/limits.h"
#include "shm/position.h"

enum { SF_PROTOCOL_VERSION = 4, SF_MESSAGE_MAX_FDS = 3 };

/* A private producer is `slotfeed serve --private` with its control socket here. */
enum { SF_PRIVATE_CONTROL_FD = 3 };

enum sf_message_kind {
    SF_MESSAGE_CONNECT = 1,  /* trainer, on a control socket; 2 fds: a connection, a recipe */
    SF_MESSAGE_HELLO,        /* trainer, first on a connection */
    SF_MESSAGE_WELCOME,      /* producer; 3 fds: ready queue, returned queue, catalogue */
    SF_MESSAGE_REFUSAL,      /* producer, instead of a welcome */
    SF_MESSAGE_ARENA_FD,     /* producer; 1 fd, sent before the arena entry that needs it */
    SF_MESSAGE_ARENA_CLOSED, /* trainer: it no longer maps this arena */
    SF_MESSAGE_DOORBELL,     /* trainer: look at my ring */
    SF_MESSAGE_STOP,         /* trainer: no more batches, but it still maps its arenas */
    SF_MESSAGE_DESCRIPTION,  /* producer, answering SF_HELLO_DESCRIBE; 1 fd: the catalogue */
    SF_MESSAGE_GRAPH,        /* producer, answering SF_HELLO_GRAPH; 2 fds: a summary, and the ids */
    SF_MESSAGE_STATUS,       /* producer, answering SF_HELLO_STATUS; 1 fd: the report, as JSON */
};

enum sf_hello_flags {
    SF_HELLO_ACCEPTS_CPU = 1, /* `device` is a wish: the CPU will do */
    SF_HELLO_SHUFFLE_ON = 2,
    SF_HELLO_SHUFFLE_OFF = 4,
    SF_HELLO_HAS_SEED = 8,
    SF_HELLO_DROP_LAST_ON = 16,
    SF_HELLO_DROP_LAST_OFF = 32,
    SF_HELLO_HAS_POSITION = 64, /* start there, whatever `epoch` says */
    SF_HELLO_DESCRIBE = 128,    /* send a description and hang up */
    SF_HELLO_COUNT = 256, /* with that: count the records too, which may need an index built */
    SF_HELLO_GRAPH = 512, /* or: describe the pipeline's graph instead */
    SF_HELLO_NAMES_NO_DEVICE = 1024, /* and if that needs one, refuse with SF_NEEDS_DEVICE */
    SF_HELLO_STATUS = 2048, /* send a report on the service and hang up, whatever the rest says */
    SF_HELLO_RECONNECTS = 4096,  /* the position keeps its files even at an epoch's start */
    SF_HELLO_HAD_SEAT = 8192,    /* it was attached until a restart or a reload */
    SF_HELLO_READS_ONCE = 16384, /* nobody will want the blocks that it is done with */
    SF_HELLO_KNOWN_FLAGS = 32767,
};

enum { SF_NEEDS_DEVICE = -EDESTADDRREQ };

struct sf_hello {
    char pipeline[SF_NAME_BYTES]; /* "" for the only one */
    struct sf_device_id device;
    uint32_t flags;
    uint32_t batch_size; /* 0: the pipeline's */
    uint64_t seed;
    uint64_t epoch;  /* the first one wanted */
    uint64_t skip;   /* batches of it to leave out */
    uint64_t epochs; /* how many; 0: no end */
    uint32_t rank;
    uint32_t world; /* 0 counts as 1 */
    struct sf_position position;
};

struct sf_welcome {
    struct sf_device_id device;
    uint32_t batch_size;
    uint32_t is_live; /* it reads its files as they come, so resuming would cost unpacking them */
    uint64_t input_bytes;     /* of the files that one epoch reads */
    struct sf_position start; /* before any skipping */
    uint64_t rows;            /* with SF_HELLO_COUNT: what this rank gets in a whole epoch */
    uint64_t batches;
    char pipeline[SF_NAME_BYTES]; /* not in a description */
};

struct sf_message {
    uint32_t version; /* filled in by sf_message_send */
    uint32_t kind;
    union {
        struct sf_hello hello;
        struct sf_welcome welcome; /* a description too */
        struct sf_error refusal;
        uint32_t arena;
    };
};

/* Never blocks or raises SIGPIPE: -EAGAIN when the socket is full, -EPIPE when the peer is gone. */
int sf_message_send(int socket, const struct sf_message *message, const int *fds,
                    struct sf_error *err);

/*
 * Never blocks. Checks the version, size and number of fds for the message's kind, and terminates
 * its strings. `fds` has room for SF_MESSAGE_MAX_FDS; on success they are the caller's.
 * -EAGAIN: nothing there. -EPIPE: the peer is gone. -EPROTO: malformed, or another version.
 */
int sf_message_receive(int socket, struct sf_message *message, int *fds, struct sf_error *err);

/* Closes the fds that came with a message which the caller did not expect. */
void sf_message_close_fds(const struct sf_message *message, const int *fds);

#endif
