/* Checks on calls of the public library, whose last argument is &failure. */
#ifndef SF_TESTS_CALLS_H
#define SF_TESTS_CALLS_H

#include <errno.h>
#include <slotfeed.h>

#include "tests/support/testing.h"

static struct slotfeed_error failure;

#define call_succeeds(call) check((call) == 0, "%s", failure.message)
#define call_fails(call, code, text)                                                               \
    do {                                                                                           \
        assert_int_equal(call, code);                                                              \
        check_contains(failure.message, text);                                                     \
    } while (0)
#define call_is_refused(call, text) call_fails(call, -EINVAL, text)

#endif
