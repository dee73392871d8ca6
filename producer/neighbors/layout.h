/* The tensors of a sampled batch: their names, and where they lie in its place. */
#ifndef SF_PRODUCER_NEIGHBORS_LAYOUT_H
#define SF_PRODUCER_NEIGHBORS_LAYOUT_H

#include "producer/neighbors/sampler.h"
#include "shm/ring.h"

/* After the tensors and fields of `walks`, unless that is NULL. */
int sf_sampler_add_catalogue(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                             const struct sf_catalogue *walks, struct sf_error *err);

/* Those that the sampling itself does not write. */
struct sf_sample_place {
    uint64_t input_ids_at;
    uint64_t edge_labels_at;
    uint64_t node_rows_at[SF_NODE_DATA_KINDS][SF_MAX_NODE_TYPES];
};

/* From *used on, and adds their bytes to that. */
void sf_sample_lay_out(const struct sf_sampler *sampler, struct sf_sampling *sampling,
                       struct sf_sample_place *place, uint64_t *used);

struct sf_sampled_batch {
    const struct sf_sampling *sampling;
    const struct sf_sample_place *place;
    const uint64_t *totals;
    const uint64_t *slot_totals;
    uint64_t rows; /* seeds, links, or the items of walks */
    uint64_t place_at;
};

void sf_sample_describe(const struct sf_sampler *sampler, const struct sf_sampled_batch *batch,
                        struct sf_entry *entry);

#endif
