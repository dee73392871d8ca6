/* The smallest and largest records, schemas and batches. */
#include <inttypes.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"
#include "tests/support/spelling.h"
#include "tests/support/trainer.h"

enum {
    TINY_ROWS = 200000,
    MIXED_ROWS = 2000,
    MIXED_FILES = 8,
    LONG_LIST = 300000,
    LONG_TEXT = 3 << 20,
    LONG_BLANKS = 200000,
    HUGE_LIST = 2000000,
    SMALL_ROWS = 30000, /* more than are read ahead before the arena is sized */
    HELD_BATCHES = 3,
};

/* Each is made in both formats. */
enum shape {
    TINY_RECORDS,
    WIDE_RECORDS,
    MIXED_RECORDS,
    LONG_LISTS,
    LONG_TEXTS,
    LONG_BLANK_RUNS,
    SHAPES
};

static struct feed *feeds[SHAPES][2], *uneven;
static struct random numbers;

static void write_ids(struct buffer *text, const struct feed *feed, size_t count, uint64_t most)
{
    bool is_counted = feed->format == MULTISLOT;
    if (is_counted)
        buffer_printf(text, "%zu", count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%" PRIu64,
                      is_counted ? " "
                      : i        ? "|"
                                 : "",
                      random_size(&numbers, most));
}

/* What goes before a slot's only value. */
static const char *single(const struct feed *feed)
{
    return feed->format == MULTISLOT ? "1 " : "";
}

static void make_tiny_records(struct feed *feed, struct buffer *text)
{
    feed_add_slot(feed, SLOT_ID);
    feed->batch_size = 1 << 16;
    for (size_t row = 0; row < TINY_ROWS; row++)
        buffer_printf(text, "%s%zu\n", single(feed), row < TINY_ROWS / 2 ? row % 10 : row * 10);
}

static void make_wide_records(struct feed *feed, struct buffer *text)
{
    while (feed->slot_count < FEED_MAX_SLOTS)
        feed_add_slot(feed, (enum slot_type)random_below(&numbers, SLOT_SKIP + 1));
    feed->has_header = feed->format == DELIMITED;
    feed->batch_size = 17;
    generate_file(&numbers, feed, 20);
}

static void make_mixed_records(struct feed *feed, struct buffer *text)
{
    for (size_t i = 0; i < 2 * SLOT_SKIP + 1; i++)
        feed_add_slot(feed, (enum slot_type)(i % (SLOT_SKIP + 1)));
    feed->batch_size = 5000;
    while (feed->file_count < MIXED_FILES)
        generate_file(&numbers, feed, MIXED_ROWS);
}

static void make_long_lists(struct feed *feed, struct buffer *text)
{
    static const size_t lengths[] = { 1, LONG_LIST, 0, 3, LONG_LIST / 10, 2, LONG_LIST };
    feed_add_slot(feed, SLOT_ID);
    feed_add_slot(feed, SLOT_INT);
    feed->batch_size = 3;
    for (size_t row = 0; row < COUNT_OF(lengths); row++) {
        buffer_add_text(text, row ? "\n" : "");
        write_ids(text, feed, lengths[row], UINT64_MAX);
        buffer_printf(text, "\t%s%zu", single(feed), row);
    }
}

static void make_long_texts(struct feed *feed, struct buffer *text)
{
    feed_add_slot(feed, SLOT_SKIP);
    feed_add_slot(feed, SLOT_TEXT);
    for (size_t row = 0; row < 4; row++) {
        for (size_t slot = 0; slot < 2; slot++) {
            buffer_add_text(text, single(feed));
            spell_text(&numbers, text, row == 1 + slot ? LONG_TEXT : 5, " \t");
            buffer_add_char(text, slot ? '\n' : '\t');
        }
    }
}

static void make_long_blank_runs(struct feed *feed, struct buffer *text)
{
    static const char *const fillers[] = { "\n", " ", "\r\n", " \n" };
    feed_add_slot(feed, SLOT_ID);
    for (size_t row = 0; row < COUNT_OF(fillers); row++) {
        buffer_repeat(text, fillers[row], LONG_BLANKS);
        buffer_printf(text, "%s%zu", single(feed), row);
        buffer_repeat(text, " ", LONG_BLANKS);
        buffer_add_char(text, '\n');
    }
}

