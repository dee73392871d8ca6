/* Features or labels in text files, to a row for each node in host memory. */
#ifndef SF_PRODUCER_GRAPH_FEATURE_TEXT_H
#define SF_PRODUCER_GRAPH_FEATURE_TEXT_H

#include "producer/graph/features.h"
#include "producer/graph/node_files.h"

/* What reading the features or the labels of one type needs. */
struct sf_feature_source {
    const struct sf_graph_config *config;
    enum sf_node_data data;
    uint32_t type;
    struct sf_node_files files;
    struct sf_node_finder finder;
    struct sf_device host;
};

/*
 * Sets the type, shape and class names of `about`. The caller frees those names and *rows, whatever
 * the outcome.
 */
int sf_feature_text_read(const struct sf_feature_source *source, struct sf_node_rows *about,
                         void **rows, struct sf_error *err);

/* Zeroed memory for the type's rows, whose size it sets in `about` from their type and width. */
int sf_host_rows_alloc(const struct sf_feature_source *source, struct sf_node_rows *about,
                       void **rows, struct sf_error *err);
int sf_fail_featureless(const struct sf_feature_source *source, uint32_t node,
                        struct sf_error *err);

/* As every byte of an element: -1, or NaN. */
enum { SF_NO_LABEL = 0xff };

#endif
