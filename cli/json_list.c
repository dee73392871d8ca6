#include "cli/json_list.h"

#include <string.h>

#include "base/print.h"
#include "consumer/tensor_extent.h"

size_t sf_json_list_bytes(const struct slotfeed_tensor *tensor)
{
    size_t width = tensor->ndim == 2 ? (size_t)tensor->shape[1] : 1;
    return (size_t)tensor->shape[0] * (width * SF_NUMBER_BYTES + strlen("[],")) + strlen("[]");
}

static inline char *put_element(char *out, const void *element, uint32_t dtype, bool has_ids)
{
    /* What slots hold is spared the general way. */
    if (dtype == SLOTFEED_FLOAT32)
        return sf_put_float(out, *(const float *)element);
    if (dtype == SLOTFEED_INT64 && has_ids)
        return sf_put_unsigned(out, *(const uint64_t *)element);
    if (dtype == SLOTFEED_INT32 && *(const int32_t *)element >= 0)
        return sf_put_unsigned(out, *(const uint32_t *)element);
    const struct sf_dtype_info *type = sf_dtype_info(dtype);
    if (dtype == SLOTFEED_FLOAT64)
        return sf_put_double(out, sf_element_as_real(element, dtype));
    if (type->kind == SF_KIND_FLOAT || type->kind == SF_KIND_BFLOAT)
        return sf_put_float(out, (float)sf_element_as_real(element, dtype));
    uint64_t integer = sf_element_as_integer(element, dtype);
    if (type->kind == SF_KIND_BOOL)
        return stpcpy(out, integer ? "true" : "false");
    return type->kind == SF_KIND_UNSIGNED || has_ids ? sf_put_unsigned(out, integer)
                                                     : sf_put_signed(out, (int64_t)integer);
}

static char *end_list(char *out)
{
    out -= out[-1] == ',';
    *out = ']';
    return out + 1;
}

static char *put_row(char *out, const char *row, int64_t count, uint32_t dtype, bool has_ids)
{
    size_t bytes = sf_element_bytes(dtype);
    *out++ = '[';
    for (; count > 0; count--, row += bytes) {
        out = put_element(out, row, dtype, has_ids);
        *out++ = ',';
    }
    return end_list(out);
}

char *sf_put_json_list(char *out, const struct slotfeed_tensor *tensor, bool has_ids)
{
    if (tensor->ndim < 2)
        return put_row(out, tensor->data, tensor->shape[0], tensor->dtype, has_ids);
    const char *rows = tensor->data;
    *out++ = '[';
    for (int64_t i = 0; i < tensor->shape[0]; i++) {
        const char *row = rows + (size_t)i * sf_row_stride_bytes(tensor);
        out = put_row(out, row, tensor->shape[1], tensor->dtype, has_ids);
        *out++ = ',';
    }
    return end_list(out);
}
