/* What a malformed record does, by example. */
#include <errno.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/example.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { GOOD_ROWS = 5000, LONG_VALUE_BYTES = 100000 };

struct example {
    const char *settings;
    const char *text;
    unsigned line;
    unsigned rows_before;
    const char *slot;  /* NULL where no one slot is to blame */
    const char *found; /* NULL where something is missing */
};

#define BAD_CELL(type, cell)                                                                       \
    {                                                                                              \
        CSV_OF("a:id b:" type), "1," cell "\n", 1, 0, "b", cell                                    \
    }
#define BAD_TOKEN(type, token)                                                                     \
    {                                                                                              \
        MULTISLOT_OF("a:id b:" type), "1 1 1 " token "\n", 1, 0, "b", token                        \
    }
/* Far enough into the text for the CPU to convert long ids four at a time. */
#define BAD_LATER_ID(token)                                                                        \
    {                                                                                              \
        MULTISLOT_OF("a:id b:id"),                                                                 \
            "3 12345678901234567890 12345678901234567890 12345678901234567890 2 1 " token "\n", 1, \
            0, "b", token                                                                          \
    }
#define BAD_COUNT(count)                                                                           \
    {                                                                                              \
        MULTISLOT_OF("a:id b:id"), "1 1 " count " 5\n", 1, 0, "b", count                           \
    }

