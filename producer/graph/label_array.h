/* Labels in .npy files, to a row for each node in host memory; and how many classes labels have. */
#ifndef SF_PRODUCER_GRAPH_LABEL_ARRAY_H
#define SF_PRODUCER_GRAPH_LABEL_ARRAY_H

#include "producer/graph/feature_text.h"
#include "producer/graph/row_array.h"

/* How many of the type's nodes, from its first on, have a row there. */
uint32_t sf_count_with_rows(const struct sf_feature_source *source,
                            const struct sf_row_array *array);

/* `about` has the array's type and shape, and may get a wider type. The caller frees *rows. */
int sf_label_array_read(const struct sf_feature_source *source, const struct sf_row_array *array,
                        struct sf_node_rows *about, void **rows, struct sf_error *err);

/* One more than the largest, if all are whole numbers; for several to a node, how many. Else 0. */
uint64_t sf_count_classes(const struct sf_node_rows *about, const void *rows, uint64_t count);

#endif
