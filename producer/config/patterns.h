/* A pipeline's `files` as written. files.h expands them. */
#ifndef SF_PRODUCER_CONFIG_PATTERNS_H
#define SF_PRODUCER_CONFIG_PATTERNS_H

#include "producer/config/config.h"
#include "producer/config/layers.h"
#include "producer/config/lists.h"

/* Visits each file, glob or folder that a key names, and fails if there is none. */
int sf_patterns_each(const struct sf_setting *setting, sf_list_visitor *visit, void *context,
                     struct sf_error *err);

/* Sets `patterns`, `folder` and `origin`. Even after a failure, the caller frees them. */
int sf_patterns_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                     struct sf_error *err);

#endif
