#include "kernels/transform/tally.h"

#include <stdlib.h>

#include "kernels/transform/tally_steps.h"

enum { LANES_BYTES = SF_MOMENT_LANES * sizeof(struct sf_moments), PIECE_ENTRIES = 1 << 16 };

static size_t table_bytes(uint64_t size)
{
    return (size + 2) * sizeof(struct sf_id_count);
}

static int allocate_zeroed(struct sf_device *device, struct sf_stream *stream, size_t bytes,
                           void **out, struct sf_error *err)
{
    int rc = sf_device_alloc(device, bytes, out, err);
#if SF_WITH_CUDA
    if (rc == 0 && device->gpu)
        return sf_tally_clear_cuda(device, stream, *out, bytes, err);
#endif
    if (rc == 0)
        memset(*out, 0, bytes);
    return rc;
}

static int count_ids(struct sf_device *device, struct sf_stream *stream, struct sf_id_tally tally,
                     struct sf_strided ids, bool are_counted, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_tally_ids_cuda(device, stream, tally, ids, are_counted, err);
#endif
    for (uint64_t i = 0; i < ids.count; i++)
        sf_count_id(tally, ids, are_counted, i);
    return 0;
}

/* Keeps the table at most half full, even if all of `more` ids are new. */
static int make_room(struct sf_device *device, struct sf_stream *stream, struct sf_id_tally *tally,
                     uint64_t more, struct sf_error *err)
{
    if (2 * (tally->most_used + more) <= tally->size)
        return 0;
    int rc = sf_stream_wait(device, stream, err);
    if (rc == 0 && tally->entries)
        rc = sf_device_download(device, &tally->most_used, &tally->entries[tally->size + 1].count,
                                sizeof tally->most_used, err);
    struct sf_id_tally larger = { NULL, sf_max(tally->size, 1), tally->most_used };
    while (larger.size < 2 * (tally->most_used + more))
        larger.size *= 2;
    if (rc < 0 || larger.size == tally->size)
        return rc;
    rc = allocate_zeroed(device, stream, table_bytes(larger.size), (void **)&larger.entries, err);
    if (rc == 0 && tally->entries)
        rc = count_ids(device, stream, larger,
                       (struct sf_strided){ tally->entries, tally->size + 1, 1, 2 }, true, err);
    if (rc == 0)
        rc = sf_stream_wait(device, stream, err);
    sf_id_tally_free(device, rc < 0 ? &larger : tally);
    if (rc == 0)
        *tally = larger;
    return rc;
}

int sf_tally_ids(struct sf_device *device, struct sf_stream *stream, struct sf_id_tally *tally,
                 struct sf_strided ids, struct sf_error *err)
{
    int rc = make_room(device, stream, tally, ids.count, err);
    tally->most_used += ids.count;
    return rc < 0 || ids.count == 0 ? rc : count_ids(device, stream, *tally, ids, false, err);
}

static int add_floats(struct sf_device *device, struct sf_stream *stream,
                      struct sf_float_tally tally, struct sf_strided floats, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_tally_floats_cuda(device, stream, tally, floats, err);
#endif
    for (uint64_t first = 0; first < sf_min(floats.count, SF_MOMENT_LANES); first++)
        sf_add_to_lane(tally, floats, first);
    return 0;
}

int sf_tally_floats(struct sf_device *device, struct sf_stream *stream,
                    struct sf_float_tally *tally, struct sf_strided floats, struct sf_error *err)
{
    int rc = tally->lanes
                 ? 0
                 : allocate_zeroed(device, stream, LANES_BYTES, (void **)&tally->lanes, err);
    if (rc == 0)
        rc = add_floats(device, stream, *tally, floats, err);
    tally->count += floats.count;
    return rc;
}

static int compare_counts(const void *one, const void *other)
{
    const struct sf_id_count *a = one;
    const struct sf_id_count *b = other;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

int sf_tally_frequent_ids(struct sf_device *device, const struct sf_id_tally *tally, uint64_t floor,
                          struct sf_id_count **out, size_t *count, struct sf_error *err)
{
    size_t capacity = 0;
    *out = NULL;
    *count = 0;
    /* In pieces, since most of a table is free or below the floor. */
    for (uint64_t first = 0; tally->entries && first <= tally->size; first += PIECE_ENTRIES) {
        size_t entries = sf_min(PIECE_ENTRIES, tally->size + 1 - first);
        if (!sf_grow(out, &capacity, *count + entries, sizeof **out))
            return sf_fail_memory(err);
        struct sf_id_count *piece = *out + *count;
        int rc =
            sf_device_download(device, piece, tally->entries + first, entries * sizeof *piece, err);
        if (rc < 0)
            return rc;
        for (size_t i = 0; i < entries; i++)
            if (piece[i].count >= sf_max(floor, 1))
                (*out)[(*count)++] = piece[i];
    }
    if (*count)
        qsort(*out, *count, sizeof **out, compare_counts);
    return 0;
}

int sf_tally_moments(struct sf_device *device, const struct sf_float_tally *tally,
                     struct sf_moments *out, struct sf_error *err)
{
    *out = (struct sf_moments){ 0 };
    if (!tally->lanes)
        return 0;
    struct sf_moments *lanes = malloc(LANES_BYTES);
    int rc = lanes ? sf_device_download(device, lanes, tally->lanes, LANES_BYTES, err)
                   : sf_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < SF_MOMENT_LANES; i++)
        *out = sf_merge_moments(*out, lanes[i]);
    free(lanes);
    return rc;
}

void sf_id_tally_free(struct sf_device *device, struct sf_id_tally *tally)
{
    sf_device_free(device, tally->entries, table_bytes(tally->size));
    *tally = (struct sf_id_tally){ 0 };
}

void sf_float_tally_free(struct sf_device *device, struct sf_float_tally *tally)
{
    sf_device_free(device, tally->lanes, LANES_BYTES);
    *tally = (struct sf_float_tally){ 0 };
}
