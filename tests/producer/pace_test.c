/* The verdict on readings that are made up, as only a GPU can make copying the limit. */
#include <math.h>

#include "producer/status/pace.h"
#include "tests/support/testing.h"

static struct sf_pace pace_of(struct sf_totals counts)
{
    struct sf_reading now = { .at = 10,
                              .counts = counts,
                              .standing = { .batch = 100, .progress = 0.25 } };
    return sf_pace_between(&(struct sf_reading){ 0 }, &now, SF_STAGE_GATHER);
}

static void the_busier_side_names_its_longest_stage(void **state)
{
    struct sf_totals counts = { .waited = 5,
                                .turns.seconds[SF_STAGE_PARSE] = 7,
                                .input.seconds = { [SF_STAGE_DISK] = 4, [SF_STAGE_COPY] = 6 } };
    assert_int_equal(pace_of(counts).limit, SF_STAGE_COPY);
    counts.turns.seconds[SF_STAGE_GATHER] = 2.5;
    assert_int_equal(pace_of(counts).limit, SF_STAGE_PARSE);
    counts.waited = 0.5;
    assert_int_equal(pace_of(counts).limit, SF_STAGE_NONE);
}

static void a_turn_that_never_ends_is_blamed(void **state)
{
    struct sf_pace pace = pace_of((struct sf_totals){ .waited = 10 });
    assert_int_equal(pace.limit, SF_STAGE_GATHER);
    assert_false(isfinite(pace.seconds_left));
}

static void the_time_left_is_at_the_present_rate(void **state)
{
    struct sf_pace pace = pace_of((struct sf_totals){ .rows = 500, .batches = 50 });
    assert_true(pace.rows_per_second == 50 && pace.seconds_left == 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_busier_side_names_its_longest_stage),
        cmocka_unit_test(a_turn_that_never_ends_is_blamed),
        cmocka_unit_test(the_time_left_is_at_the_present_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
