#include <stdlib.h>

#include "kernels/cache/cache.h"
#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/random.h"

/* The dictionary: key k of the case's `keys` has the bytes at rows + k * row_bytes. */
struct model {
    struct random random;
    struct sf_cache *cache;
    uint64_t capacity, row_bytes, universe;
    bool has_row_numbers; /* key k is k */
    uint64_t *keys;
    uint8_t *rows;
    bool *was_given; /* to the cache, at some time */
    uint64_t given, lookups, hits;
};

struct batch {
    struct sf_cache_call call;
    uint64_t *picks; /* indices into the model's keys */
    uint64_t count;
};

static uint8_t *row_of(const struct model *model, uint64_t pick)
{
    return model->rows + pick * model->row_bytes;
}

static void draw_bytes(struct random *random, uint8_t *bytes, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_bits(random);
}

static struct model make_model(unsigned number, uint64_t capacity, uint64_t row_bytes,
                               uint64_t universe, bool has_row_numbers)
{
    static const uint64_t edges[] = {
        0, UINT64_MAX, INT64_MAX, 1ULL << 63, UINT32_MAX, 1ULL << 32
    };
    struct model model = { random_for_case(number),
                           NULL,
                           capacity,
                           row_bytes,
                           universe,
                           has_row_numbers,
                           .keys = scratch_allocate(8 * universe),
                           .rows = scratch_allocate(universe * row_bytes),
                           .was_given = scratch_allocate(universe) };
    for (uint64_t k = 0; k < universe; k++)
        model.keys[k] = has_row_numbers ? k : k < COUNT_OF(edges) ? edges[k] : k << 40 | 7;
    draw_bytes(&model.random, model.rows, universe * row_bytes);
    succeed(sf_cache_create(&device, NULL, capacity, row_bytes, &model.cache, &err));
    return model;
}

static struct batch batch_of(struct model *model, uint64_t *picks, uint64_t count)
{
    uint64_t most = count + (random_one_in(&model->random, 2) ? 0 : 70);
    uint64_t *keys = scratch_allocate(8 * most + 1);
    for (uint64_t i = 0; i < count; i++)
        keys[i] = model->keys[picks[i]];
    bool are_narrow = model->has_row_numbers && random_one_in(&model->random, 2);
    struct sf_cache_call call = { NULL, upload_keys(keys, count, most, are_narrow),
                                  upload(NULL, most * model->row_bytes),
                                  upload(NULL, sf_cache_scratch_bytes(&device, most)),
                                  .rows_are_shared = false };
    return (struct batch){ call, picks, count };
}

static struct batch run_of(struct model *model, uint64_t first, uint64_t count)
{
    uint64_t *picks = scratch_allocate(8 * count + 1);
    for (uint64_t i = 0; i < count; i++)
        picks[i] = first + i;
    return batch_of(model, picks, count);
}

static struct batch draw_batch(struct model *model)
{
    uint64_t count = random_size(&model->random, 3 * model->capacity + 10) - 1;
    uint64_t *picks = scratch_allocate(8 * count + 1);
    bool is_skewed = random_one_in(&model->random, 2);
    for (uint64_t i = 0; i < count; i++)
        picks[i] = is_skewed ? random_size(&model->random, model->universe) - 1
                             : random_below(&model->random, model->universe);
    return batch_of(model, picks, count);
}

static struct sf_cache_misses room_for_misses(const struct batch *batch)
{
    uint64_t most = batch->call.keys.count.most;
    uint64_t *words = pinned(NULL, 8 * (2 * most + 1));
    return (struct sf_cache_misses){ words, words + 1, words + 1 + most, .are_pinned = true };
}

static void note_given(struct model *model, const struct batch *batch)
{
    for (uint64_t i = 0; i < batch->count; i++) {
        model->given += !model->was_given[batch->picks[i]];
        model->was_given[batch->picks[i]] = true;
    }
}

/* Checks every result, and gives the number of misses. */
static uint64_t query(struct model *model, struct batch batch)
{
    struct sf_cache_misses misses = room_for_misses(&batch);
    succeed(sf_cache_query(model->cache, &batch.call, &misses, &err));
    const uint8_t *rows = download(batch.call.rows, batch.count * model->row_bytes);
    const uint8_t *zeros = scratch_allocate(model->row_bytes);
    uint64_t missed = 0;
    for (uint64_t i = 0; i < batch.count; i++) {
        uint64_t pick = batch.picks[i];
        bool is_missing = missed < *misses.count && misses.positions[missed] == i;
        if (is_missing)
            assert_int_equal(misses.keys[missed++], model->keys[pick]);
        if (model->given <= model->capacity || !is_missing)
            assert_int_equal(is_missing, !model->was_given[pick]);
        assert_memory_equal(rows + i * model->row_bytes, is_missing ? zeros : row_of(model, pick),
                            model->row_bytes);
    }
    assert_int_equal(missed, *misses.count);
    model->lookups += batch.count;
    model->hits += batch.count - missed;
    return missed;
}

