#include "producer/graph/node_list.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "producer/graph/row_array.h"

static int make_room(void *context, uint64_t count, struct sf_error *err)
{
    struct sf_node_list *list = context;
    return sf_grow(&list->nodes, &list->capacity, list->count + count + 1, sizeof *list->nodes)
               ? 0
               : sf_fail_memory(err);
}

static int put_node(struct sf_node_list *list, uint64_t place, struct sf_node_id id,
                    struct sf_error *err)
{
    uint32_t node = list->nodes[list->count + place] = sf_find_node(list->finder, list->type, id);
    return node == SF_NO_NODE ? sf_fail_outside(list->finder, list->type, id, err) : 0;
}

static int take_line(void *context, uint64_t place, struct sf_node_line *line, struct sf_error *err)
{
    const struct sf_line_form *form = line->form;
    if (form->id_column + sf_count_cells(line->rest, form->separator) >= form->column_count)
        return sf_fail(err, -EBADMSG,
                       "found \"%s\" after the id, expected one id a line, or a header that names "
                       "the column `id`",
                       sf_excerpt(line->rest.at, line->rest.length).text);
    return put_node(context, place, line->id, err);
}

static int keep_run(void *context, uint64_t count, struct sf_error *err)
{
    ((struct sf_node_list *)context)->count += count;
    return 0;
}

static int take_element(struct sf_node_list *list, const void *element, enum sf_dtype dtype,
                        uint64_t row, struct sf_error *err)
{
    enum sf_dtype_kind kind = sf_dtype_info(dtype)->kind;
    struct sf_node_id id = { .number = sf_element_as_integer(element, dtype) };
    if (kind == SF_KIND_BOOL && !id.number)
        return 0;
    if (kind == SF_KIND_BOOL)
        id.number = row;
    if (kind == SF_KIND_FLOAT || kind == SF_KIND_BFLOAT) {
        /* Beyond these, saving may have rounded it. */
        double exact = dtype == SF_FLOAT64 ? 0x1p53 : dtype == SF_FLOAT32 ? 0x1p24 : 0;
        double real = sf_element_as_real(element, dtype);
        if (!(fabs(real) < exact) || real != trunc(real))
            return sf_fail(err, -EBADMSG, "found %g, expected an id; save ids as integers", real);
        id.number = (uint64_t)(int64_t)real;
    }
    int rc = put_node(list, 0, id, err);
    list->count += rc == 0;
    return rc;
}

/* As older programs save a mask. */
static bool has_only_bits(const struct sf_row_array *array, const uint8_t *elements, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        double value = sf_element_as_real(elements + i * array->row_bytes, array->dtype);
        if (value != 0 && value != 1)
            return false;
    }
    return array->dtype != SF_BOOL && count > 2;
}

static int take_array(struct sf_node_list *list, const struct sf_row_array *array,
                      const uint8_t *elements, const char *path, struct sf_error *err)
{
    if (array->row_count >= list->finder->graph->node_types[list->type].node_count &&
        has_only_bits(array, elements, array->row_count))
        return sf_fail(err, -EBADMSG,
                       "%s has only 0 and 1, which could be ids or a mask; save a mask with "
                       "astype(bool), or ids as text",
                       path);
    int rc = make_room(list, array->row_count, err);
    for (uint64_t row = 0; rc == 0 && row < array->row_count; row++)
        if ((rc = take_element(list, elements + row * array->row_bytes, array->dtype, row, err)) <
            0)
            sf_error_set(err, rc, "%s: row %" PRIu64 ": %s", path, row, err->message);
    return rc;
}

static int read_array(const struct sf_graph_files_open *files, size_t index,
                      const struct sf_device *host, struct sf_node_list *list, struct sf_error *err)
{
    const char *path = files->source->files[index].file.path;
    struct sf_row_array array;
    int rc = sf_row_array_open(files, index, index + 1, &array, err);
    if (rc == 0 && array.width != 1)
        rc = sf_fail(err, -EBADMSG,
                     "%s has rows of %" PRIu32 " values, expected ids or a mask of the shape (N,)",
                     path, array.width);
    uint64_t *rows = rc < 0 ? NULL : malloc(array.row_count * sizeof *rows + 1);
    uint8_t *elements = rc < 0 ? NULL : malloc(array.row_count * array.row_bytes + 1);
    if (rc == 0 && !(rows && elements))
        rc = sf_fail_memory(err);
    for (uint64_t i = 0; rc == 0 && i < array.row_count; i++)
        rows[i] = i;
    if (rc == 0)
        rc = sf_row_array_read(&array, host->threads, rows, array.row_count, elements, err);
    if (rc == 0)
        rc = take_array(list, &array, elements, path, err);
    free(elements);
    free(rows);
    sf_row_array_close(&array);
    return rc;
}

/* Whether the ids from `first` on are 0 and 1, one for each node, give or take a header. */
static bool could_be_a_mask(const struct sf_node_list *list, uint64_t first)
{
    enum { FEWEST_NODES = 16 };
    const uint64_t nodes = list->finder->graph->node_types[list->type].node_count;
    const uint64_t count = list->count - first;
    if (nodes < FEWEST_NODES || count + 1 < nodes || count > nodes + 1)
        return false;
    uint32_t zero = sf_find_node(list->finder, list->type, (struct sf_node_id){ 0, { "0", 1 } });
    uint32_t one = sf_find_node(list->finder, list->type, (struct sf_node_id){ 1, { "1", 1 } });
    uint64_t zeros = 0;
    uint64_t ones = 0;
    for (uint64_t i = first; i < list->count; i++) {
        zeros += list->nodes[i] == zero;
        ones += list->nodes[i] == one;
    }
    return zeros && ones && zeros + ones == count;
}

int sf_node_list_read(const struct sf_node_files *files, const struct sf_device *host,
                      struct sf_node_list *list, struct sf_error *err)
{
    const struct sf_graph_files_open *open = &files->inputs.edges;
    const struct sf_line_visitor visitor = { make_room, take_line, keep_run, list };
    int rc = 0;
    for (size_t first = 0, end; rc == 0 && first < open->count; first = end) {
        bool is_array = open->files[first].npy.data_begin;
        for (end = first + 1; !is_array && end < open->count && !open->files[end].npy.data_begin;)
            end++;
        uint64_t before = list->count;
        rc = is_array ? read_array(open, first, host, list, err)
                      : sf_node_files_visit(files, first, end, host, &visitor, err);
        if (rc == 0 && !is_array && end == first + 1 && could_be_a_mask(list, before))
            rc = sf_fail(err, -EBADMSG,
                         "%s has a 0 or 1 for each node, like a mask; list the chosen ids instead, "
                         "or save the mask as a bool .npy",
                         open->source->files[first].file.path);
    }
    list->fingerprint = XXH3_64bits(list->nodes, list->count * sizeof *list->nodes);
    return rc;
}
