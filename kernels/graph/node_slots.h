/* The node slots of several batches' lists of nodes, as ragged tensors with a row for each. */
#ifndef SF_KERNELS_GRAPH_NODE_SLOTS_H
#define SF_KERNELS_GRAPH_NODE_SLOTS_H

#include "kernels/device/device.h"
#include "kernels/graph/topology.h"

/* Where they lie in a batch's place. Offsets are int32. */
struct sf_slots_place {
    uint64_t most_values;
    uint64_t offsets_at;      /* [slots * nodes + 1] */
    uint64_t slot_offsets_at; /* [slots, nodes + 1] */
    uint64_t values_at;
};

/* Puts them in a place, from *used on, and adds their bytes to that. */
struct sf_slots_place sf_slots_place_for(uint32_t slots, uint64_t most_nodes, uint64_t most_values,
                                         uint64_t *used);

struct sf_listing {
    uint8_t *place;
    /*
     * The result, in pinned memory: how many values come before each slot's, and all of them.
     * Values that do not fit are only counted.
     */
    uint64_t *totals;
    uint32_t count; /* of nodes */
};

struct sf_slots_job {
    uint32_t slots; /* all of the graph's, or 0 */
    uint32_t batch_count;
    uint32_t room; /* for nodes; at least 1 */
    struct sf_slots_place place;
    /* In scratch memory. The caller's own steps fill the first two. */
    struct sf_listing *listings;
    uint32_t *nodes;         /* [batch_count, room] */
    uint64_t *values_before; /* [batch_count, slots, room], and one more */
    void *sum_scratch;
};

/* Carves the job's scratch, from *used on. Without `memory`, it only adds to that. */
void sf_slots_job_lay_out(const struct sf_device *device, struct sf_slots_job *job, void *memory,
                          uint64_t *used);

/* Does not wait. */
int sf_write_node_slots(struct sf_device *device, struct sf_stream *stream,
                        const struct sf_topology *graph, const struct sf_slots_job *job,
                        struct sf_error *err);

#endif
