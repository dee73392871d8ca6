/*
 * cache_bench cpu|cuda THREADS ROWS: the keys a second of each call, on a full cache of so many
 * rows of 400 bytes, with a quarter as many keys a call.
 */
#include <slotfeed_cache.h>

#include "base/threads.h"
#include "kernels/rows/rows.h"
#include "tests/bench/keyed_calls.h"

enum { ROW_BYTES = 400 };

static struct slotfeed_cache *cache;
static int64_t *missing;
static void *rows;
static struct sf_row_table table;

static uint64_t half_absent(uint64_t number)
{
    return sf_scramble(number) % (2 * capacity);
}

#define CALL_WITH(own_keys) ((struct slotfeed_cache_call){ own_keys, count, rows, rig.stream })

static void gather(const int64_t *own_keys)
{
    struct sf_keys own = { own_keys, .count.most = count };
    trainer_check(&rig, sf_gather_rows(&rig.device, rig.stream, &table, &own, rows, &rig.err));
}

static void query(const int64_t *own_keys)
{
    size_t missed;
    check_call(slotfeed_cache_query(cache, &CALL_WITH(own_keys), missing, missing + count, &missed,
                                    &failure));
}

static void replace(const int64_t *own_keys)
{
    check_call(slotfeed_cache_replace(cache, &CALL_WITH(own_keys), &failure));
}

static void read_into_empty(const int64_t *own_keys)
{
    check_call(slotfeed_cache_clear(cache, rig.stream, &failure));
    check_call(slotfeed_cache_read(cache, &CALL_WITH(own_keys), table.rows, table.count, &failure));
}

static struct slotfeed_cache_counts counts_now(void)
{
    struct slotfeed_cache_counts counts;
    check_call(slotfeed_cache_get_counts(cache, &counts, &failure));
    return counts;
}

static void set_up(unsigned threads)
{
    struct slotfeed_cache_options options = SLOTFEED_CACHE_OPTIONS_INIT;
    options.device = rig.options.device;
    options.capacity = capacity;
    options.row_bytes = ROW_BYTES;
    options.threads = threads;
    check_call(slotfeed_cache_create(&options, &cache, &failure));
    struct sf_threads *pool;
    struct sf_device_id id = rig.device.id;
    trainer_check(&rig, sf_threads_create(threads, &pool, &rig.err));
    trainer_check(&rig, sf_device_open(&rig.device, &id, pool, &rig.err));
    allocate_keys(count);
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
