/* Edges in a NumPy file: integers of shape [E, 2] or [2, E]. */
#ifndef SF_PRODUCER_GRAPH_NPY_H
#define SF_PRODUCER_GRAPH_NPY_H

#include "producer/io/file.h"

struct sf_npy {
    uint64_t data_begin; /* 0: it is no such file */
    uint64_t shape[2];
    uint32_t width;
    bool is_signed;
    bool is_big_endian;
    bool is_fortran;
};

int sf_npy_read_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err);

#endif
