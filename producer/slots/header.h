/* What a file's first line says: where its records start, its separator, and its columns. */
#ifndef SF_PRODUCER_SLOTS_HEADER_H
#define SF_PRODUCER_SLOTS_HEADER_H

#include "producer/io/file.h"
#include "producer/slots/schema.h"

/* The slots of a pipeline, to be looked up by name. */
struct sf_slot_names {
    const struct sf_pipeline_config *pipeline;
    const struct sf_slot_config **sorted;
    bool is_initial[UINT8_MAX + 1]; /* of some name, in lower case */
};

int sf_slot_names_init(struct sf_slot_names *names, const struct sf_pipeline_config *pipeline,
                       struct sf_error *err);
void sf_slot_names_free(struct sf_slot_names *names);

/* The `slot` of a column that a header has and the pipeline does not. */
#define SF_NO_SLOT UINT32_MAX

struct sf_header {
    struct sf_dialect dialect; /* but for first_column */
    struct sf_column *columns; /* the caller's to free */
    uint32_t entries;          /* of `columns`, with any table of keys */
    bool has_names;
};

/* Also sets file->data_begin, which is its size when it holds no line. */
int sf_header_read(struct sf_file *file, int fd, const struct sf_slot_names *names,
                   const struct sf_schema *schema, struct sf_header *out, struct sf_error *err);

/* Spreadsheets leave rows of only separators at the end. Where a label is due, they are no records,
 * and file->size is lowered to leave them out. */
int sf_drop_empty_rows(struct sf_file *file, int fd, struct sf_dialect dialect,
                       const struct sf_column *columns, struct sf_error *err);

#endif
