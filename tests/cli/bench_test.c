/* What `slotfeed bench` counts. Its speeds are not judged here. */
#include <jansson.h>

#include "tests/support/example.h"
#include "tests/support/generate.h"
#include "tests/support/scratch.h"

enum { ROWS = 12345 };

static struct feed *feed;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2");
    service_add_feed(service, feed = generate_numbered("numbered", ROWS));
    scratch_write("bad", "1\nx\n");
    service_add(service, "bad", "files = bad\n" CSV_OF("a:id"));
    service_start(service);
    return 0;
}

static void check_report(struct outcome bench, size_t passes)
{
    json_t *report = json_loads(output_of(bench), 0, NULL);
    const char *device = NULL;
    json_int_t rows = 0, bytes = 0;
    double seconds = 0;
    check(json_unpack(report, "{s:s, s:I, s:I, s:F}", "device", &device, "rows", &rows, "bytes",
                      &bytes, "seconds", &seconds) == 0,
          "not the expected object: %s", bench.out);
    assert_string_equal(device, "cpu");
    assert_int_equal(rows, passes * ROWS);
    assert_int_equal(bytes, passes * feed->bytes);
    assert_true(seconds > 0);
    json_decref(report);
}

static void reports_one_epoch_as_json(void **state)
{
    const struct service *service = *state;
    check_report(run_slotfeed("bench", service->socket, feed->name, "--json"), 1);
    check_report(run_slotfeed("bench", service->ini_path, feed->name, "--json"), 1);
}

static void adds_up_trainers_and_epochs(void **state)
{
    const struct service *service = *state;
    check_report(run_slotfeed("bench", service->socket, feed->name, "--trainers", "3", "--epochs",
                              "2", "--json"),
                 6);
    check_report(run_slotfeed("bench", service->socket, feed->name, "--trainers", "2", "--shuffle",
                              "--vary-seeds", "--json"),
                 2);
}

static void reports_in_words_without_json(void **state)
{
    const struct service *service = *state;
    check_contains(output_of(run_slotfeed("bench", service->socket, feed->name)), "rows");
}

static void a_bad_record_gives_no_figures(void **state)
{
    const struct service *service = *state;
    struct outcome bench = run_slotfeed("bench", service->socket, "bad", "--json");
    check_failure(bench, scratch_path("bad:2: "));
    assert_string_equal(bench.out, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_one_epoch_as_json),
        cmocka_unit_test(adds_up_trainers_and_epochs),
        cmocka_unit_test(reports_in_words_without_json),
        cmocka_unit_test(a_bad_record_gives_no_figures),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
