#include <stdlib.h>
#include <string.h>

#include "kernels/rows/rows.h"
#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/random.h"

static void check_gather(struct random *random, uint64_t row_bytes, uint64_t most)
{
    enum { TABLE_ROWS = 50, UNTOUCHED = 0xa5 };
    uint64_t shift = random_one_in(random, 3) ? random_below(random, 16) : 0;
    uint8_t *rows = scratch_allocate(shift + TABLE_ROWS * row_bytes);
    for (uint64_t i = 0; i < shift + TABLE_ROWS * row_bytes; i++)
        rows[i] = (uint8_t)random_bits(random);
    struct sf_row_table table = { NULL, TABLE_ROWS, row_bytes, random_one_in(random, 2) };
    table.rows =
        (uint8_t *)(table.is_pinned ? pinned : upload)(rows, shift + TABLE_ROWS * row_bytes) +
        shift;

    uint64_t *numbers = scratch_allocate(8 * most + 1);
    for (uint64_t i = 0; i < most; i++)
        numbers[i] = random_one_in(random, 50) ? UINT32_MAX : random_below(random, TABLE_ROWS + 1);
    uint64_t count = random_one_in(random, 2) ? most : random_below(random, most + 1);
    struct sf_keys keys = upload_keys(numbers, count, most, random_one_in(random, 2));

    uint8_t *expected = memset(scratch_allocate(most * row_bytes + 1), UNTOUCHED, most * row_bytes);
    void *out = upload(expected, most * row_bytes);
    memset(expected, 0, count * row_bytes);
    for (uint64_t i = 0; i < count; i++)
        if (numbers[i] < TABLE_ROWS)
            memcpy(expected + i * row_bytes, rows + shift + numbers[i] * row_bytes, row_bytes);
    succeed(sf_gather_rows(&device, NULL, &table, &keys, out, &err));
    check(memcmp(download(out, most * row_bytes), expected, most * row_bytes) == 0,
          "%lu of %lu rows of %lu bytes differ", count, most, row_bytes);
    free_device_memory();
}

static void rows_of_any_size_and_alignment_match_a_loop(void **state)
{
    static const uint64_t sizes[] = { 1, 2, 3, 4, 8, 16, 24, 64, 400, 602, 4096, 5732, 70001 };
    static const uint64_t counts[] = { 0, 1, 33, 257, 3001 };
    struct random random = random_for_case(0);
    for (size_t s = 0; s < COUNT_OF(sizes); s++)
        for (size_t c = 0; c < 2 * COUNT_OF(counts); c++)
            check_gather(&random, sizes[s], sf_min(counts[c / 2], SF_MIB / sizes[s]));
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_any_size_and_alignment_match_a_loop),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
