/* A pipeline's sampling of one graph, ready for the kernels of its device. It never changes. */
#ifndef SF_PRODUCER_NEIGHBORS_SAMPLER_H
#define SF_PRODUCER_NEIGHBORS_SAMPLER_H

#include "kernels/sample/seeds.h"
#include "producer/config/neighbors_config.h"
#include "producer/graph/features.h"
#include "producer/graph/lists.h"
#include "shm/catalogue.h"
#include "shm/position.h"

enum { SF_NODE_DATA_KINDS = SF_NODE_LABELS + 1 };

enum sf_sampler_table { SF_OWN_LINKS, SF_CHOSEN_SEEDS, SF_VIEW, SF_MASSES, SF_SAMPLER_TABLES };

struct sf_sampler {
    struct sf_graph *graph; /* of in-edges */
    struct sf_sample_rules rules;
    struct sf_seed_rules seeds;
    bool has_fixed_negatives;
    struct sf_node_rows *node_rows[SF_NODE_DATA_KINDS][SF_MAX_NODE_TYPES];
    struct sf_identity identity; /* its files, slots, format and split */
    struct sf_catalogue catalogue;
    struct sf_sampled_tensor *tensors; /* as in the catalogue */

    uint32_t *fanouts;
    struct sf_hiding hidings[SF_MAX_EDGE_TYPES + 1];
    struct sf_graph_list seed_list;
    struct sf_derived *tables[SF_SAMPLER_TABLES];
};

/* Opens the pipeline's graph too, and so may take long. */
int sf_sampler_open(const struct sf_pipeline_config *pipeline, const struct sf_device_id *device,
                    const struct sf_index_means *means, struct sf_sampler **out,
                    struct sf_error *err);
void sf_sampler_close(struct sf_sampler *sampler);

#endif
