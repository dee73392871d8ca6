/* Counts distinct values in bounded memory: exactly at first, then from a sample of their hashes.
 */
#ifndef SF_CLI_DISTINCT_H
#define SF_CLI_DISTINCT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SF_DISTINCT_EXACT = 1 << 16, SF_DISTINCT_AT_ONCE = 64 };

/* Starts zeroed. */
struct sf_distinct {
    uint64_t *hashes; /* open addressing; 0 is a free place */
    uint32_t capacity;
    uint32_t count;
    uint32_t halvings; /* above 0, the count is an estimate, usually within 1% */
    bool has_zero;
};

/* False when out of memory. */
bool sf_distinct_add(struct sf_distinct *set, uint64_t value);
/* The same, sooner, for up to SF_DISTINCT_AT_ONCE. */
bool sf_distinct_add_all(struct sf_distinct *set, const uint64_t *values, size_t count);
uint64_t sf_distinct_count(const struct sf_distinct *set);
void sf_distinct_free(struct sf_distinct *set);

#endif
