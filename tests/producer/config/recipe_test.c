/* Settings that a trainer gives, alone or over an INI file. */
#include <unistd.h>

#include "producer/config/files.h"
#include "tests/producer/config/loading.h"

#define FILES_AND_SLOTS "files=data", "slots=a:id"

#define recipe_of(ini_path, ...)                                                                   \
    ((struct sf_recipe){ .path = (ini_path),                                                       \
                         .folder = scratch_folder(),                                               \
                         .settings = (const char *[]){ __VA_ARGS__ },                              \
                         .setting_count = COUNT_OF(((const char *[]){ __VA_ARGS__ })) })

static const struct sf_config *load_recipe(struct sf_recipe recipe, const char *pipeline)
{
    static struct sf_config config;
    struct sf_error err;
    sf_config_free(&config);
    check(sf_config_load_recipe(&recipe, pipeline, &config, &err) == 0, "%s", err.message);
    return &config;
}

static void check_recipe_refused(struct sf_recipe recipe, const char *pipeline, const char *start)
{
    struct sf_config config;
    struct sf_error err;
    check(sf_config_load_recipe(&recipe, pipeline, &config, &err) < 0, "accepted, not <%s>", start);
    check(strncmp(err.message, start, strlen(start)) == 0, "expected <%s> first in <%s>", start,
          err.message);
}

static const char *write_file(void)
{
    scratch_write("conf/slots.txt", "y:float b:id");
    return scratch_write("conf/feed.ini",
                         "[service]\nthreads = 3\nmemory = 1GiB\n"
                         "[pipeline.train]\nfiles = data\nslots = @slots.txt\nlabel = y\n"
                         "header = yes\nseed = 1\n"
                         "[pipeline.valid]\nextends = train\nbatch_size = 5\n"
                         "[pipeline.other]\nfiles = more\nslots = c:id\n");
}

static void settings_alone_make_a_service_and_a_pipeline(void **state)
{
    const struct sf_config *config = load_recipe(
        recipe_of(NULL, FILES_AND_SLOTS, "Shuffle=True", "split=0.100000000:1.000000000",
                  "memory=8MiB", "threads=7", "io=pread", "device=cpu", "cache=kept"),
        "");
    assert_int_equal(config->memory, 8 << 20);
    assert_int_equal(config->threads, 7);
    assert_false(config->use_io_uring);
    assert_int_equal(config->device, SF_CHOOSE_CPU);
    assert_string_equal(config->cache, scratch_path("kept"));
    assert_int_equal(config->pipeline_count, 1);
    assert_string_equal(config->pipelines->name, "default");
    assert_string_equal(config->pipelines->folder, scratch_folder());
    assert_true(config->pipelines->shuffle);
    assert_int_equal(config->pipelines->split_from, SF_SPLIT_WHOLE / 10);
    assert_int_equal(config->pipelines->batch_size, 1024);
    config = load_recipe(recipe_of(NULL, FILES_AND_SLOTS), "mine");
    assert_string_equal(config->pipelines->name, "mine");
}

static void settings_cover_only_the_named_pipeline(void **state)
{
    const struct sf_config *config =
        load_recipe(recipe_of(write_file(), "seed=2", "threads=4"), "TRAIN");
    assert_int_equal(config->threads, 4);
    assert_int_equal(config->memory, 1 << 30);
    assert_int_equal(config->pipelines[0].seed, 2);
    assert_int_equal(config->pipelines[1].seed, 1);

    config = load_recipe(recipe_of(write_file(), "seed=2"), "valid");
    assert_int_equal(config->pipelines[0].seed, 1);
    assert_int_equal(config->pipelines[1].seed, 2);
    assert_int_equal(config->pipelines[1].batch_size, 5);
    check_recipe_refused(recipe_of(write_file(), "seed=2"), "", "there are several pipelines");
    check_recipe_refused(recipe_of(write_file(), "seed=2"), "test", "no pipeline is called");
}

static void settings_may_complete_a_file_or_change_what_it_extends(void **state)
{
    const char *path = scratch_write(INI_NAME, "[pipeline.p]\nslots = a:id\n");
    assert_string_equal(load_recipe(recipe_of(path, "files=x"), "")->pipelines->patterns[0], "x");
    const struct sf_config *config = load_recipe(recipe_of(write_file(), "extends=other"), "valid");
    assert_string_equal(config->pipelines[1].patterns[0], "more");
    assert_int_equal(config->pipelines[1].batch_size, 5);
    assert_int_equal(config->pipelines[1].seed, 0);
}

static void settings_void_the_keys_of_a_file_as_a_child_does(void **state)
{
    const struct sf_pipeline_config *pipeline =
        load_recipe(recipe_of(write_file(), "format=multislot", "slots=b:id"), "train")->pipelines;
    assert_int_equal(pipeline->header, SF_HEADER_AUTO);
    assert_int_equal(pipeline->slots[0].role, SF_ROLE_FEATURE);
}

