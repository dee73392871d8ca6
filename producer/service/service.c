#include "producer/service/service.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "producer/service/host.h"

enum { MOST_NEWCOMERS = 256, HELLO_SECONDS = 10 };

/* A client that has not said hello yet. */
struct newcomer {
    struct sf_client client;
    double deadline;
};

struct service {
    struct sf_host *host;
    struct sf_error host_failure; /* why a private producer has no host */
    bool is_private;
    int entrance; /* a listener, or a private producer's control socket */
    int owner;    /* a pidfd of a private producer's trainer */
    struct newcomer newcomers[MOST_NEWCOMERS];
    size_t newcomer_count;
};

/* A handler rather than a signalfd, which would need every thread of every library to block them.
 */
static int stop_requests = -1;

static void request_stop(int signal_number)
{
    int interrupted_errno = errno;
    eventfd_write(stop_requests, 1);
    errno = interrupted_errno;
}

static int prepare_process(struct sf_error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    sf_device_load_kernels_early();
    signal(SIGPIPE, SIG_IGN); /* whoever reads the log may go away */

    stop_requests = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stop_requests < 0)
        return sf_fail_errno(err, "cannot watch for signals");
    struct sigaction action = { .sa_handler = request_stop, .sa_flags = SA_RESTART };
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    return 0;
}

static void add_newcomer(struct service *service, int socket)
{
    struct sf_client client = { socket, { .pidfd = -1 } };
    struct sf_error err;
    int rc = sf_socket_peer(socket, &client.peer, &err);
    if (rc == 0 && client.peer.uid != geteuid() && client.peer.uid != 0)
        rc = sf_fail(&err, -EACCES, "this service is only for user %u", (unsigned)geteuid());
    if (rc < 0)
        sf_client_refuse(&client, &err);
    else
        service->newcomers[service->newcomer_count++] =
            (struct newcomer){ client, sf_now() + HELLO_SECONDS };
}

/* Returns false when the entrance has closed. */
static bool let_in(struct service *service)
{
    if (!service->is_private) {
        int socket = accept4(service->entrance, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket >= 0)
            add_newcomer(service, socket);
        else if (errno == EMFILE || errno == ENFILE)
            usleep(100000); /* it stays in the backlog, and would keep this loop spinning */
        return true;
    }
    struct sf_message message;
    int fds[SF_MESSAGE_MAX_FDS];
    struct sf_error err;
    int rc = sf_message_receive(service->entrance, &message, fds, &err);
    if (rc == 0 && message.kind == SF_MESSAGE_CONNECT)
        add_newcomer(service, fds[0]);
    else if (rc == 0)
        sf_message_close_fds(&message, fds);
    else if (rc == -EPROTO)
        sf_log(SF_LOG_ERROR, "%s", err.message);
    return rc == 0 || rc == -EAGAIN;
}

/* Returns false while the newcomer has still to speak. */
static bool hear_newcomer(struct service *service, const struct newcomer *newcomer)
{
    struct sf_message message;
    int fds[SF_MESSAGE_MAX_FDS];
    struct sf_error err;
    int rc = sf_message_receive(newcomer->client.socket, &message, fds, &err);
    if (rc == -EAGAIN && sf_now() < newcomer->deadline)
        return false;
    if (rc == 0)
        sf_message_close_fds(&message, fds);
    if (rc == -EAGAIN || (rc == 0 && message.kind != SF_MESSAGE_HELLO))
        rc = sf_fail(&err, -EPROTO, "the client did not say hello");

    if (rc == -EPIPE)
        sf_client_close(&newcomer->client);
    else if (rc < 0 || !service->host)
        sf_client_refuse(&newcomer->client, rc < 0 ? &err : &service->host_failure);
    else
        sf_host_greet(service->host, &newcomer->client, &message.hello);
    return true;
}

static void serve(struct service *service)
{
    enum { SIGNALS, OWNER, ENTRANCE, FIRST_NEWCOMER };
    struct pollfd polls[FIRST_NEWCOMER + MOST_NEWCOMERS];
    for (;;) {
        size_t waiting = service->newcomer_count;
        polls[SIGNALS] = (struct pollfd){ .fd = stop_requests, .events = POLLIN };
        polls[OWNER] = (struct pollfd){ .fd = service->owner, .events = POLLIN };
        polls[ENTRANCE] = (struct pollfd){ .fd = waiting < MOST_NEWCOMERS ? service->entrance : -1,
                                           .events = POLLIN };
        for (size_t i = 0; i < waiting; i++)
            polls[FIRST_NEWCOMER + i] =
                (struct pollfd){ .fd = service->newcomers[i].client.socket, .events = POLLIN };
        poll(polls, FIRST_NEWCOMER + waiting, waiting ? 1000 : -1);
        if (polls[SIGNALS].revents || polls[OWNER].revents ||
            (polls[ENTRANCE].revents && !let_in(service)))
            break;

        size_t kept = 0;
        for (size_t i = 0; i < service->newcomer_count; i++)
            if (!hear_newcomer(service, &service->newcomers[i]))
                service->newcomers[kept++] = service->newcomers[i];
        service->newcomer_count = kept;
    }
    for (size_t i = 0; i < service->newcomer_count; i++)
        sf_client_close(&service->newcomers[i].client);
}

int sf_service_run(const char *config_path, struct sf_error *err)
{
    struct service service = { .owner = -1 };
    int rc = prepare_process(err);
    if (rc < 0)
        return rc;
    rc = sf_host_create(config_path, &service.host, err);
    const char *path = rc == 0 ? sf_host_config(service.host)->socket : NULL;
    if (rc == 0 && !path)
        rc =
            sf_fail(err, -EINVAL, "%s: to serve, add `socket = PATH` under [service]", config_path);
    if (rc == 0)
        rc = sf_host_warm_up(service.host, err);
    if (rc == 0)
        rc = sf_socket_listen(path, &service.entrance, err);
    if (rc == 0) {
        sf_log(SF_LOG_INFO, "serving on %s", path);
        serve(&service);
        unlink(path);
        close(service.entrance);
    }
    sf_host_destroy(service.host);
    return rc;
}

int sf_service_run_private(const char *config_path, int control, struct sf_error *err)
{
    struct service service = { .is_private = true, .entrance = control };
    struct sf_peer owner;
    int rc = sf_socket_peer(control, &owner, err);
    if (rc < 0)
        return rc;
    service.owner = owner.pidfd;
    rc = prepare_process(err);
    if (rc == 0) {
        sf_host_create(config_path, &service.host, &service.host_failure);
        serve(&service);
        sf_host_destroy(service.host);
    }
    if (owner.pidfd >= 0)
        close(owner.pidfd);
    return rc;
}