static const struct example examples[] = {
    BAD_CELL("id", "18446744073709551616"),
    BAD_CELL("id", "-9223372036854775809"),
    BAD_CELL("id", "1.5"),
    BAD_CELL("id", "1e-1"),
    BAD_CELL("id", "9007199254740993.0"),
    BAD_CELL("int", "1e16"),
    BAD_CELL("int", "1.23457E+11"),
    BAD_TOKEN("id", "1.0"),
    BAD_CELL("id", "1 2"),
    BAD_CELL("id", "-"),
    BAD_TOKEN("id", "36893488147419103233"),
    BAD_LATER_ID("18446744073709551616"),
    BAD_LATER_ID("36893488147419103233"),
    BAD_LATER_ID("1000000000000000000000005"),
    BAD_LATER_ID("100000000000000000000000000000005"),
    BAD_LATER_ID("1:345678901234567890"),
    BAD_LATER_ID("123456/8901234567890"),
    BAD_LATER_ID("1234567890123456789x"),
    BAD_TOKEN("id", "+-1"),
    BAD_TOKEN("id", "12a"),
    BAD_TOKEN("id", "NA"),
    BAD_CELL("int", "9223372036854775808"),
    BAD_TOKEN("int", "-9223372036854775809"),
    BAD_TOKEN("int", "1e3"),
    BAD_CELL("hex", "0x1f"),
    BAD_CELL("hex", "00000000000000001"),
    BAD_CELL("hex", "68fd1e6g"),
    BAD_TOKEN("hex", "-1"),
    BAD_CELL("float", "3.4028236e38"),
    BAD_CELL("float", "340282356779733661637539395458142568448"),
    BAD_CELL("float", "inf"),
    BAD_CELL("float", "0x1p3"),
    BAD_CELL("float", "."),
    BAD_CELL("float", "1.2.3"),
    BAD_TOKEN("float", "nan"),
    BAD_TOKEN("float", "1e"),
    BAD_TOKEN("floats", "e5"),
    BAD_TOKEN("floats", "1.5f"),
    BAD_TOKEN("floats", "-1e18446744073709551617"),
    BAD_COUNT("-1"),
    BAD_COUNT("+1"),
    BAD_COUNT("1.0"),
    BAD_COUNT("x"),

    /* Counts that would be 1 if they wrapped. */
    { MULTISLOT_OF("a:id"), "4294967297 5\n", 1, 0, "a", NULL },
    { MULTISLOT_OF("a:id"), "18446744073709551617 5\n", 1, 0, "a", NULL },

    /* The wrong number of values. */
    { MULTISLOT_OF("a:id b:id"), "1 1 3 1 2\n1 1 1 1\n", 1, 0, "b", NULL },
    { MULTISLOT_OF("a:id b:id"), "1 1 1 1\n1 1", 2, 1, "b", NULL },
    { MULTISLOT_OF("a:id b:skip"), "1 1 2 x\n", 1, 0, "b", NULL },
    { MULTISLOT_OF("a:id"), "1 1 more\n", 1, 0, NULL, "more" },
    { MULTISLOT_OF("a:float[3]"), "2 1 2\n", 1, 0, "a", NULL },
    { MULTISLOT_OF("a:int"), "2 1 2\n", 1, 0, "a", NULL },
    { CSV_OF("a:float[2]"), "1|2\n1|2|3\n", 2, 1, "a", NULL },
    { CSV_OF("a:id b:id"), "1,2\n1\n", 2, 1, NULL, NULL },
    { CSV_OF("a:id b:id"), "1,2\n1,2,3\n", 2, 1, NULL, NULL },
    { TSV_OF("a:id b:id"), "1\t2\n1\t2\t\n", 2, 1, NULL, NULL },
    { HEADED_CSV_OF("a:id"), "a,unread\n1,2\n1\n", 3, 1, NULL, NULL },

    /* A label is never made up. */
    { MULTISLOT_OF("label:float a:id"), "0 1 1\n", 1, 0, "label", NULL },
    { CSV_OF("click:int a:id"), "1,1\n,1\n", 2, 1, "click", NULL },
    { CSV_OF("y:float a:id") "label = y", "NA,1\n", 1, 0, "y", NULL },

    /* Lists and quotes. */
    { CSV_OF("a:id"), "1||2\n", 1, 0, "a", NULL },
    { CSV_OF("a:floats"), "1|\n", 1, 0, "a", NULL },
    { CSV_OF("a:floats"), "1|NA|2\n", 1, 0, "a", "NA" },
    { CSV_OF("a:id b:text"), "1,\"x\" y\n", 1, 0, "b", NULL },
    { CSV_OF("a:id b:text"), "1,\"x\" \"y\"\n", 1, 0, "b", NULL },
    { CSV_OF("a:id") "quotes = no", "\"1\"\n", 1, 0, "a", NULL },
    { CSV_OF("a:skip b:id"), "x,1\n\"unread,1\n", 2, 1, NULL, NULL },

    /* Only the first lines may be comments, and only the last may be empty rows. */
    { CSV_OF("a:id"), "# top\n1\n#2\n", 3, 1, "a", "#2" },
    { CSV_OF("label:int a:id"), "1,2\n,\n1,2\n", 2, 1, "label", NULL },

    /* Strings and prefixes. */
    { MULTISLOT_OF("a:id s:string"), "1 1 2 x y\n", 1, 0, "s", NULL },
    { MULTISLOT_OF("a:id") "prefixes = ins_id", "1 x 1 1\n0 1 1\n", 2, 1, "ins_id", NULL },
    { MULTISLOT_OF("a:id") "prefixes = content", "2 x y 1 1\n", 1, 0, "content", NULL },
    { MULTISLOT_OF("a:id") "prefixes = logkey", "1 " LOGKEY " 0\n1 0de03ff 0\n", 2, 1, "ins_id",
      "0de03ff" },
    { MULTISLOT_OF("a:id") "prefixes = logkey", "1 0000000000000x0300000000000000ff 0\n", 1, 0,
      "ins_id", NULL },

    /* Tokens that name their slots. */
    { KEYED_OF("a:id"), "a:1\na:1 bare\n", 2, 1, NULL, "bare" },
    { KEYED_OF("a:id b:id"), "b:1 a:x\n", 1, 0, "a", NULL },
    { KEYED_OF("a:id"), "a:\n", 1, 0, "a", NULL },
    { REVERSED_OF("a:id"), "1:a\n1:2:a\n", 2, 1, "a", NULL },
    { KEYED_OF("d:float[2]"), "d:1 d:2\nd:1\n", 2, 1, "d", NULL },
    { KEYED_OF("d:int"), "d:1 d:2\n", 1, 0, "d", NULL },
    { KEYED_OF("click:int a:id"), "click:1 a:1\na:1\n", 2, 1, "click", NULL },
    { KEYED_OF("a:id b:id c:id") "leading = a b", "1 2 c:3\n1\n", 2, 1, "b", NULL },
    { LIBSVM_OF("label:float x:id"), "1 2:3\n2:3\n", 2, 1, "label", "2:3" },
    { LIBSVM_OF("label:float x:id"), "1 2:x\n", 1, 0, "x", NULL },
    { LIBSVM_OF("label:float x:id"), "1 2:3,4:5\n", 1, 0, "x", NULL },
    { LIBSVM_OF("label:float x:id"), "1 2:3 4\n", 1, 0, NULL, "4" },
    { LIBSVM_OF("label:id x:id"), "1,2 2:3,4\n", 1, 0, NULL, "2:3" },
    { LIBSVM_OF("label:id x:id"), "1,2 2:3 4,5\n", 1, 0, NULL, "4" },
    { LIBSVM_OF("label:id x:id"), "1 2 2:3\n", 1, 0, NULL, "2" },
    { LIBFFM_OF("label:id a:id"), "1,0:2\n", 1, 0, NULL, "0:2" },
    { CSV_OF("a:text") "quotes = backslash\nskip_lines = 1", "title\nx\n\"y\\\"\n", 3, 1, "a",
      NULL },
    { LIBFFM_OF("label:float a:id"), "1 0:1:1 0:2\n", 1, 0, NULL, "0:2" },
    { LIBFFM_OF("label:float a:id"), "1 0:1:1 x:2:3\n", 1, 0, NULL, "x:2:3" },
    { LIBFFM_OF("label:float a:id"), "1 0:x:1\n", 1, 0, "a", NULL },

    /* Lines are counted as an editor counts them, and the first fault is the one reported. */
    { HEADED_CSV_OF("a:id b:id"), "b,a\r\n\r\n1,2\r\n \n\nx,2\r\n", 6, 1, "b", "x" },
    { MULTISLOT_OF("a:id"), BYTE_ORDER_MARK "\n1 1\n\n1 2\n1 x", 5, 2, "a", "x" },
    { CSV_OF("a:id b:id"), "1,2\nx,y\nz,4\n", 2, 1, "a", "x" },
    { MULTISLOT_OF("a:id b:id"), "3 1 x y 1 z\n", 1, 0, "a", "x" },

    /* Two faults in one slot: which is reported must not depend on the lines that follow. */
    { MULTISLOT_OF("a:id"), "5 x 1\n1 1\n1 1\n1 1\n", 1, 0, "a", NULL },
};