static void each_path_starts_where_it_was_written(void **state)
{
    scratch_write("slots.txt", "mine:id");
    const struct sf_pipeline_config *pipeline =
        load_recipe(recipe_of(write_file(), "files=data"), "train")->pipelines;
    assert_string_equal(pipeline->folder, scratch_folder());
    assert_string_equal(pipeline->slots[0].name, "y");

    struct sf_recipe recipe = recipe_of(write_file(), "slots=@slots.txt");
    recipe.folder = NULL;
    assert_int_equal(chdir(scratch_folder()), 0);
    pipeline = load_recipe(recipe, "train")->pipelines;
    assert_string_equal(pipeline->folder, scratch_path("conf"));
    assert_string_equal(pipeline->slots[0].name, "mine");
}

static void values_are_taken_as_they_are(void **state)
{
    const struct sf_config *config =
        load_recipe(recipe_of(NULL, "files=day=1/part#1 ;x", "slots=\n  a:id\r\n  b:id\n",
                              "separator=\t", "list_separator=;", "cache=/\"a\" ; b "),
                    "");
    assert_string_equal(config->cache, "/\"a\" ; b ");
    assert_int_equal(config->pipelines->pattern_count, 2);
    assert_string_equal(config->pipelines->patterns[0], "day=1/part#1");
    assert_string_equal(config->pipelines->patterns[1], ";x");
    assert_int_equal(config->pipelines->slot_count, 2);
    assert_int_equal(config->pipelines->separator, '\t');
    assert_int_equal(config->pipelines->list_separator, ';');
}

static void any_name_can_be_quoted(void **state)
{
    static const char *const names[][2] = {
        { "a b,c", "\"a b,c\"" }, { "@a", "\"@a\"" },
        { "1..3", "\"1..3\"" },   { "it's \"a\" b", "\"it's \"\"a\"\" b\"" },
        { "\"", "\"\"\"\"" },     { "a:b\\", "\"a:b\\\"" },
        { "it's", "'it''s'" },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = names[i][0], *quoted = names[i][1];
        const struct sf_pipeline_config *pipeline =
            load_recipe(recipe_of(NULL, scratch_format("files=%s x", quoted),
                                  scratch_format("slots=%s:id x:id", quoted),
                                  scratch_format("label=%s", quoted)),
                        "")
                ->pipelines;
        assert_int_equal(pipeline->pattern_count, 2);
        assert_string_equal(pipeline->patterns[0], name);
        assert_string_equal(pipeline->slots[0].name, name);
        assert_int_equal(pipeline->slots[0].role, SF_ROLE_LABEL);

        pipeline = load_pipeline(scratch_format(BEFORE_SLOTS "slots = x:id %s:id ; y\n", quoted));
        assert_int_equal(pipeline->slot_count, 2);
        assert_string_equal(pipeline->slots[1].name, name);
    }
}

static void a_message_names_the_setting(void **state)
{
    static const char *const faults[][2] = {
        { "batch_size=0", "settings: batch_size: found \"0\"" },
        { "memory=1", "settings: memory: found \"1\"" },
        { "batchsize=1", "settings: unknown key \"batchsize\"; did you mean \"batch_size\"?" },
        { "thread=1", "settings: unknown key \"thread\"; did you mean \"threads\"?" },
        { "shuffle", "settings: found \"shuffle\", expected key=value" },
        { "seed=", "settings: seed has no value; give it one or leave it out" },
        { "FILES=b", "settings: key \"FILES\" is given twice" },
        { "extends=a", "settings: extends: no pipeline is called \"a\"" },
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        check_recipe_refused(recipe_of(NULL, FILES_AND_SLOTS, faults[i][0]), "", faults[i][1]);
        check_recipe_refused(recipe_of(write_file(), FILES_AND_SLOTS, faults[i][0]), "valid",
                             faults[i][1]);
    }
    check_recipe_refused(recipe_of(NULL, "files=a"), "", "settings: \"slots\" is missing");
    check_recipe_refused((struct sf_recipe){ 0 }, "", "settings: \"files\" is missing");

    const char *path = scratch_write(INI_NAME, BEFORE_OTHER_KEYS "seed = x\n");
    check_recipe_refused(recipe_of(path, "shuffle=yes"), "", scratch_format("%s:4: seed: ", path));
}

static void a_missing_file_is_blamed_on_the_setting(void **state)
{
    struct sf_file_list files;
    struct sf_error err;
    const struct sf_config *config = load_recipe(recipe_of(write_file(), "files=gone*"), "train");
    assert_int_equal(sf_file_list_expand(config->pipelines, &files, &err), -ENOENT);
    assert_string_equal(
        err.message, scratch_format("settings: files: %s matches no file", scratch_path("gone*")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_alone_make_a_service_and_a_pipeline),
        cmocka_unit_test(settings_cover_only_the_named_pipeline),
        cmocka_unit_test(settings_may_complete_a_file_or_change_what_it_extends),
        cmocka_unit_test(settings_void_the_keys_of_a_file_as_a_child_does),
        cmocka_unit_test(each_path_starts_where_it_was_written),
        cmocka_unit_test(values_are_taken_as_they_are),
        cmocka_unit_test(any_name_can_be_quoted),
        cmocka_unit_test(a_message_names_the_setting),
        cmocka_unit_test(a_missing_file_is_blamed_on_the_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