static void replace(struct model *model, struct batch batch)
{
    uint8_t *rows = scratch_allocate(batch.count * model->row_bytes + 1);
    draw_bytes(&model->random, rows, batch.count * model->row_bytes);
    for (uint64_t i = 0; i < batch.count; i++)
        memcpy(row_of(model, batch.picks[i]), rows + i * model->row_bytes, model->row_bytes);
    succeed(
        sf_stream_copy(&device, NULL, batch.call.rows, rows, batch.count * model->row_bytes, &err));
    succeed(sf_cache_replace(model->cache, &batch.call, &err));
    note_given(model, &batch);
}

static struct sf_cache_counts counts_of(const struct model *model)
{
    struct sf_cache_counts counts;
    succeed(sf_cache_copy_counts(model->cache, NULL, &counts, &err));
    succeed(sf_stream_wait(&device, NULL, &err));
    return counts;
}

static void check_read(struct model *model, const struct batch *batch)
{
    const uint8_t *rows = download(batch->call.rows, batch->count * model->row_bytes);
    for (uint64_t i = 0; i < batch->count; i++)
        assert_memory_equal(rows + i * model->row_bytes, row_of(model, batch->picks[i]),
                            model->row_bytes);
    note_given(model, batch);
}

/* A query first shows what the read must count as hits. */
static void expect_lookups(struct model *model, const struct batch *batch)
{
    model->hits += batch->count - query(model, *batch);
    model->lookups += batch->count;
}

static void read_table(struct model *model, struct batch batch)
{
    struct sf_row_table table = { pinned(model->rows, model->universe * model->row_bytes),
                                  model->universe, model->row_bytes, true };
    expect_lookups(model, &batch);
    succeed(sf_cache_read(model->cache, &batch.call, &table, &err));
    check_read(model, &batch);
}

static struct sf_row_table begin_read(struct model *model, const struct batch *batch)
{
    struct sf_cache_misses misses = room_for_misses(batch);
    expect_lookups(model, batch);
    succeed(sf_cache_begin_read(model->cache, &batch->call, &misses, &err));
    succeed(sf_stream_wait(&device, NULL, &err));
    uint8_t *rows = pinned(NULL, *misses.count * model->row_bytes);
    bool *is_listed = scratch_allocate(model->universe);
    for (uint64_t j = 0; j < *misses.count; j++) {
        uint64_t pick = batch->picks[misses.positions[j]];
        assert_int_equal(misses.keys[j], model->keys[pick]);
        assert_false(is_listed[pick]);
        is_listed[pick] = true;
        memcpy(rows + j * model->row_bytes, row_of(model, pick), model->row_bytes);
    }
    return (struct sf_row_table){ rows, *misses.count, model->row_bytes, true };
}

static void read_two_in_halves(struct model *model)
{
    struct batch batches[] = { draw_batch(model), draw_batch(model) };
    struct sf_row_table first = begin_read(model, &batches[0]);
    struct sf_row_table fetched[] = { first, begin_read(model, &batches[1]) };
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        succeed(sf_cache_finish_read(model->cache, &batches[i].call, &fetched[i], &err));
        check_read(model, &batches[i]);
    }
}

static void replace_and_find(struct model *model, struct batch batch)
{
    replace(model, batch);
    uint64_t missed = query(model, batch);
    assert_true(batch.count > model->capacity || missed == 0);
}

/* Gives the hits. */
static uint64_t run_case(unsigned number)
{
    static const uint64_t sizes[] = { 1, 3, 4, 8, 18, 48 };
    struct random random = random_for_case(number);
    uint64_t capacity = random_size(&random, 3000), row_bytes = random_pick(&random, sizes);
    uint64_t universe = capacity + random_size(&random, 8 * capacity) - 1;
    describe_case("case %u: %lu of %lu rows of %lu bytes", number, capacity, universe, row_bytes);
    const void *mark = scratch_mark();
    struct model model = make_model(number, capacity, row_bytes, universe, number % 2);
    for (int call = 0; call < 25; call++) {
        uint64_t kind = random_below(&random, 3 + model.has_row_numbers);
        if (kind == 0)
            query(&model, draw_batch(&model));
        else if (kind == 1)
            replace_and_find(&model, draw_batch(&model));
        else if (kind == 2)
            read_two_in_halves(&model);
        else
            read_table(&model, draw_batch(&model));
        free_device_memory();
    }
    uint64_t held = universe - query(&model, run_of(&model, 0, universe));
    struct sf_cache_counts counts = counts_of(&model);
    assert_int_equal(held, sf_min(model.given, capacity));
    assert_int_equal(counts.rows, held);
    assert_int_equal(counts.lookups, model.lookups);
    assert_int_equal(counts.hits, model.hits);
    sf_cache_destroy(model.cache);
    free_device_memory();
    scratch_rewind(mark);
    return counts.hits;
}

