#include "consumer/connection.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sizes.h"
#include "consumer/forks.h"
#include "shm/socket.h"

static int open_service(struct sf_connection *connection, const char *path, struct sf_error *err)
{
    int rc = sf_socket_connect(path, &connection->socket, err);
    if (rc < 0)
        return rc;
    sf_process_lock();
    rc = sf_keep_from_children(connection->socket, err);
    sf_process_unlock();
    if (rc < 0)
        return rc;
    struct sf_peer peer;
    rc = sf_socket_peer(connection->socket, &peer, err);
    if (rc < 0) {
        sf_connection_close(connection);
        return rc;
    }
    connection->pid = peer.pid;
    connection->pidfd = peer.pidfd;
    return 0;
}

static int open_private(struct sf_connection *connection, const struct sf_target *target,
                        struct sf_error *err)
{
    int rc = sf_private_producer_connect(target->recipe, target->path[0] ? target->path : NULL,
                                         &connection->private_producer, &connection->socket, err);
    if (rc < 0)
        return rc;
    /* A socket pair's credentials would name its creator: this process. */
    connection->pid = sf_private_producer_pid(connection->private_producer);
    connection->pidfd = sf_watch_process(connection->pid);
    return 0;
}

int sf_connection_open(struct sf_connection *connection, const struct sf_target *target,
                       struct sf_error *err)
{
    *connection = (struct sf_connection){ .socket = -1, .pidfd = -1 };
    return target->is_private ? open_private(connection, target, err)
                              : open_service(connection, target->path, err);
}

void sf_connection_close(struct sf_connection *connection)
{
    /* Unlike close(), this reaches the producer even while some child holds a copy. */
    shutdown(connection->socket, SHUT_RDWR);
    sf_process_lock();
    sf_close_kept(connection->socket);
    sf_process_unlock();
    if (connection->pidfd >= 0)
        close(connection->pidfd);
    if (connection->private_producer)
        sf_private_producer_leave(connection->private_producer);
}

void sf_connection_abandon_producer(struct sf_connection *connection)
{
    if (connection->private_producer)
        sf_private_producer_abandon(connection->private_producer);
}

int sf_connection_send(struct sf_connection *connection, const struct sf_message *message,
                       struct sf_error *err)
{
    int rc = sf_message_send(connection->socket, message, NULL, err);
    return rc == -EPIPE ? 0 : rc;
}

static bool watch(const struct sf_connection *connection, short socket_events, int milliseconds)
{
    struct pollfd watched[] = { { .fd = connection->socket, .events = socket_events },
                                { .fd = connection->pidfd, .events = POLLIN } };
    return poll(watched, SF_COUNT_OF(watched), milliseconds) > 0;
}

bool sf_connection_wait(struct sf_connection *connection, double seconds)
{
    double deadline = sf_now() + seconds;
    do {
        if (watch(connection, POLLIN, (int)ceil(seconds * 1000)))
            return true;
        seconds = deadline - sf_now();
    } while (seconds > 0);
    return false;
}

static int fail_gone(const struct sf_connection *connection, struct sf_error *err)
{
    char process[32] = "";
    if (connection->pid > 0)
        snprintf(process, sizeof process, " (process %d)", (int)connection->pid);
    return sf_fail(err, -EPIPE, "the producer%s is gone: it died, or was shut down", process);
}

int sf_connection_check(struct sf_connection *connection, struct sf_error *err)
{
    return watch(connection, POLLRDHUP, 0) ? fail_gone(connection, err) : 0;
}

int sf_connection_expect(struct sf_connection *connection, enum sf_message_kind kind,
                         struct sf_message *message, int *fds, struct sf_error *err)
{
    int rc = sf_message_receive(connection->socket, message, fds, err);
    if (rc == -EPIPE || (rc == -EAGAIN && sf_connection_check(connection, err) < 0))
        return fail_gone(connection, err);
    if (rc == -EAGAIN)
        return sf_fail(err, -EPROTO, "the producer left out a message of kind %d", kind);
    if (rc < 0 || message->kind == kind)
        return rc;
    if (message->kind == SF_MESSAGE_REFUSAL)
        return sf_fail(err, message->refusal.code < 0 ? message->refusal.code : -EIO, "%s",
                       message->refusal.message);
    sf_message_close_fds(message, fds);
    return sf_fail(err, -EPROTO, "the producer sent a message of kind %u instead of %d",
                   message->kind, kind);
}

void sf_connection_ring_doorbell(struct sf_connection *connection)
{
    static const struct sf_message doorbell = { .kind = SF_MESSAGE_DOORBELL };
    /* A full socket already holds enough to wake the producer. */
    struct sf_error ignored;
    sf_connection_send(connection, &doorbell, &ignored);
}
