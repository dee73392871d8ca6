/* What a service tells systemd. Without it, none of this does anything. */
#ifndef SF_PRODUCER_SERVICE_SUPERVISOR_H
#define SF_PRODUCER_SERVICE_SUPERVISOR_H

#include "producer/service/host.h"

/* `failed_reload` may be NULL. */
void sf_supervisor_tell_ready(const char *socket, const struct sf_error *failed_reload);
void sf_supervisor_tell_reloading(void);
void sf_supervisor_tell_stopping(void);

/* Zeroed, it is off. */
struct sf_watchdog {
    double interval;
    double next_check;
    unsigned misses;
};

struct sf_watchdog sf_watchdog_start(void);
/* Pings if it is time and the host is well. Returns the milliseconds until the next, or -1. */
int sf_watchdog_tend(struct sf_watchdog *watchdog, struct sf_host *host);

#endif
