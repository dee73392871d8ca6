/* What the benchmarks of calls on keys share. A key is a function of a number that never repeats.
 */
#ifndef SF_TESTS_BENCH_KEYED_CALLS_H
#define SF_TESTS_BENCH_KEYED_CALLS_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "kernels/arrays/arrays.h"
#include "kernels/transform/steps.h"
#include "tests/bench/trainer.h"

enum { CALLS = 4, ROUNDS = 7 };

static struct trainer rig;
static struct slotfeed_error failure;
static uint64_t capacity; /* the keys below it are held */
static uint64_t count;    /* of a call's keys */
static int64_t *host_keys, *keys;

static inline void check_call(int rc)
{
    if (rc < 0)
        trainer_fail(failure.message);
}

static inline void *allocate(size_t bytes)
{
    void *memory;
    trainer_check(&rig, sf_device_alloc(&rig.device, bytes, &memory, &rig.err));
    trainer_check(&rig, sf_array_fill(&rig.device, rig.stream, memory, 1, bytes, &rig.err));
    return memory;
}

static inline void allocate_keys(uint64_t most)
{
    trainer_check(&rig, sf_pinned_alloc(&rig.device, CALLS * most * sizeof *keys,
                                        (void **)&host_keys, &rig.err));
    keys = allocate(CALLS * most * sizeof *keys);
}

static inline void finish(void)
{
    trainer_check(&rig, sf_stream_wait(&rig.device, rig.stream, &rig.err));
}

static inline uint64_t in_order(uint64_t number)
{
    return number % capacity;
}

static inline uint64_t uniform(uint64_t number)
{
    return sf_scramble(number) % capacity;
}

static inline uint64_t distinct(uint64_t number)
{
    return number % capacity * 2654435761 % capacity;
}

static inline uint64_t zipf(uint64_t number)
{
    const double power = 1 - 1.05, low = pow(0.5, power), high = pow((double)capacity + 0.5, power);
    double share = (double)(sf_scramble(number) >> 11) * 0x1p-53;
    return distinct((uint64_t)(pow(low + share * (high - low), 1 / power) - 0.5));
}

static inline uint64_t absent(uint64_t number)
{
    return capacity + number;
}

typedef void keyed_call(const int64_t *own_keys);

/* The keys a second of CALLS calls, one after another. */
static inline double run_round(keyed_call *run, uint64_t (*key)(uint64_t))
{
    static uint64_t drawn;
    for (uint64_t i = 0; i < CALLS * count; i++)
        host_keys[i] = (int64_t)key(drawn++);
    trainer_check(&rig, sf_stream_copy(&rig.device, rig.stream, keys, host_keys,
                                       CALLS * count * sizeof *keys, &rig.err));
    finish();
    double start = sf_now();
    for (uint64_t call = 0; call < CALLS; call++)
        run(keys + call * count);
    finish();
    return (double)(CALLS * count) / (sf_now() - start);
}

static inline int compare_rates(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints the median as a further member of a JSON object. */
static inline void measure(const char *name, keyed_call *run, uint64_t (*key)(uint64_t))
{
    double rates[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++)
        rates[i] = run_round(run, key);
    qsort(rates, ROUNDS, sizeof *rates, compare_rates);
    printf(",\"%s\":%.0f", name, rates[ROUNDS / 2]);
}

#endif
