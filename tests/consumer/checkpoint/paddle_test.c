/* Paddle's text form. */
#include <unistd.h>
#include <zlib.h>

#include "tests/consumer/checkpoint/tables.h"
#include "tests/support/backend.h"
#include "tests/support/packing.h"

#define EXAMPLE "42 0 1.1 2 1 -0.02 0.16 7 8\n"

static int import(struct slotfeed_table *table, const char *path)
{
    return slotfeed_table_import_paddle(table, path, NULL, &failure);
}

/* A new folder each time. */
static const char *exported(struct slotfeed_table *table, struct slotfeed_save_options options)
{
    static unsigned count;
    const char *path = scratch_path("export-%u/", count++);
    call_succeeds(slotfeed_table_export_paddle(table, path, &options, NULL, &failure));
    return path;
}

static const char *text_of(struct slotfeed_table *table, enum slotfeed_save_mode mode)
{
    return scratch_read(scratch_format("%spart-000-00000", exported(table, in_mode(mode))), NULL);
}

static void the_worked_example_passes_both_ways(void **state)
{
    struct slotfeed_table_options options = options_for(SLOTFEED_ADAGRAD);
    options.rules.width = 8;
    struct slotfeed_table *table = create(options);
    call_succeeds(import(table, scratch_write("example", EXAMPLE)));
    int32_t width, slot, days;
    float values[11], states[2], gain;
    struct slotfeed_table_rows rows = {
        (int64_t[]){ 42 }, 1, &width, values, states, &slot, &gain, &days
    };
    call_succeeds(slotfeed_table_get_rows(table, &rows, &failure));
    assert_true(width == 0 && slot == 7 && days == 0 && gain == 1.1F && states[0] == 0.16F);
    assert_memory_equal(values, ((float[11]){ 2, 1, -0.02F }), sizeof values);
    assert_string_equal(text_of(table, SLOTFEED_SAVE_FULL), EXAMPLE);
    slotfeed_table_destroy(table);
}

static void each_optimizers_state_is_where_paddle_has_it(void **state)
{
    static const struct {
        const char *line;
        float states[16];
    } cases[] = {
        [SLOTFEED_ADAGRAD] = { "5 1 2 0 0 6 11 0 3 21 7 8 9\n", { 11, 21 } },
        [SLOTFEED_ADAGRAD_V2] = { "5 1 2 0 0 6 11 0 3 21 7 8 9\n", { 11, 21 } },
        [SLOTFEED_ADAM] = { "5 1 2 0 0 6 11 12 13 14 0 3 21 22 23 24 25 26 27 28 7 8 9\n",
                            { 11, 12, 13, 14, 21, 22, 23, 24, 25, 26, 27, 28 } },
        [SLOTFEED_SHARED_ADAM] = { "5 1 2 0 0 6 11 12 13 14 0 3 21 22 23 24 7 8 9\n",
                                   { 11, 12, 13, 14, 21, 22, 23, 24 } },
    };
    for (enum slotfeed_optimizer optimizer = 0; optimizer < COUNT_OF(cases); optimizer++) {
        struct slotfeed_table *table = create(options_for(optimizer));
        call_succeeds(import(table, scratch_write("line", "%s", cases[optimizer].line)));
        check_holds(table, (struct slotfeed_table_rows){ (int64_t[]){ 5 }, 1, (int32_t[]){ 3 },
                                                         (float[VALUES]){ 0, 0, 6, 7, 8, 9 },
                                                         (float *)cases[optimizer].states,
                                                         (int32_t[]){ 0 }, (float[]){ 2 },
                                                         (int32_t[]){ 1 } });
        /* Its score is 0, and yet its vector is kept. */
        assert_string_equal(text_of(table, SLOTFEED_SAVE_FULL), cases[optimizer].line);
        slotfeed_table_destroy(table);
    }
}

static void an_export_loses_no_bit(void **state)
{
    const size_t counts[] = { 70000, 0, 3000, 2 };
    for (enum slotfeed_optimizer optimizer = 0; optimizer < COUNT_OF(counts); optimizer++) {
        describe_case("optimizer %d", optimizer);
        struct slotfeed_table *table = filled(options_for(optimizer), counts[optimizer], 1, FINITE);
        struct slotfeed_table *copy = create(options_for(optimizer));
        struct slotfeed_save_options options = in_mode(SLOTFEED_SAVE_FULL);
        options.shards = 1 + optimizer;
        options.compress = optimizer > 0;
        call_succeeds(import(copy, exported(table, options)));
        check_holds(copy, rows_of(table));
        slotfeed_table_destroy(copy);
        slotfeed_table_destroy(table);
    }
}

