/* Public samples in $SLOTFEED_TEST_DATA, against the counts and sums that its README gives. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/example.h"

enum { CRITEO_DENSE = 13, CRITEO_CATEGORICAL = 26, FLEET_SLOTS = 100, FFM_FIELDS = 18 };

#define CRITEO "format = delimited\nslots = label:float I1..I13:float C1..C26:hex\nbatch_size = 64"

struct totals {
    uint64_t values;
    uint64_t negative;
    uint64_t beyond_int32;
    uint64_t sum; /* of floats, their whole parts */
    double float_sum;
    uint64_t zeros;
    uint64_t longest;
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
    static const struct {
        const char *name, *file, *settings;
    } others[] = {
        { "dnn", "paddlerec-dnn/sample_train.txt",
          KEYED_OF("click:int dense_feature:float[13] 1..26:id") },
        { "bst", "paddlerec-bst/paddle_train.txt",
          KEYED_OF("label:int userid:id history:id cate:id position:id target:id target_cate:id "
                   "target_position:id") },
        { "slot-dnn", "paddlerec-slot-dnn/demo_10", REVERSED_OF("1:int 2..301:id") "label = 1" },
        { "movies", "movielens/movies.csv",
          DETECTED_OF("movieId:int genres:text title:string") "lists = genres" },
        { "ffm", "libffm-criteo/small_train.txt", LIBFFM_OF("label:float 0..17:id") },
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        service_add(service, others[i].name, "files = %s/%s\nbatch_size = 64\n%s", data_folder,
                    others[i].file, others[i].settings);
    service_start(service);
    return 0;
}

static struct totals add_up(const struct table *table, size_t first_slot, size_t slot_count)
{
    struct totals totals = { 0 };
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t slot = first_slot; slot < first_slot + slot_count; slot++) {
            const struct cell *cell = table_cell(table, row, slot);
            totals.longest = cell->count > totals.longest ? cell->count : totals.longest;
            for (size_t i = 0; i < cell->count; i++) {
                int64_t value =
                    cell->is_float ? (int64_t)cell_float(cell, i) : (int64_t)cell->values[i];
                totals.values++;
                totals.zeros += value == 0;
                totals.float_sum += cell->is_float ? cell_float(cell, i) : 0;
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

/* Checks the records and the sum of the first slot, and adds up some others. */
static struct totals check_totals(const struct table *table, size_t records, uint64_t first_sum,
                                  size_t first_id_slot, size_t id_slots)
{
    assert_int_equal(table->rows, records);
    assert_int_equal(add_up(table, 0, 1).sum, first_sum);
    return add_up(table, first_id_slot, id_slots);
}

static void slots_before_values_from_paddlerec(void **state)
{
    struct table table = read_sample(*state, "dnn");
    struct totals ids = check_totals(&table, 80, 23, 2, CRITEO_CATEGORICAL);
    assert_int_equal(ids.values, 2080);
    assert_int_equal(ids.sum, 902638837);
    assert_true(fabs(add_up(&table, 1, 1).float_sum - 168.114634) < 1e-4);
}

static void histories_with_zeros_and_the_label_last(void **state)
{
    struct table table = read_sample(*state, "bst");
    struct totals ids = check_totals(&table, 99, 49, 1, 7);
    assert_int_equal(ids.values, 2226);
    assert_int_equal(ids.zeros, 156);
    assert_int_equal(ids.longest, 101);
    assert_int_equal(ids.sum, 27100889);
}

static void values_before_slots_with_ids_of_64_bits(void **state)
{
    struct table table = read_sample(*state, "slot-dnn");
    struct totals ids = check_totals(&table, 10, 4, 1, 300);
    assert_int_equal(ids.values, 4537);
    assert_int_equal(ids.negative, 2275);
    assert_int_equal(ids.longest, 15);
    assert_int_equal(ids.sum, 7582957755401358309);
}

static void movies_with_quoted_titles_and_lists(void **state)
{
    struct table table = read_sample(*state, "movies");
    struct totals genres = check_totals(&table, 9742, 47458153, 1, 1);
    assert_int_equal(genres.values, 22084);
    assert_int_equal(genres.longest, 10);
    size_t with_comma = 0, with_quote = 0;
    for (size_t row = 0; row < table.rows; row++) {
        const struct cell *title = table_cell(&table, row, 2);
        with_comma += memchr(title->values, ',', title->count * sizeof(uint64_t)) != NULL;
        with_quote += memchr(title->values, '"', title->count * sizeof(uint64_t)) != NULL;
    }
    assert_int_equal(with_comma, 2079);
    assert_int_equal(with_quote, 1);
}

static void fields_with_weights_from_xlearn(void **state)
{
    struct table table = read_sample(*state, "ffm");
    struct totals both = check_totals(&table, 200, 48, 1, (size_t)2 * FFM_FIELDS);
    assert_int_equal(both.values, 2 * 3508);
    assert_true(fabs(both.float_sum - 1303.1186) < 1e-3);
    uint64_t index_sum = 0;
    for (size_t field = 0; field < FFM_FIELDS; field++)
        index_sum += add_up(&table, 1 + 2 * field, 1).sum;
    assert_int_equal(index_sum, 15382590);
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
        cmocka_unit_test(slots_before_values_from_paddlerec),
        cmocka_unit_test(histories_with_zeros_and_the_label_last),
        cmocka_unit_test(values_before_slots_with_ids_of_64_bits),
        cmocka_unit_test(movies_with_quoted_titles_and_lists),
        cmocka_unit_test(fields_with_weights_from_xlearn),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
