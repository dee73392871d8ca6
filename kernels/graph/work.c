#include "kernels/graph/work.h"

#include <stdlib.h>

#include "base/sizes.h"

void sf_work_start(struct sf_work *work, struct sf_device *device, uint64_t budget,
                   struct sf_error *err)
{
    *work = (struct sf_work){ .device = device, .budget = budget, .err = err };
    work->rc = sf_stream_create(device, &work->stream, err);
}

void sf_work_end(struct sf_work *work)
{
    while (work->allocation_count)
        sf_work_free(work, work->allocations->memory);
    free(work->allocations);
    sf_stream_destroy(work->device, work->stream);
}

void *sf_work_alloc(struct sf_work *work, uint64_t bytes)
{
    struct sf_allocation own = { NULL, sf_max(bytes, 1) };
    if (work->used + own.bytes > work->budget)
        sf_work_fail(work, -ENOMEM, "building it takes more than %s",
                     sf_size_text(work->budget).text);
    if (!work->rc && !sf_grow(&work->allocations, &work->allocation_capacity,
                              work->allocation_count + 1, sizeof own))
        work->rc = sf_fail_memory(work->err);
    if (work->rc)
        return NULL;
    work->rc = sf_device_alloc(work->device, own.bytes, &own.memory, work->err);
    if (work->rc == -ENOMEM)
        sf_error_set(work->err, -ENOMEM, "building it takes more memory than is free");
    if (work->rc)
        return NULL;
    work->allocations[work->allocation_count++] = own;
    work->used += own.bytes;
    return own.memory;
}

void *sf_work_filled(struct sf_work *work, uint64_t bytes, uint8_t byte)
{
    void *memory = sf_work_alloc(work, bytes);
    sf_work_fill(work, memory, byte, bytes);
    return memory;
}

void *sf_work_upload(struct sf_work *work, const void *from, uint64_t bytes)
{
    void *memory = sf_work_alloc(work, bytes);
    sf_work_copy(work, memory, from, bytes);
    return memory;
}

static struct sf_allocation *find(const struct sf_work *work, const void *memory)
{
    for (size_t i = 0; i < work->allocation_count; i++)
        if (work->allocations[i].memory == memory)
            return &work->allocations[i];
    return NULL;
}

void *sf_work_reserve(struct sf_work *work, void *memory, uint64_t kept, uint64_t bytes)
{
    const struct sf_allocation *own = find(work, memory);
    if (own && own->bytes >= bytes)
        return memory;
    uint64_t ample = own ? sf_max(bytes, own->bytes + own->bytes / 2) : bytes;
    if (kept == 0)
        sf_work_free(work, memory);
    void *larger = sf_work_alloc(work, ample);
    sf_work_copy(work, larger, memory, kept);
    if (kept)
        sf_work_free(work, memory);
    return larger;
}

struct sf_allocation sf_work_keep(struct sf_work *work, const void *memory)
{
    struct sf_allocation *own = find(work, memory);
    if (!own)
        return (struct sf_allocation){ 0 };
    struct sf_allocation kept = *own;
    *own = work->allocations[--work->allocation_count];
    work->used -= kept.bytes;
    return kept;
}

void sf_work_free(struct sf_work *work, const void *memory)
{
    struct sf_allocation own = sf_work_keep(work, memory);
    sf_device_free(work->device, own.memory, own.bytes);
}

void sf_work_fill(struct sf_work *work, void *memory, uint8_t byte, uint64_t bytes)
{
    if (!work->rc)
        work->rc = sf_array_fill(work->device, work->stream, memory, byte, bytes, work->err);
}

void sf_work_copy(struct sf_work *work, void *to, const void *from, uint64_t bytes)
{
    if (!work->rc && bytes)
        work->rc = sf_stream_copy(work->device, work->stream, to, from, bytes, work->err);
    if (!work->rc && bytes)
        work->rc = sf_stream_wait(work->device, work->stream, work->err);
}

uint64_t sf_work_read(struct sf_work *work, const uint64_t *at)
{
    uint64_t value = 0;
    sf_work_copy(work, &value, at, sizeof value);
    return value;
}

uint64_t sf_work_find(struct sf_work *work, const uint32_t *values, uint64_t begin, uint64_t end,
                      uint32_t value)
{
    enum { PIECE = 1 << 20 };
    uint32_t *piece = calloc(PIECE, sizeof *piece);
    if (!piece)
        sf_work_fail(work, -ENOMEM, "out of host memory");
    uint64_t found = end;
    for (; !work->rc && begin < found; begin += PIECE) {
        uint64_t count = sf_min(PIECE, end - begin);
        sf_work_copy(work, piece, values + begin, count * sizeof *piece);
        for (uint64_t i = 0; !work->rc && found == end && i < count; i++)
            found = piece[i] == value ? begin + i : end;
    }
    free(piece);
    return found;
}

uint64_t sf_work_sum(struct sf_work *work, uint64_t *counts, uint64_t count)
{
    void *scratch = sf_work_alloc(work, sf_array_sum_scratch_bytes(work->device, count + 1));
    if (!work->rc)
        sf_work_fill(work, counts + count, 0, sizeof *counts);
    if (work->rc)
        return 0;
    work->rc = sf_array_sum(work->device, work->stream, counts, count + 1, scratch, work->err);
    uint64_t total = sf_work_read(work, counts + count);
    sf_work_free(work, scratch);
    return total;
}

void sf_work_sort(struct sf_work *work, uint64_t **keys, uint32_t **values, uint64_t count,
                  uint32_t key_bits)
{
    struct sf_sorting sorting = {
        *keys,   sf_work_alloc(work, count * sizeof **keys),
        *values, *values ? sf_work_alloc(work, count * sizeof **values) : NULL,
        count,   key_bits
    };
    void *scratch = sf_work_alloc(work, sf_array_sort_scratch_bytes(work->device, &sorting));
    if (!work->rc)
        work->rc = sf_array_sort(work->device, work->stream, &sorting, scratch, work->err);
    sf_work_free(work, scratch);
    sf_work_free(work, sorting.spare_keys);
    sf_work_free(work, sorting.spare_values);
    *keys = sorting.keys;
    *values = sorting.values;
}
