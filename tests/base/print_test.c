#include "base/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/random.h"

static void check_float(float value)
{
    if (!isfinite(value) || (fabsf(value) <= 0x1p24F && value == truncf(value)))
        return;
    char expected[32], printed[32] = { 0 };
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(expected, sizeof expected, "%.*g", digits, (double)value);
        if (strtof(expected, NULL) == value && (float)strtod(expected, NULL) == value)
            break;
    }
    FILE *out = fmemopen(printed, sizeof printed, "w");
    sf_print_float(out, value);
    fclose(out);
    assert_string_equal(printed, expected);
}

static void floats_print_as_the_shortest_g_that_reads_back(void **state)
{
    for (int power = -149; power < 128; power++) {
        const float edges[] = { ldexpf(1, power), (float)pow(10, power),
                                (float)(25 * pow(10, power)) };
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            check_float(nextafterf(edges[i], 0));
            check_float(-edges[i]);
            check_float(nextafterf(edges[i], INFINITY));
        }
    }
    struct random random = random_for_case(0);
    for (unsigned i = random_rounds(100000); i > 0; i--) {
        uint32_t bits = (uint32_t)random_bits(&random);
        float value;
        memcpy(&value, &bits, sizeof value);
        check_float(value);
    }
}

static void check_integer(uint64_t value)
{
    char expected[SF_NUMBER_BYTES], printed[SF_NUMBER_BYTES];
    snprintf(expected, sizeof expected, "%" PRIu64, value);
    *sf_put_unsigned(printed, value) = '\0';
    assert_string_equal(printed, expected);
    snprintf(expected, sizeof expected, "%" PRId64, (int64_t)value);
    *sf_put_signed(printed, (int64_t)value) = '\0';
    assert_string_equal(printed, expected);
}

static void integers_print_as_printf_does(void **state)
{
    for (uint64_t four_digits = 0; four_digits < 10000; four_digits++)
        check_integer(four_digits * 10001);
    for (uint64_t power = 1, i = 0; i < 20; i++, power *= 10) {
        check_integer(power - 1);
        check_integer(power);
        check_integer(0 - power);
    }
    check_integer(1ULL << 63);
    struct random random = random_for_case(0);
    for (unsigned i = random_rounds(100000); i > 0; i--)
        check_integer(random_bits(&random) >> i % 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_print_as_printf_does),
        cmocka_unit_test(floats_print_as_the_shortest_g_that_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
