/* Slot lists, and the lists that name slots. */
#include "tests/producer/config/loading.h"

/* `rest` is the value of `slots`, which is on line 3, and any further lines. */
static const char *with_slots(const char *rest)
{
    return scratch_format(BEFORE_SLOTS "slots = %s\n", rest);
}

/* The names joined by /, each marked (L) if a label, (E) if extra and (*) if a text list. */
static void check_slots(const char *rest, const char *expected)
{
    static const char *const roles[] = {
        [SF_ROLE_FEATURE] = "", [SF_ROLE_LABEL] = "(L)", [SF_ROLE_EXTRA] = "(E)"
    };
    const struct sf_pipeline_config *pipeline = load_pipeline(with_slots(rest));
    const char *found = "";
    for (uint32_t i = 0; i < pipeline->slot_count; i++) {
        const struct sf_slot_config *slot = &pipeline->slots[i];
        found = scratch_format("%s%s%s%s%s", found, i ? "/" : "", slot->name, roles[slot->role],
                               slot->is_text_list ? "(*)" : "");
    }
    assert_string_equal(found, expected);
}

static void every_type_is_read(void **state)
{
    static const enum sf_slot_type types[] = { SF_SLOT_ID,    SF_SLOT_HEX,    SF_SLOT_TEXT,
                                               SF_SLOT_FLOAT, SF_SLOT_FLOAT,  SF_SLOT_INT,
                                               SF_SLOT_INT,   SF_SLOT_FLOATS, SF_SLOT_SKIP };
    static const uint32_t widths[] = { 1, 1, 1, 1, 13, 1, 2, 1, 1 };
    const struct sf_pipeline_config *pipeline = load_pipeline(
        with_slots("a:id b:hex c:text d:float e:float[13] f:int g:int[2] h:floats i:skip"));
    assert_int_equal(pipeline->slot_count, COUNT_OF(types));
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        assert_int_equal(pipeline->slots[i].type, types[i]);
        assert_int_equal(pipeline->slots[i].width, widths[i]);
    }
}

static void a_slot_needs_a_name_and_a_type(void **state)
{
    check_refused(with_slots("a:id b"), 3, "found \"b\", expected name:type");
    check_refused(with_slots("a: id"), 3, "expected name:type");
    check_refused(with_slots(":id"), 3, "expected name:type");
    check_refused(with_slots("a:double"), 3, "\"a:double\": found \"double\", expected id, hex");
}

static void a_bad_width_is_refused(void **state)
{
    check_refused(with_slots("a:float[0]"), 3, "from 1 to");
    check_refused(with_slots("a:int[]"), 3, "from 1 to");
    check_refused(with_slots("a:float[3"), 3, "float[n] or int[n]");
    check_refused(with_slots("a:float[3]x"), 3, "float[n] or int[n]");
    check_refused(with_slots("a:id[3]"), 3, "float[n] or int[n]");
}

static void blanks_and_commas_separate_items(void **state)
{
    check_slots("a:id,b:id , c:id\td:id,", "a/b/c/d");
}

static void a_range_counts_through_its_number(void **state)
{
    check_slots("I9..I11:float 0..2:id x5..x5:id", "I9/I10/I11/0/1/2/x5");
    check_slots("C1..2:hex v2_1_len..v2_2_len:int", "C1/C2/v2_1_len/v2_2_len");
}

static void a_range_keeps_its_padding(void **state)
{
    check_slots("f08..f10:id g000..g001:id", "f08/f09/f10/g000/g001");
}

static void a_malformed_range_is_refused(void **state)
{
    static const char *const ranges[] = { "I3..I1",  "I1..C3", "a..z",   "1..",     "..3",
                                          "f1..f03", "1...3",  "1a..3b", "f01..f3", "1..2..3" };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        check_refused(with_slots(scratch_format("%s:id", ranges[i])), 3, "is not a range");
}

static void quotes_make_any_text_a_name(void **state)
{
    check_slots("a:id \"user id\":hex '1..3':id \"@x, y\":id", "a/user id/1..3/@x, y");
    check_slots("'\"user id\":hex \"no#\":id'", "user id/no#");
}

static void the_type_follows_the_last_colon(void **state)
{
    check_slots("ad:id:hex", "ad:id");
}

static void names_are_unique_in_any_letter_case(void **state)
{
    check_refused(with_slots("C1..C3:id c2:hex"), 3, "declared twice");
    check_refused(with_slots("x:skip x:skip x:id"), 3, "declared twice");
}

static void skipped_slots_may_share_a_name(void **state)
{
    check_slots("_:skip a:id _:skip", "_/a/_");
}

static void some_slot_must_be_read(void **state)
{
    check_refused(with_slots("a:skip"), 3, "at least one slot");
    check_refused(with_slots(","), 3, "at least one slot");
}

static void a_name_must_fit(void **state)
{
    load(with_slots(scratch_format("%0127d:id", 0)));
    check_refused(with_slots(scratch_format("%0128d:id", 0)), 3, "the most is 127");
    check_refused(with_slots("a\x1b:id"), 3, "control character");
}

static void the_most_slots_can_be_declared_and_named(void **state)
{
    const struct sf_pipeline_config *pipeline =
        load_pipeline(with_slots("1..65536:id\nextra = 1..65536"));
    assert_int_equal(pipeline->slot_count, SF_MAX_SLOTS);
    assert_int_equal(pipeline->slots[SF_MAX_SLOTS - 1].role, SF_ROLE_EXTRA);
}

