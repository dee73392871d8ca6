/* Guesses how large a source's blocks and batches will be, from a few samples of its text. */
#ifndef SF_PRODUCER_SLOTS_ESTIMATE_H
#define SF_PRODUCER_SLOTS_ESTIMATE_H

#include "producer/slots/source.h"

/* Sets source->estimate, and the first slack. */
void sf_source_estimate(struct sf_source *source);

#endif
