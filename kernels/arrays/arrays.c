/* Hands each call to the GPU; what follows that is the CPU back end. */
#include <string.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "kernels/arrays/backends.h"

enum { MOST_PARTS = 64, SHORTEST_PART = 1 << 15, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* An array, cut up for the threads. */
struct parts {
    size_t count;
    uint64_t length;
    uint64_t total;
};

static struct parts parts_of(const struct sf_device *device, uint64_t total)
{
    size_t most = sf_min(MOST_PARTS, device->processors > 1 ? 2 * device->processors : 1);
    size_t count = sf_clamp(total / SHORTEST_PART, 1, most);
    return (struct parts){ count, sf_divide_up(total, count), total };
}

static uint64_t start_of(struct parts parts, size_t part)
{
    return sf_min(part * parts.length, parts.total);
}

static void run_parts(struct sf_device *device, struct parts parts,
                      void (*run)(void *context, size_t part), void *context)
{
    if (parts.count == 1)
        run(context, 0);
    else
        sf_threads_run(device->threads, parts.count, run, context);
}

struct filling {
    struct parts parts;
    uint8_t *memory;
    uint8_t byte;
};

static void fill_part(void *context, size_t part)
{
    const struct filling *filling = context;
    uint64_t begin = start_of(filling->parts, part);
    memset(filling->memory + begin, filling->byte, start_of(filling->parts, part + 1) - begin);
}

int sf_array_fill(struct sf_device *device, struct sf_stream *stream, void *memory, uint8_t byte,
                  size_t bytes, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_array_fill_cuda(device, stream, memory, byte, bytes, err);
#endif
    struct filling filling = { parts_of(device, bytes), memory, byte };
    if (bytes)
        run_parts(device, filling.parts, fill_part, &filling);
    return 0;
}

struct summing {
    struct parts parts;
    uint64_t *values;
    uint64_t sums[MOST_PARTS];
};

static void add_up_part(void *context, size_t part)
{
    struct summing *summing = context;
    uint64_t end = start_of(summing->parts, part + 1);
    uint64_t sum = 0;
    for (uint64_t i = start_of(summing->parts, part); i < end; i++)
        sum += summing->values[i];
    summing->sums[part] = sum;
}

static void sum_run(uint64_t *values, uint64_t count, uint64_t sum)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        values[i] = sum;
        sum += value;
    }
}

static void sum_part(void *context, size_t part)
{
    const struct summing *summing = context;
    uint64_t begin = start_of(summing->parts, part);
    sum_run(summing->values + begin, start_of(summing->parts, part + 1) - begin,
            summing->sums[part]);
}

size_t sf_array_sum_scratch_bytes(const struct sf_device *device, uint64_t count)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_array_sum_scratch_bytes_cuda(device, count);
#endif
    return 0;
}

int sf_array_sum(struct sf_device *device, struct sf_stream *stream, uint64_t *values,
                 uint64_t count, void *scratch, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_array_sum_cuda(device, stream, values, count, scratch, err);
#endif
    struct summing summing = { .parts = parts_of(device, count), .values = values };
    if (summing.parts.count > 1)
        run_parts(device, summing.parts, add_up_part, &summing);
    sum_run(summing.sums, summing.parts.count, 0);
    run_parts(device, summing.parts, sum_part, &summing);
    return 0;
}

/* One pass of a radix sort, from the lowest digit up. */
struct pass {
    struct parts parts;
    const struct sf_sorting *sorting;
    uint64_t (*places)[DIGITS]; /* for each part */
    uint32_t shift;
    uint64_t mask;
};

static void count_digits(void *context, size_t part)
{
    const struct pass pass = *(const struct pass *)context;
    const uint64_t *keys = pass.sorting->keys;
    uint64_t *counts = memset(pass.places[part], 0, sizeof pass.places[part]);
    uint64_t end = start_of(pass.parts, part + 1);
    for (uint64_t i = start_of(pass.parts, part); i < end; i++)
        counts[keys[i] >> pass.shift & pass.mask]++;
}

/* False if all keys have the same digit, as the upper ones of small ids do. */
static bool place_digits(const struct pass *pass)
{
    uint64_t sum = 0;
    uint64_t digits_used = 0;
    for (uint64_t digit = 0; digit <= pass->mask; digit++) {
        uint64_t before = sum;
        for (size_t part = 0; part < pass->parts.count; part++) {
            uint64_t count = pass->places[part][digit];
            pass->places[part][digit] = sum;
            sum += count;
        }
        digits_used += sum > before;
    }
    return digits_used > 1;
}

static void scatter(void *context, size_t part)
{
    const struct pass pass = *(const struct pass *)context;
    const struct sf_sorting sorting = *pass.sorting;
    uint64_t *places = pass.places[part];
    uint64_t end = start_of(pass.parts, part + 1);
    for (uint64_t i = start_of(pass.parts, part); i < end; i++) {
        uint64_t key = sorting.keys[i];
        uint64_t place = places[key >> pass.shift & pass.mask]++;
        __builtin_prefetch(sorting.spare_keys + place + 8, 1);
        sorting.spare_keys[place] = key;
        if (sorting.values)
            sorting.spare_values[place] = sorting.values[i];
    }
}

size_t sf_array_sort_scratch_bytes(const struct sf_device *device, const struct sf_sorting *sorting)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_array_sort_scratch_bytes_cuda(device, sorting);
#endif
    return parts_of(device, sorting->count).count * DIGITS * sizeof(uint64_t);
}

int sf_array_sort(struct sf_device *device, struct sf_stream *stream, struct sf_sorting *sorting,
                  void *scratch, struct sf_error *err)
{
    if (sorting->count < 2 || sorting->key_bits == 0)
        return 0;
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_array_sort_cuda(device, stream, sorting, scratch, err);
#endif
    uint64_t bits = sf_divide_up(sorting->key_bits, sf_divide_up(sorting->key_bits, DIGIT_BITS));
    struct pass pass = { parts_of(device, sorting->count), sorting, scratch, 0, 0 };
    for (; pass.shift < sorting->key_bits; pass.shift += bits) {
        pass.mask = (1U << sf_min(bits, sorting->key_bits - pass.shift)) - 1;
        run_parts(device, pass.parts, count_digits, &pass);
        if (!place_digits(&pass))
            continue;
        run_parts(device, pass.parts, scatter, &pass);
        const struct sf_sorting before = *sorting;
        sorting->keys = before.spare_keys;
        sorting->spare_keys = before.keys;
        sorting->values = before.values ? before.spare_values : NULL;
        sorting->spare_values = before.values;
    }
    return 0;
}
