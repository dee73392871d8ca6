#include "tests/support/first_seen.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/scratch.h"

static int compare_keys(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void check_first_seen(const uint64_t *keys, size_t count, const uint64_t *distinct,
                      size_t distinct_count, const uint32_t *inverse)
{
    size_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        check(inverse[i] <= seen && inverse[i] < distinct_count,
              "key %zu is number %u, after %zu of %zu", i, inverse[i], seen, distinct_count);
        check(distinct[inverse[i]] == keys[i], "key %zu has another's number", i);
        seen += inverse[i] == seen;
    }
    check(seen == distinct_count, "%zu of %zu distinct keys occur", seen, distinct_count);
    if (seen == 0)
        return;
    uint64_t *sorted = memcpy(scratch_allocate(8 * seen), distinct, 8 * seen);
    qsort(sorted, seen, sizeof *sorted, compare_keys);
    for (size_t i = 1; i < seen; i++)
        check(sorted[i - 1] != sorted[i], "a key is listed twice");
}
