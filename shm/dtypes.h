/* The types of a tensor's elements. */
#ifndef SF_SHM_DTYPES_H
#define SF_SHM_DTYPES_H

#include <stdint.h>

enum sf_dtype {
    SF_FLOAT32,
    SF_INT32,
    SF_INT64,
    SF_BOOL,
    SF_INT8,
    SF_INT16,
    SF_UINT8,
    SF_UINT16,
    SF_UINT32,
    SF_UINT64,
    SF_FLOAT16,
    SF_BFLOAT16,
    SF_FLOAT64,
    SF_DTYPES
};

/* Each is NumPy's letter for it. */
enum sf_dtype_kind {
    SF_KIND_BOOL = 'b',
    SF_KIND_SIGNED = 'i',
    SF_KIND_UNSIGNED = 'u',
    SF_KIND_FLOAT = 'f',
    SF_KIND_BFLOAT = 'V'
};

struct sf_dtype_info {
    const char *name;
    enum sf_dtype_kind kind;
    uint32_t bytes;
};

static inline const struct sf_dtype_info *sf_dtype_info(uint32_t dtype)
{
    static const struct sf_dtype_info infos[SF_DTYPES] = {
        [SF_FLOAT32] = { "float32", SF_KIND_FLOAT, 4 },
        [SF_INT32] = { "int32", SF_KIND_SIGNED, 4 },
        [SF_INT64] = { "int64", SF_KIND_SIGNED, 8 },
        [SF_BOOL] = { "bool", SF_KIND_BOOL, 1 },
        [SF_INT8] = { "int8", SF_KIND_SIGNED, 1 },
        [SF_INT16] = { "int16", SF_KIND_SIGNED, 2 },
        [SF_UINT8] = { "uint8", SF_KIND_UNSIGNED, 1 },
        [SF_UINT16] = { "uint16", SF_KIND_UNSIGNED, 2 },
        [SF_UINT32] = { "uint32", SF_KIND_UNSIGNED, 4 },
        [SF_UINT64] = { "uint64", SF_KIND_UNSIGNED, 8 },
        [SF_FLOAT16] = { "float16", SF_KIND_FLOAT, 2 },
        [SF_BFLOAT16] = { "bfloat16", SF_KIND_BFLOAT, 2 },
        [SF_FLOAT64] = { "float64", SF_KIND_FLOAT, 8 },
    };
    return &infos[dtype];
}

/* One element in the machine's byte order. An integer is widened with its sign. */
uint64_t sf_element_as_integer(const void *element, uint32_t dtype);
double sf_element_as_real(const void *element, uint32_t dtype);

#endif
