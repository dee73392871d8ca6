/* Tells a file's sf_line_form from its first lines. What cannot be told safely is an error. */
#ifndef SF_PRODUCER_GRAPH_NODE_FORM_H
#define SF_PRODUCER_GRAPH_NODE_FORM_H

#include "producer/graph/layout.h"
#include "producer/graph/node_line.h"

enum sf_line_use { SF_LINES_OF_NODES, SF_LINES_OF_FEATURES, SF_LINES_OF_LABELS };

struct sf_form_clues {
    const struct sf_graph_config *config;
    enum sf_line_use use;
    uint32_t type;
    bool has_string_ids;
    bool has_both;                       /* `features` and `labels` both name the file */
    const struct sf_node_finder *finder; /* for a list of nodes */
};

/* Of `layout`, it sets where the data begins. */
int sf_choose_line_form(const struct sf_form_clues *clues, struct sf_graph_sample *sample,
                        struct sf_line_form *form, struct sf_graph_layout *layout,
                        struct sf_error *err);

#endif
