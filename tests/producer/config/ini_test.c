/* The file's syntax: the ways people save it, and every way that iniparser loses text. */
#include <unistd.h>

#include "tests/producer/config/loading.h"

static void check_reads_like_clean(const char *text)
{
    const struct sf_pipeline_config *pipeline = load_pipeline(text);
    assert_string_equal(pipeline->name, "p");
    assert_int_equal(pipeline->pattern_count, 1);
    assert_string_equal(pipeline->patterns[0], "data");
    assert_int_equal(pipeline->slot_count, 2);
    assert_string_equal(pipeline->slots[1].name, "b");
    assert_int_equal(pipeline->slots[1].type, SF_SLOT_HEX);
}

static void a_byte_order_mark_is_ignored(void **state)
{
    check_reads_like_clean("\xef\xbb\xbf" BEFORE_SLOTS "slots = a:id b:hex\n");
}

static void any_line_end_is_accepted(void **state)
{
    check_reads_like_clean("[pipeline.p]\r\nfiles = data\r\nslots = a:id \\\r\n b:hex\r\n");
    check_reads_like_clean("[pipeline.p]\rfiles = data\rslots = a:id b:hex\r");
    check_reads_like_clean(BEFORE_SLOTS "slots = a:id b:hex");
}

static void blanks_and_indents_are_ignored(void **state)
{
    check_reads_like_clean("\n  [ pipeline.p ] \n\tfiles=data \t\n\n    slots\t=  a:id\tb:hex\n");
}

static void a_no_break_space_is_a_blank(void **state)
{
    check_reads_like_clean(BEFORE_FILES "files\u00a0=\u00a0data\nslots = a:id\u00a0b:hex\n");
}

static void keys_and_words_take_any_letter_case(void **state)
{
    check_reads_like_clean("[PIPELINE.p]\nFiles = data\nSLOTS = a:ID b:Hex\nFormat = Delimited\n");
}

static void comments_may_follow_anything(void **state)
{
    check_reads_like_clean("# top\n[pipeline.p] ; it's [a] note\n  ; x = 1\nfiles = data # \"b\n"
                           "slots = \"a:id b:hex\"\t; c:id\n");
}

static void a_backslash_in_a_comment_continues_nothing(void **state)
{
    check_reads_like_clean(BEFORE_FILES "; C:\\\nfiles = data ; D:\\\nslots = a:id b:hex\n");
}

static void a_backslash_continues_a_value_past_comments(void **state)
{
    check_reads_like_clean(BEFORE_FILES "slots = \\\n a:id\\ ; first\n ; c:id \\\nb:hex \\\n\n"
                                        "files = data \\");
}

static void a_long_line_is_read_whole(void **state)
{
    const char *slots = "";
    for (int hundred = 0; hundred < 50; hundred++) {
        const char *part = "";
        for (int i = 0; i < 100; i++)
            part = scratch_format("%s s%d:id", part, hundred * 100 + i);
        slots = scratch_format("%s%s", slots, part);
    }
    const struct sf_pipeline_config *pipeline =
        load_pipeline(scratch_format(BEFORE_SLOTS "slots =%s ; many\nseed = 3\n", slots));
    assert_int_equal(pipeline->slot_count, 5000);
    assert_string_equal(pipeline->slots[4999].name, "s4999");
    assert_int_equal(pipeline->seed, 3);
}

static void values_around_iniparsers_line_limit_are_whole(void **state)
{
    for (int length = 990; length < 1040; length++) {
        const char *text = scratch_format(BEFORE_FILES "files = %0*d\nslots = a:id", length, 7);
        assert_int_equal(strlen(load_pipeline(text)->patterns[0]), length);
    }
}

static void quotes_protect_comment_characters(void **state)
{
    const char *text = BEFORE_FILES "files = \"a;b #1\" ; note\nslots = a:id\n";
    assert_string_equal(load_pipeline(text)->patterns[0], "a;b #1");
}

static void backslashes_within_quotes_are_kept(void **state)
{
    const char *text = BEFORE_FILES "files = \"a\\\\b\\\"\nslots = a:id\n";
    assert_string_equal(load_pipeline(text)->patterns[0], "a\\\\b\\");
}

static void an_apostrophe_within_a_word_is_no_quote(void **state)
{
    const char *text = BEFORE_FILES "files = bob's.tsv ; it's his\nslots = a:id\n";
    assert_string_equal(load_pipeline(text)->patterns[0], "bob's.tsv");
}

