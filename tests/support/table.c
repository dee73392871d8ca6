#include "tests/support/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "tests/support/scratch.h"

struct row_digest {
    uint64_t hash;
    size_t row;
};

void table_begin_cell(struct table *table, size_t count, bool is_float)
{
    struct cell cell = { .count = (uint32_t)count, .is_float = is_float };
    buffer_add(&table->cells, &cell, sizeof(cell));
}

void table_add_value(struct table *table, uint64_t value)
{
    buffer_add(&table->cells, &value, sizeof(value));
}

void table_add_string(struct table *table, const char *text, size_t size)
{
    uint64_t word;
    table_begin_cell(table, (size + sizeof(word) - 1) / sizeof(word), false);
    for (size_t at = 0; at < size; at += sizeof(word)) {
        word = 0;
        memcpy(&word, text + at, size - at < sizeof(word) ? size - at : sizeof(word));
        table_add_value(table, word);
    }
}

void table_end_row(struct table *table)
{
    buffer_add(&table->row_ends, &table->cells.size, sizeof(table->cells.size));
    table->rows++;
}

static const char *row_start(const struct table *table, size_t row)
{
    const size_t *ends = (const void *)table->row_ends.bytes;
    return table->cells.bytes + (row ? ends[row - 1] : 0);
}

static size_t row_size(const struct table *table, size_t row)
{
    return (size_t)(row_start(table, row + 1) - row_start(table, row));
}

void table_add_rows(struct table *table, const struct table *from, size_t first, size_t count)
{
    check(first + count <= from->rows, "no row %zu among %zu", first + count - 1, from->rows);
    for (size_t row = first; row < first + count; row++) {
        buffer_add(&table->cells, row_start(from, row), row_size(from, row));
        table_end_row(table);
    }
}

void table_add_all(struct table *table, const struct table *from)
{
    table_add_rows(table, from, 0, from->rows);
}

static const struct cell *first_cell(const struct table *table, size_t row)
{
    return (const void *)row_start(table, row);
}

static const struct cell *next_cell(const struct cell *cell)
{
    return (const void *)(cell->values + cell->count);
}

const struct cell *table_cell(const struct table *table, size_t row, size_t slot)
{
    check(row < table->rows, "no row %zu among %zu", row, table->rows);
    const struct cell *cell = first_cell(table, row);
    while (slot--)
        cell = next_cell(cell);
    return cell;
}

float cell_float(const struct cell *cell, size_t index)
{
    union {
        uint32_t bits;
        float value;
    } number = { .bits = (uint32_t)cell->values[index] };
    return number.value;
}

static const char *describe_value(const struct cell *cell, size_t index)
{
    return cell->is_float ? scratch_format("%.9g", cell_float(cell, index))
                          : scratch_format("%" PRId64, (int64_t)cell->values[index]);
}

static void describe_row(struct buffer *text, const struct table *table, size_t row)
{
    const struct cell *first = first_cell(table, row);
    for (const struct cell *cell = first; cell < first_cell(table, row + 1);
         cell = next_cell(cell)) {
        buffer_add_text(text, cell == first ? "[" : " [");
        for (size_t i = 0; i < cell->count; i++)
            buffer_printf(text, "%s%s", i ? " " : "", describe_value(cell, i));
        buffer_add_char(text, ']');
    }
}

void check_describes_as(const struct table *table, const char *rows)
{
    struct buffer text = { 0 };
    for (size_t row = 0; row < table->rows; row++) {
        buffer_add_text(&text, row ? "; " : "");
        describe_row(&text, table, row);
    }
    const char *found = text.bytes ? text.bytes : "";
    check(strcmp(found, rows) == 0, "the rows are <%s>, expected <%s>", found, rows);
}

bool table_equals(const struct table *one, const struct table *other)
{
    return one->rows == other->rows && one->cells.size == other->cells.size &&
           (one->rows == 0 || memcmp(one->cells.bytes, other->cells.bytes, one->cells.size) == 0);
}

static void check_same_cell(const struct cell *found, const struct cell *expected, size_t row,
                            size_t slot)
{
    check(found->is_float == expected->is_float, "row %zu, slot %zu: wrong type", row, slot);
    check(found->count == expected->count, "row %zu, slot %zu: %u values, expected %u", row, slot,
          found->count, expected->count);
    for (size_t i = 0; i < found->count; i++)
        check(found->values[i] == expected->values[i],
              "row %zu, slot %zu, value %zu: %s, expected %s", row, slot, i,
              describe_value(found, i), describe_value(expected, i));
}

void check_run_of(const struct table *found, const struct table *expected, size_t first_row)
{
    for (size_t row = 0; row < found->rows; row++) {
        const struct cell *cell = first_cell(found, row);
        const struct cell *wanted = table_cell(expected, first_row + row, 0);
        for (size_t slot = 0; cell < first_cell(found, row + 1); slot++) {
            check_same_cell(cell, wanted, first_row + row, slot);
            cell = next_cell(cell);
            wanted = next_cell(wanted);
        }
        check(row_size(found, row) == row_size(expected, first_row + row), "slots are missing");
    }
}

static void check_same_length(const struct table *found, const struct table *expected)
{
    check(found->rows == expected->rows, "%zu rows, expected %zu", found->rows, expected->rows);
}

void check_same_rows(const struct table *found, const struct table *expected)
{
    check_run_of(found, expected, 0);
    check_same_length(found, expected);
}

static bool rows_equal(const struct table *one, size_t row, const struct table *other,
                       size_t other_row)
{
    size_t size = row_size(one, row);
    return size == row_size(other, other_row) &&
           memcmp(row_start(one, row), row_start(other, other_row), size) == 0;
}

void check_in_order_of(const struct table *found, const struct table *expected)
{
    for (size_t row = 0, next = 0; row < found->rows; row++, next++) {
        while (next < expected->rows && !rows_equal(found, row, expected, next))
            next++;
        check(next < expected->rows, "row %zu is out of order, or not in the files", row);
    }
}

static int compare_digests(const void *one, const void *other)
{
    const struct row_digest *a = one, *b = other;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static const struct row_digest *sorted_digests(const struct table *table)
{
    struct row_digest *digests = scratch_allocate(table->rows * sizeof(*digests));
    for (size_t row = 0; row < table->rows; row++) {
        digests[row].hash = XXH3_64bits(row_start(table, row), row_size(table, row));
        digests[row].row = row;
    }
    qsort(digests, table->rows, sizeof(*digests), compare_digests);
    return digests;
}

static void fail_on_stray_row(const struct table *table, size_t row)
{
    struct buffer text = { 0 };
    describe_row(&text, table, row);
    check(false, "row %zu is not in the files, or came too often: %.400s", row, text.bytes);
}

void check_drawn_from(const struct table *found, const struct table *expected)
{
    const struct row_digest *drawn = sorted_digests(found);
    const struct row_digest *stock = sorted_digests(expected);
    for (size_t i = 0, next = 0; i < found->rows; i++, next++) {
        while (next < expected->rows && stock[next].hash < drawn[i].hash)
            next++;
        if (next == expected->rows || stock[next].hash != drawn[i].hash)
            fail_on_stray_row(found, drawn[i].row);
    }
}

void check_permutation_of(const struct table *found, const struct table *expected)
{
    check_drawn_from(found, expected);
    check_same_length(found, expected);
}
