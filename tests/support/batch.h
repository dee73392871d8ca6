/* Copying a batch to the host, and checking on the way that all its views agree. */
#ifndef SF_TESTS_BATCH_H
#define SF_TESTS_BATCH_H

#include "consumer/include/slotfeed.h"
#include "tests/support/table.h"

void batch_add_rows(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch,
                    struct table *table);

/* The batch holds the rows of `epoch` that its index calls for. */
void check_batch(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch,
                 const struct table *epoch);

/* The tensor's elements in scratch memory, packed. */
void *batch_download(const struct slotfeed_batch *batch, const struct slotfeed_tensor *tensor);

#endif
