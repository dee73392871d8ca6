#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "kernels/arrays/arrays.h"
#include "tests/support/backend.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"

static struct sf_device device;
static struct sf_error err;

#define succeed(call) check((call) == 0, "%s", err.message)

static void *allocate(size_t bytes, const void *content)
{
    void *memory;
    succeed(sf_device_alloc(&device, bytes + 1, &memory, &err));
    if (content)
        succeed(sf_stream_copy(&device, NULL, memory, content, bytes, &err));
    return memory;
}

static void *fetch(const void *memory, size_t bytes)
{
    void *copy = scratch_allocate(bytes + 1);
    succeed(sf_stream_wait(&device, NULL, &err));
    succeed(sf_device_download(&device, copy, memory, bytes, &err));
    return copy;
}

static const uint64_t counts[] = { 0, 1, 2, 1000, 65537, 300001 };

static void sums_match_a_loop(void **state)
{
    struct random random = random_for_case(0);
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        uint64_t count = counts[c];
        uint64_t *values = scratch_allocate(8 * count + 1);
        for (uint64_t i = 0; i < count; i++)
            values[i] = random_bits(&random) >> 24;
        size_t scratch_bytes = sf_array_sum_scratch_bytes(&device, count);
        void *scratch = allocate(scratch_bytes, NULL);
        uint64_t *memory = allocate(8 * count, values);
        succeed(sf_array_sum(&device, NULL, memory, count, scratch, &err));
        const uint64_t *sums = fetch(memory, 8 * count);
        for (uint64_t i = 0, sum = 0; i < count; sum += values[i++])
            assert_int_equal(sums[i], sum);
        sf_device_free(&device, memory, 8 * count + 1);
        sf_device_free(&device, scratch, scratch_bytes + 1);
    }
}

static void a_sum_passes_2_to_the_32_values(void **state)
{
    const uint64_t count = (1ULL << 32) + 5;
    if (!backend_is_cuda() || !getenv("SLOTFEED_TEST_LARGE")) {
        print_message("needs SLOTFEED_TEST_LARGE, and 33 GiB on a GPU\n");
        skip();
    }
    size_t scratch_bytes = sf_array_sum_scratch_bytes(&device, count);
    void *scratch = allocate(scratch_bytes, NULL);
    uint64_t *memory = allocate(8 * count, NULL);
    succeed(sf_array_fill(&device, NULL, memory, 1, 8 * count, &err));
    succeed(sf_array_sum(&device, NULL, memory, count, scratch, &err));
    for (uint64_t edge = 1 << 30; edge < count; edge += 1 << 30)
        for (uint64_t i = edge - 2; i < edge + 5; i++)
            assert_int_equal(*(uint64_t *)fetch(memory + i, 8), i * 0x0101010101010101);
    sf_device_free(&device, memory, 8 * count + 1);
    sf_device_free(&device, scratch, scratch_bytes + 1);
}

static void check_sort(uint64_t count, uint32_t bits, bool has_values)
{
    struct random random = random_for_case(bits);
    uint64_t *keys = scratch_allocate(8 * count + 1);
    uint32_t *numbers = scratch_allocate(4 * count + 1);
    uint64_t balance = 0, mask = UINT64_MAX >> (64 - bits);
    bool carries = bits <= 32; /* its position, above the key */
    for (uint32_t i = 0; i < count; i++) {
        balance += keys[i] =
            random_bits(&random) >> (64 - bits) | (carries ? (uint64_t)i << bits : 0);
        numbers[i] = i;
    }
    struct sf_sorting sorting = { allocate(8 * count, keys), allocate(8 * count, NULL),
                                  .count = count, .key_bits = bits };
    if (has_values) {
        sorting.values = allocate(4 * count, numbers);
        sorting.spare_values = allocate(4 * count, NULL);
    }
    size_t scratch_bytes = sf_array_sort_scratch_bytes(&device, &sorting);
    void *scratch = allocate(scratch_bytes, NULL);
    succeed(sf_array_sort(&device, NULL, &sorting, scratch, &err));
    const uint64_t *sorted = fetch(sorting.keys, 8 * count);
    const uint32_t *moved = has_values ? fetch(sorting.values, 4 * count) : NULL;
    for (uint64_t i = 0; i < count; balance -= sorted[i++]) {
        bool is_new = i == 0 || (sorted[i - 1] & mask) < (sorted[i] & mask);
        assert_true(is_new || ((sorted[i - 1] ^ sorted[i]) & mask) == 0);
        assert_true(is_new || !carries || sorted[i - 1] < sorted[i]);
        assert_true(!moved || keys[moved[i]] == sorted[i]);
        assert_true(!moved || is_new || moved[i - 1] < moved[i]);
    }
    assert_int_equal(balance, 0);
    sf_device_free(&device, sorting.keys, 8 * count + 1);
    sf_device_free(&device, sorting.spare_keys, 8 * count + 1);
    sf_device_free(&device, sorting.values, 4 * count + 1);
    sf_device_free(&device, sorting.spare_values, 4 * count + 1);
    sf_device_free(&device, scratch, scratch_bytes + 1);
}

static void sorting_keeps_the_order_of_equal_keys(void **state)
{
    static const uint32_t widths[] = { 1, 12, 23, 45, 64 };
    for (size_t c = 0; c < COUNT_OF(counts); c++)
        for (size_t w = 0; w < 2 * COUNT_OF(widths); w++)
            check_sort(counts[c], widths[w / 2], w % 2);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    struct sf_threads *threads;
    if (sf_threads_create(3, &threads, &err) < 0 ||
        sf_device_open(&device, backend_device_id(), threads, &err) < 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_match_a_loop),
        cmocka_unit_test(a_sum_passes_2_to_the_32_values),
        cmocka_unit_test(sorting_keeps_the_order_of_equal_keys),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(threads);
    return failed;
}
