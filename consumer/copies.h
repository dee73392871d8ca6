/* Batches that live in the trainer's own device memory, and not in an arena. */
#ifndef SF_CONSUMER_COPIES_H
#define SF_CONSUMER_COPIES_H

#include "consumer/loans.h"

/*
 * Gives `batch` memory with the tensors that its entry finds in `arena`, and makes the entry point
 * there. Waits for the copy, and for none of the trainer's streams.
 */
int sf_copy_make(struct slotfeed_batch *batch, const char *arena, struct sf_error *err);

/* No stream may still use it. Does nothing the second time. */
void sf_copy_free(struct slotfeed_batch *batch);

/* After the last copy is freed. */
void sf_copies_finish(struct sf_loans *loans);

#endif
