/*
 * Some .npy files as one array of rows, in C's order and the machine's byte order. They are read
 * and not mapped, because saving over a mapped file would kill the service.
 */
#ifndef SF_PRODUCER_GRAPH_ROW_ARRAY_H
#define SF_PRODUCER_GRAPH_ROW_ARRAY_H

#include "producer/graph/inputs.h"

struct sf_row_array {
    struct sf_source *source;
    struct sf_array_part *parts;
    size_t part_count;
    enum sf_dtype dtype;
    uint32_t ndim; /* 1 or 2 */
    uint32_t width;
    uint64_t row_bytes;
    uint64_t row_count;
    bool is_scattered; /* a row's elements lie apart, as in Fortran's order */
};

/* Of the files in [first, end), which it outlives. The caller closes `out` whatever the outcome. */
int sf_row_array_open(const struct sf_graph_files_open *files, size_t first, size_t end,
                      struct sf_row_array *out, struct sf_error *err);
void sf_row_array_close(struct sf_row_array *array);

/* The rows with these numbers, which it must have. Fails if a file has changed. */
int sf_row_array_read(const struct sf_row_array *array, struct sf_threads *threads,
                      const uint64_t *numbers, uint64_t count, void *out, struct sf_error *err);

#endif
