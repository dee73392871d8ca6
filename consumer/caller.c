#include "consumer/caller.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/options.h"
#include "consumer/private_producer.h"

enum { USUAL_RECONNECT_MS = 30000, MOST_DEATHS = 5 };

static const double retry_seconds = 0.05;
static const double keep_waiting_seconds = 0.1;
/* A service that hangs up sooner than this after a hello was already on its way out. */
static const double working_seconds = 1;

static void tell(const struct sf_caller *caller, const char *message)
{
    if (caller->notice)
        caller->notice(caller->context, message);
}

static int start_looking(struct sf_caller *caller, struct sf_error *err)
{
    if (caller->patience < 0)
        return err->code;
    struct sf_error news;
    if (caller->target.is_private)
        sf_error_set(&news, 0, "%s; starting another", err->message);
    else
        sf_error_set(&news, 0, "%s; waiting up to %g s for it", err->message, caller->patience);
    if (!caller->is_missing)
        tell(caller, news.message);
    caller->is_missing = true;
    caller->retry_at = 0;
    caller->give_up_at = sf_now() + caller->patience;
    return 0;
}

int sf_caller_lose(struct sf_caller *caller, struct sf_error *err)
{
    if (++caller->deaths >= MOST_DEATHS)
        return sf_fail(err, -EPIPE, "%s; that has happened %d times with no batch in between",
                       err->message, MOST_DEATHS);
    return start_looking(caller, err);
}

/* After an attempt that failed as `err` says, in a way that time may mend. */
static int try_again_later(struct sf_caller *caller, struct sf_error *err)
{
    if (!caller->is_missing)
        return start_looking(caller, err);
    caller->retry_at = sf_now() + retry_seconds;
    if (sf_now() < caller->give_up_at)
        return 0;
    if (err->code == -ENOMEM)
        return -ENOMEM;
    return sf_fail(err, -EPIPE, "the producer is gone, and did not come back within %g s: %s",
                   caller->patience, err->message);
}

static int dial(struct sf_caller *caller, struct sf_error *err)
{
    int rc = sf_connection_open(&caller->connection, &caller->target, err);
    if (rc == 0)
        caller->state = SF_CALL_CONNECTED;
    else if (!caller->target.is_private &&
             (caller->is_missing || sf_target_is_remembered(&caller->target)))
        rc = try_again_later(caller, err);
    return rc;
}

static void hang_up(struct sf_caller *caller)
{
    if (caller->state != SF_CALL_IDLE)
        sf_connection_close(&caller->connection);
    caller->state = SF_CALL_IDLE;
}

int sf_caller_open(struct sf_caller *caller, const struct slotfeed_options *options,
                   struct sf_error *err)
{
    memset(caller, 0, sizeof *caller); /* its padding too, some of which is sent */
    caller->greeting.kind = SF_MESSAGE_HELLO;
    int rc = sf_compose_hello(options, &caller->greeting.hello, err);
    if (rc < 0)
        return rc;
    caller->patience = (options->reconnect_ms ? options->reconnect_ms : USUAL_RECONNECT_MS) * 1e-3;
    caller->notice = options->notice;
    caller->context = options->context;
    rc = sf_target_open(&caller->target, options, err);
    if (caller->target.is_private && options->epochs == 1 && !sf_private_producer_is_retained())
        caller->greeting.hello.flags |= SF_HELLO_READS_ONCE;
    return rc < 0 ? rc : dial(caller, err);
}

void sf_caller_close(struct sf_caller *caller)
{
    hang_up(caller);
    sf_target_close(&caller->target);
}

static int weigh_failure(struct sf_caller *caller, struct sf_error *err)
{
    bool has_gone = err->code == -EPIPE;
    if (has_gone)
        sf_connection_abandon_producer(&caller->connection);
    hang_up(caller);
    if (has_gone && (caller->target.is_private || sf_now() > caller->greeted_at + working_seconds))
        return sf_caller_lose(caller, err);
    /* A dying forerunner may not have given its memory back yet. */
    if (has_gone || (err->code == -ENOMEM && caller->is_missing))
        return try_again_later(caller, err);
    return err->code;
}

static int take_answer(struct sf_caller *caller, struct sf_answer *out, struct sf_error *err)
{
    uint32_t flags = caller->greeting.hello.flags;
    enum sf_message_kind kind = flags & SF_HELLO_GRAPH      ? SF_MESSAGE_GRAPH
                                : flags & SF_HELLO_DESCRIBE ? SF_MESSAGE_DESCRIPTION
                                                            : SF_MESSAGE_WELCOME;
    if (sf_connection_expect(&caller->connection, kind, &out->message, out->fds, err) < 0)
        return weigh_failure(caller, err);
    out->connection = caller->connection;
    caller->state = SF_CALL_IDLE;
    sf_target_remember(&caller->target);
    if (caller->is_missing)
        tell(caller, "the producer is back");
    caller->is_missing = false;
    return 1;
}

int sf_caller_poll(struct sf_caller *caller, double seconds, struct sf_answer *out,
                   struct sf_error *err)
{
    double pause = caller->retry_at - sf_now();
    if (caller->state == SF_CALL_IDLE && pause > 0) {
        usleep((useconds_t)(fmin(pause, seconds) * 1e6));
        return 0;
    }
    int rc = caller->state == SF_CALL_IDLE ? dial(caller, err) : 0;
    if (rc == 0 && caller->state == SF_CALL_CONNECTED) {
        caller->state = SF_CALL_GREETED;
        caller->greeted_at = sf_now();
        rc = sf_connection_send(&caller->connection, &caller->greeting, err);
    }
    if (rc < 0 || caller->state == SF_CALL_IDLE)
        return rc;
    return sf_connection_wait(&caller->connection, seconds) ? take_answer(caller, out, err) : 0;
}

int sf_caller_await(struct sf_caller *caller, const struct slotfeed_options *options,
                    struct sf_answer *out, struct sf_error *err)
{
    int rc;
    while ((rc = sf_caller_poll(caller, keep_waiting_seconds, out, err)) == 0)
        if (options->keep_waiting && !options->keep_waiting(options->context))
            return sf_fail(err, -EINTR, "interrupted while waiting for the producer");
    return rc;
}
