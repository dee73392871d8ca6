/* What `check` says of the features and labels of one type of a graph's nodes. */
#ifndef SF_CLI_SURVEY_FEATURE_SURVEY_H
#define SF_CLI_SURVEY_FEATURE_SURVEY_H

#include "producer/graph/graph.h"

int sf_feature_survey(struct sf_graph *graph, const struct sf_graph_config *config, uint32_t type,
                      const struct sf_index_means *means, struct sf_error *err);

#endif
