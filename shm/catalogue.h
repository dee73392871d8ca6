/*
 * What every batch of a connection holds, sent once as a sealed memfd: the names of its tensors,
 * and its fields, which are named views of those tensors.
 */
#ifndef SF_SHM_CATALOGUE_H
#define SF_SHM_CATALOGUE_H

#include <stdint.h>

#include "base/error.h"
#include "shm/dtypes.h"
#include "shm/limits.h"

struct sf_tensor_name {
    char name[SF_NAME_BYTES];
};

enum sf_field_flags {
    SF_FIELD_RAGGED = 1,
    SF_FIELD_LABEL = 2,
    SF_FIELD_EXTRA = 4,
    SF_FIELD_WEIGHTED = 8,
    SF_FIELD_STRING = 16, /* ragged int64 whose bytes are each row's text, padded with NULs */
    SF_FIELD_NODES = 32,  /* nodes of a graph */
    SF_FIELD_WHOLE = 64,
};

/*
 * A dense field is columns [first, first + width) of the matrix `tensor`.
 * A whole field is all of `tensor`, whatever its shape in each batch. Its `width` only tells
 * trainers how many columns it always has, and is otherwise 0.
 * A ragged field is the batch's range number `first` of the vector `tensor`, cut into rows by row
 * number `first` of the matrix `offsets_tensor`, or by all of that if it is a vector.
 */
struct sf_field {
    char name[SF_NAME_BYTES];
    uint32_t flags;
    uint32_t dtype;
    uint32_t tensor;
    uint32_t first;
    uint32_t width;
    uint32_t offsets_tensor;
    uint32_t weights_tensor; /* its weights, if any, are range number `weights_range` of this */
    uint32_t weights_range;
    uint64_t cardinality; /* all its ids are below this; 0: not known */
};

struct sf_catalogue {
    const struct sf_tensor_name *tensors;
    const struct sf_field *fields;
    uint32_t tensor_count;
    uint32_t field_count;
    uint32_t range_count;
};

int sf_catalogue_seal(const struct sf_catalogue *catalogue, int *fd, struct sf_error *err);

/* `fd` stays the caller's. */
int sf_catalogue_map(int fd, struct sf_catalogue *out, struct sf_error *err);
void sf_catalogue_unmap(struct sf_catalogue *catalogue);

/* The name of the first field in which they differ, "" if they differ otherwise, or NULL. */
const char *sf_catalogue_difference(const struct sf_catalogue *a, const struct sf_catalogue *b);

#endif
