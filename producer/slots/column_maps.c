#include "producer/slots/column_maps.h"

#include <stdlib.h>
#include <string.h>

struct example {
    const char *path;
    uint32_t first_column;
};

struct sf_column_maps {
    uint32_t *starts;
    size_t count;
    size_t capacity;
    size_t column_capacity;
    /* Loads may still be copying from these. Each is at least twice the size of the one before. */
    struct sf_column *arrays[32];
    size_t array_count;
    struct example bare;
    struct example named[2]; /* with different maps */
};

static bool make_room(struct sf_source *source, size_t needed)
{
    struct sf_column_maps *maps = source->maps;
    if (needed <= maps->column_capacity)
        return true;
    struct sf_column *columns = needed <= INT32_MAX ? calloc(2 * needed, sizeof *columns) : NULL;
    if (!columns)
        return false;
    if (source->columns)
        memcpy(columns, source->columns, source->column_count * sizeof *columns);
    source->columns = maps->arrays[maps->array_count++] = columns;
    maps->column_capacity = 2 * needed;
    return true;
}

int sf_column_maps_add(struct sf_source *source, struct sf_header *header, struct sf_error *err)
{
    struct sf_column_maps *maps = source->maps ? source->maps : calloc(1, sizeof *maps);
    if (!(source->maps = maps))
        return sf_fail_memory(err);
    size_t bytes = header->entries * sizeof *header->columns;
    for (size_t map = maps->count, end = source->column_count; map-- > 0; end = maps->starts[map]) {
        uint32_t first = header->dialect.first_column = maps->starts[map];
        if (end - first == header->entries &&
            memcmp(source->columns + first, header->columns, bytes) == 0)
            return 0;
    }
    if (!make_room(source, (size_t)source->column_count + header->entries) ||
        !sf_grow(&maps->starts, &maps->capacity, maps->count + 1, sizeof *maps->starts))
        return sf_fail_memory(err);
    header->dialect.first_column = maps->starts[maps->count++] = source->column_count;
    memcpy(source->columns + source->column_count, header->columns, bytes);
    source->column_count += header->entries;
    return 0;
}

/* The later parts of a file that was split have the first part's columns, not the declared order.
 */
int sf_column_maps_check(struct sf_source *source, const struct sf_source_file *file,
                         struct sf_error *err)
{
    struct sf_column_maps *maps = source->maps;
    const struct example own = { file->file.path, file->dialect.first_column };
    if (!file->has_header && !maps->bare.path && file->file.data_begin < file->file.size)
        maps->bare = own;
    if (file->has_header && !maps->named[0].path)
        maps->named[0] = own;
    if (file->has_header && !maps->named[1].path && own.first_column != maps->named[0].first_column)
        maps->named[1] = own;
    for (const struct example *named = maps->named; named < maps->named + 2; named++)
        if (maps->bare.path && named->path && named->first_column != maps->bare.first_column)
            return sf_fail(
                err, -EBADMSG,
                "%s has no header, while %s has one that differs from the order of "
                "`slots`; give each file a header, or list the slots in the files' order",
                maps->bare.path, named->path);
    return 0;
}

void sf_column_maps_free(struct sf_source *source)
{
    struct sf_column_maps *maps = source->maps;
    if (!maps)
        return;
    for (size_t i = 0; i < maps->array_count; i++)
        free(maps->arrays[i]);
    free(maps->starts);
    free(maps);
}
