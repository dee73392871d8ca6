/* Whether a pipeline's `files` is a stream, which can be read only once. */
#ifndef SF_PRODUCER_CONFIG_STREAM_PATH_H
#define SF_PRODUCER_CONFIG_STREAM_PATH_H

#include "producer/config/config.h"

#define SF_STANDARD_INPUT "standard input"

/* A FIFO's path or SF_STANDARD_INPUT, malloc'd; NULL if it names anything else. */
char *sf_stream_path(const struct sf_pipeline_config *pipeline);

#endif
