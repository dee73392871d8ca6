/* Figures for a graph's nodes, edges and slots, by type. */
#ifndef SF_CLI_GRAPH_SURVEY_H
#define SF_CLI_GRAPH_SURVEY_H

#include "producer/config/graph_config.h"
#include "slotfeed.h"

/* Loads it on the device that a trainer with these options would get, and prints them. */
int sf_graph_survey(const struct sf_config *config, const struct sf_graph_config *graph,
                    const struct slotfeed_options *options, struct sf_error *err);

#endif
