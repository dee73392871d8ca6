/* What well-formed files mean, by example. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "tests/support/backend.h"
#include "tests/support/example.h"
#include "tests/support/scratch.h"

struct example {
    const char *settings;
    const char *text;
    const char *rows; /* as for check_describes_as(); {abc} stands for the hash of abc */
};

static const struct example examples[] = {
    /* Zeros are kept, and an empty slot stays empty. */
    { MULTISLOT_OF("a:id w:floats d:float[2]"), "2 7 0 1 0.0 2 1 0\n1 9 2 .5 2 2 3 4\n",
      "[7 0] [0] [1 0]; [9] [0.5 2] [3 4]" },
    { MULTISLOT_OF("a:id w:floats d:float[2] n:int t:text"), "0 0 0 0 0\n", "[] [] [0 0] [0] []" },
    { MULTISLOT_OF("a:id b:skip c:hex"), "1 1 3 x y z 1 fF\n1 2 0 0\n", "[1] [255]; [2] []" },
    { MULTISLOT_OF("t:text"), "3 NA 007 \"q\n", "[{NA} {007} {\"q}]" },
    { MULTISLOT_OF("a:id"), "002 1 2\n", "[1 2]" },

    /* Blanks and line ends. */
    { MULTISLOT_OF("a:id b:id"), " \t2  1\t\t2 1 3 \t\r\n", "[1 2] [3]" },
    { MULTISLOT_OF("a:id"), "\n\r\n1 1\n \t \r\n\n1 2\n\n  ", "[1]; [2]" },
    { MULTISLOT_OF("a:id"), BYTE_ORDER_MARK "1 1\r\n1 2", "[1]; [2]" },
    { MULTISLOT_OF("t:text"), "1 a\r\n1 b\r", "[{a}]; [{b}]" },
    { CSV_OF("a:id b:id"), BYTE_ORDER_MARK "1,2\r\n\r\n \t\n3,4 \t", "[1] [2]; [3] [4]" },
    { CSV_OF("a:id b:float"), " 1 ,\t2.5\t\n  ,  \n", "[1] [2.5]; [] [0]" },
    { TSV_OF("a:id b:id c:id"), "1\t\t\n\t\t\r\n \n\t\t3", "[1] [] []; [] [] []; [] [] [3]" },
    { DETECTED_OF("a:id b:id") "separator = space\nheader = no", "1 2\t\r\n3 \n",
      "[1] [2]; [3] []" },

    /* The ends of each type's range. */
    { CSV_OF("a:id"), "18446744073709551615|-1|9223372036854775808|-9223372036854775808|-0|+5\n",
      "[-1 -1 -9223372036854775808 -9223372036854775808 0 5]" },
    { CSV_OF("a:int[3]"), "9223372036854775807|-9223372036854775808|+0000000000000000000000012\n",
      "[9223372036854775807 -9223372036854775808 12]" },
    { CSV_OF("a:hex"), "0|a|FFFFFFFFffffffff|0000000000000001|1e3|80000000\n",
      "[0 10 -1 1 483 2147483648]" },
    { CSV_OF("a:floats"), ".5|5.|+25e-2|1E3|-0|1e-60|-1e-60|1e-45|3.4028235e38\n",
      "[0.5 5 0.25 1000 -0 0 -0 1.40129846e-45 3.40282347e+38]" },

    /* Missing values. */
    { CSV_OF("a:id b:hex c:float d:int[2] e:floats t:text"), "NA,na,NaN,null, NULL ,NA\n,,,,,\n",
      "[] [] [0] [0 0] [] [{NA}]; [] [] [0] [0 0] [] []" },

    /* Text and lists. */
    { CSV_OF("a:text b:text"), " x|y , a \"b\" \t\r\n", "[{x|y}] [{a \"b\"}]" },
    { CSV_OF("a:text b:text") "lists = a", "x||y |,x|y\n,z\n",
      "[{x} {} {y } {}] [{x|y}]; [] [{z}]" },
    { CSV_OF("a:id b:float[2]") "list_separator = semicolon", "1;2,3;4\n", "[1 2] [3 4]" },
    { CSV_OF("a:id b:id") "list_separator = space", "1 2,3 4 \n", "[1 2] [3 4]" },
    { CSV_OF("a:id b:id") "list_separator = space", " 1   2 , 3\n", "[1 2] [3]" },
    { CSV_OF("a:text") "lists = a\nlist_separator = tab", "New York \t\tRome\n",
      "[{New York} {Rome}]" },
    { CSV_OF("a:skip b:id"), "\"unread,1\n", "[1]" },

    /* Headers. */
    { HEADED_CSV_OF("a:id b:float"), BYTE_ORDER_MARK " B ,other,A\r\n2,x,1\r\n", "[1] [2]" },
    { HEADED_CSV_OF("a:id"), ",a,\n\"x,1,\n", "[1]" },

    /* Finding the separator and the header. */
    { DETECTED_OF("a:id b:id"), "1|2\t3\n4\t5\n", "[1 2] [3]; [4] [5]" },
    { DETECTED_OF("a:id b:id"), "1,2\n3,4\n", "[1] [2]; [3] [4]" },
    { DETECTED_OF("a:id b:id"), "1;2\n3;4\n", "[1] [2]; [3] [4]" },
    { DETECTED_OF("a:id b:id"), "1|2\n3|4\n", "[1] [2]; [3] [4]" },
    { DETECTED_OF("a:id"), "1\n2\n", "[1]; [2]" },
    { DETECTED_OF("a:id b:float"), "id,b,a\n7,2,1\n", "[1] [2]" },
    { DETECTED_OF("user:text item:text"), "Item\tUser\nx\ty\n", "[{y}] [{x}]" },
    { DETECTED_OF("user:text item:text"), "x\ty\n", "[{x}] [{y}]" },
};

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        example_add(service, i, examples[i].settings, examples[i].text);

    scratch_write("days/day_10", "a,b\n5,6\n");
    scratch_write("days/day_2", "b;x;a\n4;;3");
    scratch_write("days/day_3", "%s", "");
    scratch_write("days/day_4", "a,b\n");
    scratch_write("days/day_1", "a\tb\n1\t2");
    service_add(service, "glob", "files = days/day_*\n" DETECTED_OF("a:id b:id"));
    service_add(service, "folder", "files = days\n" DETECTED_OF("a:id b:id"));
    service_start(service);
    return 0;
}

static const char *with_hashes(const char *rows)
{
    struct buffer text = { 0 };
    for (; *rows; rows++) {
        if (*rows != '{') {
            buffer_add_char(&text, *rows);
            continue;
        }
        size_t size = strcspn(++rows, "}");
        buffer_printf(&text, "%" PRId64, (int64_t)XXH3_64bits(rows, size));
        rows += size;
    }
    return text.bytes;
}

static void each_example_gives_its_rows(void **state)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct epoch epoch = example_read(*state, i);
        check_ended_with(&epoch.end, -ENODATA);
        check_describes_as(&epoch.table, with_hashes(examples[i].rows));
    }
}

static void files_come_in_natural_order_each_with_its_own_layout(void **state)
{
    static const char *const pipelines[] = { "glob", "folder" };
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        struct table table = trainer_read(trainer_options(*state, pipelines[i]));
        check_describes_as(&table, "[1] [2]; [3] [4]; [5] [6]");
    }
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_gives_its_rows),
        cmocka_unit_test(files_come_in_natural_order_each_with_its_own_layout),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
