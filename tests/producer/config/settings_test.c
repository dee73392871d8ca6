/* Sections and keys: defaults, conversion and refusal. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/producer/config/loading.h"

#define BEFORE_SERVICE_KEYS BEFORE_OTHER_KEYS "[service]\n"
#define TWO_PIPELINES                                                                              \
    "[pipeline.Train]\nfiles = a\nslots = a:id\n[pipeline.eval]\nfiles = b\nslots = b:id\n"

static void absent_keys_take_their_defaults(void **state)
{
    const struct sf_config *config = load(BEFORE_OTHER_KEYS);
    assert_null(config->socket);
    assert_int_equal(config->device, SF_CHOOSE_AUTO);
    assert_int_equal(config->memory, 2ULL << 30);
    assert_true(config->use_io_uring);

    const struct sf_pipeline_config *pipeline = config->pipelines;
    assert_int_equal(pipeline->format, SF_FORMAT_DELIMITED);
    assert_int_equal(pipeline->separator, 0);
    assert_int_equal(pipeline->list_separator, 0);
    assert_int_equal(pipeline->header, SF_HEADER_AUTO);
    assert_int_equal(pipeline->batch_size, 1024);
    assert_false(pipeline->shuffle);
    assert_false(pipeline->drop_last);
    assert_int_equal(pipeline->seed, 0);
    assert_int_equal(pipeline->chunk_size, 65536);
    assert_int_equal(pipeline->shuffle_window, 1024);
    assert_int_equal(pipeline->split_from, 0);
    assert_int_equal(pipeline->split_to, SF_SPLIT_WHOLE);
    assert_false(pipeline->splits_at_random);
    assert_int_equal(pipeline->split_seed, 0);
}

static void default_threads_follow_the_affinity_mask(void **state)
{
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(load(BEFORE_OTHER_KEYS)->threads, 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(load(BEFORE_OTHER_KEYS)->threads, CPU_COUNT(&all) < 16 ? CPU_COUNT(&all) : 16);
}

static void service_keys_are_read(void **state)
{
    const struct sf_config *config = load(BEFORE_SERVICE_KEYS "socket = /run/a b.sock\n"
                                                              "device = CUDA\nthreads = 128\n"
                                                              "io = pread\n");
    assert_string_equal(config->socket, "/run/a b.sock");
    assert_int_equal(config->device, SF_CHOOSE_CUDA);
    assert_int_equal(config->threads, 128);
    assert_false(config->use_io_uring);
}

static void pipeline_keys_are_read(void **state)
{
    const struct sf_pipeline_config *pipeline =
        load_pipeline(BEFORE_OTHER_KEYS "kind = slots\nformat = multislot\nbatch_size = 16777216\n"
                                        "shuffle = yes\ndrop_last = yes\nchunk_size = 1\n"
                                        "seed = 18446744073709551615\nshuffle_window = 7\n");
    assert_int_equal(pipeline->format, SF_FORMAT_MULTISLOT);
    assert_int_equal(pipeline->batch_size, SF_MAX_BATCH_SIZE);
    assert_true(pipeline->shuffle);
    assert_true(pipeline->drop_last);
    assert_int_equal(pipeline->chunk_size, 1);
    assert_int_equal(pipeline->seed, UINT64_MAX);
    assert_int_equal(pipeline->shuffle_window, 7);
}

static void relative_paths_start_at_the_files_folder(void **state)
{
    scratch_write("conf/a.ini", BEFORE_SERVICE_KEYS "socket = feed.sock\n");
    assert_int_equal(chdir(scratch_folder()), 0);
    const struct sf_config *config = load_path("conf/a.ini");
    char *folder = realpath("conf", NULL);
    assert_string_equal(config->pipelines[0].folder, folder);
    assert_string_equal(config->socket, scratch_format("%s/feed.sock", folder));
    assert_string_equal(config->pipelines[0].origin, "conf/a.ini:2");
    free(folder);
}

static void a_split_converts_exactly(void **state)
{
    static const struct {
        const char *text;
        uint32_t from;
        uint32_t to;
    } splits[] = {
        { "0:1", 0, SF_SPLIT_WHOLE },
        { "0.57:0.58", 570000000, 580000000 },
        { ".9:1.0", 900000000, SF_SPLIT_WHOLE },
        { "0.000000001:0.999999999000", 1, 999999999 },
    };
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        const struct sf_pipeline_config *pipeline =
            load_pipeline(scratch_format(BEFORE_OTHER_KEYS "split = %s\n", splits[i].text));
        assert_int_equal(pipeline->split_from, splits[i].from);
        assert_int_equal(pipeline->split_to, splits[i].to);
    }
}

static void a_malformed_or_empty_split_is_refused(void **state)
{
    static const char *const malformed[] = {
        "0.9",   "0:",     ":1",    ".:1",    "0:90",   "0:1.1",          "-0.1:1",
        "0:90%", "0:1e-1", "0:0,9", "0:.5:1", "0 : .5", "0:0.1234567891", "0:4294967297",
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        check_refused(scratch_format(BEFORE_OTHER_KEYS "split = %s\n", malformed[i]), 4,
                      "expected FROM:TO, such as 0:0.9, with numbers from 0 to 1 of at most 9 ");
    check_refused(BEFORE_OTHER_KEYS "split = 0.5:0.50\n", 4, "FROM must be below TO");
    check_refused(BEFORE_OTHER_KEYS "split = 1:0\n", 4, "FROM must be below TO");
}

static void a_random_split_has_its_own_seed(void **state)
{
    const struct sf_pipeline_config *pipeline =
        load_pipeline(BEFORE_OTHER_KEYS "split_by = Random\nseed = 4\n");
    assert_true(pipeline->splits_at_random);
    assert_int_equal(pipeline->split_seed, 0);
    pipeline = load_pipeline(BEFORE_OTHER_KEYS "split_seed = 18446744073709551615\n");
    assert_int_equal(pipeline->split_seed, UINT64_MAX);
    assert_int_equal(pipeline->seed, 0);
    check_refused(BEFORE_OTHER_KEYS "split_by = user\n", 4, "expected order or random");
}

static void the_cache_is_a_folder_or_none(void **state)
{
    assert_string_equal(load(BEFORE_SERVICE_KEYS "cache = /var/a b\n")->cache, "/var/a b");
    assert_string_equal(load(BEFORE_SERVICE_KEYS "cache = ./none\n")->cache,
                        scratch_path("./none"));
    assert_null(load(BEFORE_SERVICE_KEYS "cache = None\n")->cache);
}

static void the_default_cache_follows_the_environment(void **state)
{
    scratch_folder(); /* whose first use sets these variables too */
    setenv("CACHE_DIRECTORY", "/var/cache/first:/var/cache/second", 1);
    setenv("XDG_CACHE_HOME", "/caches", 1);
    setenv("HOME", "/home/me", 1);
    assert_string_equal(load(BEFORE_OTHER_KEYS)->cache, "/var/cache/first");
    setenv("CACHE_DIRECTORY", "", 1);
    assert_string_equal(load(BEFORE_OTHER_KEYS)->cache, "/caches/slotfeed");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_string_equal(load(BEFORE_OTHER_KEYS)->cache, "/home/me/.cache/slotfeed");
    unsetenv("HOME");
    assert_null(load(BEFORE_OTHER_KEYS)->cache);
}

