/* Writes NumPy files in the scratch folder. */
#ifndef SF_TESTS_NPY_H
#define SF_TESTS_NPY_H

#include "tests/support/scratch.h"

/* `type` is as in "<f4". `elements` are little-endian, and in the file's order. */
void npy_write(const char *name, const char *type, bool is_fortran, const char *shape,
               const void *elements, size_t count);

#endif
