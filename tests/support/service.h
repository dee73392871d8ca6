/*
 * A `slotfeed serve` process with its INI file, in the scratch folder.
 * $SLOTFEED_TEST_WRAPPER, if set, is a command to run it under, such as compute-sanitizer.
 */
#ifndef SF_TESTS_SERVICE_H
#define SF_TESTS_SERVICE_H

#include "tests/support/feed.h"
#include "tests/support/process.h"

struct service {
    struct buffer ini;
    const char *socket;
    const char *ini_path;
    const char *log_path;
    bool (*prepare)(void); /* as for process_start() */
    pid_t child;
    pid_t producer;      /* differs from `child` under a wrapper */
    struct rusage usage; /* once stopped */
};

/* The arguments make more lines for its [service] section. */
PRINTF_LIKE(1) struct service *service_create(const char *settings, ...);
PRINTF_LIKE(3)
void service_add(struct service *service, const char *name, const char *settings, ...);
void service_add_feed(struct service *service, const struct feed *feed);

/* Only write the INI file, to be the target of a private producer. Returns its path. */
const char *service_write_ini(const struct service *service);

/* Returns once the socket accepts. */
void service_start(struct service *service);
/* Returns at once. */
void service_launch(struct service *service);

/* Checks that SIGTERM ends it with status 0, and that its socket is gone. */
void service_stop(struct service *service);

/* The two halves of service_stop(), for a trainer to act in between. */
void service_terminate(struct service *service);
void service_await_end(struct service *service);

void service_kill(struct service *service);

bool service_is_wrapped(void);

/* The last test of a group whose state is its service. cmocka ignores a failed group teardown. */
void service_ends_cleanly(void **state);

#endif
