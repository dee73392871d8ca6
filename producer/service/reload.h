/* A thread that reads the service's INI file again on request, while serving goes on. */
#ifndef SF_PRODUCER_SERVICE_RELOAD_H
#define SF_PRODUCER_SERVICE_RELOAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "producer/service/host.h"

struct sf_reloader {
    const char *path;
    struct sf_host *host;
    int requests; /* an eventfd that blocks */
    atomic_bool stopping;
    pthread_t thread;
};

/* The caller has set the first three. */
int sf_reloader_start(struct sf_reloader *reloader, struct sf_error *err);
/* A reload that is under way is waited for, and then dropped. */
void sf_reloader_stop(struct sf_reloader *reloader);

#endif