static void too_many_slots_are_refused(void **state)
{
    check_refused(with_slots("1..65536:id a:id"), 3, "limit of 65536 slots");
    check_refused(with_slots("0..999999999999:id"), 3, "limit of 65536 slots");
}

static void too_many_dense_values_are_refused(void **state)
{
    load(with_slots("a:float[1048575] b:int c:floats"));
    check_refused(with_slots("a:float[1048576] b:int"), 3, "limit of 1048576");
    check_refused(with_slots("a:float[4294967297]"), 3, "to 1048576");
}

static void a_list_comes_from_a_file(void **state)
{
    scratch_write("my slots.txt",
                  "\xef\xbb\xbf# it's a list\r\nb:id ; one\r\n\r\nc1..c2:id, d#:id");
    check_slots("a:id @\"my slots.txt\" e:id", "a/b/c1/c2/d#/e");
}

static void a_fault_in_a_list_file_gives_both_places(void **state)
{
    scratch_write("slots.txt", "a:id\nb\n");
    check_refused(with_slots("@slots.txt"), 3, "slots.txt:2: found \"b\"");
    scratch_write("slots.txt", "@slots.txt\n");
    check_refused(with_slots("@slots.txt"), 3, "slots.txt:1: a list file cannot name another");
    scratch_write("slots.txt", "\"a:id\n");
    check_refused(with_slots("@slots.txt"), 3, "never closed");
}

static void a_missing_list_file_is_named(void **state)
{
    check_refused(with_slots("@absent.txt"), 3, "absent.txt: No such file");
    check_refused(with_slots("@ slots.txt"), 3, "the name of a file");
}

static void the_default_label_is_the_first_usual_name(void **state)
{
    check_slots("clk:id Click:id LABEL:float", "clk/Click/LABEL(L)");
    check_slots("clk:id Click:id", "clk/Click(L)");
    check_slots("a:id", "a");
}

static void the_default_label_is_neither_skipped_nor_extra(void **state)
{
    check_slots("label:skip click:id clk:id\nextra = click", "label/click(E)/clk(L)");
}

static void none_turns_the_label_off(void **state)
{
    check_slots("label:float\nlabel = None", "label");
    check_slots("label:float none:int\nlabel = none", "label/none(L)");
}

static void name_lists_take_ranges_in_any_letter_case(void **state)
{
    check_slots("label:float y1..y2:float t1..t3:text\nlabel = Y1..Y2\nextra = t3\nlists = t2..t3",
                "label/y1(L)/y2(L)/t1/t2(*)/t3(E)(*)");
}

static void extra_and_lists_may_be_empty(void **state)
{
    check_slots("a:text\nextra =\nlists = ; none yet", "a");
}

static void a_quoted_value_is_one_slot_or_a_list(void **state)
{
    check_slots("a:id b:id \"is click\":int\nlabel = \"is click\"\nextra = \"a b\"",
                "a(E)/b(E)/is click(L)");
}

static void an_unknown_slot_gets_the_nearest(void **state)
{
    check_refused(with_slots("clicked:int\nlabel = clikced"), 4, "did you mean \"clicked\"");
    check_refused(with_slots("a:int\nextra = weight"), 4, "declare it in slots");
}

static void a_skipped_slot_cannot_be_named(void **state)
{
    check_refused(with_slots("a:id y:skip\nlabel = y"), 4, "is skipped");
}

static void a_slot_is_listed_once(void **state)
{
    check_refused(with_slots("y:int\nlabel = y\nextra = y"), 5, "in label already");
    check_refused(with_slots("t:text\nlists = t T"), 4, "in lists already");
}

static void only_text_slots_go_in_lists(void **state)
{
    check_refused(with_slots("a:id\nlists = a"), 4, "is not text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_read),
        cmocka_unit_test(a_slot_needs_a_name_and_a_type),
        cmocka_unit_test(a_bad_width_is_refused),
        cmocka_unit_test(blanks_and_commas_separate_items),
        cmocka_unit_test(a_range_counts_through_its_number),
        cmocka_unit_test(a_range_keeps_its_padding),
        cmocka_unit_test(a_malformed_range_is_refused),
        cmocka_unit_test(quotes_make_any_text_a_name),
        cmocka_unit_test(the_type_follows_the_last_colon),
        cmocka_unit_test(names_are_unique_in_any_letter_case),
        cmocka_unit_test(skipped_slots_may_share_a_name),
        cmocka_unit_test(some_slot_must_be_read),
        cmocka_unit_test(a_name_must_fit),
        cmocka_unit_test(the_most_slots_can_be_declared_and_named),
        cmocka_unit_test(too_many_slots_are_refused),
        cmocka_unit_test(too_many_dense_values_are_refused),
        cmocka_unit_test(a_list_comes_from_a_file),
        cmocka_unit_test(a_fault_in_a_list_file_gives_both_places),
        cmocka_unit_test(a_missing_list_file_is_named),
        cmocka_unit_test(the_default_label_is_the_first_usual_name),
        cmocka_unit_test(the_default_label_is_neither_skipped_nor_extra),
        cmocka_unit_test(none_turns_the_label_off),
        cmocka_unit_test(name_lists_take_ranges_in_any_letter_case),
        cmocka_unit_test(extra_and_lists_may_be_empty),
        cmocka_unit_test(a_quoted_value_is_one_slot_or_a_list),
        cmocka_unit_test(an_unknown_slot_gets_the_nearest),
        cmocka_unit_test(a_skipped_slot_cannot_be_named),
        cmocka_unit_test(a_slot_is_listed_once),
        cmocka_unit_test(only_text_slots_go_in_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
