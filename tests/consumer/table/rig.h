/* A table on the test's back end, called with arrays on the host. */
#ifndef SF_TESTS_CONSUMER_TABLE_RIG_H
#define SF_TESTS_CONSUMER_TABLE_RIG_H

#include <math.h>
#include <slotfeed_table.h>
#include <stdlib.h>

#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"
#include "tests/support/calls.h"
#include "tests/support/random.h"

#define check_near(got, wanted, tolerance)                                                         \
    check(fabs((double)(got) - (wanted)) <= (tolerance), #got " is %.9g, not %.9g", (double)(got), \
          (double)(wanted))

static inline struct slotfeed_table_options usual_options(void)
{
    struct slotfeed_table_options options = SLOTFEED_TABLE_OPTIONS_INIT;
    options.device = backend_is_cuda() ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    options.threads = 3;
    return options;
}

static inline struct slotfeed_table *make_table(struct slotfeed_table_options options)
{
    struct slotfeed_table *table;
    call_succeeds(slotfeed_table_create(&options, &table, &failure));
    return table;
}

/* Spreads numbers over all 64 bits. 0 and 1 give the lowest and the highest key. */
static inline int64_t key_for(uint64_t number)
{
    return number < 2 ? -(int64_t)number : (int64_t)(number * 0x9E3779B97F4A7C15);
}

static inline float random_float(struct random *random)
{
    return (float)random_below(random, 1 << 24) / (1 << 23) - 1;
}

static inline void *upload_if_given(const void *content, size_t bytes)
{
    return content ? upload(content, bytes) : NULL;
}

/* `slots` may be NULL. */
static inline void push(struct slotfeed_table *table, const int64_t *keys, size_t count,
                        const int32_t *slots, const float *gradients, double batch_size)
{
    size_t floats = count * slotfeed_table_row_floats(table, NULL);
    struct slotfeed_table_call call = { upload(keys, count * sizeof *keys), count,
                                        .key_slots =
                                            upload_if_given(slots, count * sizeof *slots) };
    struct slotfeed_table_gradients given = { upload(gradients, floats * sizeof *gradients),
                                              .batch_size = batch_size };
    call_succeeds(slotfeed_table_push(table, &call, &given, &failure));
    free_device_memory();
}

static inline float *pull(struct slotfeed_table *table, const int64_t *keys, size_t count,
                          bool is_training)
{
    size_t bytes = count * slotfeed_table_row_floats(table, NULL) * sizeof(float);
    struct slotfeed_table_call call = { upload(keys, count * sizeof *keys), .count = count };
    float *out = upload(NULL, bytes);
    call_succeeds(slotfeed_table_pull(table, &call, is_training, out, &failure));
    out = download(out, bytes);
    free_device_memory();
    return out;
}

static inline struct slotfeed_table_counts counts_of(struct slotfeed_table *table)
{
    struct slotfeed_table_counts counts;
    call_succeeds(slotfeed_table_get_counts(table, &counts, &failure));
    return counts;
}

static inline size_t state_floats(const struct slotfeed_table *table)
{
    enum slotfeed_optimizer optimizer = slotfeed_table_get_rules(table)->optimizer;
    return slotfeed_optimizer_state_floats(optimizer, 1) +
           slotfeed_optimizer_state_floats(optimizer, slotfeed_table_row_floats(table, NULL) - 3);
}

static inline struct slotfeed_table_rows rows_of(struct slotfeed_table *table, const int64_t *keys,
                                                 size_t count)
{
    size_t bytes = 4 * count + 1;
    struct slotfeed_table_rows rows = { keys,
                                        count,
                                        scratch_allocate(bytes),
                                        scratch_allocate(bytes *
                                                         slotfeed_table_row_floats(table, NULL)),
                                        scratch_allocate(bytes * state_floats(table)),
                                        scratch_allocate(bytes),
                                        scratch_allocate(bytes),
                                        scratch_allocate(bytes) };
    call_succeeds(slotfeed_table_get_rows(table, &rows, &failure));
    return rows;
}

static inline struct slotfeed_table_rows listed_rows(struct slotfeed_table *table,
                                                     const struct slotfeed_table_filter *filter)
{
    int64_t *keys;
    size_t count;
    call_succeeds(slotfeed_table_list_keys(table, filter, &keys, &count, &failure));
    const int64_t *kept = memcpy(scratch_allocate(8 * count + 1), keys, 8 * count);
    free(keys);
    return rows_of(table, kept, count);
}

/* Bit for bit. */
static inline void check_same_rows(struct slotfeed_table *table, struct slotfeed_table *other)
{
    struct slotfeed_table_rows a = listed_rows(table, NULL), b = listed_rows(other, NULL);
    assert_int_equal(a.count, b.count);
    assert_int_equal(a.count, counts_of(table).rows);
    size_t bytes = 4 * a.count;
#define SAME(name, floats)                                                                         \
    check(memcmp(a.name, b.name, bytes *(floats)) == 0, "the " #name " differ")
    SAME(keys, 2);
    SAME(widths, 1);
    SAME(values, slotfeed_table_row_floats(table, NULL));
    SAME(states, state_floats(table));
    SAME(slots, 1);
    SAME(delta_scores, 1);
    SAME(unseen_days, 1);
#undef SAME
}

#define run_table_tests(argc, argv, tests)                                                         \
    (backend_choose(argc, argv), open_device(backend_device_id()),                                 \
     cmocka_run_group_tests(tests, NULL, close_rig))

static inline int close_rig(void **state)
{
    sf_threads_destroy(device.threads);
    return 0;
}

#endif
