#include "shm/message.h"

#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/sizes.h"

enum { HEADER_BYTES = offsetof(struct sf_message, hello) };

/* A packet ends with its kind's member of the union, so that doorbells stay small. */
struct shape {
    size_t bytes;
    size_t fds;
};

static const struct shape shapes[] = {
    [SF_MESSAGE_CONNECT] = { HEADER_BYTES, 2 },
    [SF_MESSAGE_HELLO] = { HEADER_BYTES + sizeof(struct sf_hello), 0 },
    [SF_MESSAGE_WELCOME] = { HEADER_BYTES + sizeof(struct sf_welcome), 3 },
    [SF_MESSAGE_REFUSAL] = { HEADER_BYTES + sizeof(struct sf_error), 0 },
    [SF_MESSAGE_ARENA_FD] = { HEADER_BYTES + sizeof(uint32_t), 1 },
    [SF_MESSAGE_ARENA_CLOSED] = { HEADER_BYTES + sizeof(uint32_t), 0 },
    [SF_MESSAGE_DOORBELL] = { HEADER_BYTES, 0 },
    [SF_MESSAGE_STOP] = { HEADER_BYTES, 0 },
    [SF_MESSAGE_DESCRIPTION] = { HEADER_BYTES + sizeof(struct sf_welcome), 1 },
    [SF_MESSAGE_GRAPH] = { HEADER_BYTES, 2 },
    [SF_MESSAGE_STATUS] = { HEADER_BYTES, 1 },
};

/* All zero for an unknown kind. */
static struct shape shape_of(uint32_t kind)
{
    return shapes[kind < SF_COUNT_OF(shapes) ? kind : 0];
}

struct control_buffer {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(SF_MESSAGE_MAX_FDS * sizeof(int))];
};

static int fail_hung_up(struct sf_error *err)
{
    return sf_fail(err, -EPIPE, "the other end has closed the connection");
}

int sf_message_send(int socket, const struct sf_message *message, const int *fds,
                    struct sf_error *err)
{
    struct shape shape = shape_of(message->kind);
    if (shape.bytes == 0)
        return sf_fail(err, -EINVAL, "cannot send a message of unknown kind %u", message->kind);

    uint32_t version = SF_PROTOCOL_VERSION;
    struct iovec parts[] = { { &version, sizeof version },
                             { (char *)message + sizeof version, shape.bytes - sizeof version } };
    struct msghdr packet = { .msg_iov = parts, .msg_iovlen = SF_COUNT_OF(parts) };
    struct control_buffer control = { { 0 } };
    if (shape.fds > 0) {
        packet.msg_control = control.bytes;
        packet.msg_controllen = CMSG_SPACE(shape.fds * sizeof(int));
        struct cmsghdr rights = { .cmsg_len = CMSG_LEN(shape.fds * sizeof(int)),
                                  .cmsg_level = SOL_SOCKET,
                                  .cmsg_type = SCM_RIGHTS };
        memcpy(control.bytes, &rights, sizeof rights);
        memcpy(control.bytes + CMSG_LEN(0), fds, shape.fds * sizeof(int));
    }
    if (sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return 0;
    if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN)
        return fail_hung_up(err);
    return sf_fail_errno(err, "cannot send a message");
}

static void close_all(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

/* Counts every fd that arrived, but closes those for which `fds` has no room. */
static size_t unpack_fds(struct msghdr *packet, int *fds)
{
    size_t count = 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(packet); part; part = CMSG_NXTHDR(packet, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int), count++) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (count < SF_MESSAGE_MAX_FDS)
                fds[count] = fd;
            else
                close(fd);
        }
    }
    return count;
}

static int check_shape(const struct sf_message *message, struct shape found, int flags,
                       struct sf_error *err)
{
    if (found.bytes >= HEADER_BYTES && message->version != SF_PROTOCOL_VERSION)
        return sf_fail(err, -EPROTO,
                       "the other end speaks protocol version %u and this one version %d; "
                       "use the same slotfeed for both",
                       message->version, SF_PROTOCOL_VERSION);
    struct shape expected = shape_of(message->kind);
    if ((flags & MSG_CTRUNC) && found.fds < expected.fds)
        return sf_fail(err, -EMFILE, "cannot receive file descriptors: too many open files");
    if (found.bytes != expected.bytes || found.fds != expected.fds ||
        (flags & (MSG_TRUNC | MSG_CTRUNC)))
        return sf_fail(err, -EPROTO, "a malformed message: kind %u, %zu bytes, %zu descriptors",
                       message->kind, found.bytes, found.fds);
    return 0;
}

int sf_message_receive(int socket, struct sf_message *message, int *fds, struct sf_error *err)
{
    struct control_buffer control;
    struct iovec whole = { message, sizeof *message };
    struct msghdr packet = { .msg_iov = &whole,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes };
    memset(message, 0, sizeof *message);
    int flags = MSG_DONTWAIT | MSG_CMSG_CLOEXEC;
    ssize_t bytes = recvmsg(socket, &packet, flags);
    /* A peer that left some of our messages unread causes one reset, ahead of its last words. */
    if (bytes < 0 && errno == ECONNRESET)
        bytes = recvmsg(socket, &packet, flags);
    if (bytes < 0 && errno == ECONNRESET)
        return fail_hung_up(err);
    if (bytes < 0)
        return sf_fail_errno(err, "cannot receive a message");

    struct shape found = { (size_t)bytes, unpack_fds(&packet, fds) };
    int rc = bytes == 0 ? fail_hung_up(err) : check_shape(message, found, packet.msg_flags, err);
    if (rc < 0) {
        close_all(fds, sf_min(found.fds, SF_MESSAGE_MAX_FDS));
        return rc;
    }
    if (message->kind == SF_MESSAGE_HELLO)
        message->hello.pipeline[SF_NAME_BYTES - 1] = '\0';
    if (message->kind == SF_MESSAGE_WELCOME)
        message->welcome.pipeline[SF_NAME_BYTES - 1] = '\0';
    if (message->kind == SF_MESSAGE_REFUSAL)
        message->refusal.message[SF_ERROR_BYTES - 1] = '\0';
    return 0;
}

void sf_message_close_fds(const struct sf_message *message, const int *fds)
{
    close_all(fds, shape_of(message->kind).fds);
}