/* Files that people save in good faith, and what their messages must point to. */
static const struct {
    const char *settings;
    const char *text;
    const char *cause;
} explained[] = {
    { CSV_OF("a:id b:text"), "1,\"two\nlines\"\n", "line break inside quotes" },
    { CSV_OF("a:id b:text"), "1,\"x\"y\n", "closing quote" },
    { CSV_OF("a:id"), "1.23457E+11\n", "spreadsheet" },
    { DETECTED_OF("a:id b:float"), "a;b\n1;2,5\n", "decimal point" },
    { KEYED_OF("a:id"), "1 a:2\n", "`leading`" },
    { CSV_OF("a:id b:text"), "1,\"say \\\"hi\\\"\"\n", "`quotes = backslash`" },
    { CSV_OF("a:skip b:id"), "\"5\\\", x\",1\n", "`quotes = backslash`" },
    { LIBSVM_OF("label:float x:id"), "1,3 4:0.5\n", "type id or floats" },
    { DETECTED_OF("a:id b:id"), "a,b\n7,1,2\n9,3,4\n", "`header = row_names`" },
    { DETECTED_OF("a:id b:id"), "a,b\n1,5,\n2,6,\n", "end the header with one too" },
    { CSV_OF("a:id b:id"), "1,5,\n", "`_:skip`" },
    { DETECTED_OF("a:id b:id"), "Clicks in May\n1,2\n", "`skip_lines`" },
    { MULTISLOT_OF("a:id"), "Clicks\n1 2\n", "`skip_lines`" },
};

static struct feed *good, *bad_in_second_file;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        example_add(service, i, examples[i].settings, examples[i].text);

    for (size_t i = 0; i < COUNT_OF(explained); i++)
        example_add(service, COUNT_OF(examples) + i, explained[i].settings, explained[i].text);

    scratch_write("reversed", "1:user 2:item\n");
    service_add(service, "reversed", "files = reversed\n" KEYED_OF("user:id item:id"));
    struct buffer long_value = { 0 };
    buffer_repeat(&long_value, "9", LONG_VALUE_BYTES);
    scratch_write("long", "1,%s\n", long_value.bytes);
    service_add(service, "long", "files = long\n" CSV_OF("a:id b:id"));
    scratch_write("control", "1,2\x1b[0m\n");
    service_add(service, "control", "files = control\n" CSV_OF("a:id b:id"));
    scratch_write("split/0", "b,a\n1,2\n");
    scratch_write("split/1", "3,4\n");
    service_add(service, "split", "files = split\n" DETECTED_OF("a:id b:id"));
    scratch_write("lacking", "a,c\n1,2\n");
    service_add(service, "lacking", "files = lacking\n" HEADED_CSV_OF("a:id wanted:id"));

    good = generate_numbered("good", GOOD_ROWS);
    good->chunk_size = 1000;
    bad_in_second_file = feed_copy(good, "bad");
    struct buffer text = { 0 };
    buffer_add_text(&text, "\n1 oops 0\n");
    feed_add_file(bad_in_second_file, &text);
    service_add_feed(service, good);
    service_add_feed(service, bad_in_second_file);
    service_start(service);
    return 0;
}

