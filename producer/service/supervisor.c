#include "producer/service/supervisor.h"

#include <math.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"

/* So that an engine may be busy for most of the watchdog's time. */
enum { CHECKS_PER_TIMEOUT = 8 };

/* What followed a line's end would be a message of its own. */
static int line_length(const char *text)
{
    return (int)strcspn(text, "\r\n");
}

void sf_supervisor_tell_ready(const char *socket, const struct sf_error *failed_reload)
{
    if (failed_reload)
        sd_notifyf(0, "READY=1\nSTATUS=Serving, but the last reload failed: %.*s",
                   line_length(failed_reload->message), failed_reload->message);
    else
        sd_notifyf(0, "READY=1\nSTATUS=Serving on %.*s", line_length(socket), socket);
}

void sf_supervisor_tell_reloading(void)
{
    sd_notify(0, "RELOADING=1\nSTATUS=Reloading");
}

void sf_supervisor_tell_stopping(void)
{
    sd_notify(0, "STOPPING=1\nSTATUS=Waiting for trainers to let go");
}

struct sf_watchdog sf_watchdog_start(void)
{
    uint64_t microseconds = 0;
    sd_watchdog_enabled(0, &microseconds);
    return (struct sf_watchdog){ .interval = (double)microseconds * 1e-6 / CHECKS_PER_TIMEOUT };
}

int sf_watchdog_tend(struct sf_watchdog *watchdog, struct sf_host *host)
{
    if (watchdog->interval == 0)
        return -1;
    double now = sf_now();
    if (now >= watchdog->next_check) {
        watchdog->next_check = now + watchdog->interval;
        watchdog->misses = sf_host_is_well(host) ? 0 : watchdog->misses + 1;
        if (watchdog->misses == 0)
            sd_notify(0, "WATCHDOG=1");
        if (watchdog->misses == CHECKS_PER_TIMEOUT / 2)
            sf_log(SF_LOG_WARNING, "a device is stuck or has failed; unless it recovers, the "
                                   "watchdog will restart the service");
    }
    return (int)ceil(1000 * fmin(watchdog->next_check - now, 3600));
}
