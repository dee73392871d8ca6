/* All that is behind an sf_graph. Building or the cache fills it in. */
#ifndef SF_PRODUCER_GRAPH_STORED_H
#define SF_PRODUCER_GRAPH_STORED_H

#include "producer/graph/graph.h"
#include "producer/graph/listing.h"

enum sf_graph_array {
    SF_GRAPH_NODE_TYPES,
    SF_GRAPH_ROW_STARTS,
    SF_GRAPH_TARGETS,
    SF_GRAPH_WEIGHTS,
    SF_GRAPH_EDGE_IDS,
    SF_GRAPH_IDS,
    SF_GRAPH_FEATURE_STARTS,
    SF_GRAPH_FEATURE_VALUES,
    SF_GRAPH_ARRAYS
};

/* It has no pointers and no padding, so the cache keeps it as it is. */
struct sf_graph_facts {
    uint64_t edge_count;
    uint64_t input_bytes;
    uint64_t fingerprint;
    uint64_t array_bytes[SF_GRAPH_ARRAYS];
    uint64_t name_bytes; /* 0 where ids are numbers */
    uint64_t edge_counts[SF_MAX_EDGE_TYPES];
    uint32_t node_count;
    uint32_t node_type_count;
    uint32_t row_count;
    uint32_t has_colliding_ids;
    struct sf_node_type node_types[SF_MAX_NODE_TYPES];
    struct sf_edge_type edge_types[SF_MAX_EDGE_TYPES];
    char node_type_names[SF_MAX_NODE_TYPES][SF_NAME_BYTES];
};

struct sf_stored_graph {
    struct sf_graph graph; /* first */
    atomic_uint references;
    char name[SF_NAME_BYTES];
    uint64_t state; /* as in its listing */
    uint64_t budget;
    _Atomic uint64_t used; /* of that */

    struct sf_graph_facts facts;
    struct sf_graph_table arrays[SF_GRAPH_ARRAYS];
    uint64_t *names; /* malloc'd, as sf_graph_seal_ids gives them */
    const char *node_type_names[SF_MAX_NODE_TYPES];
    char *edge_type_names[SF_MAX_EDGE_TYPES];
    char *slot_names[SF_MAX_NODE_SLOTS];
};

int sf_stored_create(const struct sf_graph_config *config, const struct sf_device_id *device,
                     struct sf_stored_graph **out, struct sf_error *err);

/* Finds memory for the arrays that its facts call for: the device's if they fit, else the host's.
 */
int sf_stored_allocate(struct sf_stored_graph *stored, struct sf_error *err);
void sf_stored_free_arrays(struct sf_stored_graph *stored);
uint64_t sf_stored_bytes(const struct sf_stored_graph *stored);

/* Sets the members of stored->graph from the rest. */
void sf_stored_finish(struct sf_stored_graph *stored);

/* `device` is the graph's, with threads. */
int sf_graph_build(struct sf_stored_graph *stored, const struct sf_graph_config *config,
                   const struct sf_graph_listing *listing, struct sf_device *device,
                   const struct sf_index_means *means, struct sf_error *err);

#endif
