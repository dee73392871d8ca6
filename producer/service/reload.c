#include "producer/service/reload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "producer/service/access.h"
#include "producer/service/roster.h"
#include "producer/service/supervisor.h"
#include "producer/status/board.h"

static void warn_if_changed(bool is_changed, const char *key)
{
    if (is_changed)
        sf_log(SF_LOG_WARNING, "`%s` keeps its old value until the service is restarted", key);
}

/* Another engine would take its own `memory` beside that of the one that runs. */
static int keep_fixed_settings(struct sf_config *config, const struct sf_config *running,
                               struct sf_error *err)
{
    warn_if_changed(strcmp(config->socket, running->socket) != 0, "socket");
    warn_if_changed(config->memory != running->memory, "memory");
    warn_if_changed(config->threads != running->threads, "threads");
    warn_if_changed(config->use_io_uring != running->use_io_uring, "io");
    warn_if_changed(strcmp(config->metrics.text, running->metrics.text) != 0, "metrics");
    config->metrics = running->metrics;
    config->memory = running->memory;
    config->threads = running->threads;
    config->use_io_uring = running->use_io_uring;
    free(config->socket);
    config->socket = strdup(running->socket);
    return config->socket ? 0 : sf_fail_memory(err);
}

static void reload(struct sf_reloader *reloader)
{
    struct sf_generation *running = sf_generation_current();
    struct sf_generation *next = NULL;
    struct sf_error err;
    sf_supervisor_tell_reloading();
    int rc = sf_generation_load(reloader->path, &next, &err);
    if (rc == 0)
        rc = keep_fixed_settings(&next->config, &running->config, &err);
    if (rc == 0)
        rc = sf_host_try_config(reloader->host, &next->config, &err);
    if (rc == 0 && reloader->stopping)
        rc = sf_fail(&err, -ECANCELED, "the service is stopping");
    if (rc == 0)
        rc = sf_access_set_socket_mode(&next->config, &err);
    if (rc == 0)
        rc = sf_board_list_pipelines(&next->config, &err);
    if (rc == 0) {
        sf_generation_install(next);
        sf_roster_outdate();
    }
    sf_host_keep_only(reloader->host, &(rc == 0 ? next : running)->config);
    if (rc == 0)
        sf_log(SF_LOG_INFO, "reloaded %s; trainers follow from their next epoch", reloader->path);
    else
        sf_log(SF_LOG_ERROR, "cannot reload, so nothing has changed: %s", err.message);
    if (!reloader->stopping)
        sf_supervisor_tell_ready(running->config.socket, rc < 0 ? &err : NULL);
    sf_generation_release(next);
    sf_generation_release(running);
}

static void *await_requests(void *argument)
{
    struct sf_reloader *reloader = argument;
    eventfd_t requests;
    while (!reloader->stopping)
        if (eventfd_read(reloader->requests, &requests) == 0 && !reloader->stopping)
            reload(reloader);
    return NULL;
}

int sf_reloader_start(struct sf_reloader *reloader, struct sf_error *err)
{
    return pthread_create(&reloader->thread, NULL, await_requests, reloader) == 0
               ? 0
               : sf_fail(err, -EAGAIN, "cannot start a thread");
}

void sf_reloader_stop(struct sf_reloader *reloader)
{
    reloader->stopping = true;
    eventfd_write(reloader->requests, 1);
    pthread_join(reloader->thread, NULL);
}
