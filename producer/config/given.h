/* The settings that a trainer gives, as if they were an INI file with no path and no lines. */
#ifndef SF_PRODUCER_CONFIG_GIVEN_H
#define SF_PRODUCER_CONFIG_GIVEN_H

#include "producer/config/ini.h"
#include "shm/recipe.h"

enum { SF_GIVEN_SERVICE, SF_GIVEN_PIPELINE, SF_GIVEN_GRAPH, SF_GIVEN_SECTIONS };

/* Sorts the settings into the first two. The caller frees `out` whatever the outcome. */
int sf_given_read(const struct sf_recipe *recipe, struct sf_ini *out, struct sf_error *err);

/* For a pipeline that has a graph: moves the keys that are the graph's to the third. */
int sf_given_part_graph(struct sf_ini *given, struct sf_error *err);

#endif
