/* What each format asks of a pipeline's slots. */
#ifndef SF_PRODUCER_CONFIG_FORMATS_H
#define SF_PRODUCER_CONFIG_FORMATS_H

#include "producer/config/slot_list.h"
#include "producer/config/values.h"

extern const struct sf_choice sf_formats[];

bool sf_format_is_keyed(enum sf_format format);
bool sf_format_has_columns(enum sf_format format);
/* Whether an entry of `files`, or a folder in it, ends as Parquet's do. */
bool sf_is_named_parquet(const char *pattern);

/* Adds the slots of a `prefixes` key, in the order that a line has them. */
int sf_prefixes_read(struct sf_slot_list *list, const struct sf_setting *setting,
                     struct sf_error *err);

/* Numbers the slots of a `leading` key. */
int sf_leading_read(const struct sf_slot_index *index, const struct sf_setting *setting,
                    struct sf_error *err);

/* Checks the slots against the format, and marks those with weights. */
int sf_format_settle(struct sf_pipeline_config *pipeline, bool has_leading_key,
                     struct sf_error *err);

/* For a table whose target opens with a pointer to its sf_pipeline_config. */
int sf_read_time_unit(void *target, const struct sf_setting *setting, struct sf_error *err);

#endif
