/* What one file may be to a graph, by its name and its first lines. */
#ifndef SF_CLI_GUESS_GRAPH_FILE_H
#define SF_CLI_GUESS_GRAPH_FILE_H

#include "cli/guess/sample.h"

enum sf_graph_role {
    SF_HOLDS_RECORDS,
    SF_HOLDS_EXTRAS, /* labels or features, which lie beside edges */
    SF_HOLDS_NODES,
    SF_MAY_HOLD_EDGES, /* if other files do */
    SF_LOOKS_LIKE_EDGES,
    SF_HOLDS_EDGES, /* its name or its header says so */
};

struct sf_graph_file_guess {
    enum sf_graph_role role;
    bool has_features; /* of extras, as is the next */
    bool has_labels;
    bool is_adjacency;
    bool needs_reverses;      /* it has half of a symmetric matrix */
    char type[SF_NAME_BYTES]; /* of edges, from its name or its folder's; or empty */
    bool is_typed_by_folder;
};

/* `sample` is of this file alone, or NULL if it is no text with lines. */
struct sf_graph_file_guess sf_guess_graph_file(const char *path, const struct sf_sample *sample);

#endif
