/* Where one Parquet file has the values of each slot. */
#ifndef SF_PRODUCER_PARQUET_INPUTS_H
#define SF_PRODUCER_PARQUET_INPUTS_H

#include "producer/parquet/footer.h"
#include "producer/parquet/partition.h"
#include "producer/parquet/values.h"
#include "producer/slots/schema.h"

struct sf_input {
    struct sf_binding binding;
    uint32_t leaf;                  /* SF_NO_LEAF for a partition */
    struct sf_partition *partition; /* which has the value of every row */
};

/* What a pipeline asks of each of its files. */
struct sf_input_rules {
    const struct sf_schema *schema;
    uint8_t list_separator;
    uint8_t time_scale;
};

/* One for each used slot, in order. The caller frees them whatever the outcome. */
int sf_inputs_find(const struct sf_input_rules *rules, const struct sf_footer *footer,
                   const char *path, struct sf_input **out, struct sf_error *err);
void sf_inputs_free(const struct sf_input_rules *rules, struct sf_input *inputs);

#endif