static void sizes_take_units(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {
        { "4194304", 4194304 },  { "4194304B", 4194304 },  { "4096KiB", 4194304 },
        { "512MiB", 536870912 }, { "1.5GiB", 1610612736 }, { "2GB", 2000000000 },
        { "4G", 4294967296 },    { "2 gib", 2147483648 },  { "0.25Ti", 274877906944 },
        { "4.35MB", 4350000 },
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *text = scratch_format(BEFORE_SERVICE_KEYS "memory = %s\n", sizes[i].text);
        assert_int_equal(load(text)->memory, sizes[i].bytes);
    }
}

static void a_malformed_size_is_refused(void **state)
{
    static const char *const sizes[] = { "lots",  "0",   "-1GiB",     "1,5GiB",   "1e9",
                                         "2GiBs", "GiB", "5000000.5", "2GiB 512", "16777217TiB" };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check_refused(scratch_format(BEFORE_SERVICE_KEYS "memory = %s\n", sizes[i]), 5,
                      "expected a size");
}

static void a_size_out_of_range_names_the_limit(void **state)
{
    check_refused(BEFORE_SERVICE_KEYS "memory = 4194303\n", 5, "at least 4MiB");
    check_refused(BEFORE_OTHER_KEYS "chunk_size = 65MiB\n", 4, "at most 64MiB");
}