static void check_shard(const char *folder, unsigned shard, unsigned shards)
{
    gzFile file = gzopen(scratch_format("%s/part-000-%05u.gz", folder, shard), "r");
    char line[1024];
    unsigned count = 0;
    for (; gzgets(file, line, sizeof line); count++)
        assert_int_equal(strtoull(line, NULL, 10) % shards, shard);
    assert_true(count > 0 && !gzdirect(file));
    assert_int_equal(gzclose(file), Z_OK);
}

static void ranks_write_the_shards_that_paddle_expects(void **state)
{
    struct slotfeed_table_options options = options_for(SLOTFEED_ADAM);
    struct slotfeed_table *table = filled(options, 500, 2, FINITE), *copy = create(options);
    struct world *world = world_of(3, options);
    call_succeeds(all(world, IMPORT, exported(table, in_mode(SLOTFEED_SAVE_FULL))));
    check_divided(world, 500);
    for (uint32_t rank = 0; rank < 3; rank++) {
        world->ranks[rank].options.shards = 7;
        world->ranks[rank].options.compress = true;
    }
    const char *folder = scratch_path("joined");
    call_succeeds(all(world, EXPORT, folder));
    for (unsigned shard = 0; shard < 7; shard++)
        check_shard(folder, shard, 7);
    call_succeeds(import(copy, folder));
    check_holds(copy, rows_of(table));

    call_fails(all(world, EXPORT, folder), -EEXIST, "replaces nothing");
    call_fails(all(world, IMPORT, scratch_write("short", "1 0 0 0 0 0 0 0 0 0 0 3\n2 0\n")),
               -EBADMSG, "short:2: ");
    check_divided(world, 500);
    assert_int_equal(count_drafts(), 0);
    end_world(world);
    slotfeed_table_destroy(copy);
    slotfeed_table_destroy(table);
}

static void a_delta_keeps_its_scores_and_then_resets_them(void **state)
{
    struct slotfeed_table *table = create(options_for(SLOTFEED_ADAGRAD));
    call_succeeds(import(table, scratch_write("two", "1 0 1 9 9 0 0 0 3\n2 0 1 1 1 0 0 0 3\n")));
    assert_string_equal(text_of(table, SLOTFEED_SAVE_DELTA), "1 0 1 9 9 0 0 0 3\n");
    assert_string_equal(text_of(table, SLOTFEED_SAVE_DELTA), "");
    assert_string_equal(text_of(table, SLOTFEED_SAVE_BASE), "1 0 0 9 9 0 0 0 3\n");
    slotfeed_table_destroy(table);
}

static void files_as_people_save_them_read_alike(void **state)
{
    const char *clean =
        "7 0 0 0 0 0 0 -1 3\n"
        "18446744073709551615 65535 1 1000000 0 -1e-05 Infinity 1000000 3 1 2 3 4\n";
    const char *untidy = "\xef\xbb\xbf"
                         "7\t9 9 9 9 9 9 9 3\r\n"
                         "\r\n"
                         "0 0 0 0 0 0 0 -1 0\n"
                         " 7  0.0 0 0 0 0 0 -1.0 -1 \n"
                         "-1 1e+06 +1 1e+06 0 -1E-5 inf 1e+06 3 1 2 3 4.";
    struct buffer gzip = { 0 }, zstd = { 0 };
    append_gzip(&gzip, untidy, 30);
    append_gzip(&gzip, untidy + 30, strlen(untidy) - 30);
    append_zstd(&zstd, untidy, strlen(untidy));
    scratch_write_bytes("model/000/part-000-00000", "", 0);
    scratch_write_bytes("model/000/part-001-00001.gz", gzip.bytes, gzip.size);
    scratch_write("model/000/_SUCCESS", "yes");
    scratch_write("model/000/.part-000-00000.crc", "crc");
    const char *paths[] = { scratch_write("untidy", "%s", untidy), scratch_path("model"),
                            scratch_path("model/000/"),
                            scratch_write_bytes("packed", zstd.bytes, zstd.size) };
    struct slotfeed_table_options options = options_for(SLOTFEED_ADAGRAD);
    options.rules.has_padding = true;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct slotfeed_table *table = create(options);
        call_succeeds(import(table, paths[i]));
        assert_string_equal(text_of(table, SLOTFEED_SAVE_FULL), clean);
        slotfeed_table_destroy(table);
    }
    struct slotfeed_table *table = create(options);
    call_fails(import(table, scratch_write_bytes("cut.gz", gzip.bytes, gzip.size - 9)), -EBADMSG,
               "cut.gz is cut short");
    slotfeed_table_destroy(table);
}

