/* Public samples in $SLOTFEED_TEST_DATA, against the counts and sums that its README gives. */
#include <stdlib.h>

#include "tests/support/backend.h"
#include "tests/support/trainer.h"

enum { CRITEO_DENSE = 13, CRITEO_CATEGORICAL = 26, FLEET_SLOTS = 100 };

#define CRITEO "format = delimited\nslots = label:float I1..I13:float C1..C26:hex\nbatch_size = 64"

struct totals {
    uint64_t values;
    uint64_t negative;
    uint64_t beyond_int32;
    uint64_t sum; /* floats here are whole numbers */
};

struct criteo_facts {
    size_t records;
    uint64_t label_sum;
    uint64_t dense_negative, dense_sum;
    uint64_t hex_present, hex_beyond_int32, hex_sum;
};

static const char *data_folder;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    service_add(service, "tsv", "files = %s/criteo-tsv/part-0\n" CRITEO, data_folder);
    service_add(service, "csv", "files = %s/criteo-csv/train.tiny.csv\n" CRITEO, data_folder);
    service_add(service, "fleet",
                "files = %s/multislot-fleet/part-0000\nformat = multislot\n"
                "slots = show:id click:id 0..99:id\nbatch_size = 32",
                data_folder);
    service_start(service);
    return 0;
}

static struct totals add_up(const struct table *table, size_t first_slot, size_t slot_count)
{
    struct totals totals = { 0 };
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t slot = first_slot; slot < first_slot + slot_count; slot++) {
            const struct cell *cell = table_cell(table, row, slot);
            for (size_t i = 0; i < cell->count; i++) {
                int64_t value =
                    cell->is_float ? (int64_t)cell_float(cell, i) : (int64_t)cell->values[i];
                totals.values++;
                totals.negative += value < 0;
                totals.beyond_int32 += value > INT32_MAX;
                totals.sum += (uint64_t)value;
            }
        }
    }
    return totals;
}

/* In file order, having checked that a shuffled epoch holds the same. */
static struct table read_sample(const struct service *service, const char *pipeline)
{
    struct slotfeed_options options = trainer_options(service, pipeline);
    struct table table = trainer_read(options);
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    struct table shuffled = trainer_read(options);
    check_permutation_of(&shuffled, &table);
    assert_false(table_equals(&shuffled, &table));
    return table;
}

static void check_criteo(struct table table, struct criteo_facts facts)
{
    assert_int_equal(table.rows, facts.records);
    assert_int_equal(add_up(&table, 0, 1).sum, facts.label_sum);
    struct totals dense = add_up(&table, 1, CRITEO_DENSE);
    assert_int_equal(dense.negative, facts.dense_negative);
    assert_int_equal(dense.sum, facts.dense_sum);
    struct totals hex = add_up(&table, 1 + CRITEO_DENSE, CRITEO_CATEGORICAL);
    assert_int_equal(hex.values, facts.hex_present);
    assert_int_equal(hex.beyond_int32, facts.hex_beyond_int32);
    assert_int_equal(hex.sum, facts.hex_sum);
}

static void criteo_with_tabs_and_no_header(void **state)
{
    check_criteo(read_sample(*state, "tsv"),
                 (struct criteo_facts){ 100, 29, 13, 1717003, 2300, 1016, 4486995186057 });
}

static void criteo_with_commas_a_header_and_crlf(void **state)
{
    check_criteo(read_sample(*state, "csv"),
                 (struct criteo_facts){ 1999, 418, 217, 28825667, 45836, 20154, 88994009826907 });
}

static void multislot_from_paddle_fleet(void **state)
{
    struct table table = read_sample(*state, "fleet");
    assert_int_equal(table.rows, 100);
    assert_int_equal(add_up(&table, 0, 1).sum, 100);
    assert_int_equal(add_up(&table, 1, 1).sum, 46);
    struct totals ids = add_up(&table, 2, FLEET_SLOTS);
    assert_int_equal(ids.values, 80259);
    assert_int_equal(ids.sum, 8025900000040214756);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const char *setting = getenv("SLOTFEED_TEST_DATA");
    data_folder = setting ? realpath(setting, NULL) : NULL;
    if (!data_folder)
        skip_program("SLOTFEED_TEST_DATA does not name a folder of sample data");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(criteo_with_tabs_and_no_header),
        cmocka_unit_test(criteo_with_commas_a_header_and_crlf),
        cmocka_unit_test(multislot_from_paddle_fleet),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
