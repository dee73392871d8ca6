/*
 * A source's Parquet files as a list of row groups, each cut into chunks of equally many rows.
 * Any thread may use it.
 */
#ifndef SF_PRODUCER_PARQUET_DATASET_H
#define SF_PRODUCER_PARQUET_DATASET_H

#include "producer/parquet/inputs.h"
#include "producer/slots/source.h"

enum { SF_MOST_PARQUET_LANES = 64 };

/* Open only while it has users, since footers can be large. */
struct sf_parquet_file {
    const struct sf_source_file *source;
    atomic_uint users;
    pthread_mutex_t lock;
    struct sf_footer footer;
    struct sf_input *inputs;
    struct sf_row_group *groups; /* those with rows, until the dataset is finished */
    size_t group_count;
};

struct sf_row_group {
    struct sf_parquet_file *file;
    uint32_t number; /* in that file, as is the next */
    uint64_t first_row;
    uint64_t begin; /* its rows that a split in order keeps: at least one */
    uint64_t end;
    uint64_t first_chunk;
    uint32_t chunk_rows;
    double values_per_row; /* ragged ones; a guess, as are the next two */
    double row_bytes;      /* in a block */
    uint64_t reader_bytes;
};

struct sf_dataset {
    struct sf_input_rules rules;
    struct sf_parquet_file *files;
    size_t file_count;
    struct sf_row_group *groups;
    size_t group_count;
    uint32_t lanes; /* at how many places a shuffle may read at once */
};

/* Sets source->parquet. Then each of its files is surveyed, on any thread, and then it is finished.
 */
int sf_dataset_create(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                      struct sf_error *err);
int sf_dataset_survey_file(struct sf_source *source, size_t index, struct sf_error *err);
/* Applies a split in order, and sets the source's sizes and estimate. */
int sf_dataset_finish(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                      struct sf_error *err);
void sf_dataset_free(struct sf_dataset *dataset);

/* Rows [begin, end) of a group. */
struct sf_rows {
    const struct sf_row_group *group;
    uint64_t begin;
    uint64_t end;
};

struct sf_rows sf_dataset_chunk(const struct sf_dataset *dataset, uint64_t chunk);

/* What a sieve draws a row's numbers from. */
static inline uint64_t sf_row_place(const struct sf_row_group *group, uint64_t row)
{
    return group->file->source->key + group->first_row + row;
}

/* Puts the file and the row before a message. */
void sf_row_blame(const struct sf_row_group *group, uint64_t row, struct sf_error *err);

/* For a user: opens the file, unless that is done. */
int sf_parquet_file_open(const struct sf_dataset *dataset, struct sf_parquet_file *file,
                         struct sf_error *err);
/* Ends a use, which began by adding to `users`. */
void sf_parquet_file_release(const struct sf_dataset *dataset, struct sf_parquet_file *file);

#endif
