/* The lists of a walks pipeline that name its graph's types. */
#ifndef SF_PRODUCER_CONFIG_WALK_LISTS_H
#define SF_PRODUCER_CONFIG_WALK_LISTS_H

#include "producer/config/layers.h"
#include "producer/config/walks_config.h"

/* Needs the pipeline's walk_len. */
int sf_meta_paths_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                       struct sf_error *err);
int sf_start_types_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                        struct sf_error *err);
/* Labels first, for exclusions to override them. */
int sf_pair_labels_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                        struct sf_error *err);
int sf_excluded_pairs_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                           struct sf_error *err);

/* The index of `name`. The failure says that `what` has no such one, and which there are. */
int sf_find_type_name(const char *name, const char *const *names, size_t count, const char *what,
                      uint32_t *out, struct sf_error *err);

int sf_find_edge_type(const struct sf_graph_config *graph, const char *name, uint32_t *out,
                      struct sf_error *err);

#endif
