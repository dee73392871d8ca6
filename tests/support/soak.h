/* The trials are short, unless $SLOTFEED_TEST_SOAK is set. */
#ifndef SF_TESTS_SOAK_H
#define SF_TESTS_SOAK_H

#include <stdlib.h>

#include "tests/support/backend.h"

static inline bool is_soaking(void)
{
    const char *setting = getenv("SLOTFEED_TEST_SOAK");
    return setting && *setting;
}

/* Attaching takes longer on a GPU. */
static inline unsigned trial_rounds(unsigned brief, unsigned on_cpu, unsigned on_gpu)
{
    return !is_soaking() ? brief : backend_is_cuda() ? on_gpu : on_cpu;
}

#endif
