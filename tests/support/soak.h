/* The trials are short, unless $SLOTFEED_TEST_SOAK is set. */
#ifndef SF_TESTS_SOAK_H
#define SF_TESTS_SOAK_H

#include <stdlib.h>

#include "tests/support/testing.h"

static inline bool is_soaking(void)
{
    const char *setting = getenv("SLOTFEED_TEST_SOAK");
    return setting && *setting;
}

#endif
