/* How one text file of a graph is written. What cannot be told safely is an error. */
#ifndef SF_PRODUCER_GRAPH_LAYOUT_H
#define SF_PRODUCER_GRAPH_LAYOUT_H

#include "producer/graph/sample.h"

/* What headers call an edge's columns, for sf_word_is_named(). */
#define SF_SOURCE_NAMES "source src from head start origin subject"
#define SF_TARGET_NAMES "target tgt trg dst dest destination to tail end object"

struct sf_graph_layout {
    uint64_t data_begin;
    uint64_t doubtful_begin; /* the same, if an id may open with # or % */
    uint64_t line_bytes;     /* the mean, as a guess */
    uint8_t separator;
    uint32_t column_count;
    /* Of each column. In a node file, the source is the id and the target is the type. */
    uint8_t roles[SF_MAX_EDGE_COLUMNS];
    bool has_float_ids[2]; /* as its source, and as its target */
    bool is_keyed;         /* a node file whose lines go on with slots, or with anything */
    bool may_have_header;  /* a node file whose first id could be a column's name */
    enum sf_id_type ids;   /* SF_IDS_AUTO where it has none */
};

int sf_edge_layout(const struct sf_graph_config *config, struct sf_graph_sample *sample,
                   struct sf_graph_layout *out, struct sf_error *err);
int sf_adjacency_layout(const struct sf_graph_config *config, struct sf_graph_sample *sample,
                        struct sf_graph_layout *out, struct sf_error *err);
/* `type` is the one that `nodes` gives the file, and `ids` is what the edges have. */
int sf_node_layout(const struct sf_graph_config *config, struct sf_graph_sample *sample,
                   uint32_t type, enum sf_id_type ids, struct sf_graph_layout *out,
                   struct sf_error *err);

/* Sets where the data begins, and the length of its lines. */
void sf_layout_begin(struct sf_graph_layout *layout, const struct sf_graph_sample *sample,
                     bool has_header);
bool sf_layout_has(const struct sf_graph_layout *layout, enum sf_edge_column role);

#endif
