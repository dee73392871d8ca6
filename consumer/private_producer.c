#include "consumer/private_producer.h"

#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "consumer/spawn.h"
#include "shm/message.h"

struct sf_private_producer {
    struct sf_private_producer *next;
    char config_path[PATH_MAX];
    pid_t pid;
    int control;
    unsigned connections;
};

static pthread_mutex_t producers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sf_private_producer *producers; /* newest first, so one hides a dead forerunner */

static void lock_producers(void)
{
    pthread_mutex_lock(&producers_lock);
}

static void unlock_producers(void)
{
    pthread_mutex_unlock(&producers_lock);
}

/* A forked child must neither use its parent's producers nor keep them alive. */
static void forget_producers(void)
{
    for (; producers; producers = producers->next)
        close(producers->control);
    unlock_producers();
}

static void prepare_for_forks(void)
{
    pthread_atfork(lock_producers, unlock_producers, forget_producers);
}

/* Resolves the folder only: a linked INI file's relative paths start beside the link. */
static int make_absolute(const char *path, char absolute[PATH_MAX], struct sf_error *err)
{
    char copy[PATH_MAX];
    char folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), folder))
        return sf_fail_errno(err, "cannot resolve %s", path);
    const char *slash = strrchr(path, '/');
    if (snprintf(absolute, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path) >= PATH_MAX)
        return sf_fail(err, -ENAMETOOLONG, "the path is too long: %s", path);
    return 0;
}

static int make_socket_pair(int ends[2], struct sf_error *err)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return sf_fail_errno(err, "cannot create a socket pair");
    return 0;
}

static int offer_connection(int control, int far_end, struct sf_error *err)
{
    struct sf_message message = { .kind = SF_MESSAGE_CONNECT };
    return sf_message_send(control, &message, &far_end, err);
}

/* The connection is queued first, so a producer that dies at once shows as its hang-up. */
static int start(struct sf_private_producer *producer, const char *command, int far_end,
                 struct sf_error *err)
{
    int control[2];
    int rc = make_socket_pair(control, err);
    if (rc < 0)
        return rc;
    rc = offer_connection(control[0], far_end, err);
    if (rc == 0)
        rc = sf_spawn_producer(command, producer->config_path, control[1], &producer->pid, err);
    close(control[1]);
    if (rc < 0)
        close(control[0]);
    else
        producer->control = control[0];
    return rc;
}

static int join_or_start(const char config_path[PATH_MAX], const char *command, int far_end,
                         struct sf_private_producer **out, struct sf_error *err)
{
    struct sf_private_producer *producer = producers;
    while (producer && strcmp(producer->config_path, config_path) != 0)
        producer = producer->next;
    int rc = producer ? offer_connection(producer->control, far_end, err) : -EPIPE;
    if (rc == -EPIPE) {
        producer = calloc(1, sizeof *producer);
        if (!producer)
            return sf_fail_memory(err);
        memcpy(producer->config_path, config_path, PATH_MAX);
        rc = start(producer, command, far_end, err);
        if (rc < 0) {
            free(producer);
            return rc;
        }
        producer->next = producers;
        producers = producer;
    }
    if (rc < 0)
        return rc;
    producer->connections++;
    *out = producer;
    return 0;
}

int sf_private_producer_connect(const char *config_path, const char *command,
                                struct sf_private_producer **out, int *socket, struct sf_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);

    char absolute[PATH_MAX] = "";
    int rc = make_absolute(config_path, absolute, err);
    if (rc < 0)
        return rc;

    /* Under the lock, so that no fork copies the far end and hides the producer's hang-up. */
    int ends[2];
    lock_producers();
    rc = make_socket_pair(ends, err);
    if (rc == 0) {
        rc = join_or_start(absolute, command, ends[1], out, err);
        close(ends[1]);
        if (rc < 0)
            close(ends[0]);
        else
            *socket = ends[0];
    }
    unlock_producers();
    return rc;
}

void sf_private_producer_leave(struct sf_private_producer *producer)
{
    lock_producers();
    bool was_last = --producer->connections == 0;
    if (was_last) {
        struct sf_private_producer **link = &producers;
        while (*link != producer)
            link = &(*link)->next;
        *link = producer->next;
        close(producer->control);
    }
    unlock_producers();
    if (was_last) {
        sf_reap_producer(producer->pid);
        free(producer);
    }
}

pid_t sf_private_producer_pid(const struct sf_private_producer *producer)
{
    return producer->pid;
}
