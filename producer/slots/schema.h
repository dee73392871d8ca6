/* Where each declared slot lies: in a block's row, and in a batch's tensors. */
#ifndef SF_PRODUCER_SLOTS_SCHEMA_H
#define SF_PRODUCER_SLOTS_SCHEMA_H

#include "kernels/gather/gather.h"
#include "kernels/parse/parse.h"
#include "producer/config/config.h"
#include "shm/catalogue.h"
#include "shm/ring.h"

/* A run of a row's dense values that becomes one tensor. */
struct sf_matrix {
    uint32_t row_at;
    uint32_t width;
    uint32_t tensor;
    enum sf_dtype dtype;
};

struct sf_schema {
    struct sf_row_layout layout;
    struct sf_programs programs; /* in host memory */
    uint32_t added_values;       /* that they add to a row's ragged ones, for sizing memory */
    uint32_t cells;              /* as in a gather job, as are the next two */
    uint32_t sparse_cells;
    uint32_t id_cells;
    uint32_t sparse_weight_cells; /* the first after those */
    uint32_t slot_count;
    uint32_t used_slots;       /* those that are not skipped */
    struct sf_column *columns; /* one per declared slot, as are the names */
    struct sf_tensor_name *slot_names;
    struct sf_matrix *matrices;
    uint32_t matrix_count;
    struct sf_catalogue catalogue;
};

int sf_schema_init(struct sf_schema *schema, const struct sf_pipeline_config *pipeline,
                   struct sf_error *err);
void sf_schema_free(struct sf_schema *schema);

/* Lays out a place for batches of up to `rows`, with no room for ragged values yet. */
struct sf_place_layout sf_schema_place(const struct sf_schema *schema, uint32_t rows);

/* Fills in the matrices of a job whose batch_size is the `rows` above. */
void sf_schema_describe_matrices(const struct sf_schema *schema, const struct sf_gather_job *job);

/* Fills in the tensors and ranges of batch number `batch` of a finished job. */
void sf_schema_describe_batch(const struct sf_schema *schema, const struct sf_gather_job *job,
                              uint32_t batch, uint64_t place_at, struct sf_entry *entry);

#endif
