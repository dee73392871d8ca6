/* A graph's files, opened as two sources whose chunks the slot pipelines' loader can parse. */
#ifndef SF_PRODUCER_GRAPH_INPUTS_H
#define SF_PRODUCER_GRAPH_INPUTS_H

#include "producer/graph/layout.h"
#include "producer/graph/listing.h"
#include "producer/graph/npy.h"
#include "producer/slots/index.h"

struct sf_graph_file {
    uint32_t type;
    struct sf_graph_layout layout;
    struct sf_npy npy;  /* such a file has no chunks */
    bool lists_in_rows; /* its shape is [E, 2] */
};

struct sf_graph_files_open {
    struct sf_source *source; /* NULL without files */
    struct sf_graph_file *files;
    size_t count;
};

/* The slots of the two sources, which a fault's column names. */
enum { SF_SOURCE_SLOT, SF_TARGET_SLOT, SF_WEIGHT_SLOT, SF_SPARE_SLOT };
enum { SF_NODE_SLOT, SF_TYPE_SLOT, SF_FIRST_NODE_SLOT };

struct sf_graph_inputs {
    const struct sf_graph_config *config;
    struct sf_graph_files_open edges;
    struct sf_graph_files_open nodes;
    bool has_strings;
    uint64_t bytes;
    uint64_t expected_edges; /* a guess */
    uint64_t fingerprint;
    const struct sf_node_finder
        *finder; /* for a list of a finished graph's edges, read by the host */
};

/* Reads each file's first lines. The caller closes `out` whatever the outcome. */
int sf_graph_inputs_open(const struct sf_graph_config *config,
                         const struct sf_graph_listing *listing, const struct sf_index_means *means,
                         struct sf_graph_inputs *out, struct sf_error *err);
void sf_graph_inputs_close(struct sf_graph_inputs *inputs);

/* This unpacks archives and refuses what is no text, as for any pipeline. */
int sf_graph_open_as_lines(const struct sf_graph_config *config,
                           const struct sf_graph_files *patterns,
                           const struct sf_typed_files *listed, const struct sf_index_means *means,
                           struct sf_graph_files_open *out, struct sf_error *err);
/* Gives a source that was opened as plain lines the slots and columns of its files' layouts. */
int sf_graph_describe(const struct sf_graph_inputs *inputs, struct sf_graph_files_open *files,
                      struct sf_error *err);

/* A byte that parts nothing, so that a line is one cell. */
enum { SF_WHOLE_LINES = 0x1f };

#endif
