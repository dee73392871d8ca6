/* The tensors of a sampled batch: their names, and where they lie in its place. */
#ifndef SF_PRODUCER_NEIGHBORS_LAYOUT_H
#define SF_PRODUCER_NEIGHBORS_LAYOUT_H

#include "producer/neighbors/sampler.h"
#include "shm/ring.h"

int sf_sampler_add_catalogue(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                             struct sf_error *err);

/* Those that the sampling itself does not write. */
struct sf_sample_place {
    uint64_t input_ids_at;
    uint64_t edge_labels_at;
    uint64_t node_rows_at[SF_NODE_DATA_KINDS][SF_MAX_NODE_TYPES];
    uint64_t bytes;
};

void sf_sample_lay_out(const struct sf_sampler *sampler, struct sf_sampling *sampling,
                       uint32_t batch_size, struct sf_sample_place *place);

struct sf_sampled_batch {
    const struct sf_sampling *sampling;
    const struct sf_sample_place *place;
    const uint64_t *totals;
    uint64_t rows;
    uint64_t place_at;
};

void sf_sample_describe(const struct sf_sampler *sampler, const struct sf_sampled_batch *batch,
                        struct sf_tensor_entry *tensors);

#endif
