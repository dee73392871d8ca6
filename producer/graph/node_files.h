/* The files of one type that list nodes, or give them features or labels. The host reads them. */
#ifndef SF_PRODUCER_GRAPH_NODE_FILES_H
#define SF_PRODUCER_GRAPH_NODE_FILES_H

#include "producer/graph/inputs.h"
#include "producer/graph/node_form.h"

struct sf_node_files {
    struct sf_graph_inputs inputs; /* as its `edges`, a line being one string */
    struct sf_line_form *forms;    /* of each text file */
    size_t array_count;            /* of .npy files */
    const struct sf_index_means *means;
};

/* Reads each file's first lines. The caller closes `out` whatever the outcome. */
int sf_node_files_open(struct sf_graph_selection *selection, struct sf_form_clues clues,
                       const struct sf_index_means *means, struct sf_node_files *out,
                       struct sf_error *err);
void sf_node_files_close(struct sf_node_files *files);

/* Lines come in runs. Only `take` must be set. */
struct sf_line_visitor {
    int (*begin_run)(void *context, uint64_t count, struct sf_error *err);
    /* On many threads, with a line's place in its run. Its message gets the file and line. */
    int (*take)(void *context, uint64_t place, struct sf_node_line *line, struct sf_error *err);
    /* The run's lines can still be read. */
    int (*end_run)(void *context, uint64_t count, struct sf_error *err);
    void *context;
};

/* Goes through the text files in [first, end), in order. */
int sf_node_files_visit(const struct sf_node_files *files, size_t first, size_t end,
                        const struct sf_device *host, const struct sf_line_visitor *visitor,
                        struct sf_error *err);

/* The host as a device, with threads that the caller destroys whatever the outcome. */
int sf_open_host(const struct sf_index_means *means, struct sf_device *out, struct sf_error *err);

#endif
