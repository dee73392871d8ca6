/* Rows in pinned host memory or in files, behind a cache on the device that all streams share. */
#ifndef SF_PRODUCER_GRAPH_CACHED_ROWS_H
#define SF_PRODUCER_GRAPH_CACHED_ROWS_H

#include "kernels/cache/cache.h"
#include "producer/graph/finder.h"
#include "producer/graph/row_array.h"

/* Where the rows are. A row's key is its node. What the pointers lead to must outlive them. */
struct sf_row_origin {
    struct sf_row_table table; /* whose `rows` are NULL for files */
    uint32_t node_count;
    const struct sf_row_array *array;
    const struct sf_node_finder *finder;
};

struct sf_cached_rows;

/* The cache takes about `bytes` of the graph's budget, or with SF_AUTO_SIZE half of what is left.
 */
int sf_cached_rows_create(struct sf_graph *graph, const struct sf_row_origin *origin,
                          uint64_t bytes, unsigned threads, struct sf_cached_rows **out,
                          struct sf_error *err);
void sf_cached_rows_destroy(struct sf_cached_rows *rows);
uint64_t sf_cached_rows_bytes(const struct sf_cached_rows *rows);

/* Any thread may call these. The second tells whether a file could not be read for the first. */
int sf_cached_rows_read(struct sf_cached_rows *rows, const struct sf_cache_call *call,
                        struct sf_error *err);
int sf_cached_rows_check(const struct sf_cached_rows *rows, struct sf_error *err);

#endif
