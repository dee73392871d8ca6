#include <math.h>

#include "producer/epoch/order.h"
#include "tests/support/scratch.h"

static struct sf_permutation permutation_of(uint32_t count, uint64_t seed)
{
    return sf_order_rows(&(struct sf_order){ .seed = seed }, 0, 0, count);
}

static void every_index_is_reached_once(void **state)
{
    for (uint32_t count = 1; count < 200000; count += 1 + count / 16) {
        struct sf_permutation permutation = permutation_of(count, count);
        bool *reached = scratch_allocate(count);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t image = sf_permute(&permutation, i);
            check(image < count && !reached[image], "%u of %u goes to %u", i, count, image);
            reached[image] = true;
        }
    }
}

/* Chi-square over where the first two indices go together, which also shows neighbours parting. */
static void pairs_of_positions_are_equally_likely(void **state)
{
    static const uint32_t counts[] = { 2, 3, 7, 16, 50 };
    for (size_t which = 0; which < COUNT_OF(counts); which++) {
        size_t count = counts[which];
        size_t pairs = count * (count - 1);
        const double expected = 40;
        double *seen = scratch_allocate(count * count * sizeof *seen);
        for (uint64_t seed = 0; seed < (uint64_t)expected * pairs; seed++) {
            struct sf_permutation permutation = permutation_of((uint32_t)count, seed);
            seen[sf_permute(&permutation, 0) * count + sf_permute(&permutation, 1)]++;
        }
        double chi_square = 0;
        for (size_t i = 0; i < count * count; i++)
            chi_square += i / count == i % count ? 0 : pow(seen[i] - expected, 2) / expected;
        check(chi_square < (double)pairs + 5 * sqrt(2 * (double)pairs),
              "%zu items: chi-square %.0f for %zu pairs", count, chi_square, pairs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_index_is_reached_once),
        cmocka_unit_test(pairs_of_positions_are_equally_likely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