static void calls_match_a_dictionary(void **state)
{
    for (unsigned number = 0; number < random_rounds(backend_is_cuda() ? 16 : 60); number++)
        run_case(number);
}

static void hits_are_those_of_one_core(void **state)
{
    const struct sf_device judged = device;
    for (unsigned number = 100; number < 106; number++) {
        succeed(sf_device_open(&device, &(struct sf_device_id){ 0 }, NULL, &err));
        uint64_t hits = run_case(number);
        device = judged;
        assert_int_equal(run_case(number), hits);
    }
}

static void many_threads_churn_a_full_cache(void **state)
{
    enum { CAPACITY = 100000, CALLS = 6 };
    struct model model = make_model(0, CAPACITY, 8, CALLS * CAPACITY, false);
    for (uint64_t call = 0; call < CALLS; call++) {
        replace_and_find(&model, run_of(&model, call * CAPACITY / 2, CAPACITY - call));
        replace_and_find(&model, draw_batch(&model));
        free_device_memory();
    }
    assert_int_equal(model.universe - query(&model, run_of(&model, 0, model.universe)), CAPACITY);
    sf_cache_destroy(model.cache);
    free_device_memory();
}

static void rows_used_equally_leave_oldest_first(void **state)
{
    enum { CAPACITY = 400, STEP = 20, TOTAL = 1500 };
    struct model model = make_model(0, CAPACITY, 4, TOTAL, true);
    for (uint64_t first = 0; first < TOTAL; first += STEP) {
        replace(&model, run_of(&model, first, STEP));
        free_device_memory();
    }
    assert_int_equal(query(&model, run_of(&model, TOTAL - CAPACITY, CAPACITY)), 0);
    sf_cache_destroy(model.cache);
    free_device_memory();
}

static void hot_rows_outlast_a_scan_and_give_way_to_new_ones(void **state)
{
    enum { CAPACITY = 400, HOT = 200, SCANS = 20 };
    struct model model = make_model(0, CAPACITY, 4, HOT * (SCANS + 1), true);
    read_table(&model, run_of(&model, 0, HOT));
    for (uint64_t scan = 1; scan <= SCANS; scan++) {
        assert_int_equal(query(&model, run_of(&model, 0, HOT)), 0);
        (scan % 2 ? read_table : replace)(&model, run_of(&model, scan * HOT, HOT / 2));
        free_device_memory();
    }
    for (int call = 0; call < 20; call++) {
        read_table(&model, run_of(&model, 5 * HOT, 3 * CAPACITY / 4));
        free_device_memory();
    }
    assert_int_equal(query(&model, run_of(&model, 5 * HOT, 3 * CAPACITY / 4)), 0);
    sf_cache_destroy(model.cache);
    free_device_memory();
}

static void a_key_past_the_table_gives_zeros_and_is_not_kept(void **state)
{
    struct model model = make_model(0, 10, 4, 3, true);
    struct batch batch = batch_of(&model, (uint64_t[]){ 2, 1, 2 }, 3);
    struct sf_row_table table = { upload(model.rows, 8), 2, 4, false };
    succeed(sf_cache_read(model.cache, &batch.call, &table, &err));
    memset(row_of(&model, 2), 0, 4);
    check_read(&model, &batch);
    assert_int_equal(counts_of(&model).rows, 1);
    sf_cache_destroy(model.cache);
    free_device_memory();
}

static void a_capacity_fills_its_budget(void **state)
{
    for (uint64_t bytes = 10000; bytes < 100 * SF_GIB; bytes *= 7) {
        uint64_t capacity = sf_cache_capacity_within(bytes, 400);
        assert_true(sf_cache_bytes(capacity, 400) <= bytes);
        assert_true(sf_cache_bytes(capacity + 1, 400) > bytes);
    }
    assert_int_equal(sf_cache_capacity_within(400, 400), 0);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_match_a_dictionary),
        cmocka_unit_test(hits_are_those_of_one_core),
        cmocka_unit_test(many_threads_churn_a_full_cache),
        cmocka_unit_test(rows_used_equally_leave_oldest_first),
        cmocka_unit_test(hot_rows_outlast_a_scan_and_give_way_to_new_ones),
        cmocka_unit_test(a_key_past_the_table_gives_zeros_and_is_not_kept),
        cmocka_unit_test(a_capacity_fills_its_budget),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
