/*
 * cache_policy_bench KEYS NODES CAPACITY: hit rates over the second half of the batches in a file
 * from sampled_keys.py. Those of the cache, which are the same on any device, and of two models.
 */
#include <slotfeed_cache.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/transform/steps.h"
#include "tests/bench/trainer.h"

enum { WAYS = 64, MOST_BATCHES = 4096 };

struct batch {
    int64_t *keys;
    uint32_t count;
};

static struct batch batches[MOST_BATCHES];
static size_t batch_count;
static uint64_t nodes, capacity;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        trainer_fail("out of memory");
    return memory;
}

static void read_batches(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        trainer_fail("cannot open the file of keys");
    uint32_t count;
    while (batch_count < MOST_BATCHES && fread(&count, sizeof count, 1, file) == 1) {
        uint32_t *keys = allocate(count, sizeof *keys);
        if (fread(keys, sizeof *keys, count, file) != count)
            trainer_fail("the file of keys ends early");
        struct batch *batch = &batches[batch_count++];
        *batch = (struct batch){ allocate(count, sizeof *batch->keys), count };
        for (uint32_t i = 0; i < count; i++)
            batch->keys[i] = keys[i];
        free(keys);
    }
    fclose(file);
}

static uint64_t hits_of_ours(void)
{
    struct slotfeed_cache_options options = SLOTFEED_CACHE_OPTIONS_INIT;
    options.device = SLOTFEED_DEVICE_CPU;
    options.capacity = capacity;
    options.row_bytes = 1;
    struct slotfeed_cache *cache;
    struct slotfeed_error err;
    struct slotfeed_cache_counts half = { 0 }, all = { 0 };
    uint8_t *table = allocate(nodes, 1), *rows = allocate(nodes, 1);
    int rc = slotfeed_cache_create(&options, &cache, &err);
    for (size_t b = 0; rc == 0 && b < batch_count; b++) {
        struct slotfeed_cache_call call = { batches[b].keys, batches[b].count, rows, NULL };
        rc = slotfeed_cache_read(cache, &call, table, nodes, &err);
        if (rc == 0)
            rc = slotfeed_cache_get_counts(cache, b < batch_count / 2 ? &half : &all, &err);
    }
    if (rc < 0)
        trainer_fail(err.message);
    slotfeed_cache_destroy(cache);
    free(table);
    free(rows);
    return all.hits - half.hits;
}

static uint32_t oldest_way(const uint16_t *stamps)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t way = 0; way < WAYS; way++) {
        uint32_t own = stamps[way] * WAYS + way;
        least = own < least ? own : least;
    }
    return least % WAYS;
}

/* As in HugeCTR's cache: a clock ticks once a batch, and a miss takes the oldest way of its set. */
static uint64_t hits_of_lru(void)
{
    uint64_t sets = sf_divide_up(capacity, WAYS), hits = 0;
    int64_t *keys = allocate(sets * WAYS, sizeof *keys);
    uint16_t *stamps = allocate(sets * WAYS, sizeof *stamps);
    uint32_t *places = allocate(nodes, sizeof *places); /* + 1 */
    int64_t *misses = allocate(nodes, sizeof *misses);
    for (size_t b = 0; b < batch_count; b++) {
        uint32_t missed = 0;
        for (uint32_t i = 0; i < batches[b].count; i++) {
            int64_t key = batches[b].keys[i];
            if (places[key])
                stamps[places[key] - 1] = (uint16_t)(b + 1);
            else
                misses[missed++] = key;
        }
        hits += b < batch_count / 2 ? 0 : batches[b].count - missed;
        for (uint32_t i = 0; i < missed; i++) {
            uint64_t first = sf_scramble((uint64_t)misses[i]) % sets * WAYS;
            uint64_t oldest = first + oldest_way(stamps + first);
            if (stamps[oldest])
                places[keys[oldest]] = 0;
            keys[oldest] = misses[i];
            stamps[oldest] = (uint16_t)(b + 1);
            places[misses[i]] = (uint32_t)oldest + 1;
        }
    }
    free(keys);
    free(stamps);
    free(places);
    free(misses);
    return hits;
}

/* Holds for good the nodes that the first half asked for most, as exact counts tell. */
static uint64_t hits_of_most_frequent(void)
{
    uint16_t(*uses)[2] = allocate(nodes, sizeof *uses);
    for (size_t b = 0; b < batch_count; b++)
        for (uint32_t i = 0; i < batches[b].count; i++)
            uses[batches[b].keys[i]][b >= batch_count / 2]++;
    uint64_t hits = 0, room = capacity;
    for (size_t wanted = batch_count / 2 + 1; wanted-- > 0 && room;)
        for (uint64_t node = 0; node < nodes && room; node++)
            if (uses[node][0] == wanted) {
                hits += uses[node][1];
                room--;
            }
    free(uses);
    return hits;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        trainer_fail("usage: cache_policy_bench KEYS NODES CAPACITY");
    nodes = strtoull(argv[2], NULL, 10);
    capacity = sf_max(1, strtoull(argv[3], NULL, 10));
    read_batches(argv[1]);
    double lookups = 0;
    for (size_t b = batch_count / 2; b < batch_count; b++)
        lookups += batches[b].count;
    printf("{\"ours\":%.4f,\"lru\":%.4f,\"most_frequent\":%.4f}\n",
           (double)hits_of_ours() / lookups, (double)hits_of_lru() / lookups,
           (double)hits_of_most_frequent() / lookups);
    return 0;
}