static void a_leading_zero_is_not_octal(void **state)
{
    assert_int_equal(load_pipeline(BEFORE_OTHER_KEYS "batch_size = 010\n")->batch_size, 10);
    assert_int_equal(load_pipeline(BEFORE_OTHER_KEYS "batch_size = 08\n")->batch_size, 8);
}

static void a_number_is_never_cut_or_wrapped(void **state)
{
    static const char *const numbers[] = { "4k",   "1e6", "abc", "4294967297", "0",       "-1",
                                           "0x10", "1.5", "1 2", "8,192",      "16777217" };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        check_refused(scratch_format(BEFORE_OTHER_KEYS "batch_size = %s\n", numbers[i]), 4,
                      "from 1 to 16777216");
    check_refused(BEFORE_OTHER_KEYS "seed = 18446744073709551616\n", 4, "seed: found");
    check_refused(BEFORE_OTHER_KEYS "shuffle_window = 1048577\n", 4, "to 1048576");
    check_refused(BEFORE_SERVICE_KEYS "threads = 129\n", 5, "from 1 to 128");
}

static void flags_take_the_usual_words(void **state)
{
    static const char *const words[] = { "no", "Yes", "FALSE", "true", "off", "on", "0", "1" };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const struct sf_pipeline_config *pipeline = load_pipeline(
            scratch_format(BEFORE_OTHER_KEYS "shuffle = %s\nheader = %s\n", words[i], words[i]));
        assert_int_equal(pipeline->shuffle, i % 2);
        assert_int_equal(pipeline->header, i % 2 ? SF_HEADER_YES : SF_HEADER_NO);
    }
}

static void an_unknown_word_gets_the_choices(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "shuffle = tomato\n", 4, "\"tomato\", expected yes or no");
    check_refused(BEFORE_OTHER_KEYS "header = nonsense\n", 4, "yes or no, or auto");
    check_refused(BEFORE_OTHER_KEYS "format = xml\n", 4, "expected delimited");
    check_refused(BEFORE_OTHER_KEYS "kind = pictures\n", 4, "expected slots");
    check_refused(BEFORE_SERVICE_KEYS "device = tpu\n", 5, "expected auto, cpu or cuda");
}

static void a_separator_is_a_name_or_a_character(void **state)
{
    static const char *const spellings[] = { "auto",  "tab", "\\t",   "Comma", ",", "semicolon",
                                             "\";\"", "bar", "space", "\" \"", "=", "'\\'" };
    static const char characters[] = "\0\t\t,,;;|  =\\";
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const char *text = scratch_format(BEFORE_OTHER_KEYS "separator = %s\n", spellings[i]);
        assert_int_equal(load_pipeline(text)->separator, characters[i]);
    }
}

static void a_separator_that_values_hold_is_refused(void **state)
{
    static const char *const spellings[] = { "-", "+", ".", "e", "1", "'\"'", "::" };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check_refused(scratch_format(BEFORE_OTHER_KEYS "separator = %s\n", spellings[i]), 4,
                      "one punctuation character");
}

static void the_list_separator_is_explicit_and_distinct(void **state)
{
    assert_int_equal(load_pipeline(BEFORE_OTHER_KEYS "list_separator = ^\n")->list_separator, '^');
    check_refused(BEFORE_OTHER_KEYS "list_separator = auto\n", 4, "expected tab");
    check_refused(BEFORE_OTHER_KEYS "list_separator = ,\nseparator = comma\n", 4, "must differ");
}

static void multislot_refuses_the_keys_of_delimited(void **state)
{
    static const char *const lines[] = { "lists = a", "separator = tab", "list_separator = bar",
                                         "header = no" };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        check_refused(scratch_format(BEFORE_OTHER_KEYS "%s\nformat = multislot\n", lines[i]), 4,
                      "only to format = delimited");
}

static void an_unknown_key_gets_the_nearest(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "batchsize = 3\n", 4, "did you mean \"batch_size\"");
    check_refused(BEFORE_OTHER_KEYS "sep = tab\n", 4, "did you mean \"separator\"");
    check_refused(BEFORE_SLOTS "slot = a:id\n", 3, "did you mean \"slots\"");
}

static void a_key_like_no_other_gets_the_list(void **state)
{
    check_refused(BEFORE_SERVICE_KEYS "batch_size = 3\n", 5, "its keys are socket, device");
}

static void a_missing_key_blames_its_section(void **state)
{
    check_refused("\n" BEFORE_SLOTS, 2, "lacks the key \"slots\"");
    check_refused(BEFORE_FILES "slots = a:id\n", 1, "lacks the key \"files\"");
}

