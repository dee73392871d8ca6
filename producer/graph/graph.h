/* A graph's files as they were at one moment, ready for one device's kernels. It never changes. */
#ifndef SF_PRODUCER_GRAPH_GRAPH_H
#define SF_PRODUCER_GRAPH_GRAPH_H

#include "kernels/device/device.h"
#include "kernels/graph/topology.h"
#include "producer/config/graph_config.h"
#include "producer/slots/index.h"

struct sf_graph {
    struct sf_device device; /* with no threads */
    struct sf_topology topology;
    bool is_incoming;       /* its rows hold in-edges */
    bool is_in_host_memory; /* though the device is a GPU */
    struct sf_derived *derived;
    pthread_mutex_t derived_lock; /* held while one is made, so that ranks make it once */

    /* The rest is host memory. */
    const struct sf_node_type *node_types;
    const char *const *node_type_names;
    const struct sf_edge_type *edge_types;
    const char *const *edge_type_names;
    const uint64_t *edge_counts; /* of each type */
    uint32_t edge_type_count;
    const char *const *feature_slot_names;
    bool is_from_cache;
    bool has_string_ids;
    bool has_colliding_ids; /* between types */
    uint64_t input_bytes;
    uint64_t fingerprint; /* of its files and settings; the same for copies on other machines */
};

/*
 * The graph that is open on that device, if its files are unchanged; else the cache's, or one built
 * from the files. The last two are -EINPROGRESS unless `may_take_long`. Any thread may call it.
 */
int sf_graph_open(const struct sf_graph_config *config, const struct sf_device_id *device,
                  const struct sf_index_means *means, struct sf_graph **out, struct sf_error *err);
/* The same nodes with their in-edges, as a graph of its own. */
int sf_graph_open_incoming(const struct sf_graph_config *config, const struct sf_device_id *device,
                           const struct sf_index_means *means, struct sf_graph **out,
                           struct sf_error *err);
struct sf_graph *sf_graph_retain(struct sf_graph *graph);
void sf_graph_release(struct sf_graph *graph);
/* A graph stays open between its users until this, which waits for caches being written. */
void sf_graph_close_unused(void);
/* Lets go of the graphs that `config` does not name. Trainers keep theirs. */
void sf_graph_keep_only(const struct sf_config *config);

/* Memory that kernels can use, for tables derived from a graph. Zeroed is empty. */
struct sf_graph_table {
    void *memory;
    uint64_t bytes;
    bool is_in_host_memory;
};

/* Within the graph's budget. Beyond it: pinned host memory if `is_essential`, else -ENOMEM. */
int sf_graph_table_alloc(struct sf_graph *graph, uint64_t bytes, bool is_essential,
                         struct sf_graph_table *out, struct sf_error *err);
/* In pinned host memory, whatever the budget. */
int sf_graph_table_pin(struct sf_graph *graph, uint64_t bytes, struct sf_graph_table *out,
                       struct sf_error *err);
void sf_graph_table_free(struct sf_graph *graph, struct sf_graph_table *table);
/* From host memory. It waits. */
int sf_graph_table_write(struct sf_graph *graph, struct sf_graph_table *table, uint64_t offset,
                         const void *from, uint64_t bytes, struct sf_error *err);

/* What is left of the budget, what is not, and a change in what other memory counts against it. */
uint64_t sf_graph_spare_bytes(struct sf_graph *graph);
uint64_t sf_graph_used_bytes(struct sf_graph *graph);
void sf_graph_charge(struct sf_graph *graph, int64_t bytes);

/*
 * A sealed memfd, the caller's to close, with each node's id in the files: node_count uint64s, or
 * for strings node_count + 1 uint64 offsets and then the text that they cut.
 */
int sf_graph_seal_ids(struct sf_graph *graph, int *fd, struct sf_error *err);

#endif