static void a_bad_line_is_named_and_changes_nothing(void **state)
{
    static const char *const cases[][2] = {
        { "key show click", "\"key\" is not a key" },
        { "18446744073709551616 0 0 0 0 0 0 0 3", "is not a key" },
        { "1.84467E+19 0 0 0 0 0 0 0 3", "is not a key" },
        { "1,0,0,0,0,0,0,0,3", "separate the fields with spaces" },
        { "1 0 0 0 0", "it has 5 fields, and a row of adagrad has at least 9" },
        { "1 0 0 0 0 0 0 0 3 1 2",
          "it has 11 fields, and a row of adagrad with an mf_dim of 3 has 13" },
        { "1 0 0 0 0 0 0 0 3 1 2 3 4 5", "it has 14 fields" },
        { "1 0 0 0 0 0 0 0 3\r2 0 0 0 0 0 0 0 3\r", "CR alone" },
        { "1 0 0 0 0 0 0 0.5 3", "fields 8 and 9 should be the slot and mf_dim" },
        { "1 0 0 0 0 -nan 0 0 3", "field 6 is \"-nan\"" },
        { "1 0 0 0 0 0 0 0 3 1 2 3 0,5", "field 13 is \"0,5\"" },
        { "1 0 0 0 0 inf 0 0 3", "field 6 is \"inf\"" },
        { "1 0 0 0 0 0 0 0 -1 1 2 3 4", "it has 13 fields" },
        { "1 0 0 0 0 0 0 0 -2", "should be the slot and mf_dim" },
        { "1 -1 0 0 0 0 0 0 3", "not a count of unseen days" },
        { "1 0 0 0 0 0 0 2 4", "its mf_dim is 4, but the table gives slot 2 a width of 1" },
        { "1 0 0 0 0 0 0 9 6 0 1 2 3 4 5 6", "its mf_dim is 6" },
        { "1 0 0 0 0 0 0 0 0.9 0.999 7 3",
          "laid out for adam, but the table's optimizer is adagrad" },
    };
    for (size_t count = 0; count < 2; count++) {
        struct slotfeed_table *table = filled(options_for(SLOTFEED_ADAGRAD), count, 3, ANY_BITS);
        struct slotfeed_table_rows before = rows_of(table);
        scratch_write("bad/part-000-00000", "0 0 0 5 5 0 0 0 3\n");
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            scratch_write("bad/part-000-00001", "9 0 0 0 0 0 0 0 3\n\n%s\nworse\n", cases[i][0]);
            call_fails(import(table, scratch_path("bad")), -EBADMSG, cases[i][1]);
            check_contains(failure.message, "bad/part-000-00001:3: ");
            check_holds(table, before);
        }
        slotfeed_table_destroy(table);
    }
}

static void a_doubtful_path_is_refused(void **state)
{
    struct slotfeed_table *table = create(options_for(SLOTFEED_ADAGRAD));
    static const char *const cases[][3] = {
        { "000/part-000-00000", "001/part-000-00000", "several tables" },
        { "part-000-00000", "part-000-00002", "lacks shard 1" },
        { "part-000-00001", "part-000-00002", "lacks shard 0" },
        { "part-000-00000", "part-000-00000.bak", "stray copy" },
        { "rows.txt", "_SUCCESS", "no files named part-*" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(scratch_format("doubt-%zu/%s", i, cases[i][0]), "\n");
        scratch_write(scratch_format("doubt-%zu/%s", i, cases[i][1]), "\n");
        assert_true(import(table, scratch_path("doubt-%zu", i)) < 0);
        check_contains(failure.message, cases[i][2]);
    }
    call_fails(import(table, scratch_write_bytes("void", "", 0)), -EBADMSG, "void is empty");
    call_fails(import(table, saved(table, "binary")), -EINVAL, "load it instead");
    call_fails(import(table, scratch_write_bytes("wide", "\377\3764\0002\0 \0", 8)), -EBADMSG,
               "UTF-16");
    call_fails(import(table, scratch_write("long", "\n%*s", 5 << 20, "1")), -EBADMSG,
               "long:2: no row");
    slotfeed_table_destroy(table);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worked_example_passes_both_ways),
        cmocka_unit_test(each_optimizers_state_is_where_paddle_has_it),
        cmocka_unit_test(an_export_loses_no_bit),
        cmocka_unit_test(ranks_write_the_shards_that_paddle_expects),
        cmocka_unit_test(a_delta_keeps_its_scores_and_then_resets_them),
        cmocka_unit_test(files_as_people_save_them_read_alike),
        cmocka_unit_test(a_bad_line_is_named_and_changes_nothing),
        cmocka_unit_test(a_doubtful_path_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
