/* The kinds of section. After a failure, `out` still holds what must be freed. */
#ifndef SF_PRODUCER_CONFIG_SECTIONS_H
#define SF_PRODUCER_CONFIG_SECTIONS_H

#include "producer/config/config.h"
#include "producer/config/ini.h"

int sf_service_section_read(const struct sf_ini *ini, const struct sf_ini_section *section,
                            struct sf_config *out, struct sf_error *err);

int sf_pipeline_section_read(const struct sf_ini *ini, const struct sf_ini_section *section,
                             const char *name, struct sf_pipeline_config *out,
                             struct sf_error *err);

#endif