static struct feed *make_uneven(void)
{
    struct feed *feed = feed_create("uneven", MULTISLOT);
    feed_add_slot(feed, SLOT_ID);
    feed->chunk_size = 4096;
    struct buffer text = { 0 };
    for (size_t row = 0; row < 2 * SMALL_ROWS; row++) {
        write_ids(&text, feed, row == SMALL_ROWS ? HUGE_LIST : 2, row == SMALL_ROWS ? 9 : 1 << 30);
        buffer_add_char(&text, '\n');
    }
    feed_add_file(feed, &text);
    return feed;
}

static int start_service(void **state)
{
    static void (*const makers[SHAPES])(struct feed *, struct buffer *) = {
        make_tiny_records, make_wide_records, make_mixed_records,
        make_long_lists,   make_long_texts,   make_long_blank_runs,
    };
    print_message("SLOTFEED_TEST_SEED=%" PRIu64 "\n", random_seed());
    numbers = random_for_case(0);
    struct service *service = *state = service_create("threads = 4\nmemory = 1GiB");
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        for (enum format format = MULTISLOT; format <= DELIMITED; format++) {
            struct feed *feed = feed_create(scratch_format("shape%d_%d", shape, format), format);
            struct buffer text = { 0 };
            makers[shape](feed, &text);
            if (text.size)
                feed_add_file(feed, &text);
            service_add_feed(service, feeds[shape][format] = feed);
        }
    }
    service_add_feed(service, uneven = make_uneven());
    service_start(service);
    return 0;
}

static void check_shape(const struct service *service, enum shape shape)
{
    check_feed(service, feeds[shape][MULTISLOT]);
    check_feed(service, feeds[shape][DELIMITED]);
}

static void records_of_two_to_ten_bytes(void **state)
{
    check_shape(*state, TINY_RECORDS);
}

static void records_of_5000_slots(void **state)
{
    check_shape(*state, WIDE_RECORDS);
}

static void megabytes_of_every_slot_type(void **state)
{
    check_shape(*state, MIXED_RECORDS);
}

static void lists_of_300000_ids(void **state)
{
    check_shape(*state, LONG_LISTS);
}

static void values_of_megabytes(void **state)
{
    check_shape(*state, LONG_TEXTS);
}

static void blanks_that_fill_whole_chunks(void **state)
{
    check_shape(*state, LONG_BLANK_RUNS);
}

static void long_records_can_be_shuffled(void **state)
{
    const struct feed *feed = feeds[LONG_LISTS][MULTISLOT];
    struct slotfeed_options options = trainer_options(*state, feed->name);
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    struct table found = trainer_read(options), records = oracle_read(feed);
    check_permutation_of(&found, &records);
}

static void held_batches_outlive_the_arrival_of_a_huge_one(void **state)
{
    struct table records = oracle_read(uneven);
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, uneven->name));
    struct slotfeed_batch *held[HELD_BATCHES + 1];
    for (size_t i = 0; i < HELD_BATCHES; i++)
        held[i] = trainer_take(reader);
    size_t huge_index = SMALL_ROWS / uneven->batch_size;
    trainer_check_next(reader, huge_index - HELD_BATCHES, &records);
    held[HELD_BATCHES] = trainer_take(reader);
    trainer_check_rest(reader, huge_index + 1, &records);
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        check_batch(reader, held[i], &records);
        trainer_release(held[i]);
    }
    trainer_check_next(reader, HELD_BATCHES, &records);
    slotfeed_reader_close(reader);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_two_to_ten_bytes),
        cmocka_unit_test(records_of_5000_slots),
        cmocka_unit_test(megabytes_of_every_slot_type),
        cmocka_unit_test(lists_of_300000_ids),
        cmocka_unit_test(values_of_megabytes),
        cmocka_unit_test(blanks_that_fill_whole_chunks),
        cmocka_unit_test(long_records_can_be_shuffled),
        cmocka_unit_test(held_batches_outlive_the_arrival_of_a_huge_one),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
