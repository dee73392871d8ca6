/* What a few samples of a source's text tell: how large its blocks will be, and if the slots fit.
 */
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

/* Fails as a trainer would if a text file's first record does not fit the slots. */
int sf_source_check_first_records(const struct sf_source *source, const atomic_bool *cancelled,
                                  struct sf_error *err);

#endif
