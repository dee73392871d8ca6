#include "producer/graph/label_array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint32_t sf_count_with_rows(const struct sf_feature_source *source,
                            const struct sf_row_array *array)
{
    struct sf_node_type nodes = source->finder.graph->node_types[source->type];
    uint32_t count = nodes.node_count;
    while (count && source->finder.ids[nodes.first_node + count - 1] >= array->row_count)
        count--;
    return count;
}

static int widen(const struct sf_feature_source *source, uint64_t count, struct sf_node_rows *about,
                 void **rows, struct sf_error *err)
{
    uint8_t *narrow = *rows;
    enum sf_dtype dtype = about->dtype;
    about->dtype = SF_INT64;
    int rc = sf_host_rows_alloc(source, about, rows, err);
    for (uint64_t i = 0; rc == 0 && i < count * about->width; i++)
        ((uint64_t *)*rows)[i] =
            sf_element_as_integer(narrow + i * sf_dtype_info(dtype)->bytes, dtype);
    free(narrow);
    return rc;
}

int sf_label_array_read(const struct sf_feature_source *source, const struct sf_row_array *array,
                        struct sf_node_rows *about, void **rows, struct sf_error *err)
{
    struct sf_node_type nodes = source->finder.graph->node_types[source->type];
    uint32_t count = sf_count_with_rows(source, array);
    enum sf_dtype_kind kind = sf_dtype_info(about->dtype)->kind;
    int rc = sf_host_rows_alloc(source, about, rows, err);
    if (rc == 0)
        rc = sf_row_array_read(array, source->host.threads, source->finder.ids + nodes.first_node,
                               count, *rows, err);
    if (rc == 0 && count < nodes.node_count && (kind == SF_KIND_UNSIGNED || kind == SF_KIND_BOOL))
        rc = widen(source, count, about, rows, err);
    if (rc == 0)
        memset((uint8_t *)*rows + count * about->row_bytes, SF_NO_LABEL,
               (nodes.node_count - count) * about->row_bytes);
    return rc;
}

uint64_t sf_count_classes(const struct sf_node_rows *about, const void *rows, uint64_t count)
{
    uint32_t bytes = sf_dtype_info(about->dtype)->bytes;
    double largest = -1;
    for (uint64_t i = 0; i < count * about->width; i++) {
        double label = sf_element_as_real((const uint8_t *)rows + i * bytes, about->dtype);
        if (isnan(label))
            continue;
        if (label != trunc(label) || label > 0x1p53)
            return 0;
        largest = label > largest ? label : largest;
    }
    return about->width > 1 ? about->width : (uint64_t)(largest + 1);
}
