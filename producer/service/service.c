#include "producer/service/service.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/sizes.h"
#include "producer/service/access.h"
#include "producer/service/engine.h"
#include "producer/service/generation.h"
#include "producer/service/reload.h"
#include "producer/service/supervisor.h"
#include "producer/status/metrics_server.h"

enum { MOST_NEWCOMERS = 256, HELLO_SECONDS = 10 };

/* A client that has not said hello yet. */
struct newcomer {
    struct sf_client client;
    int recipe; /* a memfd, in a private producer; else -1 */
    double deadline;
};

struct service {
    struct sf_host *host;
    struct sf_watchdog watchdog;
    struct sf_metrics_server *metrics;

    bool is_private;
    int entrance; /* a listener, or a private producer's control socket */
    int owner;    /* a pidfd of a private producer's trainer */
    struct newcomer newcomers[MOST_NEWCOMERS];
    size_t newcomer_count;
};

/* A handler rather than a signalfd, which would need every thread of every library to block them.
 */
static int stop_requests = -1;
static int reload_requests = -1;

static void note_signal(int signal_number)
{
    int interrupted_errno = errno;
    eventfd_write(signal_number == SIGHUP ? reload_requests : stop_requests, 1);
    errno = interrupted_errno;
}

static const struct sigaction noting = { .sa_handler = note_signal, .sa_flags = SA_RESTART };

/*
 * Once a process has threads, Linux takes some 25 ms to enlarge its table of descriptors, and all
 * that open a file meanwhile wait. The readers would meet that at the start of the first epoch.
 */
static void enlarge_descriptor_table(int any_open)
{
    enum { USUAL_LIMIT = 1024 };
    int last = fcntl(any_open, F_DUPFD_CLOEXEC, USUAL_LIMIT - 1);
    if (last >= 0)
        close(last);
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
    enlarge_descriptor_table(stop_requests);
    sigaction(SIGTERM, &noting, NULL);
    sigaction(SIGINT, &noting, NULL);
    return 0;
}

static void turn_away(const struct newcomer *newcomer, const struct sf_error *reason)
{
    if (newcomer->recipe >= 0)
        close(newcomer->recipe);
    if (reason)
        sf_client_refuse(&newcomer->client, reason);
    else
        sf_client_close(&newcomer->client);
}

/*
 * Drops the oldest newcomer of the user who has most, so that silent connections keep out nobody.
 * A trainer that was merely slow takes that for a restart, and calls again.
 */
static void make_room(struct service *service)
{
    struct newcomer *newcomers = service->newcomers;
    size_t dropped = 0;
    size_t most = 0;
    for (size_t i = 0; i < service->newcomer_count; i++) {
        size_t count = 0;
        for (size_t j = i; j < service->newcomer_count; j++)
            count += newcomers[j].client.peer.uid == newcomers[i].client.peer.uid;
        dropped = count > most ? i : dropped;
        most = sf_max(most, count);
    }
    turn_away(&newcomers[dropped], NULL);
    for (service->newcomer_count--; dropped < service->newcomer_count; dropped++)
        newcomers[dropped] = newcomers[dropped + 1];
}

static void add_newcomer(struct service *service, int socket, int recipe)
{
    struct newcomer newcomer = { { socket, { .pidfd = -1 } }, recipe, sf_now() + HELLO_SECONDS };
    struct sf_peer *peer = &newcomer.client.peer;
    struct sf_error err;
    int rc = sf_socket_peer(socket, peer, &err);
    struct sf_generation *generation = sf_generation_current();
    if (rc == 0)
        rc = sf_access_check_entry(&newcomer.client, generation ? &generation->config : NULL, &err);
    sf_generation_release(generation);
    if (rc == 0 && service->newcomer_count == MOST_NEWCOMERS)
        make_room(service);
    if (rc < 0)
        turn_away(&newcomer, &err);
    else
        service->newcomers[service->newcomer_count++] = newcomer;
}

