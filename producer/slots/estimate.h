/* Guesses how large a source's blocks and batches will be, from a few samples of its text. */
#ifndef SF_PRODUCER_SLOTS_ESTIMATE_H
#define SF_PRODUCER_SLOTS_ESTIMATE_H

#include "producer/slots/source.h"

/* Of its records, by its sieve. */
double sf_source_kept_share(const struct sf_source *source);

/* Sets source->estimate, and the first slack. */
void sf_source_estimate(struct sf_source *source);

/* The same; and in a keyed format, warns of slots that the samples lack, and fails if they lack
 * all. */
int sf_source_sample(struct sf_source *source, const char *pipeline, struct sf_error *err);

#endif
