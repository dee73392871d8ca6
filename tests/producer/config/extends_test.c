/* Pipelines that take their keys from others. */
#include "tests/producer/config/loading.h"
#include "tests/support/buffer.h"

/* Six lines; the keys of "child" start on line 9. */
#define PARENT                                                                                     \
    "[pipeline.parent]\nfiles = a b\nslots = y:float w:float tags:text click:int\nlabel = y\n"     \
    "extra = w\nlists = tags\n"
#define BEFORE_CHILD_KEYS PARENT "[pipeline.child]\nextends = parent\n"

static const struct sf_pipeline_config *load_child(const char *keys)
{
    return &load(scratch_format(BEFORE_CHILD_KEYS "%s", keys))->pipelines[1];
}

/* A letter for each slot: label, extra, text list, or a dash. */
static void check_roles(const struct sf_pipeline_config *pipeline, const char *expected)
{
    struct buffer found = { 0 };
    for (const struct sf_slot_config *slot = pipeline->slots;
         slot < pipeline->slots + pipeline->slot_count; slot++)
        buffer_add_char(&found, slot->is_text_list ? 'T' : "-LE"[slot->role]);
    assert_string_equal(found.bytes, expected);
}

static void the_nearest_key_wins_whatever_the_order_in_the_file(void **state)
{
    const struct sf_config *config =
        load("[pipeline.c]\nSeed = 3\nextends = B\n"
             "[pipeline.a]\nfiles = x y\nslots = a:id\nseed = 1\nbatch_size = 10\nshuffle = yes\n"
             "[pipeline.b]\nextends = a\nseed = 2\nbatch_size = 20\nfiles = z\n");
    const struct sf_pipeline_config *c = &config->pipelines[0], *a = &config->pipelines[1];
    assert_string_equal(c->name, "c");
    assert_int_equal(c->seed, 3);
    assert_int_equal(c->batch_size, 20);
    assert_true(c->shuffle);
    assert_int_equal(c->pattern_count, 1);
    assert_string_equal(c->patterns[0], "z");
    assert_string_equal(c->origin, scratch_path(INI_NAME ":14"));
    assert_int_equal(a->seed, 1);
    assert_int_equal(a->pattern_count, 2);
}

static void an_unknown_parent_gets_the_nearest(void **state)
{
    check_refused(PARENT "[pipeline.child]\nseed = 1\nextends = parnet\n", 9,
                  "extends: no pipeline is called \"parnet\"; did you mean \"parent\"?");
    check_refused("[service]\n[pipeline.p]\nextends = service\n", 3, "no pipeline is called");
    check_refused(PARENT "extends =\n", 7, "no pipeline is called \"\"");
}

static void a_circle_is_spelled_out(void **state)
{
    check_refused(PARENT "extends = Parent\n", 7, "cannot extend itself: parent extends parent");
    check_refused("[pipeline.outside]\nextends = a\n[pipeline.a]\nextends = b\n"
                  "[pipeline.b]\nextends = a\n",
                  6, "cannot extend itself: a extends b extends a");
}

static void a_chain_has_a_limit(void **state)
{
    struct buffer text = { 0 };
    buffer_add_text(&text, "[pipeline.0]\nfiles = a\nslots = a:id\nseed = 9\n");
    for (int i = 1; i <= 64; i++)
        buffer_printf(&text, "[pipeline.%d]\nextends = %d\n", i, i - 1);
    assert_int_equal(load(text.bytes)->pipelines[64].seed, 9);
    buffer_add_text(&text, "[pipeline.65]\nextends = 64\n");
    check_refused(text.bytes, 6, "inherits from at most 64 others");
}

static void an_inherited_key_is_blamed_at_its_own_line(void **state)
{
    check_refused("[pipeline.child]\nextends = p\n" BEFORE_OTHER_KEYS "seed = x\n", 6, "seed: ");
    check_refused("[pipeline.child]\nextends = p\n" BEFORE_OTHER_KEYS "sed = 1\n", 6,
                  "unknown key \"sed\" in [pipeline.p]");
    check_refused(BEFORE_OTHER_KEYS "list_separator = comma\n"
                                    "[pipeline.child]\nextends = p\nseparator = comma\n",
                  4, "must differ from separator (as inherited by [pipeline.child])");
}

static void another_format_drops_the_inherited_keys_that_it_has_no_use_for(void **state)
{
    const struct sf_config *config = load(PARENT "separator = comma\nheader = yes\n"
                                                 "[pipeline.child]\nextends = parent\n"
                                                 "format = multislot\n");
    assert_int_equal(config->pipelines[1].separator, 0);
    assert_int_equal(config->pipelines[1].header, SF_HEADER_AUTO);
    check_roles(&config->pipelines[1], "LE--");
    check_refused(BEFORE_OTHER_KEYS "format = multislot\n"
                                    "[pipeline.child]\nextends = p\nheader = yes\n",
                  7, "header applies only to format = delimited");
}

static void other_slots_keep_the_inherited_roles_that_still_apply(void **state)
{
    check_roles(load_child(""), "LET-");
    check_roles(load_child("slots = tags:text new:id y:float click:int\n"), "T-L-");
    check_roles(load_child("slots = y:skip w:float tags:id\n"), "-E-");
    check_refused(BEFORE_CHILD_KEYS "slots = a:id\nlabel = y\n", 10, "no slot is called \"y\"");
}

static void the_default_label_returns_when_the_inherited_one_is_gone(void **state)
{
    check_roles(load_child("slots = w:float click:int\n"), "EL");
    const struct sf_config *config =
        load(BEFORE_OTHER_KEYS "label = none\n[pipeline.child]\nextends = p\nslots = click:int\n");
    check_roles(&config->pipelines[1], "-");
}

static void a_slot_takes_the_role_that_the_child_gives_it(void **state)
{
    check_roles(load_child("label = w\n"), "-LT-");
    check_roles(load_child("label = none\nextra =\nlists =\n"), "----");
    check_roles(load_child("extra = y\n"), "E-TL");
    check_refused(BEFORE_CHILD_KEYS "label = w\nextra = w\n", 10, "is in label already");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_key_wins_whatever_the_order_in_the_file),
        cmocka_unit_test(an_unknown_parent_gets_the_nearest),
        cmocka_unit_test(a_circle_is_spelled_out),
        cmocka_unit_test(a_chain_has_a_limit),
        cmocka_unit_test(an_inherited_key_is_blamed_at_its_own_line),
        cmocka_unit_test(another_format_drops_the_inherited_keys_that_it_has_no_use_for),
        cmocka_unit_test(other_slots_keep_the_inherited_roles_that_still_apply),
        cmocka_unit_test(the_default_label_returns_when_the_inherited_one_is_gone),
        cmocka_unit_test(a_slot_takes_the_role_that_the_child_gives_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
