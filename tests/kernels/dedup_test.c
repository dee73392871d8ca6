#include "kernels/dedup/dedup.h"

#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/first_seen.h"
#include "tests/support/random.h"

enum shape { ALL_DISTINCT, SKEWED, ONE_KEY, EXTREMES, HIGH_BITS, TWICE_OVER, SHAPES };

static uint64_t make_key(struct random *random, enum shape shape, uint64_t i, uint64_t count)
{
    static const uint64_t extremes[] = { 0, 1, UINT32_MAX, 1ULL << 32, 1ULL << 63, UINT64_MAX };
    switch (shape) {
    case ALL_DISTINCT:
        return random_bits(random);
    case SKEWED:
        return random_size(random, 1 << 24) * 0x9E3779B97F4A7C15;
    case ONE_KEY:
        return UINT64_MAX;
    case EXTREMES:
        return random_pick(random, extremes);
    case HIGH_BITS:
        return random_below(random, count) << 44;
    default:
        return sf_min(i, count - 1 - i);
    }
}

struct list {
    uint64_t *keys;
    uint64_t count;
    struct sf_dedup job;
};

static struct list make_list(struct random *random, enum shape shape, uint64_t count, uint64_t most,
                             bool are_narrow)
{
    describe_case("shape %d, %zu of %zu keys, narrow: %d", shape, count, most, are_narrow);
    uint64_t *keys = scratch_allocate(8 * most + 1);
    for (uint64_t i = 0; i < most; i++)
        keys[i] = make_key(random, shape, i, most) & (are_narrow ? UINT32_MAX : UINT64_MAX);
    return (struct list){ keys,
                          count,
                          { upload_keys(keys, count, most, are_narrow), upload(NULL, 8 * most + 8),
                            upload(NULL, 4), upload(NULL, 4 * most + 4) } };
}

static void check_list(const struct list *list)
{
    uint32_t found = *(const uint32_t *)download(list->job.distinct_count, 4);
    assert_true(found <= list->count);
    const uint64_t *distinct = download(list->job.distinct, 8 * (found + 1UL));
    const uint32_t *inverse = download(list->job.inverse, 4 * (list->count + 1));
    check_first_seen(list->keys, list->count, distinct, found, inverse);
    check(distinct[found] == 0x5a5a5a5a5a5a5a5a && inverse[list->count] == 0x5a5a5a5a,
          "something was written past the results");
}

static void check_call(struct sf_device *on, struct random *random, enum shape shape,
                       uint64_t count)
{
    const void *mark = scratch_mark();
    uint64_t most = count + (random_one_in(random, 2) ? random_size(random, 5000) : 0);
    struct list list = make_list(random, shape, count, most, random_one_in(random, 4));
    succeed(sf_dedup(on, NULL, &list.job, upload(NULL, sf_dedup_scratch_bytes(on, most)), &err));
    check_list(&list);
    free_device_memory();
    scratch_rewind(mark);
}

static void keys_come_in_the_order_first_seen(void **state)
{
    static const uint64_t counts[] = { 0,   1,    2,    63,   64,    65,    511,
                                       512, 1025, 2048, 2049, 70001, 600000 };
    struct random random = random_for_case(0);
    for (size_t c = 0; c < COUNT_OF(counts); c++)
        for (enum shape shape = 0; shape < SHAPES; shape++)
            check_call(&device, &random, shape, counts[c]);
}

static void a_device_without_threads_gives_the_same(void **state)
{
    struct sf_device alone;
    succeed(sf_device_open(&alone, backend_device_id(), NULL, &err));
    struct random random = random_for_case(1);
    for (enum shape shape = 0; shape < SHAPES; shape++)
        check_call(&alone, &random, shape, 200000);
}

static void lists_are_kept_apart(void **state)
{
    enum { LISTS = 9, MOST = 70000 };
    struct random random = random_for_case(2);
    struct list lists[LISTS];
    struct sf_dedup jobs[LISTS];
    for (uint32_t i = 0; i < LISTS; i++) {
        uint64_t count = i == 2 ? 0 : i % 4 == 0 ? MOST : random_size(&random, MOST);
        lists[i] = make_list(&random, i % SHAPES, count, i % 2 ? count : MOST, false);
        jobs[i] = lists[i].job;
    }
    const struct sf_dedup_lists job = { upload(jobs, sizeof jobs), LISTS, MOST, MOST };
    void *scratch = upload(NULL, sf_dedup_lists_scratch_bytes(&device, &job));
    succeed(sf_dedup_lists(&device, NULL, &job, scratch, &err));
    for (uint32_t i = 0; i < LISTS; i++) {
        describe_case("list %u", i);
        check_list(&lists[i]);
    }
    free_device_memory();
}

static void a_bound_on_the_distinct_keys_may_be_met(void **state)
{
    enum { COUNT = 100000 };
    struct random random = random_for_case(3);
    const struct list list = make_list(&random, TWICE_OVER, COUNT, COUNT, false);
    const struct sf_dedup_lists job = { upload(&list.job, sizeof list.job), 1, COUNT, COUNT / 2 };
    size_t bytes = sf_dedup_lists_scratch_bytes(&device, &job);
    assert_true(bytes < sf_dedup_scratch_bytes(&device, COUNT));
    succeed(sf_dedup_lists(&device, NULL, &job, upload(NULL, bytes), &err));
    check_list(&list);
    free_device_memory();
}

static void a_false_bound_is_not_written_past(void **state)
{
    enum { COUNT = 70000, BOUND = 100 };
    struct random random = random_for_case(4);
    const struct list list = make_list(&random, TWICE_OVER, COUNT, COUNT, false);
    const struct sf_dedup_lists job = { upload(&list.job, sizeof list.job), 1, COUNT, BOUND };
    void *scratch = upload(NULL, sf_dedup_lists_scratch_bytes(&device, &job));
    succeed(sf_dedup_lists(&device, NULL, &job, scratch, &err));
    const uint64_t *distinct = download(list.job.distinct, sizeof *distinct * (BOUND + 1));
    assert_int_equal(distinct[BOUND], 0x5a5a5a5a5a5a5a5a);
    free_device_memory();
}

static void too_many_keys_are_refused(void **state)
{
    const struct sf_dedup job = { .keys.count.most = SF_DEDUP_MOST_KEYS + 1 };
    assert_int_equal(sf_dedup(&device, NULL, &job, NULL, &err), -EINVAL);
    check_contains(err.message, "the most is 1073741824");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_come_in_the_order_first_seen),
        cmocka_unit_test(a_device_without_threads_gives_the_same),
        cmocka_unit_test(lists_are_kept_apart),
        cmocka_unit_test(a_bound_on_the_distinct_keys_may_be_met),
        cmocka_unit_test(a_false_bound_is_not_written_past),
        cmocka_unit_test(too_many_keys_are_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
