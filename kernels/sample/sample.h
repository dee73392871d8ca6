/*
 * Samples the neighbourhoods of several batches' seeds, with no wait between hops.
 *
 * So the host cannot know how large a hop is. Each has room that is learnt instead: a batch that
 * needs more is measured as far as it can be, and is drawn again once there is more.
 */
#ifndef SF_KERNELS_SAMPLE_SAMPLE_H
#define SF_KERNELS_SAMPLE_SAMPLE_H

#include "kernels/graph/node_slots.h"
#include "kernels/rows/rows.h"

#define SF_ALL_NEIGHBORS UINT32_MAX

enum { SF_MAX_SAMPLED_HOPS = 256, SF_MAX_WEIGHTED_FANOUT = 4096, SF_MAX_SAMPLED = 1 << 30 };

/* The edges of this type that join a link's ends, one way round, are not sampled. */
struct sf_hiding {
    uint32_t edge_type;
    bool is_reverse;
};

struct sf_sample_rules {
    struct sf_topology graph; /* of in-edges */
    const uint64_t *masses;   /* from sf_weigh_edges(); NULL for uniform samples */
    /* The rest is host memory. */
    const struct sf_node_type *node_types;
    const struct sf_edge_type *edge_types;
    uint32_t edge_type_count;
    uint32_t hops;
    const uint32_t *fanouts; /* [hops, edge_type_count] */
    const struct sf_hiding *hidings;
    uint32_t hiding_count;
    bool is_seed_type[SF_MAX_NODE_TYPES];
    bool has_original_ids;
    bool has_degrees;
    /* These see a batch's nodes as one list, type after type. */
    bool has_seed_places;
    bool has_show_clk;
    uint32_t feature_slots;
};

/* Where tensors lie in a batch's place. All are int64, but for the float32 weights. */
struct sf_nodes_place {
    uint32_t room;
    uint64_t ids_at;
    uint64_t hop_sizes_at; /* [hops + 1] */
};

struct sf_edges_place {
    uint32_t room;
    uint64_t ends_at; /* [2, edges]: the neighbour, then the node that it was drawn for */
    uint64_t ids_at;
    uint64_t weights_at;   /* if the graph has any */
    uint64_t hop_sizes_at; /* [hops] */
    uint64_t degrees_at;   /* of the nodes that the type ends at */
};

struct sf_joined_place {
    uint32_t room;
    uint64_t seeds_at; /* each seed's place in the list */
    uint64_t shows_at;
    uint64_t clicks_at;
    struct sf_slots_place slots;
};

/* One caller's rooms, which only grow. */
struct sf_sampling {
    const struct sf_sample_rules *rules;
    uint32_t seed_room;
    uint32_t link_room;
    uint32_t *hop_rooms;      /* of edges: [hops, edge_type_count]; 0 where none are drawn */
    uint32_t *frontier_rooms; /* [hops + 1, node_type_count] */
    uint64_t seeds_at;        /* each seed's number among the batch's nodes of its type */
    struct sf_nodes_place *node_places;
    struct sf_edges_place *edge_places;
    struct sf_joined_place joined;
    /* Where the last job's results lie in its scratch. */
    struct sf_node_list *node_lists;
    struct sf_edge_list *edge_lists;
    bool is_hidden_in_spares;
};

/* The caller frees it, even after a failure. `rules` must outlive it. */
int sf_sampling_init(struct sf_sampling *sampling, const struct sf_sample_rules *rules,
                     uint64_t seed_room, uint32_t link_room, struct sf_error *err);
void sf_sampling_free(struct sf_sampling *sampling);

/* Keeps all that was learnt. The place must be laid out anew. */
int sf_sampling_enlarge_seeds(struct sf_sampling *sampling, uint64_t seed_room,
                              struct sf_error *err);

/* Puts the tensors in a place, from *used on, and adds their bytes to that. */
void sf_sampling_lay_out(struct sf_sampling *sampling, uint64_t *used);

/* A batch's totals are its new nodes by type and hop, then its edges by type and hop. */
uint32_t sf_sampling_total_count(const struct sf_sampling *sampling);
uint64_t sf_sampled_nodes(const struct sf_sampling *sampling, const uint64_t *totals,
                          uint32_t node_type);
uint64_t sf_sampled_edges(const struct sf_sampling *sampling, const uint64_t *totals,
                          uint32_t edge_type);

uint64_t sf_all_sampled_nodes(const struct sf_sampling *sampling, const uint64_t *totals);

enum sf_sample_fit { SF_SAMPLE_FITS, SF_SAMPLE_NEEDS_PLACE, SF_SAMPLE_NEEDS_DRAWING };

/*
 * Makes room for a batch with these totals, and says what it lacked; or -E2BIG. With more room in
 * its place, which must be laid out anew, it need only be written again.
 */
int sf_sampling_learn(struct sf_sampling *sampling, const uint64_t *totals, struct sf_error *err);

/* The same for the values of its node slots, once all else fits. */
int sf_sampling_learn_values(struct sf_sampling *sampling, uint64_t values, struct sf_error *err);

struct sf_sample_batch {
    uint8_t *place;
    uint64_t key; /* of its draws */
    /* Link i is from seed i to seed link_span + i. */
    uint32_t links;
    uint32_t link_span;
};

struct sf_sample_job {
    struct sf_device *device;
    struct sf_stream *stream;
    struct sf_sampling *sampling;
    uint32_t batch_count;
    const uint32_t *seeds; /* on the device: [batch_count, seed_room], padded with SF_NO_NODE */
    void *scratch;
    /* In pinned memory: */
    const struct sf_sample_batch *batches;
    uint64_t *totals;      /* the result, once the stream has finished */
    uint64_t *slot_totals; /* each batch's, as in an sf_listing; for slots, show and clk */
};

uint64_t sf_sample_scratch_bytes(const struct sf_device *device, struct sf_sampling *sampling,
                                 uint32_t batch_count);

/* Into the scratch memory. It needs no places. */
int sf_sample_draw(const struct sf_sample_job *job, struct sf_error *err);
/* From there to the places, as far as they have room. */
int sf_sample_write(const struct sf_sample_job *job, struct sf_error *err);

/* A written batch's nodes of one type, as narrow keys, for as long as the scratch is untouched. */
struct sf_keys sf_sample_nodes_of(const struct sf_sample_job *job, uint32_t batch,
                                  uint32_t node_type);

#endif