static void each_example_is_reported_in_full(void **state)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct example *example = &examples[i];
        struct epoch epoch = example_read(*state, i);
        check_stopped_at(&epoch, scratch_format("%s:%u: ", example_path(i), example->line));
        check_contains(epoch.end.message, "expected");
        if (example->slot)
            check_contains(epoch.end.message, scratch_format("slot %s", example->slot));
        if (example->found)
            check_contains(epoch.end.message, scratch_format("\"%s\"", example->found));
        assert_int_equal(epoch.table.rows, example->rows_before);
    }
}

static void the_likely_cause_is_named(void **state)
{
    for (size_t i = 0; i < COUNT_OF(explained); i++) {
        struct epoch epoch = example_read(*state, COUNT_OF(examples) + i);
        check_stopped_at(&epoch, example_path(COUNT_OF(examples) + i));
        check_contains(epoch.end.message, explained[i].cause);
    }
}

static void a_file_with_none_of_the_slots_is_refused(void **state)
{
    struct slotfeed_error err = trainer_first_failure(trainer_options(*state, "reversed"));
    check_contains(err.message, scratch_path("reversed"));
    check_contains(err.message, "user");
}

static void a_long_value_leaves_room_for_the_rest_of_the_message(void **state)
{
    struct epoch epoch = trainer_try(trainer_options(*state, "long"));
    check_stopped_at(&epoch, scratch_path("long:1: "));
    check_contains(epoch.end.message, "\"9999999999");
    check_contains(epoch.end.message, "slot b");
    check_contains(epoch.end.message, "expected");
}

static void control_bytes_do_not_reach_the_terminal(void **state)
{
    struct epoch epoch = trainer_try(trainer_options(*state, "control"));
    check_stopped_at(&epoch, scratch_path("control:1: "));
    assert_null(strchr(epoch.end.message, '\x1b'));
}

static void a_header_that_lacks_a_slot_is_refused(void **state)
{
    struct slotfeed_error err = trainer_first_failure(trainer_options(*state, "lacking"));
    check_contains(err.message, scratch_path("lacking"));
    check_contains(err.message, "wanted");
}

static void columns_are_not_guessed_for_the_later_parts_of_a_split_file(void **state)
{
    struct slotfeed_error err = trainer_first_failure(trainer_options(*state, "split"));
    check_contains(err.message, scratch_path("split/0"));
    check_contains(err.message, scratch_path("split/1"));
}

static void the_failure_is_final_and_held_batches_stay_readable(void **state)
{
    struct table records = oracle_read(good);
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "bad"));
    struct slotfeed_batch *held = trainer_take(reader);
    struct epoch rest = trainer_finish_epoch(reader, 0, 1);
    check_stopped_at(&rest, scratch_format("%s:2: ", bad_in_second_file->files[1]));
    assert_int_equal(1 + rest.batches, GOOD_ROWS / good->batch_size);

    struct epoch later = trainer_finish_epoch(reader, 0, 0);
    check_stopped_at(&later, rest.end.message);
    assert_int_equal(later.batches, 0);
    check_batch(reader, held, &records);
    slotfeed_reader_close(reader);
}

static void a_trainer_on_the_good_file_carries_on(void **state)
{
    struct table records = oracle_read(good);
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, "good"));
    trainer_check_next(reader, 1, &records);
    assert_int_equal(trainer_try(trainer_options(*state, "bad")).end.code, -EBADMSG);
    trainer_check_rest(reader, 1, &records);
    slotfeed_reader_close(reader);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_is_reported_in_full),
        cmocka_unit_test(the_likely_cause_is_named),
        cmocka_unit_test(a_file_with_none_of_the_slots_is_refused),
        cmocka_unit_test(a_long_value_leaves_room_for_the_rest_of_the_message),
        cmocka_unit_test(control_bytes_do_not_reach_the_terminal),
        cmocka_unit_test(a_header_that_lacks_a_slot_is_refused),
        cmocka_unit_test(columns_are_not_guessed_for_the_later_parts_of_a_split_file),
        cmocka_unit_test(the_failure_is_final_and_held_batches_stay_readable),
        cmocka_unit_test(a_trainer_on_the_good_file_carries_on),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
