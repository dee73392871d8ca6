/*
 * The sources that are open. Pipelines that parse the same files in the same way get the same
 * source, and so share its blocks and its index. Any thread may use it.
 */
#ifndef SF_PRODUCER_SERVICE_LIBRARY_H
#define SF_PRODUCER_SERVICE_LIBRARY_H

#include "producer/slots/index.h"

struct sf_library;

int sf_library_create(struct sf_library **out, struct sf_error *err);
void sf_library_destroy(struct sf_library *library);

/* Lets go of the sources that no pipeline of `config` has a use for. Trainers keep theirs. */
void sf_library_keep_only(struct sf_library *library, const struct sf_config *config);

/* The pipeline's files as they are now. The caller releases the source. */
int sf_library_open(struct sf_library *library, const struct sf_pipeline_config *pipeline,
                    const struct sf_index_means *means, struct sf_source **out,
                    struct sf_error *err);

#endif
