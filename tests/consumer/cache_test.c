#include <slotfeed_cache.h>

#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/calls.h"

static struct slotfeed_cache_options options_for(uint64_t capacity, uint64_t row_bytes)
{
    struct slotfeed_cache_options options = SLOTFEED_CACHE_OPTIONS_INIT;
    options.device = backend_is_cuda() ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    options.capacity = capacity;
    options.row_bytes = row_bytes;
    options.threads = 2;
    return options;
}

static struct slotfeed_cache_call call_with(const int64_t keys[3], const char *rows)
{
    return (struct slotfeed_cache_call){ upload(keys, 3 * sizeof *keys), 3, upload(rows, 6), NULL };
}

static int fetch_letters(void *context, const int64_t *keys, size_t count, const void **rows)
{
    assert_int_equal(count, 1);
    assert_int_equal(*(int64_t *)download(keys, sizeof *keys), -7);
    *rows = context;
    return context ? 0 : -EIO;
}

static void every_call_reaches_the_same_rows(void **state)
{
    struct slotfeed_cache_options options = options_for(8, 2);
    struct slotfeed_cache *cache;
    call_succeeds(slotfeed_cache_create(&options, &cache, &failure));
    struct slotfeed_cache_call call = call_with((int64_t[]){ 4, 0, 4 }, "AaBbCc");
    call_succeeds(slotfeed_cache_replace(cache, &call, &failure));

    int64_t *positions = pinned(NULL, 24), *missing = upload(NULL, 24);
    size_t count;
    call = call_with((int64_t[]){ 9, 4, 1 }, NULL);
    call_succeeds(slotfeed_cache_query(cache, &call, positions, missing, &count, &failure));
    assert_int_equal(count, 2);
    assert_memory_equal(positions, ((int64_t[]){ 0, 2 }), 16);
    assert_memory_equal(download(missing, 16), ((int64_t[]){ 9, 1 }), 16);
    assert_memory_equal(download(call.rows, 6), "\0\0Cc\0\0", 6);

    call_succeeds(slotfeed_cache_read(cache, &call, pinned("XxYy", 4), 2, &failure));
    assert_memory_equal(download(call.rows, 6), "\0\0CcYy", 6);

    call = call_with((int64_t[]){ -7, 1, -7 }, NULL);
    call_fails(slotfeed_cache_read_through(cache, &call, missing, fetch_letters, NULL, &failure),
               -EIO, "could not be fetched");
    call_succeeds(slotfeed_cache_read_through(cache, &call, missing, fetch_letters, pinned("Zz", 2),
                                              &failure));
    assert_memory_equal(download(call.rows, 6), "ZzYyZz", 6);

    struct slotfeed_cache_counts counts;
    call_succeeds(slotfeed_cache_get_counts(cache, &counts, &failure));
    assert_memory_equal(&counts, (&(struct slotfeed_cache_counts){ 4, 8, 4 }), sizeof counts);
    slotfeed_cache_destroy(cache);
    free_device_memory();
}

static void misuse_is_explained(void **state)
{
    struct slotfeed_cache *cache;
    struct slotfeed_cache_options options = options_for(0, 2);
    call_fails(slotfeed_cache_create(&options, &cache, &failure), -EINVAL, "capacity is 1 to");
    options = options_for(8, 0);
    call_fails(slotfeed_cache_create(&options, &cache, &failure), -EINVAL, "rows have 1 to");
    options.device = SLOTFEED_DEVICE_AUTO;
    call_fails(slotfeed_cache_create(&options, &cache, &failure), -EINVAL, "device must be");
    options.size = 0;
    call_fails(slotfeed_cache_create(&options, &cache, &failure), -EINVAL, "OPTIONS_INIT");
    assert_null(cache);

    options = options_for(8, 2);
    call_succeeds(slotfeed_cache_create(&options, &cache, &failure));
    struct slotfeed_cache_call call = call_with((int64_t[]){ 1, 2, 3 }, NULL);
    size_t count;
    call_fails(slotfeed_cache_query(cache, &call, NULL, NULL, &count, &failure), -EINVAL,
               "missing_positions is NULL");
    call.rows = scratch_allocate(6);
    if (backend_is_cuda())
        call_fails(slotfeed_cache_replace(cache, &call, &failure), -EINVAL,
                   "rows: the GPU cannot use host memory");
    call.count = SIZE_MAX;
    call_fails(slotfeed_cache_replace(cache, &call, &failure), -EINVAL, "at most 1073741824");
    slotfeed_cache_destroy(cache);
    free_device_memory();
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_reaches_the_same_rows),
        cmocka_unit_test(misuse_is_explained),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
