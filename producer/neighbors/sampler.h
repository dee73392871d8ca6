/* A pipeline's sampling of one graph, ready for the kernels of its device. It never changes. */
#ifndef SF_PRODUCER_NEIGHBORS_SAMPLER_H
#define SF_PRODUCER_NEIGHBORS_SAMPLER_H

#include "kernels/sample/seeds.h"
#include "producer/config/neighbors_config.h"
#include "producer/graph/features.h"
#include "producer/graph/lists.h"
#include "producer/walks/walker.h"
#include "shm/catalogue.h"
#include "shm/position.h"

enum { SF_NODE_DATA_KINDS = SF_NODE_LABELS + 1 };

enum sf_sampler_table { SF_OWN_LINKS, SF_CHOSEN_SEEDS, SF_VIEW, SF_MASSES, SF_SAMPLER_TABLES };

struct sf_sampler {
    struct sf_graph *graph; /* of in-edges */
    struct sf_sample_rules rules;
    struct sf_seed_rules seeds;
    const struct sf_walk_contents *walks; /* whose listed nodes are the seeds instead; or NULL */
    bool is_weighted;
    bool has_fixed_negatives;
    struct sf_node_rows *node_rows[SF_NODE_DATA_KINDS][SF_MAX_NODE_TYPES];
    struct sf_identity identity; /* its files, slots, format and split */
    struct sf_catalogue catalogue;
    struct sf_sampled_tensor *tensors; /* as in the catalogue, from `first_tensor` on */
    uint32_t first_tensor;

    uint32_t *fanouts;
    struct sf_hiding hidings[2 * SF_MAX_EDGE_TYPES];
    struct sf_graph_list seed_list;
    struct sf_derived *tables[SF_SAMPLER_TABLES];
};

/*
 * Opens the pipeline's graph too, and so may take long. For walks it is given their walker, which
 * must outlive it, and its identity and catalogue then stand for both.
 */
int sf_sampler_open(const struct sf_pipeline_config *pipeline, const struct sf_walker *walker,
                    const struct sf_device_id *device, const struct sf_index_means *means,
                    struct sf_sampler **out, struct sf_error *err);
void sf_sampler_close(struct sf_sampler *sampler);

#endif
