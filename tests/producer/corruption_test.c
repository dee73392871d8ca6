/* Random feeds with a few bytes damaged: the service and the oracle must reach one verdict. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum { CPU_CASES = 400, CUDA_CASES = 80, CASES_PER_SERVICE = 200, LONGEST_QUOTED_VALUE = 24 };

struct test_case {
    unsigned number;
    struct feed *feed;
    struct feed *rechunked;
    struct feed *skipping;
    struct verdict verdict;
};

static void damage_file(struct random *random, struct feed *feed)
{
    static const char *const insertions[] = {
        "",         "",     "x",   "-",   "+",
        ".",        "e",    "7",   "0x",  " ",
        "|",        ",",    "\t",  "\n",  "\"",
        "\xC3\xA9", "\x01", "e99", ";",   ":",
        "/",        "null", "nan", "inf", "99999999999999999999",
    };
    size_t size;
    size_t file = random_below(random, feed->file_count);
    const char *path = feed->files[file];
    const char *text = scratch_read(path, &size);
    size_t first = feed->preambles[file];
    if (first >= size)
        return;
    size_t start = random_between(random, first, size);
    size_t end = random_one_in(random, 12) ? size : start + random_size(random, 4) - 1;
    end = end < size ? end : size;
    if (start && text[start - 1] == '\r') /* it would be left in the middle of a line */
        return;

    struct buffer damaged = { 0 };
    buffer_add(&damaged, text, start);
    buffer_add_text(&damaged, end < size ? random_pick(random, insertions) : "");
    buffer_add(&damaged, text + end, size - end);
    scratch_write_bytes(path + strlen(scratch_folder()) + 1, damaged.bytes, damaged.size);
}

static struct test_case create_case(unsigned number)
{
    struct random random = random_for_case(number);
    struct test_case test = { .number = number };
    test.feed = generate_feed(&random, scratch_format("case%u", number));
    test.feed->drop_last = false;
    for (uint64_t count = random_size(&random, 6); count; count--)
        damage_file(&random, test.feed);
    test.verdict = oracle_judge(test.feed);

    test.skipping = feed_copy(test.feed, scratch_format("skipping%u", number));
    test.skipping->more_settings = "on_bad_record = skip";

    /* Among several bad records, a shuffled epoch may meet any first. */
    test.feed->shuffle &= test.verdict.bad_count < 2;
    test.rechunked = feed_copy(test.feed, scratch_format("rechunked%u", number));
    test.rechunked->chunk_size = generate_chunk_size(&random, test.feed);
    test.rechunked->shuffle = false;
    return test;
}

static bool is_quoted_verbatim(const char *value)
{
    for (const char *byte = value; *byte; byte++)
        if (*byte <= ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
            return false;
    return strlen(value) <= LONGEST_QUOTED_VALUE;
}

static void check_message(const struct epoch *epoch, const struct bad_record *bad)
{
    check_stopped_at(epoch, bad->place);
    check_contains(epoch->end.message, "expected");
    if (!bad->slot)
        return;
    check_contains(epoch->end.message, scratch_format("slot %s", bad->slot));
    if (*bad->value && is_quoted_verbatim(bad->value))
        check_contains(epoch->end.message, scratch_format("\"%s\"", bad->value));
}

static void check_epoch(const struct epoch *epoch, const struct feed *feed,
                        const struct verdict *verdict)
{
    if (feed->shuffle)
        check_drawn_from(&epoch->table, &verdict->table);
    else
        check_run_of(&epoch->table, &verdict->table, 0);
    if (!verdict->bad_count) {
        check_ended_with(&epoch->end, -ENODATA);
        assert_int_equal(epoch->table.rows, verdict->table.rows);
        return;
    }
    check_message(epoch, &verdict->first_bad);
    if (!feed->shuffle)
        assert_int_equal(epoch->table.rows,
                         verdict->first_bad.rows_before / feed->batch_size * feed->batch_size);
}

static void describe(const struct test_case *test, const struct feed *feed)
{
    describe_case("SLOTFEED_TEST_SEED=%" PRIu64 ", case %u, %zu bad records from %s\n%s",
                  random_seed(), test->number, test->verdict.bad_count,
                  test->verdict.bad_count ? test->verdict.first_bad.place : "nowhere",
                  feed_settings(feed));
}

static struct epoch read_and_check(const struct test_case *test, const struct feed *feed,
                                   struct slotfeed_options options)
{
    describe(test, feed);
    options.pipeline = feed->name;
    struct epoch epoch = trainer_try(options);
    check_epoch(&epoch, feed, &test->verdict);
    return epoch;
}

static void check_skipping(const struct test_case *test, const struct service *service)
{
    struct verdict forgiven = { .table = test->verdict.table };
    describe(test, test->skipping);
    struct epoch epoch = trainer_try(trainer_options(service, test->skipping->name));
    if (test->verdict.has_open_quote) {
        check_ended_with(&epoch.end, -EBADMSG);
        check_contains(epoch.end.message, "a closing quote on the same line");
        check_drawn_from(&epoch.table, &forgiven.table);
        return;
    }
    check_epoch(&epoch, test->skipping, &forgiven);
    /* Bad records after the last good one may come too late for any batch to tell of them. */
    assert_true(epoch.skipped <= test->verdict.bad_count);
    if (test->verdict.bad_count && !test->skipping->shuffle &&
        test->verdict.first_bad.rows_before < epoch.table.rows)
        assert_true(epoch.skipped > 0);
}

static void check_case(const struct test_case *test, const struct service *service)
{
    struct slotfeed_options options = trainer_options(service, NULL);
    struct epoch epoch = read_and_check(test, test->feed, options);
    options.device = SLOTFEED_DEVICE_CPU;
    struct epoch again = read_and_check(test, test->rechunked, options);
    if (test->verdict.bad_count)
        assert_string_equal(epoch.end.message, again.end.message);
    check_skipping(test, service);
}

static void run_cases(unsigned first, unsigned count)
{
    struct service *service = service_create("threads = 3\nmemory = 256MiB");
    struct test_case *cases = scratch_allocate(count * sizeof(*cases));
    for (unsigned i = 0; i < count; i++) {
        cases[i] = create_case(first + i);
        service_add_feed(service, cases[i].feed);
        service_add_feed(service, cases[i].rechunked);
        service_add_feed(service, cases[i].skipping);
    }
    service_start(service);
    for (unsigned i = 0; i < count; i++)
        check_case(&cases[i], service);
    service_stop(service);
}

static void damaged_feeds_stop_where_the_oracle_does(void **state)
{
    random_run_in_groups(backend_is_cuda() ? CUDA_CASES : CPU_CASES, CASES_PER_SERVICE, run_cases);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        damaged_feeds_stop_where_the_oracle_does) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
