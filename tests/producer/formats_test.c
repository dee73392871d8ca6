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
    const char *rows; /* as for check_describes_as(); {abc} stands for the hash of abc, and 'abc'
                         for its words */
};

#define BACKSLASHES "quotes = backslash\n"
#define EIGHT_TIMES(text) text text text text text text text text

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
      "[{x} {} {y} {}] [{x|y}]; [] [{z}]" },
    { CSV_OF("a:id b:float[2]") "list_separator = semicolon", "1;2,3;4\n", "[1 2] [3 4]" },
    { CSV_OF("a:id b:id") "list_separator = space", "1 2,3 4 \n", "[1 2] [3 4]" },
    { CSV_OF("a:id b:id") "list_separator = space", " 1   2 , 3\n", "[1 2] [3]" },
    { CSV_OF("a:text") "lists = a\nlist_separator = tab", "New York \t\tRome\n",
      "[{New York} {Rome}]" },

    /* Integers that were saved as floats. */
    { CSV_OF("a:id b:int"), "260.0|1e3|1.5e3|-2.|1200E-2|0e99|9007199254740992.0,-1.2345E+11\n",
      "[260 1000 1500 -2 12 0 9007199254740992] [-123450000000]" },
    { KEYED_OF("a:id"), "a:260.0 a:1.23457E+5\n", "[260 123457]" },

    /* Booleans, as pandas, R and Spark save them. */
    { CSV_OF("a:float b:int c:id"), "True,FALSE,true|false\nFalse,TRUE,\n",
      "[1] [0] [1 0]; [0] [1] []" },

    /* Quotes. */
    { CSV_OF("a:text b:id c:float"), " \"x,y\" ,\"1|2\",\" 2.5 \"\r\n", "[{x,y}] [1 2] [2.5]" },
    { CSV_OF("a:text b:text"), "\"say \"\"no\"\"\",\"\"\"\"\n", "[{say \"no\"}] [{\"}]" },
    { CSV_OF("a:text b:id c:string"), "\"\",\"NA\",\" \"\n", "[] [] []" },
    { CSV_OF("a:text b:text"), "5\",\"x|y\"\n", "[{5\"}] [{x|y}]" },
    { CSV_OF("a:text b:id") "lists = a", "\"x,y|z\",1\n", "[{x,y} {z}] [1]" },
    { CSV_OF("a:skip b:id"), "\"x,y\" more,1\n", "[1]" },
    { CSV_OF("a:text b:text") "quotes = no", "\"x,y\"\n", "[{\"x}] [{y\"}]" },
    { CSV_OF("a:id b:id") "list_separator = space", " \" 1  2 \" ,\" \"\n", "[1 2] []" },
    { CSV_OF("a:text") "lists = a\nlist_separator = space", "\"w, x ,y , z\"\n",
      "[{w,} {x} {,y} {,} {z}]" },
    { CSV_OF("a:text") "lists = a\nlist_separator = space", "\"\"\" x \"\" \"\"\"\n5\" \"y\n",
      "[{\"} {x} {\"} {\"}]; [{5\"} {\"y}]" },

    /* Backslashes, as Spark and R write them. */
    { CSV_OF("a:text b:string c:id") BACKSLASHES,
      "\"say \\\"hi\\\", x\",\"\\\"\\\\\",1\n5\\\",a\\\\b,2\n",
      "[{say \"hi\", x}] ['\"\\'] [1]; [{5\\\"}] ['a\\\\b'] [2]" },
    { CSV_OF("a:text b:skip c:text") BACKSLASHES, "\"C:\\dir\",\"\\\",\",\"\"\"\"\n",
      "[{C:\\dir}] [{\"}]" },
    { CSV_OF("a:text") BACKSLASHES "lists = a\nlist_separator = space", "\"\\\" x \\\"\"\n",
      "[{\"} {x} {\"}]" },
    { CSV_OF("a:text b:id") BACKSLASHES, "\"" EIGHT_TIMES(EIGHT_TIMES("\\\\\\\"x")) "\",1\n",
      "[{" EIGHT_TIMES(EIGHT_TIMES("\\\"x")) "}] [1]" },
    { CSV_OF("a:text b:id"), "\"C:\\\",1\n", "[{C:\\}] [1]" },

    /* Strings and prefixes. */
    { CSV_OF("s:string a:id"), " x|y ,1\n\"a,\"\"b\"\" and so on\",2\n,3\nNA,4\n12345678,5\n",
      "['x|y'] [1]; ['a,\"b\" and so on'] [2]; [] [3]; ['NA'] [4]; ['12345678'] [5]" },
    { MULTISLOT_OF("a:id s:string"), "1 1 1 word\n1 2 0\n", "[1] ['word']; [2] []" },
    { MULTISLOT_OF("a:id") "prefixes = ins_id content", "1 row-1 1 text 1 7\n",
      "['row-1'] ['text'] [7]" },
    { MULTISLOT_OF("a:id") "prefixes = logkey", "1 " LOGKEY " 1 7\n",
      "['" LOGKEY "'] [255] [3] [222] [7]" },
    { MULTISLOT_OF("a:id") "prefixes = ins_id logkey", "1 replaced 1 " LOGKEY "_tail 0\n",
      "['" LOGKEY "_tail'] [255] [3] [222] []" },

    /* Tokens that name their slots. */
    { KEYED_OF("a:id d:float[2] b:id"), "d:1 a:7 b:1 d:2 a:0\nb:3\n",
      "[7 0] [1 2] [1]; [] [0 0] [3]" },
    { KEYED_OF("a:id b:skip"), "A:x a:1 b:? c: :\nother:1\n", "[1]; []" },
    { KEYED_OF("a:id"), " ,a:1,, a:2\t,\r\n , \n \na:3", "[1 2]; []; [3]" },
    { KEYED_OF("t:text"), "t:http://x\n", "[{http://x}]" },
    { REVERSED_OF("t:text 1..2:id"), "http://x:t 5:2 6:1 7:2 8:02\n", "[{http://x}] [6] [5 7]" },
    { KEYED_OF("a:id click:int key:string") "leading = key click", "k:1 1 a:5\nk2,0\n",
      "[5] [1] ['k:1']; [] [0] ['k2']" },
    { KEYED_OF("a:id"), "# a:9\n\n#\na:1\n", "[1]" },

    /* Ids, and then their weights. */
    { LIBSVM_OF("label:float x:id"), "+1 3:.5 qid:7 1:2 # 4:4\n-1\n",
      "[1] [3 1] [0.5 2]; [-1] [] []" },
    { LIBSVM_OF("label:int qid:id x:id"), "# made by\n2 qid:7 3:1\n", "[2] [7] [3] [1]" },
    { LIBFFM_OF("label:float a:id b:id"), "1 1:5:.5 9:x:y 0:6:2 1:7:3\n",
      "[1] [6] [2] [5 7] [0.5 3]" },
    { LIBFFM_OF("label:float 7:id 2:id"), "0 2:5:1 0:1:1 7:6:2 #x\n", "[0] [6] [2] [5] [1]" },

    /* Several labels, or none. */
    { LIBSVM_OF("label:id x:id"), "1,3 4:.5\n 5:1\n2\n7, 8,9 6:2 # a,b\n",
      "[1 3] [4] [0.5]; [] [5] [1]; [2] [] []; [7 8 9] [6] [2]" },
    { LIBFFM_OF("label:floats a:id"), ".5,2 0:5:1\n", "[0.5 2] [5] [1]" },

    /* Row names, which have no cell in the header. */
    { DETECTED_OF("a:id b:id") "separator = space", "\"b\" \"a\"\n\"x\" 2 1\n\"7\" NA 3\n",
      "[1] [2]; [3] []" },
    { DETECTED_OF("a:id b:id"), "a\tb\n1\t5\t6\n2\t7\t8\n", "[5] [6]; [7] [8]" },
    { DETECTED_OF("a:id b:id") "header = row_names", "a,b\nx,5,6\n", "[5] [6]" },

    /* Headers. */
    { HEADED_CSV_OF("a:id b:float"), BYTE_ORDER_MARK " B ,other,A\r\n2,x,1\r\n", "[1] [2]" },
    { HEADED_CSV_OF("a:id"), ",a,\nx,1,\n", "[1]" },
    { DETECTED_OF("a:id b:id"), "\"x,y\", \"B\" ,\"a\"\n\"1,1\",2,1\n", "[1] [2]" },

    /* What stands above and below the records. */
    { DETECTED_OF("a:id b:id"), "Clicks\nfrom,May,\n\n# 1,2,3\nb,a,c\n2,1,0\n", "[1] [2]" },
    { DETECTED_OF("a:id b:id"), "# b\ta\n2\t1\n", "[1] [2]" },
    { DETECTED_OF("a:id b:id"), "# from, to; sorted\n#\n1\t2\n", "[1] [2]" },
    { DETECTED_OF("a:id b:id") "skip_lines = 3", BYTE_ORDER_MARK "Clicks, May\r\n\r\n7\r\n1\t2\r\n",
      "[1] [2]" },
    { KEYED_OF("a:id") "skip_lines = 1", "Clicks\n# a:9\na:1\n", "[1]" },
    { CSV_OF("a:text b:id"), "#tag,1\n", "[{#tag}] [1]" },
    { CSV_OF("label:int a:id"), "1,2\n,\r\n , \n\n,", "[1] [2]" },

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
    scratch_write("keyed", "present:1 other:2\n");
    service_add(service, "keyed", "files = keyed\n" KEYED_OF("present:id misspelt:id"));
    service_start(service);
    return 0;
}

