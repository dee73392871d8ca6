/* The kinds of section. After a failure, `out` still holds what must be freed. */
#ifndef SF_PRODUCER_CONFIG_SECTIONS_H
#define SF_PRODUCER_CONFIG_SECTIONS_H

#include "producer/config/graph_config.h"
#include "producer/config/keys.h"

extern const struct sf_key sf_service_keys[];
extern const struct sf_key sf_pipeline_keys[];
extern const struct sf_key sf_walks_keys[];
extern const struct sf_key sf_neighbors_keys[];
extern const struct sf_key sf_graph_keys[]; /* their target is an sf_graph_config */

int sf_service_section_read(const struct sf_layers *layers, struct sf_config *out,
                            struct sf_error *err);

/* `out` has its name already, and is otherwise zero. */
int sf_pipeline_section_read(const struct sf_layers *layers, struct sf_pipeline_config *out,
                             struct sf_error *err);

/* For these, `out` also has its graph, which has been read. */
int sf_neighbors_section_read(const struct sf_layers *layers, struct sf_pipeline_config *out,
                              struct sf_error *err);
int sf_walks_section_read(const struct sf_layers *layers, struct sf_pipeline_config *out,
                          struct sf_error *err);

#endif
