#include "consumer/copies.h"

#include "base/sizes.h"
#include "consumer/reader.h"
#include "consumer/tensor_extent.h"

struct span {
    uint64_t start;
    uint64_t end;
};

/* A batch's tensors lie together in its place, so one copy moves them all. */
static struct span span_of(const struct sf_entry *entry, uint32_t tensor_count)
{
    struct span span = { UINT64_MAX, 0 };
    for (uint32_t i = 0; i < tensor_count; i++) {
        const struct sf_tensor_entry *tensor = &entry->tensors[i];
        uint64_t elements = tensor->shape[0] * (tensor->ndim == 2 ? tensor->shape[1] : 1);
        if (elements == 0)
            continue;
        uint64_t bytes = elements * sf_element_bytes((enum slotfeed_dtype)tensor->dtype);
        span.start = sf_min(span.start, tensor->offset);
        span.end = sf_max(span.end, tensor->offset + bytes);
    }
    span.start = sf_min(span.start, span.end);
    return span;
}

int sf_copy_make(struct slotfeed_batch *batch, const char *arena, struct sf_error *err)
{
    struct slotfeed_reader *reader = batch->reader;
    struct sf_device *device = &reader->device;
    struct sf_stream **stream = &reader->loans.copy_stream;
    struct span span = span_of(batch->entry, reader->catalogue.tensor_count);
    size_t bytes = span.end - span.start;

    void *memory = NULL;
    int rc = *stream ? 0 : sf_stream_create(device, stream, err);
    if (rc == 0)
        rc = sf_stream_alloc(device, *stream, sf_max(bytes, 1), &memory, err);
    if (rc == -ENOMEM)
        return sf_fail(err, rc, "no memory on %s for a copy of a batch (%s); hold fewer batches",
                       device->name, sf_size_text(bytes).text);
    if (rc < 0)
        return rc;
    batch->arena = NULL;
    batch->memory = memory;
    batch->memory_bytes = bytes;
    for (uint32_t i = 0; i < reader->catalogue.tensor_count; i++)
        batch->entry->tensors[i].offset = sf_excess(batch->entry->tensors[i].offset, span.start);

    rc = sf_stream_copy(device, *stream, memory, arena + span.start, bytes, err);
    if (rc == 0)
        rc = sf_stream_wait(device, *stream, err);
    if (rc < 0)
        sf_copy_free(batch);
    return rc;
}

void sf_copy_free(struct slotfeed_batch *batch)
{
    sf_stream_free(&batch->reader->device, batch->reader->loans.copy_stream, batch->memory);
    batch->memory = NULL;
}

void sf_copies_finish(struct sf_loans *loans)
{
    /* The pool gives freed memory back to the device only at a wait. */
    struct sf_error ignored;
    if (loans->copy_stream)
        sf_stream_wait(loans->fences.device, loans->copy_stream, &ignored);
    sf_stream_destroy(loans->fences.device, loans->copy_stream);
}
