/* Random feeds that share a service, for tests of how their records are divided. */
#ifndef SF_TESTS_CASES_H
#define SF_TESTS_CASES_H

#include "tests/support/generate.h"
#include "tests/support/ranks.h"

struct feed_case {
    unsigned number;
    struct random random;
    struct feed *feed;
    struct table records;            /* of its split */
    struct slotfeed_options options; /* at a random epoch */
};

struct case_plan {
    unsigned cpu_cases;
    unsigned cuda_cases; /* fewer, since attaching takes longer */
    /* May change the feed, and add more pipelines. Optional. */
    void (*prepare)(struct feed_case *test, struct service *service);
    void (*judge)(struct feed_case *test);
};

void cases_run(struct case_plan plan);

/* Names the case and this step of it, in case a check fails. */
PRINTF_LIKE(2) void case_describe(const struct feed_case *test, const char *step, ...);

/* A number of ranks that can share the case's records. */
uint32_t case_choose_world(struct feed_case *test);

/* For `prepare`: gives the feed a random split that holds some records. */
void case_split_in_order(struct feed_case *test);

#endif
