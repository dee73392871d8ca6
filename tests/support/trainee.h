/*
 * A trainer in a process of its own, for a test to stop or kill. It reads a dish over and over,
 * holds some batches for a while, and saves its position now and then. It ends with a failure at
 * the first batch that is not as expected, whether on taking it or on letting it go.
 */
#ifndef SF_TESTS_TRAINEE_H
#define SF_TESTS_TRAINEE_H

#include <stdatomic.h>

#include "tests/support/menu.h"

enum trainee_habit {
    TRAINEE_PLAIN,
    TRAINEE_FORKS,         /* a child, which outlives it */
    TRAINEE_FORKS_UNSEEN,  /* the same without fork handlers, so the child keeps its socket */
    TRAINEE_IN_NAMESPACES, /* of its own, where it sees only the socket of the service's files */
};

struct checkpoint {
    size_t batches; /* that came before it; at 0 there is no position */
    struct slotfeed_position position;
};

/* In memory that the test shares with it. */
struct trainee {
    char socket[108];
    struct dish dish;
    enum trainee_habit habit;
    int memory; /* the descriptor of this */
    pid_t pid;
    unsigned starts;

    _Atomic pid_t child;
    _Atomic uint64_t checked;
    _Atomic uint64_t held_in_outages; /* batches, when it noticed that a producer had gone */
    atomic_bool should_finish;
    _Atomic unsigned latest; /* checkpoint: the other may be torn */
    struct checkpoint checkpoints[2];
};

/* Instead of backend_choose(). In a trainee it does not return. */
void trainee_main(int argc, char **argv);

struct trainee *trainee_create(const struct service *service, const struct dish *dish);
/* From its last checkpoint. */
void trainee_start(struct trainee *trainee);
/* Waits until it has checked so many more. False if it ended as skipped. */
bool trainee_await(const struct trainee *trainee, uint64_t batches);
/* It checks and releases what it holds, and must end well. */
void trainee_finish(struct trainee *trainee);

#endif
