/* The features or the labels of one type of a graph's nodes, shared by all who name the same. */
#ifndef SF_PRODUCER_GRAPH_FEATURES_H
#define SF_PRODUCER_GRAPH_FEATURES_H

#include "producer/graph/graph.h"
#include "shm/dtypes.h"

enum sf_node_data { SF_NODE_FEATURES, SF_NODE_LABELS };

/* As in "on the device". */
const char *sf_placement_words(enum sf_placement place);

struct sf_node_rows {
    enum sf_dtype dtype;
    uint32_t ndim;  /* of the rows together: 1 or 2 */
    uint32_t width; /* 1 where ndim is */
    uint64_t row_bytes;
    uint64_t fingerprint; /* the same for copies on other machines */
    uint64_t class_count; /* of labels that are classes; else 0 */
    /* If those have names: each with a NUL, in order. */
    const char *class_names;
    uint64_t class_name_bytes;
    enum sf_placement place; /* never SF_PLACE_AUTO */
    uint64_t cache_bytes;
};

/*
 * Gives NULL where the settings name no such files for the type. Reading them is -EINPROGRESS
 * unless `may_take_long`. Any thread may call it. Release them before the graph.
 */
int sf_node_rows_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      enum sf_node_data data, uint32_t node_type,
                      const struct sf_index_means *means, struct sf_node_rows **out,
                      struct sf_error *err);
/* No gather may still be running. NULL is fine. */
void sf_node_rows_release(struct sf_node_rows *rows);

/* Its pointers are device memory. Scratch is aligned to 256 bytes, and busy until the end. */
struct sf_node_gather {
    const uint32_t *nodes; /* as the graph numbers them; all of the rows' type */
    const uint32_t *count;
    uint32_t capacity; /* no less than the count */
    void *out;
    void *scratch;
};

size_t sf_node_rows_scratch_bytes(const struct sf_node_rows *rows, uint32_t capacity);
/* Does not wait. Any thread may call it, with any stream of the graph's device. */
int sf_node_rows_gather(struct sf_node_rows *rows, struct sf_device *device,
                        struct sf_stream *stream, const struct sf_node_gather *gather,
                        struct sf_error *err);
/* Once a gather has ended, and before its rows are used: fails if a file could not be read for it.
 * NULL is fine. */
int sf_node_rows_check(struct sf_node_rows *rows, struct sf_error *err);

#endif
