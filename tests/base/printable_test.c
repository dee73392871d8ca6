/* What becomes of bytes that a terminal, a log or a JSON parser would not take for text. */
#include <string.h>

#include "base/printable.h"
#include "tests/support/testing.h"

static void only_printable_characters_pass(void **state)
{
    static const char *const cases[][2] = {
        { "a \"b\" \\ \xc3\xa9 \xe4\xb8\xad \xf0\x9f\x98\x80", NULL },
        { "a\tb\r\n\x1b[2J\x7f", "a\\tb\\x0d\\x0a\\x1b[2J\\x7f" },
        { "\xc2\x9b \x9b", "\\xc2\\x9b \\x9b" },                            /* 8-bit escapes */
        { "\xe2\x80\xa8 \xe2\x81\xa9", "\\xe2\\x80\\xa8 \\xe2\\x81\\xa9" }, /* a line's end; bidi */
        { "\xc0\x8a \xe0\x81\x81", "\\xc0\\x8a \\xe0\\x81\\x81" },          /* overlong */
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },                              /* a surrogate */
        { "\xf4\x90\x80\x80 \xff", "\\xf4\\x90\\x80\\x80 \\xff" },          /* past Unicode */
        { "\xe4\xb8", "\\xe4\\xb8" },                                       /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char shown[128];
        assert_string_equal(sf_printable(shown, sizeof shown, cases[i][0]),
                            cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void a_long_text_is_cut_between_characters(void **state)
{
    char shown[9];
    assert_string_equal(sf_printable(shown, sizeof shown, "\x01\x02\x03"), "\\x01\\x02");
    assert_string_equal(sf_printable(shown, 8, "\xe4\xb8\xad\xe4\xb8\xad\xe4\xb8\xad"),
                        "\xe4\xb8\xad\xe4\xb8\xad");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_printable_characters_pass),
        cmocka_unit_test(a_long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
