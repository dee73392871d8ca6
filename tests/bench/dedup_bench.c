/* dedup_bench cpu|cuda THREADS KEYS IDS: the keys a second of calls on so many, out of IDS. */
#include <inttypes.h>
#include <slotfeed_dedup.h>

#include "tests/bench/keyed_calls.h"

static struct slotfeed_dedup_call dedup_call = SLOTFEED_DEDUP_CALL_INIT;

static void dedup(const int64_t *own_keys)
{
    dedup_call.keys = own_keys;
    check_call(slotfeed_dedup(&dedup_call, &failure));
}

static uint64_t one_key(uint64_t number)
{
    return 1;
}

static uint64_t last_distinct_count(void)
{
    int32_t found;
    trainer_check(&rig, sf_device_download(&rig.device, &found, dedup_call.distinct_count,
                                           sizeof found, &rig.err));
    return (uint64_t)found;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        trainer_fail("usage: dedup_bench cpu|cuda THREADS KEYS IDS");
    trainer_start(&rig, 2, argv);
    dedup_call.device = rig.options.device;
    dedup_call.threads = (unsigned)strtoul(argv[2], NULL, 10);
    dedup_call.stream = rig.stream;
    dedup_call.count = count = sf_max(1, strtoull(argv[3], NULL, 10));
    capacity = sf_max(1, strtoull(argv[4], NULL, 10));
    allocate_keys(count);
    dedup_call.distinct = allocate(count * sizeof *dedup_call.distinct);
    dedup_call.inverse = allocate(count * sizeof *dedup_call.inverse);
    dedup_call.distinct_count = allocate(sizeof *dedup_call.distinct_count);

    printf("{\"keys\":%" PRIu64, count);
    measure("dedup", dedup, uniform);
    printf(",\"distinct\":%" PRIu64, last_distinct_count());
    measure("dedup_zipf", dedup, zipf);
    printf(",\"distinct_zipf\":%" PRIu64, last_distinct_count());
    measure("dedup_hottest", dedup, one_key);
    if (last_distinct_count() != 1)
        trainer_fail("one key was counted as several");
    puts("}");
    trainer_stop(&rig);
    return 0;
}
