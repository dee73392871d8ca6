#include "producer/status/metrics_server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "producer/status/metrics_text.h"
#include "producer/status/report.h"

/* A connection has one or two events. */
enum { MOST_EVENTS = 64, SILENCE_SECONDS = 5, MOST_HEADER_BYTES = 8192 };

struct sf_metrics_server {
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *listener; /* the http's */
    int stop_request;
    struct event *on_stop;
    struct event *on_pause_over;
    pthread_t thread;
};

static bool write_metrics(struct evbuffer *body)
{
    char *text = NULL;
    size_t bytes = 0;
    json_t *report = sf_report_make(NULL, NULL);
    FILE *out = report ? open_memstream(&text, &bytes) : NULL;
    if (out)
        sf_print_metrics(out, report);
    bool is_written = out && fclose(out) == 0 && text && evbuffer_add(body, text, bytes) == 0;
    json_decref(report);
    free(text);
    return is_written;
}

static void answer(struct evhttp_request *request, void *context)
{
    if (!write_metrics(evhttp_request_get_output_buffer(request))) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void pause_listening(struct sf_metrics_server *server)
{
    evconnlistener_disable(server->listener);
    event_add(server->on_pause_over, &(struct timeval){ .tv_usec = 200000 });
}

static bool is_crowded(const struct sf_metrics_server *server)
{
    return event_base_get_num_events(server->base, EVENT_BASE_COUNT_ADDED) >= MOST_EVENTS;
}

static void end_pause(evutil_socket_t fd, short what, void *context)
{
    struct sf_metrics_server *server = context;
    if (is_crowded(server))
        pause_listening(server);
    else
        evconnlistener_enable(server->listener);
}

/* libevent 2.1 has no limit on connections, and they must not use up the trainers' descriptors. */
static struct bufferevent *note_connection(struct event_base *base, void *context)
{
    if (is_crowded(context))
        pause_listening(context);
    return NULL; /* the usual kind */
}

/* The connection stays in the backlog, and would keep the loop spinning. */
static void note_failed_accept(struct evconnlistener *listener, void *context)
{
    usleep(100000);
}

static void stop(evutil_socket_t fd, short what, void *base)
{
    event_base_loopbreak(base);
}

static void *run(void *base)
{
    event_base_dispatch(base);
    return NULL;
}

static void free_server(struct sf_metrics_server *server)
{
    if (server->http)
        evhttp_free(server->http);
    if (server->on_stop)
        event_free(server->on_stop);
    if (server->on_pause_over)
        event_free(server->on_pause_over);
    if (server->base)
        event_base_free(server->base);
    if (server->stop_request >= 0)
        close(server->stop_request);
    free(server);
}

static bool set_up(struct sf_metrics_server *server)
{
    server->stop_request = eventfd(0, EFD_CLOEXEC);
    struct event_base *base = server->base = event_base_new();
    if (server->stop_request < 0 || !base)
        return false;
    server->on_stop = event_new(base, server->stop_request, EV_READ, stop, base);
    server->on_pause_over = evtimer_new(base, end_pause, server);
    struct evhttp *http = server->http = evhttp_new(base);
    if (!server->on_stop || !server->on_pause_over || !http)
        return false;
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, SILENCE_SECONDS);
    evhttp_set_bevcb(http, note_connection, server);
    return evhttp_set_cb(http, "/metrics", answer, NULL) == 0 &&
           event_add(server->on_stop, NULL) == 0;
}

static int listen_on(struct sf_metrics_server *server, const struct sf_address *address,
                     struct sf_error *err)
{
    server->listener = evconnlistener_new_bind(
        server->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        -1, (const struct sockaddr *)&address->socket, (int)address->bytes);
    if (!server->listener)
        return sf_fail(err, sf_errno(), "cannot serve metrics on %s: %m; change [service] metrics",
                       address->text);
    evconnlistener_set_error_cb(server->listener, note_failed_accept);
    if (evhttp_bind_listener(server->http, server->listener))
        return 0;
    evconnlistener_free(server->listener);
    return sf_fail_memory(err);
}

int sf_metrics_server_start(const struct sf_address *address, struct sf_metrics_server **out,
                            struct sf_error *err)
{
    *out = NULL;
    if (address->bytes == 0)
        return 0;
    struct sf_metrics_server *server = calloc(1, sizeof *server);
    if (!server)
        return sf_fail_memory(err);
    int rc = set_up(server) ? listen_on(server, address, err)
                            : sf_fail_errno(err, "cannot set up the metrics");
    if (rc == 0 && pthread_create(&server->thread, NULL, run, server->base) != 0)
        rc = sf_fail(err, -EAGAIN, "cannot start a thread");
    if (rc < 0) {
        free_server(server);
        return rc;
    }
    sf_log(SF_LOG_INFO, "metrics on http://%s/metrics", address->text);
    *out = server;
    return 0;
}

void sf_metrics_server_stop(struct sf_metrics_server *server)
{
    if (!server)
        return;
    eventfd_write(server->stop_request, 1);
    pthread_join(server->thread, NULL);
    free_server(server);
}
