#include "tests/support/batch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/scratch.h"

/* One slot of a batch on the host. A dense slot is given offsets too. */
struct column {
    const struct slotfeed_slot_info *info;
    const char *values;
    const int32_t *offsets;
    const uint32_t *weights; /* their bits */
};

struct copy {
    const struct slotfeed_batch *batch;
    size_t rows;
    struct column *columns;
    size_t column_count;
};

static size_t element_size(enum slotfeed_dtype dtype)
{
    return dtype == SLOTFEED_INT64 ? sizeof(int64_t) : sizeof(int32_t);
}

static size_t element_count(const struct slotfeed_tensor *tensor)
{
    return (size_t)(tensor->shape[0] * (tensor->ndim == 2 ? tensor->shape[1] : 1));
}

void *batch_download(const struct slotfeed_batch *batch, const struct slotfeed_tensor *tensor)
{
    check(!tensor->data == !element_count(tensor), "data must be NULL just when a tensor is empty");
    void *host = scratch_allocate(element_count(tensor) * element_size(tensor->dtype));
    struct slotfeed_error err;
    check(slotfeed_batch_download(batch, tensor, host, &err) == 0, "%s", err.message);
    return host;
}

static void check_form(const struct slotfeed_tensor *tensor, enum slotfeed_dtype dtype, int ndim,
                       size_t length)
{
    assert_int_equal(tensor->dtype, dtype);
    assert_int_equal(tensor->ndim, ndim);
    assert_int_equal(tensor->shape[0], length);
}

static const int32_t *download_offsets(const struct copy *copy,
                                       const struct slotfeed_tensor *tensor, size_t cells)
{
    check_form(tensor, SLOTFEED_INT32, 1, cells + 1);
    const int32_t *offsets = batch_download(copy->batch, tensor);
    assert_int_equal(offsets[0], 0);
    for (size_t i = 0; i < cells; i++)
        check(offsets[i] <= offsets[i + 1], "offsets fall at %zu", i);
    return offsets;
}

static const int32_t *even_offsets(size_t rows, uint32_t width)
{
    int32_t *offsets = scratch_allocate((rows + 1) * sizeof(*offsets));
    for (size_t row = 0; row <= rows; row++)
        offsets[row] = (int32_t)(row * width);
    return offsets;
}

static struct column download_column(const struct copy *copy, size_t slot,
                                     const struct slotfeed_slot_info *info)
{
    struct slotfeed_tensor values, offsets;
    assert_int_equal(slotfeed_batch_slot(copy->batch, slot, &values, &offsets), 0);
    struct column column = { .info = info };
    if (info->is_ragged) {
        column.offsets = download_offsets(copy, &offsets, copy->rows);
        check_form(&values, info->dtype, 1, (size_t)column.offsets[copy->rows]);
    } else {
        assert_null(offsets.data);
        check_form(&values, info->dtype, 2, copy->rows);
        assert_int_equal(values.shape[1], info->width);
        column.offsets = even_offsets(copy->rows, info->width);
    }
    column.values = batch_download(copy->batch, &values);
    struct slotfeed_tensor weights;
    assert_int_equal(slotfeed_batch_weights(copy->batch, slot, &weights) == 0, info->has_weights);
    if (info->has_weights) {
        check_form(&weights, SLOTFEED_FLOAT32, 1, (size_t)values.shape[0]);
        column.weights = batch_download(copy->batch, &weights);
    }
    return column;
}

static size_t count_in_row(const struct column *column, size_t row)
{
    return (size_t)(column->offsets[row + 1] - column->offsets[row]);
}

static const char *values_of_row(const struct column *column, size_t row)
{
    return column->values + (size_t)column->offsets[row] * element_size(column->info->dtype);
}

static bool is_feature(const struct column *column, enum slotfeed_dtype dtype, bool is_ragged)
{
    const struct slotfeed_slot_info *info = column->info;
    return !info->is_label && !info->is_extra && !info->is_string && info->dtype == dtype &&
           info->is_ragged == is_ragged;
}

static struct slotfeed_tensor find_tensor(const struct copy *copy, const char *name)
{
    struct slotfeed_tensor tensor;
    check(slotfeed_batch_tensor(copy->batch, name, &tensor) == 0, "no tensor called %s", name);
    return tensor;
}

static void check_holds(const struct copy *copy, const char *name, const struct buffer *expected)
{
    struct slotfeed_tensor tensor = find_tensor(copy, name);
    const void *found = batch_download(copy->batch, &tensor);
    check(element_count(&tensor) * element_size(tensor.dtype) == expected->size &&
              (!expected->size || memcmp(found, expected->bytes, expected->size) == 0),
          "\"%s\" differs from its slots", name);
}

