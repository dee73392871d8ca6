/* A graph's settings, as guessed from its files. */
#ifndef SF_CLI_GUESS_GRAPH_H
#define SF_CLI_GUESS_GRAPH_H

#include "producer/config/files.h"

struct sf_items {
    char **each;
    size_t count;
    size_t capacity;
};

struct sf_graph_guess {
    struct sf_items edges; /* with any TYPE: */
    struct sf_items nodes;
    struct sf_items slots;
    struct sf_items features;
    struct sf_items labels;
    struct sf_items left_out;
    bool has_types;
    bool is_adjacency;
    bool is_symmetric;
};

/*
 * Returns 1, or 0 if the files are no graph; with `is_graph` they are. `entries`, unless NULL, name
 * exactly those files. The caller frees `out` whatever the outcome.
 */
int sf_guess_graph(const struct sf_file_list *files, const struct sf_file_list *entries,
                   bool is_graph, struct sf_graph_guess *out, struct sf_error *err);
void sf_graph_guess_free(struct sf_graph_guess *guess);

#endif
