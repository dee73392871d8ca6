/* The oracle for deduplication. */
#ifndef SF_TESTS_FIRST_SEEN_H
#define SF_TESTS_FIRST_SEEN_H

#include "tests/support/testing.h"

/* Fails unless `distinct` has each key once, in order of first occurrence, and `inverse` fits. */
void check_first_seen(const uint64_t *keys, size_t count, const uint64_t *distinct,
                      size_t distinct_count, const uint32_t *inverse);

#endif