/* Returns false when the entrance has closed. */
static bool let_in(struct service *service)
{
    if (!service->is_private) {
        int socket = accept4(service->entrance, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket >= 0)
            add_newcomer(service, socket, -1);
        else if (errno == EMFILE || errno == ENFILE)
            usleep(100000); /* it stays in the backlog, and would keep this loop spinning */
        return true;
    }
    struct sf_message message;
    int fds[SF_MESSAGE_MAX_FDS];
    struct sf_error err;
    int rc = sf_message_receive(service->entrance, &message, fds, &err);
    if (rc == 0 && message.kind == SF_MESSAGE_CONNECT)
        add_newcomer(service, fds[0], fds[1]);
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
    if (rc == 0 && message.kind != SF_MESSAGE_HELLO)
        rc = sf_fail(&err, -EPROTO, "the client did not say hello");

    if (rc == 0)
        rc =
            sf_host_greet(service->host, &newcomer->client, &message.hello, newcomer->recipe, &err);
    if (rc < 0)
        turn_away(newcomer, rc == -EPIPE || rc == -EAGAIN ? NULL : &err);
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
        polls[ENTRANCE] = (struct pollfd){ .fd = service->entrance, .events = POLLIN };
        for (size_t i = 0; i < waiting; i++)
            polls[FIRST_NEWCOMER + i] =
                (struct pollfd){ .fd = service->newcomers[i].client.socket, .events = POLLIN };
        int until_ping = sf_watchdog_tend(&service->watchdog, service->host);
        bool newcomers_go_first = waiting && (until_ping < 0 || until_ping > 1000);
        poll(polls, FIRST_NEWCOMER + waiting, newcomers_go_first ? 1000 : until_ping);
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
        turn_away(&service->newcomers[i], NULL);
}

/* If someone has removed it, another service may have its name by now. */
static void remove_socket(const char *path, const struct stat *ours)
{
    struct stat there;
    if (lstat(path, &there) == 0 && there.st_dev == ours->st_dev && there.st_ino == ours->st_ino)
        unlink(path);
}

/* `config` is the first generation's, whose addresses no reload changes. */
static int listen_and_serve(struct service *service, const char *config_path,
                            const struct sf_config *config, struct sf_error *err)
{
    struct sf_reloader reloader = { .path = config_path,
                                    .host = service->host,
                                    .requests = reload_requests };
    int rc = sf_socket_listen(config->socket, &service->entrance, err);
    if (rc < 0)
        return rc;
    struct stat socket_file = { 0 };
    lstat(config->socket, &socket_file);
    rc = sf_access_set_socket_mode(config, err);
    if (rc == 0)
        rc = sf_metrics_server_start(&config->metrics, &service->metrics, err);
    if (rc == 0) {
        sf_log(SF_LOG_INFO, "serving on %s", config->socket);
        sf_supervisor_tell_ready(config->socket, NULL);
        service->watchdog = sf_watchdog_start();
        rc = sf_reloader_start(&reloader, err);
    }
    if (rc == 0)
        serve(service);
    sf_metrics_server_stop(service->metrics);
    remove_socket(config->socket, &socket_file);
    close(service->entrance);
    if (rc < 0)
        return rc;
    sf_log(SF_LOG_INFO, "stopping; trainers have %d s to let go", SF_STOP_GRACE_SECONDS);
    sf_supervisor_tell_stopping();
    sf_host_ask_to_stop(service->host);
    sf_reloader_stop(&reloader);
    return 0;
}

int sf_service_run(const char *config_path, struct sf_error *err)
{
    struct service service = { .owner = -1 };
    struct sf_generation *first = NULL;
    reload_requests = eventfd(0, EFD_CLOEXEC);
    if (reload_requests < 0)
        return sf_fail_errno(err, "cannot watch for signals");
    sigaction(SIGHUP, &noting, NULL);
    int rc = prepare_process(err);
    if (rc == 0)
        rc = sf_generation_load(config_path, &first, err);
    if (rc != 0)
        return rc;
    sf_generation_install(first);
    /* Before it takes any of the device's memory from the service that is there. */
    rc = sf_socket_check_vacant(first->config.socket, err);
    if (rc == 0)
        rc = sf_host_create(&service.host, err);
    if (rc == 0)
        rc = sf_host_warm_up(service.host, &first->config, err);
    if (rc == 0)
        rc = listen_and_serve(&service, config_path, &first->config, err);
    sf_host_destroy(service.host);
    sf_generation_install(NULL);
    sf_generation_release(first);
    return rc;
}

int sf_service_run_private(int control, struct sf_error *err)
{
    struct service service = { .is_private = true, .entrance = control };
    struct sf_peer owner;
    int rc = sf_socket_peer(control, &owner, err);
    if (rc < 0)
        return rc;
    service.owner = owner.pidfd;
    rc = prepare_process(err);
    if (rc == 0)
        rc = sf_host_create(&service.host, err);
    if (rc == 0)
        serve(&service);
    sf_host_destroy(service.host);
    if (owner.pidfd >= 0)
        close(owner.pidfd);
    return rc;
}
