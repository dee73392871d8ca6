/*
 * cache_bench cpu|cuda THREADS ROWS: the keys a second of each call, on a full cache of so many
 * rows of 400 bytes, with a quarter as many keys a call.
 */
#include <math.h>
#include <slotfeed_cache.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/threads.h"
#include "kernels/arrays/arrays.h"
#include "kernels/rows/rows.h"
#include "kernels/transform/steps.h"
#include "tests/bench/trainer.h"

enum { ROW_BYTES = 400, CALLS = 4, ROUNDS = 7 };

static struct trainer rig;
static struct slotfeed_cache *cache;
static struct slotfeed_error failure;
static uint64_t capacity, count;
static int64_t *host_keys, *keys, *missing;
static void *rows;
static struct sf_row_table table;

static void check_cache(int rc)
{
    if (rc < 0)
        trainer_fail(failure.message);
}

static void *allocate(size_t bytes)
{
    void *memory;
    trainer_check(&rig, sf_device_alloc(&rig.device, bytes, &memory, &rig.err));
    trainer_check(&rig, sf_array_fill(&rig.device, rig.stream, memory, 1, bytes, &rig.err));
    return memory;
}

static void finish(void)
{
    trainer_check(&rig, sf_stream_wait(&rig.device, rig.stream, &rig.err));
}

/* Each kind of key is a function of a number that never repeats. */
static uint64_t in_order(uint64_t number)
{
    return number % capacity;
}

static uint64_t uniform(uint64_t number)
{
    return sf_scramble(number) % capacity;
}

static uint64_t distinct(uint64_t number)
{
    return number % capacity * 2654435761 % capacity;
}

static uint64_t zipf(uint64_t number)
{
    const double power = 1 - 1.05, low = pow(0.5, power), high = pow((double)capacity + 0.5, power);
    double share = (double)(sf_scramble(number) >> 11) * 0x1p-53;
    return distinct((uint64_t)(pow(low + share * (high - low), 1 / power) - 0.5));
}

static uint64_t half_absent(uint64_t number)
{
    return sf_scramble(number) % (2 * capacity);
}

static uint64_t absent(uint64_t number)
{
    return capacity + number;
}

static void gather(const struct slotfeed_cache_call *call)
{
    struct sf_keys own = { call->keys, .count.most = count };
    trainer_check(&rig, sf_gather_rows(&rig.device, rig.stream, &table, &own, rows, &rig.err));
}

static void query(const struct slotfeed_cache_call *call)
{
    size_t missed;
    check_cache(slotfeed_cache_query(cache, call, missing, missing + count, &missed, &failure));
}

static void replace(const struct slotfeed_cache_call *call)
{
    check_cache(slotfeed_cache_replace(cache, call, &failure));
}

static void read_into_empty(const struct slotfeed_cache_call *call)
{
    check_cache(slotfeed_cache_clear(cache, rig.stream, &failure));
    check_cache(slotfeed_cache_read(cache, call, table.rows, table.count, &failure));
}

static int compare_rates(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The keys a second of CALLS calls, one after another. */
static double run_round(void (*run)(const struct slotfeed_cache_call *), uint64_t (*key)(uint64_t))
{
    static uint64_t drawn;
    for (uint64_t i = 0; i < CALLS * count; i++)
        host_keys[i] = (int64_t)key(drawn++);
    trainer_check(&rig, sf_stream_copy(&rig.device, rig.stream, keys, host_keys,
                                       CALLS * count * sizeof *keys, &rig.err));
    finish();
    double start = sf_now();
    for (uint64_t call = 0; call < CALLS; call++)
        run(&(struct slotfeed_cache_call){ keys + call * count, count, rows, rig.stream });
    finish();
    return (double)(CALLS * count) / (sf_now() - start);
}

static struct slotfeed_cache_counts counts_now(void)
{
    struct slotfeed_cache_counts counts;
    check_cache(slotfeed_cache_get_counts(cache, &counts, &failure));
    return counts;
}

static void measure(const char *name, void (*run)(const struct slotfeed_cache_call *),
                    uint64_t (*key)(uint64_t))
{
    double rates[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++)
        rates[i] = run_round(run, key);
    qsort(rates, ROUNDS, sizeof *rates, compare_rates);
    printf(",\"%s\":%.0f", name, rates[ROUNDS / 2]);
}

static void set_up(unsigned threads)
{
    struct slotfeed_cache_options options = SLOTFEED_CACHE_OPTIONS_INIT;
    options.device = rig.options.device;
    options.capacity = capacity;
    options.row_bytes = ROW_BYTES;
    options.threads = threads;
    check_cache(slotfeed_cache_create(&options, &cache, &failure));
    struct sf_threads *pool;
    struct sf_device_id id = rig.device.id;
    trainer_check(&rig, sf_threads_create(threads, &pool, &rig.err));
    trainer_check(&rig, sf_device_open(&rig.device, &id, pool, &rig.err));
    trainer_check(&rig, sf_pinned_alloc(&rig.device, CALLS * count * sizeof *keys,
                                        (void **)&host_keys, &rig.err));
    keys = allocate(CALLS * count * sizeof *keys);
    missing = allocate(2 * count * sizeof *missing);
    rows = allocate(count * ROW_BYTES);
    table = (struct sf_row_table){ allocate(capacity * ROW_BYTES), capacity, ROW_BYTES, false };
    run_round(replace, in_order);
}

static void move_table_to_host(void)
{
    void *pinned;
    size_t bytes = capacity * ROW_BYTES;
    trainer_check(&rig, sf_pinned_alloc(&rig.device, bytes, &pinned, &rig.err));
    trainer_check(&rig, sf_device_download(&rig.device, pinned, table.rows, bytes, &rig.err));
    table.rows = pinned;
    table.is_pinned = true;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        trainer_fail("usage: cache_bench cpu|cuda THREADS ROWS");
    trainer_start(&rig, 2, argv);
    count = sf_max(1, strtoull(argv[3], NULL, 10) / CALLS);
    capacity = CALLS * count;
    set_up((unsigned)strtoul(argv[2], NULL, 10));

    printf("{\"row_bytes\":%d", ROW_BYTES);
    measure("gather", gather, uniform);
    measure("gather_zipf", gather, zipf);
    measure("query", query, uniform);
    measure("query_zipf", query, zipf);
    if (counts_now().misses)
        trainer_fail("a query missed a key that the cache should hold");
    measure("query_half", query, half_absent);
    measure("overwrite", replace, distinct);
    measure("overwrite_zipf", replace, zipf);
    measure("replace_new", replace, absent);
    move_table_to_host();
    measure("gather_host", gather, distinct);
    measure("read_host", read_into_empty, distinct);
    if (counts_now().hits)
        trainer_fail("an empty cache had hits");
    puts("}");
    slotfeed_cache_destroy(cache);
    trainer_stop(&rig);
    return 0;
}