static void a_value_cut_at_a_comment_character_is_refused(void **state)
{
    check_refused(BEFORE_FILES "files = a;b\n", 2, "cut short to \"a\"");
    check_refused(BEFORE_FILES "files = /d/part#1\n", 2, "as in \"/d/part#1\"");
    check_refused(BEFORE_FILES "files = a\\;b\n", 2, "cut short");
    check_refused(BEFORE_FILES "files = a \"b ;c\"\n", 2, "as in 'a \"b ;c\"'");
}

static void a_value_cut_at_a_closing_quote_is_refused(void **state)
{
    check_refused(BEFORE_FILES "files = \"x\",\"y\"\n", 2, "as in '\"x\",\"y\"'");
    check_refused(BEFORE_FILES "files = 'x' y\n", 2, "cut short to \"x\"");
}

static void an_unclosed_quote_is_refused(void **state)
{
    check_refused(BEFORE_FILES "files = \"a b\nslots = a:id\"\n", 2, "never closed");
}

static void a_value_that_is_all_comment_is_refused(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "separator = ;\n", 4, "in quotes if it starts with ;");
    check_refused(BEFORE_OTHER_KEYS "seed =\n", 4, "seed has no value");
}

static void a_repeated_key_gives_both_lines(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "FILES = b\n", 4, "\"FILES\" is repeated from line 2");
}

static void a_repeated_section_gives_both_lines(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "[pipeline.P]\n", 4, "repeated from line 1");
}

static void a_line_of_no_known_form_is_refused(void **state)
{
    check_refused(BEFORE_OTHER_KEYS "  b:id ; n = 2\n", 4, "end the line before with \\");
    check_refused(BEFORE_OTHER_KEYS "= 3\n", 4, "key = value");
    check_refused("[pipeline.p\n", 1, "closing ]");
    check_refused("[pipeline.p] files = a\n", 1, "its own line");
}

static void a_key_above_every_section_is_refused(void **state)
{
    check_refused("\nfiles = a\n", 2, "in no section");
}

static void line_numbers_count_comments_and_continuations(void **state)
{
    check_refused("; a\r\n\r\n[pipeline.p]\r\nfiles = a \\\r\n b\r\nslots = a:id\r\nseed = x\r\n",
                  7, "seed");
}

static void utf16_is_named_as_the_cause(void **state)
{
    static const char marked[] = "\xff\xfe[\0p\0]\0";
    static const char unmarked[] = "\0[\0p\0]";
    check_contains(refusal_of_path(scratch_write_bytes(INI_NAME, marked, 8)), "UTF-16");
    check_contains(refusal_of_path(scratch_write_bytes(INI_NAME, unmarked, 6)), "UTF-16");
}

static void a_huge_file_is_refused(void **state)
{
    const char *path = scratch_write("huge.ini", "\n");
    assert_int_equal(truncate(path, 1LL << 32), 0);
    check_contains(refusal_of_path(path), "too large");
}

static void an_unreadable_path_is_named(void **state)
{
    check_contains(refusal_of_path(scratch_path("absent.ini")), "absent.ini: No such file");
    check_contains(refusal_of_path(scratch_folder()), "Is a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_byte_order_mark_is_ignored),
        cmocka_unit_test(any_line_end_is_accepted),
        cmocka_unit_test(blanks_and_indents_are_ignored),
        cmocka_unit_test(a_no_break_space_is_a_blank),
        cmocka_unit_test(keys_and_words_take_any_letter_case),
        cmocka_unit_test(comments_may_follow_anything),
        cmocka_unit_test(a_backslash_in_a_comment_continues_nothing),
        cmocka_unit_test(a_backslash_continues_a_value_past_comments),
        cmocka_unit_test(a_long_line_is_read_whole),
        cmocka_unit_test(values_around_iniparsers_line_limit_are_whole),
        cmocka_unit_test(quotes_protect_comment_characters),
        cmocka_unit_test(backslashes_within_quotes_are_kept),
        cmocka_unit_test(an_apostrophe_within_a_word_is_no_quote),
        cmocka_unit_test(a_value_cut_at_a_comment_character_is_refused),
        cmocka_unit_test(a_value_cut_at_a_closing_quote_is_refused),
        cmocka_unit_test(an_unclosed_quote_is_refused),
        cmocka_unit_test(a_value_that_is_all_comment_is_refused),
        cmocka_unit_test(a_repeated_key_gives_both_lines),
        cmocka_unit_test(a_repeated_section_gives_both_lines),
        cmocka_unit_test(a_line_of_no_known_form_is_refused),
        cmocka_unit_test(a_key_above_every_section_is_refused),
        cmocka_unit_test(line_numbers_count_comments_and_continuations),
        cmocka_unit_test(utf16_is_named_as_the_cause),
        cmocka_unit_test(a_huge_file_is_refused),
        cmocka_unit_test(an_unreadable_path_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
