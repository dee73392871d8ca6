/* What is wrong with a line of a graph's files, put into words with its file and number. */
#ifndef SF_PRODUCER_GRAPH_FAULTS_H
#define SF_PRODUCER_GRAPH_FAULTS_H

#include "kernels/graph/id_steps.h"
#include "producer/epoch/pool.h"
#include "producer/graph/inputs.h"

struct sf_graph_line {
    const struct sf_source_file *file;
    uint64_t offset;
    uint8_t *text; /* padded as the parser needs; the caller's to free, whatever the outcome */
    uint32_t length;
};

/* Reads the line of a row of the blocks, which are numbered through. */
int sf_graph_find_line(const struct sf_source *source, struct sf_block *const *blocks, uint64_t row,
                       struct sf_graph_line *out, struct sf_error *err);

/* Puts the line's file and number before err's message, and returns its code. */
int sf_graph_blame(const struct sf_graph_line *line, const atomic_bool *cancelled,
                   struct sf_error *err);

/* The same for a row of the node files, which are read again to find it. */
int sf_graph_blame_node_row(const struct sf_graph_inputs *inputs, const struct sf_device *device,
                            const struct sf_index_means *means, uint64_t row, struct sf_error *err);

/* For a block with a fault. */
int sf_graph_fail_block(const struct sf_graph_inputs *inputs, const struct sf_source *source,
                        const struct sf_block *block, const atomic_bool *cancelled,
                        struct sf_error *err);

/* These leave out the place. `type` is NULL in a graph without types. */
int sf_graph_fail_id(enum sf_id_fault kind, const char *id, const char *type, struct sf_error *err);
int sf_graph_fail_weight(const struct sf_graph_line *line, struct sf_error *err);

#endif
