/* Arrays on a test's device, for the default stream. */
#ifndef SF_TESTS_KERNELS_ON_DEVICE_H
#define SF_TESTS_KERNELS_ON_DEVICE_H

#include <string.h>

#include "base/threads.h"
#include "kernels/rows/rows.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

static struct sf_device device;
static struct sf_error err;

static struct {
    void *memory;
    size_t bytes; /* 0 unless it is pinned */
} allocations[64];
static size_t allocation_count;

#define succeed(call) check((call) == 0, "%s", err.message)

static inline void open_device(const struct sf_device_id *id)
{
    struct sf_threads *threads;
    succeed(sf_threads_create(3, &threads, &err));
    succeed(sf_device_open(&device, id, threads, &err));
}

static inline void *note_allocation(void *memory, size_t pinned_bytes)
{
    assert_true(allocation_count < COUNT_OF(allocations));
    allocations[allocation_count].bytes = pinned_bytes;
    return allocations[allocation_count++].memory = memory;
}

/* This and the next last until free_device_memory(). Without content, the bytes are junk. */
static inline void *upload(const void *content, size_t bytes)
{
    void *memory;
    succeed(sf_stream_alloc(&device, NULL, bytes + 1, &memory, &err));
    const void *from = content ? content : memset(scratch_allocate(bytes + 1), 0x5a, bytes);
    succeed(sf_stream_copy(&device, NULL, memory, from, bytes, &err));
    return note_allocation(memory, 0);
}

static inline void *pinned(const void *content, size_t bytes)
{
    void *memory;
    succeed(sf_pinned_alloc(&device, bytes + 1, &memory, &err));
    if (content)
        memcpy(memory, content, bytes);
    return note_allocation(memory, bytes + 1);
}

static inline void free_device_memory(void)
{
    succeed(sf_stream_wait(&device, NULL, &err));
    for (size_t i = 0; i < allocation_count; i++)
        if (allocations[i].bytes)
            sf_pinned_free(&device, allocations[i].memory, allocations[i].bytes);
        else
            sf_stream_free(&device, NULL, allocations[i].memory);
    allocation_count = 0;
}

static inline void *download(const void *memory, size_t bytes)
{
    void *copy = scratch_allocate(bytes + 1);
    succeed(sf_stream_wait(&device, NULL, &err));
    succeed(sf_device_download(&device, copy, memory, bytes, &err));
    return copy;
}

/* `most` keys, of which only the device knows that `count` are meant. */
static inline struct sf_keys upload_keys(const uint64_t *keys, uint64_t count, uint64_t most,
                                         bool are_narrow)
{
    uint32_t *narrow = scratch_allocate(4 * most + 1);
    for (uint64_t i = 0; i < most; i++)
        narrow[i] = (uint32_t)keys[i];
    uint32_t exact = (uint32_t)count;
    return (struct sf_keys){ are_narrow ? upload(narrow, 4 * most) : upload(keys, 8 * most),
                             are_narrow,
                             { most, count < most ? upload(&exact, sizeof exact) : NULL } };
}

#endif
