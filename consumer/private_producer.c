#include "consumer/private_producer.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "consumer/forks.h"
#include "consumer/spawn.h"
#include "shm/message.h"
#include "slotfeed.h"

struct sf_private_producer {
    struct sf_private_producer *next;
    pid_t pid;
    int control; /* -1 once it has been told to end */
    unsigned connections;
};

/* All under the process's lock. */
static struct sf_private_producer *unreaped;
static struct sf_private_producer *current; /* the one of those that takes new connections */
static unsigned holds;
static unsigned retains; /* like holds, but for its blocks too */
static unsigned generation;

/* A child starts afresh. Its inherited readers never call here. */
static void lock_producers(void)
{
    sf_process_lock();
    if (generation == sf_fork_generation())
        return;
    generation = sf_fork_generation();
    for (struct sf_private_producer *next; unreaped; unreaped = next) {
        next = unreaped->next;
        free(unreaped);
    }
    current = NULL;
    holds = retains = 0;
}

/* Ends the producers that nobody needs. Only the last user waits for them to go. */
static void unlock_producers(void)
{
    bool is_needed = holds > 0 || retains > 0;
    if (current && current->connections == 0 && !is_needed)
        current = NULL;
    for (struct sf_private_producer **link = &unreaped; *link;) {
        struct sf_private_producer *producer = *link;
        is_needed |= producer->connections > 0;
        if (producer != current && producer->connections == 0 && producer->control >= 0) {
            sf_close_kept(producer->control);
            producer->control = -1;
        }
        if (producer->control < 0 && sf_try_to_reap_producer(producer->pid)) {
            *link = producer->next;
            free(producer);
        } else {
            link = &producer->next;
        }
    }
    struct sf_private_producer *ending = is_needed ? NULL : unreaped;
    if (ending)
        unreaped = NULL;
    sf_process_unlock();

    for (struct sf_private_producer *next; ending; ending = next) {
        next = ending->next;
        sf_reap_producer(ending->pid);
        free(ending);
    }
}

/* Ours is kept from children. The far end is closed before the lock is let go. */
static int make_socket_pair(int *ours, int *far_end, struct sf_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return sf_fail_errno(err, "cannot create a socket pair");
    int rc = sf_keep_from_children(ends[0], err);
    if (rc < 0) {
        close(ends[1]);
        return rc;
    }
    *ours = ends[0];
    *far_end = ends[1];
    return 0;
}

static int offer_connection(int control, const int offer[2], struct sf_error *err)
{
    struct sf_message message = { .kind = SF_MESSAGE_CONNECT };
    return sf_message_send(control, &message, offer, err);
}

/* The connection is queued first, so a producer that dies at once shows as its hang-up. */
static int start(const char *command, const int offer[2], struct sf_error *err)
{
    struct sf_private_producer started = { .next = unreaped };
    int far_end;
    current = NULL;
    int rc = make_socket_pair(&started.control, &far_end, err);
    if (rc < 0)
        return rc;
    struct sf_private_producer *producer = malloc(sizeof *producer);
    rc = producer ? offer_connection(started.control, offer, err) : sf_fail_memory(err);
    if (rc == 0)
        rc = sf_spawn_producer(command, far_end, &started.pid, err);
    close(far_end);
    if (rc != 0) {
        sf_close_kept(started.control);
        free(producer);
        return rc;
    }
    *producer = started;
    current = unreaped = producer;
    return 0;
}

static int join_or_start(int recipe, const char *command, int *socket, struct sf_error *err)
{
    int ours;
    int offer[2] = { -1, recipe };
    int rc = make_socket_pair(&ours, &offer[0], err);
    if (rc < 0)
        return rc;
    rc = current ? offer_connection(current->control, offer, err) : -EPIPE;
    if (rc == -EPIPE)
        rc = start(command, offer, err);
    close(offer[0]);
    if (rc == 0)
        *socket = ours;
    else
        sf_close_kept(ours);
    return rc;
}

int sf_private_producer_connect(int recipe, const char *command, struct sf_private_producer **out,
                                int *socket, struct sf_error *err)
{
    lock_producers();
    int rc = join_or_start(recipe, command, socket, err);
    if (rc == 0) {
        current->connections++;
        *out = current;
    }
    unlock_producers();
    return rc;
}

void sf_private_producer_abandon(struct sf_private_producer *producer)
{
    lock_producers();
    if (current == producer)
        current = NULL;
    unlock_producers();
}

void sf_private_producer_leave(struct sf_private_producer *producer)
{
    lock_producers();
    producer->connections--;
    unlock_producers();
}

pid_t sf_private_producer_pid(const struct sf_private_producer *producer)
{
    return producer->pid;
}

static void count_up(unsigned *keepers)
{
    lock_producers();
    (*keepers)++;
    unlock_producers();
}

static void count_down(unsigned *keepers)
{
    lock_producers();
    /* A child may release what its parent retained. */
    if (*keepers > 0)
        (*keepers)--;
    unlock_producers();
}

void sf_private_producer_hold(void)
{
    count_up(&holds);
}

void sf_private_producer_let_go(void)
{
    count_down(&holds);
}

bool sf_private_producer_is_retained(void)
{
    lock_producers();
    bool is_retained = retains > 0;
    unlock_producers();
    return is_retained;
}

void slotfeed_producer_retain(void)
{
    count_up(&retains);
}

void slotfeed_producer_release(void)
{
    count_down(&retains);
}
