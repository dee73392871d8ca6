/* Gets a producer's answer to a hello, however often the producer goes and comes back. */
#ifndef SF_CONSUMER_CALLER_H
#define SF_CONSUMER_CALLER_H

#include "consumer/connection.h"

/* The connection and the message's fds are the receiver's. */
struct sf_answer {
    struct sf_connection connection;
    struct sf_message message;
    int fds[SF_MESSAGE_MAX_FDS];
};

struct sf_caller {
    struct sf_target target;
    struct sf_message greeting; /* its hello may be changed between calls */
    double patience;            /* seconds to look for a producer that has gone; negative: none */
    void (*notice)(void *context, const char *message);
    void *context;

    enum { SF_CALL_IDLE, SF_CALL_CONNECTED, SF_CALL_GREETED } state;
    struct sf_connection connection; /* unless idle */
    double greeted_at;
    bool is_missing; /* the producer has gone, and none has answered since */
    double give_up_at;
    double retry_at;
    unsigned deaths; /* the owner resets this whenever it makes progress */
};

/* Checks the options, and connects, so that a private producer starts up. Close it even on failure.
 */
int sf_caller_open(struct sf_caller *caller, const struct slotfeed_options *options,
                   struct sf_error *err);
/* May be called again. */
void sf_caller_close(struct sf_caller *caller);

/* 1 with the answer, 0 if there is none within `seconds` or a little sooner, or a final failure. */
int sf_caller_poll(struct sf_caller *caller, double seconds, struct sf_answer *out,
                   struct sf_error *err);

/* Polls until there is an answer, or the options' `keep_waiting` objects. */
int sf_caller_await(struct sf_caller *caller, const struct slotfeed_options *options,
                    struct sf_answer *out, struct sf_error *err);

/* The producer that answered has gone, as `err` says. 0 if it is worth polling for another. */
int sf_caller_lose(struct sf_caller *caller, struct sf_error *err);

#endif