static void add_words(struct buffer *text, const char *string, size_t size)
{
    struct table table = { 0 };
    table_add_string(&table, string, size);
    table_end_row(&table);
    const struct cell *cell = table_cell(&table, 0, 0);
    for (size_t i = 0; i < cell->count; i++)
        buffer_printf(text, "%s%" PRId64, i ? " " : "", (int64_t)cell->values[i]);
}

static const char *in_numbers(const char *rows)
{
    struct buffer text = { 0 };
    for (; *rows; rows++) {
        if (*rows != '{' && *rows != '\'') {
            buffer_add_char(&text, *rows);
            continue;
        }
        bool is_hashed = *rows++ == '{';
        size_t size = strcspn(rows, is_hashed ? "}" : "'");
        if (is_hashed)
            buffer_printf(&text, "%" PRId64, (int64_t)XXH3_64bits(rows, size));
        else
            add_words(&text, rows, size);
        rows += size;
    }
    return text.bytes;
}

static void each_example_gives_its_rows(void **state)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct epoch epoch = example_read(*state, i);
        check_ended_with(&epoch.end, -ENODATA);
        check_describes_as(&epoch.table, in_numbers(examples[i].rows));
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

static void a_slot_that_never_occurs_is_named_in_the_log(void **state)
{
    const struct service *service = *state;
    struct table table = trainer_read(trainer_options(service, "keyed"));
    check_describes_as(&table, "[1] []");
    const char *log = scratch_read(service->log_path, NULL);
    check_contains(log, "misspelt");
    assert_null(strstr(log, "present"));
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_gives_its_rows),
        cmocka_unit_test(files_come_in_natural_order_each_with_its_own_layout),
        cmocka_unit_test(a_slot_that_never_occurs_is_named_in_the_log),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