static void an_unknown_section_gets_the_nearest(void **state)
{
    check_refused("[servce]\n", 1, "did you mean [service]");
    check_refused("[pipelines.Clicks]\n", 1, "did you mean [pipeline.Clicks]");
    check_refused("[pipeline:a]\n", 1, "did you mean [pipeline.a]");
    check_refused("[pipeline]\n", 1, "did you mean [pipeline.NAME]");
    check_refused("[DEFAULT]\n", 1, "expected [service], [pipeline.NAME] or");
}

static void a_file_needs_a_pipeline(void **state)
{
    check_contains(refusal_of_path(scratch_write(INI_NAME, "[service]\n")), "has no pipeline");
    check_contains(refusal_of_path(scratch_write_bytes(INI_NAME, "", 0)), "has no pipeline");
}

static void pipelines_keep_their_order_and_letter_case(void **state)
{
    const struct sf_config *config = load(TWO_PIPELINES);
    assert_int_equal(config->pipeline_count, 2);
    assert_string_equal(config->pipelines[0].name, "Train");
    assert_string_equal(config->pipelines[1].patterns[0], "b");
}

static void a_pipeline_name_must_fit(void **state)
{
    check_refused(scratch_format("[pipeline.%0128d]\n", 0), 1, "the most is 127");
}

static void a_pipeline_is_found_in_any_letter_case(void **state)
{
    size_t index;
    struct sf_error err;
    assert_int_equal(sf_config_find_pipeline(load(TWO_PIPELINES), "EVAL", &index, &err), 0);
    assert_int_equal(index, 1);
}

static void the_only_pipeline_needs_no_name(void **state)
{
    size_t index;
    struct sf_error err;
    assert_int_equal(sf_config_find_pipeline(load(BEFORE_OTHER_KEYS), "", &index, &err), 0);
    assert_int_equal(index, 0);
}

static void a_failed_search_lists_the_pipelines(void **state)
{
    const struct sf_config *config = load(TWO_PIPELINES);
    size_t index;
    struct sf_error err;
    assert_int_equal(sf_config_find_pipeline(config, "test", &index, &err), -ENOENT);
    check_contains(err.message, "Train, eval");
    assert_int_equal(sf_config_find_pipeline(config, "", &index, &err), -EINVAL);
    check_contains(err.message, "Train, eval");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_keys_take_their_defaults),
        cmocka_unit_test(default_threads_follow_the_affinity_mask),
        cmocka_unit_test(service_keys_are_read),
        cmocka_unit_test(pipeline_keys_are_read),
        cmocka_unit_test(relative_paths_start_at_the_files_folder),
        cmocka_unit_test(a_split_converts_exactly),
        cmocka_unit_test(a_malformed_or_empty_split_is_refused),
        cmocka_unit_test(a_random_split_has_its_own_seed),
        cmocka_unit_test(the_cache_is_a_folder_or_none),
        cmocka_unit_test(the_default_cache_follows_the_environment),
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(a_malformed_size_is_refused),
        cmocka_unit_test(a_size_out_of_range_names_the_limit),
        cmocka_unit_test(a_leading_zero_is_not_octal),
        cmocka_unit_test(a_number_is_never_cut_or_wrapped),
        cmocka_unit_test(flags_take_the_usual_words),
        cmocka_unit_test(an_unknown_word_gets_the_choices),
        cmocka_unit_test(a_separator_is_a_name_or_a_character),
        cmocka_unit_test(a_separator_that_values_hold_is_refused),
        cmocka_unit_test(the_list_separator_is_explicit_and_distinct),
        cmocka_unit_test(multislot_refuses_the_keys_of_delimited),
        cmocka_unit_test(an_unknown_key_gets_the_nearest),
        cmocka_unit_test(a_key_like_no_other_gets_the_list),
        cmocka_unit_test(a_missing_key_blames_its_section),
        cmocka_unit_test(an_unknown_section_gets_the_nearest),
        cmocka_unit_test(a_file_needs_a_pipeline),
        cmocka_unit_test(pipelines_keep_their_order_and_letter_case),
        cmocka_unit_test(a_pipeline_name_must_fit),
        cmocka_unit_test(a_pipeline_is_found_in_any_letter_case),
        cmocka_unit_test(the_only_pipeline_needs_no_name),
        cmocka_unit_test(a_failed_search_lists_the_pipelines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