static void check_matrix(const struct copy *copy, const char *name, enum slotfeed_dtype dtype)
{
    struct buffer expected = { 0 };
    for (size_t row = 0; row < copy->rows; row++)
        for (const struct column *c = copy->columns; c < copy->columns + copy->column_count; c++)
            if (is_feature(c, dtype, false))
                buffer_add(&expected, values_of_row(c, row), c->info->width * element_size(dtype));
    struct slotfeed_tensor tensor = find_tensor(copy, name);
    check_form(&tensor, dtype, 2, copy->rows);
    check_holds(copy, name, &expected);
}

static void check_sparse(const struct copy *copy)
{
    struct buffer values = { 0 }, offsets = { 0 };
    int32_t total = 0;
    buffer_add(&offsets, &total, sizeof(total));
    for (const struct column *c = copy->columns; c < copy->columns + copy->column_count; c++) {
        for (size_t row = 0; is_feature(c, SLOTFEED_INT64, true) && row < copy->rows; row++) {
            buffer_add(&values, values_of_row(c, row), count_in_row(c, row) * sizeof(int64_t));
            total += (int32_t)count_in_row(c, row);
            buffer_add(&offsets, &total, sizeof(total));
        }
    }
    struct slotfeed_tensor tensor = find_tensor(copy, "values");
    check_form(&tensor, SLOTFEED_INT64, 1, (size_t)total);
    check_holds(copy, "values", &values);
    tensor = find_tensor(copy, "offsets");
    check_form(&tensor, SLOTFEED_INT32, 1, offsets.size / sizeof(total));
    check_holds(copy, "offsets", &offsets);
}

static void check_sparse_weights(const struct copy *copy)
{
    struct buffer weights = { 0 };
    bool all_have_weights = true;
    for (const struct column *c = copy->columns; c < copy->columns + copy->column_count; c++) {
        if (!is_feature(c, SLOTFEED_INT64, true))
            continue;
        all_have_weights &= c->info->has_weights;
        if (all_have_weights)
            buffer_add(&weights, c->weights, (size_t)c->offsets[copy->rows] * sizeof(float));
    }
    check_holds(copy, "weights", all_have_weights ? &weights : &(struct buffer){ 0 });
}

static void check_strings(const struct copy *copy, size_t slot)
{
    const struct column *column = &copy->columns[slot];
    char **strings;
    int rc = slotfeed_batch_strings(copy->batch, slot, &strings, NULL);
    assert_int_equal(rc, column->info->is_string ? 0 : -ENOENT);
    for (size_t row = 0; strings && row < copy->rows; row++) {
        int most = (int)(count_in_row(column, row) * sizeof(int64_t));
        assert_string_equal(strings[row], scratch_format("%.*s", most, values_of_row(column, row)));
    }
    free((void *)strings);
}

static void add_cell(struct table *table, const struct column *column, size_t row)
{
    const void *values = values_of_row(column, row);
    bool is_float = column->info->dtype == SLOTFEED_FLOAT32;
    table_begin_cell(table, count_in_row(column, row), is_float);
    for (size_t i = 0; i < count_in_row(column, row); i++)
        table_add_value(table,
                        is_float ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i]);
    if (!column->info->has_weights)
        return;
    table_begin_cell(table, count_in_row(column, row), true);
    for (int32_t i = column->offsets[row]; i < column->offsets[row + 1]; i++)
        table_add_value(table, column->weights[i]);
}

void batch_add_rows(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch,
                    struct table *table)
{
    const struct slotfeed_reader_info *info = slotfeed_reader_info(reader);
    struct copy copy = { .batch = batch,
                         .rows = slotfeed_batch_info(batch)->rows,
                         .columns = scratch_allocate(info->slot_count * sizeof(struct column)),
                         .column_count = info->slot_count };
    assert_in_range(copy.rows, 1, info->batch_size);
    for (size_t slot = 0; slot < copy.column_count; slot++) {
        copy.columns[slot] = download_column(&copy, slot, &info->slots[slot]);
        check_strings(&copy, slot);
    }
    check_matrix(&copy, "dense", SLOTFEED_FLOAT32);
    check_matrix(&copy, "ints", SLOTFEED_INT64);
    check_sparse(&copy);
    check_sparse_weights(&copy);
    for (size_t row = 0; row < copy.rows; row++) {
        for (size_t slot = 0; slot < copy.column_count; slot++)
            add_cell(table, &copy.columns[slot], row);
        table_end_row(table);
    }
}

void check_batch(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch,
                 const struct table *epoch)
{
    const void *mark = scratch_mark();
    size_t batch_size = slotfeed_reader_info(reader)->batch_size;
    size_t first_row = slotfeed_batch_info(batch)->index * batch_size;
    struct table found = { 0 };
    batch_add_rows(reader, batch, &found);
    check_run_of(&found, epoch, first_row);
    check(found.rows == batch_size || first_row + found.rows == epoch->rows, "a short batch");
    scratch_rewind(mark);
}
