#include "tests/support/cases.h"

#include <inttypes.h>

#include "tests/support/backend.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

enum { CASES_PER_SERVICE = 100, MOST_RANKS = 9 };

static struct case_plan running_plan;

void case_describe(const struct feed_case *test, const char *step, ...)
{
    va_list arguments;
    va_start(arguments, step);
    describe_case("SLOTFEED_TEST_SEED=%" PRIu64 ", case %u, %zu records, %s:\n%s", random_seed(),
                  test->number, test->records.rows, scratch_format_list(step, arguments),
                  feed_settings(test->feed));
    va_end(arguments);
}

uint32_t case_choose_world(struct feed_case *test)
{
    struct sharing sharing = { test->records.rows,
                               (uint32_t)random_between(&test->random, 1, MOST_RANKS),
                               test->feed->batch_size, test->feed->drop_last };
    while (!sharing_is_possible(sharing))
        sharing.world--;
    return sharing.world;
}

/* Half are numbered: their records all differ, and are enough to fill many windows. */
static struct feed *choose_feed(struct random *random, const char *name)
{
    if (random_one_in(random, 2))
        return generate_feed(random, name);
    size_t rows = random_size(random, 2000);
    struct feed *feed = generate_numbered(name, rows);
    for (size_t more_files = random_below(random, 4); more_files; more_files--) {
        size_t count = random_size(random, 1000) - 1;
        generate_numbered_file(feed, rows, count);
        rows += count;
    }
    generate_settings(random, feed, rows);
    return feed;
}

static void create_case(struct feed_case *test, unsigned number, struct service *service)
{
    *test = (struct feed_case){ .number = number, .random = random_for_case(number) };
    test->feed = choose_feed(&test->random, scratch_format("case%u", number));
    /* Smaller batches, so that several ranks still take several steps. */
    uint32_t divisor = (uint32_t)random_size(&test->random, 4);
    test->feed->batch_size = (test->feed->batch_size + divisor - 1) / divisor;
    test->records = oracle_read(test->feed);
    if (running_plan.prepare)
        running_plan.prepare(test, service);
    if (test->feed->split_to)
        test->records = oracle_read_part(test->feed);
    service_add_feed(service, test->feed);
    test->options = trainer_options(service, test->feed->name);
    test->options.epoch = random_size(&test->random, 1000) - 1;
}

static void run_group(unsigned first, unsigned count)
{
    struct random random = random_for_case(~first);
    struct service *service =
        service_create("threads = %" PRIu64 "\nio = %s\nmemory = %s", random_size(&random, 5),
                       random_one_in(&random, 2) ? "io_uring" : "pread",
                       random_one_in(&random, 2) ? "16MiB" : "1GiB");
    struct feed_case *cases = scratch_allocate(count * sizeof(*cases));
    for (unsigned i = 0; i < count; i++)
        create_case(&cases[i], first + i, service);
    service_start(service);
    for (unsigned i = 0; i < count; i++) {
        const void *mark = scratch_mark();
        running_plan.judge(&cases[i]);
        scratch_rewind(mark);
    }
    service_stop(service);
}

void cases_run(struct case_plan plan)
{
    running_plan = plan;
    random_run_in_groups(backend_is_cuda() ? plan.cuda_cases : plan.cpu_cases, CASES_PER_SERVICE,
                         run_group);
}

void case_split_in_order(struct feed_case *test)
{
    /* At least one record's worth wide, so that the part is not empty. */
    uint64_t least = (FEED_WHOLE + test->records.rows - 1) / test->records.rows;
    uint64_t width = random_between(&test->random, least, FEED_WHOLE);
    uint64_t starts[] = { 0, FEED_WHOLE - width,
                          random_between(&test->random, 0, FEED_WHOLE - width) };
    test->feed->split_from = (uint32_t)random_pick(&test->random, starts);
    test->feed->split_to = test->feed->split_from + (uint32_t)width;
}
