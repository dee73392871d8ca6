#include "producer/graph/row_array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/rows/rows.h"

struct sf_array_part {
    const struct sf_file *file;
    struct sf_npy npy;
    int fd;
    uint64_t first_row;
};

static int add_part(struct sf_row_array *array, const struct sf_file *file,
                    const struct sf_npy *npy, struct sf_error *err)
{
    if (npy->shape[1] == 0 || npy->shape[1] > SF_MOST_ROW_BYTES / npy->width)
        return sf_fail(err, -EBADMSG,
                       "%s has rows of %" PRIu64 " values, expected from one up to %s of them",
                       file->path, npy->shape[1], sf_size_text(SF_MOST_ROW_BYTES).text);
    const struct sf_array_part *first = array->parts;
    if (array->part_count && (npy->dtype != array->dtype || npy->shape[1] != array->width))
        return sf_fail(err, -EBADMSG,
                       "%s has rows of %" PRIu64 " %s, but %s of %" PRIu32 " %s; save them alike",
                       file->path, npy->shape[1], sf_dtype_info(npy->dtype)->name,
                       first->file->path, array->width, sf_dtype_info(array->dtype)->name);
    struct sf_array_part *part = &array->parts[array->part_count];
    *part = (struct sf_array_part){ file, *npy, .first_row = array->row_count };
    part->npy.is_fortran &= npy->shape[1] > 1;
    array->dtype = npy->dtype;
    array->ndim = (uint32_t)sf_clamp(npy->ndim, array->ndim, 2);
    array->width = (uint32_t)npy->shape[1];
    array->row_bytes = npy->shape[1] * npy->width;
    array->row_count += npy->shape[0];
    array->is_scattered |= part->npy.is_fortran;
    int rc = sf_file_open(file, &part->fd, err);
    array->part_count += rc == 0;
    return rc;
}

int sf_row_array_open(const struct sf_graph_files_open *files, size_t first, size_t end,
                      struct sf_row_array *out, struct sf_error *err)
{
    *out = (struct sf_row_array){ .source = sf_source_retain(files->source),
                                  .parts = calloc(end - first, sizeof *out->parts) };
    int rc = out->parts ? 0 : sf_fail_memory(err);
    for (size_t i = first; rc == 0 && i < end; i++)
        rc = add_part(out, &files->source->files[i].file, &files->files[i].npy, err);
    return rc;
}

void sf_row_array_close(struct sf_row_array *array)
{
    for (size_t i = 0; i < array->part_count; i++)
        close(array->parts[i].fd);
    free(array->parts);
    sf_source_release(array->source);
    *array = (struct sf_row_array){ 0 };
}

/* One call reads rows that are this near each other, into a buffer of that size. */
enum { NEAR_BYTES = 4096, SPAN_BYTES = 64 << 10 };

static const struct sf_array_part *part_of(const struct sf_row_array *array, uint64_t row)
{
    const struct sf_array_part *part = array->parts;
    for (size_t count = array->part_count; count > 1; count -= count / 2)
        part += part[count / 2].first_row <= row ? count / 2 : 0;
    return part;
}

/* Where Fortran's order has the element that C's has at `column`. */
static uint64_t fortran_column(const struct sf_npy *npy, uint64_t column)
{
    uint64_t place = 0;
    for (uint32_t axis = npy->ndim - 1; axis > 0; column /= npy->sizes[axis--])
        place = place * npy->sizes[axis] + column % npy->sizes[axis];
    return place;
}

static void swap_bytes(uint8_t *bytes, uint64_t count, uint32_t width)
{
    for (uint8_t *element = bytes; element < bytes + count; element += width) {
        for (uint32_t i = 0; i < width / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
    }
}

/* Reads the first row, and those after it that are near. Gives how many. */
static int64_t read_span(const struct sf_row_array *array, const uint64_t *numbers, uint64_t most,
                         uint8_t *out, struct sf_error *err)
{
    const struct sf_array_part *part = part_of(array, *numbers);
    const struct sf_npy *npy = &part->npy;
    uint64_t piece = npy->is_fortran ? npy->width : array->row_bytes;
    uint64_t end = sf_min(part->first_row + npy->shape[0], *numbers + SPAN_BYTES / piece);
    uint64_t count = 1;
    while (count < most && numbers[count] < end && numbers[count] > numbers[count - 1] &&
           (numbers[count] - numbers[count - 1] - 1) * piece <= NEAR_BYTES)
        count++;
    uint64_t spanned = numbers[count - 1] - *numbers + 1;
    bool is_direct = !npy->is_fortran && spanned == count;
    uint8_t span[SPAN_BYTES];
    for (uint64_t column = 0; column < array->row_bytes / piece; column++) {
        uint64_t first = fortran_column(npy, column) * npy->shape[0] + *numbers - part->first_row;
        int rc = sf_file_read(part->file, part->fd, is_direct ? out : span, spanned * piece,
                              npy->data_begin + first * piece, err);
        if (rc < 0)
            return rc;
        for (uint64_t i = 0; !is_direct && i < count; i++)
            memcpy(out + i * array->row_bytes + column * piece,
                   span + (numbers[i] - *numbers) * piece, piece);
    }
    if (npy->is_big_endian)
        swap_bytes(out, count * array->row_bytes, npy->width);
    return (int64_t)count;
}

struct reading {
    const struct sf_row_array *array;
    const uint64_t *numbers;
    uint64_t count;
    uint64_t rows_per_task;
    uint8_t *out;
    atomic_int rc;
    struct sf_error *err;
};

static void read_task(void *context, size_t task)
{
    struct reading *reading = context;
    uint64_t end = sf_min((task + 1) * reading->rows_per_task, reading->count);
    struct sf_error err;
    for (uint64_t at = task * reading->rows_per_task; at < end;) {
        int64_t taken = read_span(reading->array, reading->numbers + at, end - at,
                                  reading->out + at * reading->array->row_bytes, &err);
        if (taken < 0 && atomic_exchange(&reading->rc, (int)taken) == 0)
            *reading->err = err;
        at = taken < 0 ? end : at + (uint64_t)taken;
    }
}

int sf_row_array_read(const struct sf_row_array *array, struct sf_threads *threads,
                      const uint64_t *numbers, uint64_t count, void *out, struct sf_error *err)
{
    enum { TASKS_PER_THREAD = 4 };
    if (count == 0)
        return 0;
    uint64_t each = sf_divide_up(count, (uint64_t)TASKS_PER_THREAD * sf_threads_count(threads));
    struct reading reading = { array, numbers, count, each, out, .err = err };
    sf_threads_run(threads, sf_divide_up(count, each), read_task, &reading);
    int fd;
    for (size_t i = 0; i < array->part_count; i++) {
        int rc = sf_file_open(array->parts[i].file, &fd, err);
        if (rc < 0)
            return rc;
        close(fd);
    }
    return reading.rc;
}
