/* The settings that a trainer gives, as if they were an INI file with no path and no lines. */
#ifndef SF_PRODUCER_CONFIG_GIVEN_H
#define SF_PRODUCER_CONFIG_GIVEN_H

#include "producer/config/ini.h"
#include "shm/recipe.h"

enum { SF_GIVEN_SERVICE, SF_GIVEN_PIPELINE, SF_GIVEN_SECTIONS };

/* Sorts the settings into those two sections. The caller frees `out` whatever the outcome. */
int sf_given_read(const struct sf_recipe *recipe, struct sf_ini *out, struct sf_error *err);

#endif
