/* The header of a NumPy file. */
#ifndef SF_PRODUCER_GRAPH_NPY_H
#define SF_PRODUCER_GRAPH_NPY_H

#include "producer/io/file.h"
#include "shm/dtypes.h"

enum { SF_NPY_MOST_AXES = 64 };

struct sf_npy {
    uint64_t data_begin; /* 0: it is no such file */
    uint64_t shape[2];   /* with all axes after the first as one */
    uint64_t sizes[SF_NPY_MOST_AXES];
    uint32_t ndim;
    enum sf_dtype dtype;
    uint32_t width; /* of an element */
    bool is_signed;
    bool is_big_endian;
    bool is_fortran;
};

int sf_npy_read_any_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err);
/* Of edges: integers of shape [E, 2] or [2, E]. */
int sf_npy_read_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err);

#endif
