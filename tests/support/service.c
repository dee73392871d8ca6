#include "tests/support/service.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/support/backend.h"
#include "tests/support/scratch.h"

enum { LOG_TAIL_BYTES = 6000 };

static unsigned services_created;

bool service_is_wrapped(void)
{
    const char *wrapper = getenv("SLOTFEED_TEST_WRAPPER");
    return wrapper && *wrapper;
}

static const char *log_path(unsigned number)
{
    return scratch_path("service-%u.log", number);
}

/* A service that ends as planned has its log removed, so those left explain a failure. */
static void print_remaining_logs(void)
{
    for (unsigned number = 0; number < services_created; number++) {
        if (access(log_path(number), R_OK) != 0)
            continue;
        size_t size;
        const char *log = scratch_read(log_path(number), &size);
        fprintf(stderr, "the log of service %u:\n%s\n", number,
                log + (size > LOG_TAIL_BYTES ? size - LOG_TAIL_BYTES : 0));
    }
}

struct service *service_create(const char *settings, ...)
{
    struct service *service = scratch_allocate(sizeof(*service));
    unsigned number = services_created++;
    service->socket = scratch_path("service-%u.sock", number);
    service->ini_path = scratch_path("service-%u.ini", number);
    service->log_path = log_path(number);
    if (number == 0)
        atexit(print_remaining_logs);

    va_list arguments;
    va_start(arguments, settings);
    buffer_printf(&service->ini, "[service]\nsocket = %s\ndevice = %s\n%s\n", service->socket,
                  backend_is_cuda() ? "auto" : "cpu", scratch_format_list(settings, arguments));
    va_end(arguments);
    return service;
}

void service_add(struct service *service, const char *name, const char *settings, ...)
{
    va_list arguments;
    va_start(arguments, settings);
    buffer_printf(&service->ini, "[pipeline.%s]\n%s\n", name,
                  scratch_format_list(settings, arguments));
    va_end(arguments);
}

void service_add_feed(struct service *service, const struct feed *feed)
{
    service_add(service, feed->name, "%s", feed_settings(feed));
}

const char *service_write_ini(const struct service *service)
{
    return scratch_write_bytes(basename(service->ini_path), service->ini.bytes, service->ini.size);
}

static bool find_producer(struct service *service)
{
    check(!process_has_ended(service->child), "the service did not start");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", service->socket);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    check(connection >= 0, "cannot make a socket: %s", strerror(errno));
    struct ucred peer = { 0 };
    socklen_t size = sizeof(peer);
    bool accepts = connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                   getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    close(connection);
    /* Some sandboxes report the caller, or nobody, as the peer. */
    bool is_known = peer.pid > 0 && peer.pid != getpid();
    service->producer = service_is_wrapped() && is_known ? peer.pid : service->child;
    return accepts;
}

void service_launch(struct service *service)
{
    const char *arguments[] = { "/bin/sh",
                                "-c",
                                "exec $SLOTFEED_TEST_WRAPPER \"$0\" serve \"$1\"",
                                slotfeed_command(),
                                service_write_ini(service),
                                NULL };
    int log = open_for_output(service->log_path);
    service->child = process_start(arguments, log, log, service->prepare);
    service->producer = service->child;
    close(log);
}

void service_start(struct service *service)
{
    service_launch(service);
    wait_until(find_producer(service));
}

void service_terminate(struct service *service)
{
    assert_return_code(kill(service->producer, SIGTERM), errno);
}

void service_await_end(struct service *service)
{
    int status = process_wait(service->child, &service->usage);
    check(status == 0, "the service ended with status %d", status);
    check(access(service->socket, F_OK) != 0, "the service left its socket behind");
    if (!service_is_wrapped()) /* a wrapper's report is wanted even when it is clean */
        unlink(service->log_path);
}

void service_stop(struct service *service)
{
    service_terminate(service);
    service_await_end(service);
}

void service_kill(struct service *service)
{
    assert_return_code(kill(service->producer, SIGKILL), errno);
    process_wait(service->child, NULL);
    unlink(service->log_path);
}

void service_ends_cleanly(void **state)
{
    service_stop(*state);
}
