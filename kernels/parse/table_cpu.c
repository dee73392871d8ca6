/*
 * The CPU's parser for delimited text with one token a cell. It indexes a few rows, then takes them
 * a column at a time, so that the usual short numbers are converted by SIMD loops without branches.
 * Any other cell goes through the general functions.
 */
#include "kernels/parse/backends.h"
#include "kernels/parse/token.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

enum { STRIP_ROWS = 32, STRIP_CELLS = 4096 };

/* Rows that are converted together. */
struct strip {
    const uint8_t *text;
    const uint32_t *begins; /* of each cell, and of the one after */
    uint8_t *rows;
    uint32_t row_count;
    uint32_t column_count;
    struct sf_row_layout layout;
};

static __attribute__((noinline)) bool parse_cell(const struct strip *strip, uint32_t row,
                                                 uint32_t index, struct sf_column column)
{
    const uint32_t *begin = strip->begins + (size_t)row * strip->column_count + index;
    struct sf_token token = { begin[0], begin[1] - 1 };
    struct sf_cell cell = { strip->rows + (size_t)row * strip->layout.bytes, NULL, 1 };
    return !sf_enter_delimited(strip->text, &token, &cell, column, strip->layout, 0) &&
           (!cell.length || !sf_parse_value(strip->text, token, cell, column, strip->layout, 0));
}

/* `type` is a constant at each call. */
SF_SHARED bool parse_numbers(const struct strip *shared, uint32_t index, struct sf_column column,
                             uint16_t type)
{
    const struct strip strip = *shared;
    uint64_t words[STRIP_ROWS];
    uint64_t lengths[STRIP_ROWS];
    uint64_t unusual[STRIP_ROWS];

    const uint32_t *begin = strip.begins + index;
    /* Under CRLF the last column would otherwise be unusual in every row. */
    bool ends_line = index == strip.column_count - 1;
    for (uint32_t row = 0; row < strip.row_count; row++, begin += strip.column_count) {
        uint32_t length = begin[1] - begin[0] - 1;
        words[row] = sf_load8(strip.text + begin[0]);
        lengths[row] = length - (ends_line && length && strip.text[begin[1] - 2] == '\r');
    }

    uint64_t shortest = column.flags & SF_COLUMN_REQUIRED ? 1 : 0;
    uint64_t any_unusual = 0;
    for (uint32_t row = 0; row < strip.row_count; row++) {
        uint64_t wrong_length = ((8 - lengths[row]) | (lengths[row] - shortest)) >> 63;
        uint64_t digits = sf_digits(words[row], lengths[row] & (wrong_length - 1));
        unusual[row] =
            wrong_length | (type == SF_SLOT_HEX ? sf_not_hex(digits) : sf_not_decimal(digits));
        words[row] = type == SF_SLOT_HEX ? sf_hex_value(digits) : sf_decimal_value(digits);
        any_unusual |= unusual[row];
    }

    uint8_t *to = strip.rows;
    for (uint32_t row = 0; row < strip.row_count; row++, to += strip.layout.bytes) {
        if (type == SF_SLOT_FLOAT)
            *(uint32_t *)(to + column.at) = sf_float_bits((float)(int32_t)words[row]);
        else if (type == SF_SLOT_INT)
            *(uint64_t *)(to + column.at) = words[row];
        else
            sf_cell_set_value(to, strip.layout, column.at, lengths[row] != 0, words[row]);
    }

    for (uint32_t row = 0; any_unusual && row < strip.row_count; row++)
        if (unusual[row] && !parse_cell(shared, row, index, column))
            return false;
    return true;
}

SF_SHARED bool parse_column(const struct strip *strip, uint32_t index, struct sf_column column)
{
    if (column.type == SF_SLOT_SKIP)
        return true;
    if (column.type == SF_SLOT_HEX)
        return parse_numbers(strip, index, column, SF_SLOT_HEX);
    if (column.type == SF_SLOT_ID)
        return parse_numbers(strip, index, column, SF_SLOT_ID);
    if (column.type == SF_SLOT_FLOAT && column.width == 1)
        return parse_numbers(strip, index, column, SF_SLOT_FLOAT);
    if (column.type == SF_SLOT_INT && column.width == 1)
        return parse_numbers(strip, index, column, SF_SLOT_INT);
    for (uint32_t row = 0; row < strip->row_count; row++)
        if (!parse_cell(strip, row, index, column))
            return false;
    return true;
}

/* Writes some entries too many, which costs less than a branch per mark. */
SF_SHARED uint32_t append_positions(uint32_t *to, uint64_t marks, uint32_t base)
{
    uint32_t count = sf_count_bits(marks);
    for (uint32_t done = 0; done < count; done += 16) {
#pragma GCC unroll 16
        for (uint32_t i = 0; i < 16; i++, marks &= marks - 1)
            to[done + i] = base + sf_lowest_bit(marks | 1ULL << 63);
    }
    return count;
}

FOR_EACH_PROCESSOR static bool fill_table(const struct sf_parse_job *job,
                                          const struct sf_chunk *shared)
{
    struct sf_chunk chunk = *shared;
    chunk.dialect.format = SF_FORMAT_DELIMITED;
    chunk.dialect.list_separator = 0; /* measuring found none */
    const struct sf_column *columns = job->columns + chunk.dialect.first_column;
    uint32_t column_count = chunk.dialect.column_count;
    uint32_t rows = chunk.counts.groups / column_count;
    uint32_t strip_rows = (uint32_t)sf_clamp(STRIP_CELLS / column_count, 8, STRIP_ROWS);

    uint32_t begins[(size_t)strip_rows * column_count + 2 * (size_t)SF_SPAN_BYTES];
    struct strip strip = { job->text, begins, chunk.block, 0, column_count, job->layout };
    uint32_t base = chunk.begin & -SF_SPAN_BYTES;
    uint32_t known = 1;
    uint32_t lines = 0;
    begins[0] = chunk.begin;

    for (uint32_t done = 0; done < rows; done += strip.row_count) {
        strip.row_count = (uint32_t)sf_min(strip_rows, rows - done);
        uint32_t cells = strip.row_count * column_count;
        for (; known <= cells; base += SF_SPAN_BYTES) {
            struct sf_marks marks =
                sf_find_marks(job->text, base, chunk.begin, chunk.end, chunk.dialect);
            known += append_positions(begins + known, marks.groups, base + 1);
            lines += sf_count_bits(marks.lines);
        }
        for (uint32_t cell = column_count; cell <= cells; cell += column_count)
            if (job->text[begins[cell] - 1] != '\n')
                return false;
        for (uint32_t index = 0; index < column_count; index++)
            if (!parse_column(&strip, index, columns[index]))
                return false;
        known -= cells;
        memmove(begins, begins + cells, known * sizeof begins[0]);
        strip.rows += (size_t)strip.row_count * job->layout.bytes;
    }
    /* Each row ended a line, so any further line ended inside a row. */
    return lines == rows;
}

bool sf_fill_table(const struct sf_parse_job *job, const struct sf_chunk *chunk)
{
    return fill_table(job, chunk);
}
