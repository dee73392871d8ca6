#include "cli/status/ask.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memfd.h"
#include "shm/message.h"
#include "shm/socket.h"

enum { ANSWER_SECONDS = 10 };

static int read_report(int fd, json_t **report, struct sf_error *err)
{
    void *text = NULL;
    size_t bytes = 0;
    int rc = sf_memfd_map(fd, false, &text, &bytes, err);
    if (rc < 0)
        return rc;
    json_error_t fault;
    *report = json_loadb(text, bytes, 0, &fault);
    munmap(text, bytes);
    return *report ? 0 : sf_fail(err, -EPROTO, "the service's report is malformed: %s", fault.text);
}

static int converse(int socket, const char *path, json_t **report, struct sf_error *err)
{
    struct sf_message message = { .kind = SF_MESSAGE_HELLO, .hello.flags = SF_HELLO_STATUS };
    int rc = sf_message_send(socket, &message, NULL, err);
    if (rc < 0 && rc != -EPIPE) /* it may have left a refusal */
        return rc;
    poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, 1000 * ANSWER_SECONDS);
    int fds[SF_MESSAGE_MAX_FDS];
    rc = sf_message_receive(socket, &message, fds, err);
    if (rc == -EAGAIN)
        return sf_fail(err, -ETIMEDOUT, "the service on %s has not answered in %d seconds", path,
                       ANSWER_SECONDS);
    if (rc < 0)
        return rc;
    rc = message.kind == SF_MESSAGE_STATUS ? read_report(fds[0], report, err)
         : message.kind == SF_MESSAGE_REFUSAL
             ? sf_fail(err, -ECONNREFUSED, "%s", message.refusal.message)
             : sf_fail(err, -EPROTO, "the service sent a message of kind %u", message.kind);
    sf_message_close_fds(&message, fds);
    return rc;
}

int sf_ask_for_status(const char *path, json_t **report, struct sf_error *err)
{
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
        return sf_fail(err, -ENOTSOCK,
                       "%s is not a socket; give the path that `socket` names under [service]",
                       path);
    int socket = -1;
    int rc = sf_socket_connect(path, &socket, err);
    if (rc < 0)
        return rc;
    rc = converse(socket, path, report, err);
    close(socket);
    return rc;
}
