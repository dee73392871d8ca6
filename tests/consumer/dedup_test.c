#include <slotfeed_dedup.h>

#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/calls.h"

static struct slotfeed_dedup_call call_on(const int64_t *keys, size_t count)
{
    struct slotfeed_dedup_call call = SLOTFEED_DEDUP_CALL_INIT;
    call.device = backend_is_cuda() ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    call.threads = 2;
    call.keys = upload(keys, count * sizeof *keys);
    call.count = count;
    call.distinct = upload(NULL, count * sizeof *call.distinct);
    call.inverse = upload(NULL, count * sizeof *call.inverse);
    call.distinct_count = pinned(&(int32_t){ -1 }, sizeof *call.distinct_count);
    return call;
}

static const int64_t keys[] = { 7, -1, 7, 0, INT64_MIN, -1 };

static void a_call_gives_the_keys_first_seen(void **state)
{
    const struct slotfeed_dedup_call call = call_on(keys, COUNT_OF(keys));
    call_succeeds(slotfeed_dedup(&call, &failure));
    static const int64_t distinct[] = { 7, -1, 0, INT64_MIN };
    static const int32_t inverse[] = { 0, 1, 0, 2, 3, 1 };
    assert_memory_equal(download(call.distinct, sizeof distinct), distinct, sizeof distinct);
    assert_memory_equal(download(call.inverse, sizeof inverse), inverse, sizeof inverse);
    assert_int_equal(*call.distinct_count, COUNT_OF(distinct));
    free_device_memory();
}

static void no_keys_need_no_arrays(void **state)
{
    struct slotfeed_dedup_call call = call_on(keys, 0);
    call.keys = call.distinct = NULL;
    call.inverse = NULL;
    call_succeeds(slotfeed_dedup(&call, &failure));
    succeed(sf_stream_wait(&device, NULL, &err));
    assert_int_equal(*call.distinct_count, 0);
    free_device_memory();
}

#define check_refused(change, reason)                                                              \
    do {                                                                                           \
        struct slotfeed_dedup_call call = good;                                                    \
        change;                                                                                    \
        call_is_refused(slotfeed_dedup(&call, &failure), reason);                                  \
    } while (0)

static void mistakes_are_named(void **state)
{
    const struct slotfeed_dedup_call good = call_on(keys, COUNT_OF(keys));
    check_refused(call.size = 0, "SLOTFEED_DEDUP_CALL_INIT");
    check_refused(call.device = SLOTFEED_DEVICE_AUTO, "device must be");
    check_refused(call.count = (1UL << 30) + 1, "at most 1073741824");
    check_refused(call.keys = NULL, "keys is NULL");
    check_refused(call.distinct_count = NULL, "distinct_count is NULL");
    check_refused(call.distinct = (int64_t *)call.keys + 5, "must not overlap");
    free_device_memory();
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_gives_the_keys_first_seen),
        cmocka_unit_test(no_keys_need_no_arrays),
        cmocka_unit_test(mistakes_are_named),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
