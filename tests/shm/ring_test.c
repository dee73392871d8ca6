#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "shm/ring_layout.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"

enum { CAPACITY = 8, RANGES = 5, PATIENCE_SECONDS = 20 };

/* Any wake that is lost shows as a sleep of this length. */
static const uint32_t long_sleep = PATIENCE_SECONDS * 1000000;

struct ends {
    struct sf_ring_writer *writer;
    struct sf_ring_reader *reader;
    struct sf_ring_view readers_own_view;
    int fds[2];
    struct sf_entry *entry;
    sem_t doorbell;
    uint32_t count;                 /* of entries, in a test with threads */
    uint32_t places_used[CAPACITY]; /* stands for an arena: only the ring guards it */
};

static int open_ends(void **state)
{
    struct ends *ends = scratch_allocate(sizeof *ends);
    struct sf_error err;
    uint32_t entry_bytes = sf_entry_bytes(0, RANGES);
    assert_int_equal(sf_ring_create(CAPACITY, entry_bytes, &ends->writer, ends->fds, &err), 0);
    assert_int_equal(sf_ring_attach(ends->fds, &ends->reader, &err), 0);
    assert_int_equal(sf_ring_entry_bytes(ends->reader), entry_bytes);
    ends->readers_own_view = ends->reader->view;
    ends->entry = scratch_allocate(entry_bytes);
    sem_init(&ends->doorbell, 0, 0);
    *state = ends;
    return 0;
}

static int close_ends(void **state)
{
    struct ends *ends = *state;
    ends->reader->view = ends->readers_own_view;
    sf_ring_detach(ends->reader);
    sf_ring_destroy(ends->writer);
    close(ends->fds[0]);
    close(ends->fds[1]);
    sem_destroy(&ends->doorbell);
    return 0;
}

static void append(struct ends *ends, uint32_t number, uint32_t place)
{
    struct sf_entry *entry = sf_ring_append(ends->writer);
    entry->kind = SF_ENTRY_BATCH;
    entry->batch.ticket = (struct sf_ticket){ number, place };
    for (uint32_t i = 0; i < RANGES; i++)
        sf_entry_ranges(entry, 0)[i] = (struct sf_range){ number, i };
}

static void check_entry(struct sf_entry *entry, uint32_t number)
{
    check(entry->batch.ticket.arena == number, "entry %u came for %u", entry->batch.ticket.arena,
          number);
    for (uint32_t i = 0; i < RANGES; i++)
        check(sf_entry_ranges(entry, 0)[i].start == number, "entry %u is torn", number);
}

static int take(struct ends *ends)
{
    struct sf_error err;
    return sf_ring_take(ends->reader, ends->entry, &err);
}

static void take_expecting(struct ends *ends, uint32_t number)
{
    assert_int_equal(take(ends), 1);
    check_entry(ends->entry, number);
}

static int give_back(struct ends *ends, uint32_t place)
{
    return sf_ring_return(ends->reader, (struct sf_ticket){ ~place, place });
}

static void collect_expecting(struct ends *ends, uint32_t place)
{
    struct sf_ticket ticket;
    assert_int_equal(sf_ring_collect(ends->writer, &ticket), 1);
    assert_int_equal(ticket.arena, ~place);
    assert_int_equal(ticket.place, place);
}

static void entries_appear_only_once_published(void **state)
{
    struct ends *ends = *state;
    append(ends, 1, 0);
    assert_int_equal(take(ends), 0);
    sf_ring_publish(ends->writer);
    take_expecting(ends, 1);
    assert_int_equal(take(ends), 0);
}

static void entries_keep_their_order_around_the_ring(void **state)
{
    struct ends *ends = *state;
    struct random random = random_for_case(0);
    uint32_t appended = 0;
    uint32_t taken = 0;
    while (taken < 100 * CAPACITY) {
        assert_int_equal(sf_ring_room(ends->writer), CAPACITY - (appended - taken));
        for (uint64_t n = random_between(&random, 0, sf_ring_room(ends->writer)); n > 0; n--)
            append(ends, appended++, 0);
        sf_ring_publish(ends->writer);
        for (uint64_t n = random_between(&random, 0, appended - taken); n > 0; n--)
            take_expecting(ends, taken++);
    }
}

static void the_first_failure_follows_the_last_entry_and_stays(void **state)
{
    struct ends *ends = *state;
    for (uint32_t i = 0; i < CAPACITY; i++)
        append(ends, i, 0);
    sf_ring_fail(ends->writer, &(struct sf_error){ -EBADMSG, "line 3" });
    sf_ring_fail(ends->writer, &(struct sf_error){ -EIO, "later" });
    for (uint32_t i = 0; i < CAPACITY; i++)
        take_expecting(ends, i);
    for (int again = 0; again < 2; again++) {
        struct sf_error err;
        assert_int_equal(sf_ring_take(ends->reader, ends->entry, &err), -EBADMSG);
        assert_string_equal(err.message, "line 3");
    }
}

static void a_full_returned_queue_refuses_tickets_and_loses_none(void **state)
{
    struct ends *ends = *state;
    uint32_t returned = 0;
    while (give_back(ends, returned) == 0)
        returned++;
    assert_true(returned >= 4 * SF_MAX_PLACES);
    assert_int_equal(give_back(ends, returned), -EAGAIN);
    collect_expecting(ends, 0);
    assert_int_equal(give_back(ends, returned), 0);
    for (uint32_t place = 1; place <= returned; place++)
        collect_expecting(ends, place);
    assert_int_equal(sf_ring_collect(ends->writer, &(struct sf_ticket){ 0 }), 0);
}

static void the_doorbell_rings_once_at_its_mark(void **state)
{
    struct ends *ends = *state;
    assert_int_equal(give_back(ends, 0), 0);
    assert_false(sf_ring_request_doorbell(ends->writer, 1));
    collect_expecting(ends, 0);
    assert_true(sf_ring_request_doorbell(ends->writer, 2));
    assert_int_equal(give_back(ends, 1), 0);
    assert_int_equal(give_back(ends, 2), 1);
    assert_int_equal(give_back(ends, 3), 0);
}

static void starving_is_said_once_and_ends_with_the_next_entry(void **state)
{
    struct ends *ends = *state;
    assert_false(sf_ring_is_starving(ends->writer));
    assert_true(sf_ring_starve(ends->reader));
    assert_false(sf_ring_starve(ends->reader));
    assert_true(sf_ring_is_starving(ends->writer));

    append(ends, 0, 0);
    assert_false(sf_ring_is_starving(ends->writer));
    sf_ring_publish(ends->writer);
    take_expecting(ends, 0);
    assert_false(sf_ring_is_starving(ends->writer));

    assert_true(sf_ring_starve(ends->reader));
    give_back(ends, 0);
    assert_true(sf_ring_starve(ends->reader));
    assert_true(sf_ring_is_starving(ends->writer));
}

static void sleep_ends_when_its_time_is_up(void **state)
{
    struct ends *ends = *state;
    double start = sf_now();
    sf_ring_sleep(ends->reader, 20000);
    assert_true(sf_now() - start >= 0.019);
}

static void the_trainer_can_neither_write_entries_nor_resize(void **state)
{
    struct ends *ends = *state;
    assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, ends->fds[0], 0), MAP_FAILED);
    assert_int_equal(ftruncate(ends->fds[0], 0), -1);
    assert_int_equal(ftruncate(ends->fds[1], 0), -1);
}

static void impossible_shapes_are_refused(void **state)
{
    struct ends *ends = *state;
    struct sf_ring_writer *writer;
    struct sf_ring_reader *reader;
    struct sf_error err;
    int fds[2] = { ends->fds[1], ends->fds[1] };
    assert_int_equal(sf_ring_attach(fds, &reader, &err), -EPROTO);
    assert_int_equal(sf_ring_create(6, sf_entry_bytes(0, 0), &writer, fds, &err), -EINVAL);
    assert_int_equal(sf_ring_create(8, 4, &writer, fds, &err), -EINVAL);
}

/* Values near the true counters are the ones most likely to be believed. */
static void scribble(struct ends *ends, struct random *random)
{
    uint64_t *words = (uint64_t *)ends->reader->view.returned;
    for (size_t i = 0; i < 16; i++) {
        uint64_t near = random_one_in(random, 2) ? ends->writer->appended : ends->writer->collected;
        uint64_t distance = random_size(random, 4 * SF_RETURNED_CAPACITY) - CAPACITY;
        words[i] = random_one_in(random, 4) ? random_bits(random) : near + distance;
    }
}

static void scribbles_leave_the_producer_in_bounds(void **state)
{
    struct ends *ends = *state;
    struct random random = random_for_case(1);
    unsigned refusals = 0;
    for (unsigned round = 0; round < 2000; round++) {
        scribble(ends, &random);
        uint32_t room = sf_ring_room(ends->writer);
        assert_in_range(room, 0, CAPACITY);
        scribble(ends, &random);
        assert_in_range(sf_ring_room(ends->writer), room, CAPACITY);
        while (room-- > 0)
            append(ends, round, 0);
        sf_ring_publish(ends->writer);
        sf_ring_is_starving(ends->writer);
        sf_ring_request_doorbell(ends->writer, 1);

        int rc;
        unsigned tickets = 0;
        while ((rc = sf_ring_collect(ends->writer, &(struct sf_ticket){ 0 })) == 1)
            assert_true(++tickets <= SF_RETURNED_CAPACITY);
        refusals += rc == -EPROTO;
    }
    assert_true(refusals > 0);
}

/* ThreadSanitizer goes by address, so both ends must use one mapping for it to see a race. */
static pthread_t start_producer(struct ends *ends, void *(*produce)(void *), uint32_t count)
{
    pthread_t thread;
    ends->reader->view = ends->writer->view;
    ends->count = count;
    assert_int_equal(pthread_create(&thread, NULL, produce, ends), 0);
    return thread;
}

static int take_or_sleep(struct ends *ends)
{
    int rc;
    while ((rc = take(ends)) == 0) {
        double start = sf_now();
        sf_ring_sleep(ends->reader, long_sleep);
        check(sf_now() - start < PATIENCE_SECONDS, "a wake or a doorbell was lost");
    }
    return rc;
}

static void *publish_then_fail(void *argument)
{
    struct ends *ends = argument;
    struct random random = random_for_case(2);
    for (uint32_t number = 0; number < ends->count; number++) {
        while (sf_ring_room(ends->writer) == 0)
            sched_yield();
        append(ends, number, 0);
        sf_ring_publish(ends->writer);
        if (random_one_in(&random, 500))
            usleep(200);
    }
    usleep(10000);
    sf_ring_fail(ends->writer, &(struct sf_error){ -EBADMSG, "the end" });
    return NULL;
}

static void entries_and_the_failure_wake_a_sleeper(void **state)
{
    struct ends *ends = *state;
    pthread_t producer = start_producer(ends, publish_then_fail, 20000);
    for (uint32_t number = 0; number < ends->count; number++) {
        assert_int_equal(take_or_sleep(ends), 1);
        check_entry(ends->entry, number);
    }
    assert_int_equal(take_or_sleep(ends), -EBADMSG);
    pthread_join(producer, NULL);
}

/* Refills only when rung for, so that a lost doorbell stops it for good. */
static void *refill_on_doorbells(void *argument)
{
    struct ends *ends = argument;
    struct random random = random_for_case(3);
    uint32_t number = 0;
    for (; number < CAPACITY; number++) {
        ends->places_used[number] = number;
        append(ends, number, number);
    }
    for (sf_ring_publish(ends->writer); number < ends->count; sf_ring_publish(ends->writer)) {
        if (sf_ring_request_doorbell(ends->writer, (uint32_t)random_between(&random, 1, CAPACITY)))
            sem_wait(&ends->doorbell);
        struct sf_ticket ticket;
        while (number < ends->count && sf_ring_collect(ends->writer, &ticket) == 1) {
            ends->places_used[ticket.place] = number;
            append(ends, number++, ticket.place);
        }
    }
    return NULL;
}

static void no_doorbell_is_lost_and_no_place_is_reused_early(void **state)
{
    struct ends *ends = *state;
    pthread_t producer = start_producer(ends, refill_on_doorbells, 100000);
    for (uint32_t number = 0; number < ends->count; number++) {
        assert_int_equal(take_or_sleep(ends), 1);
        check_entry(ends->entry, number);
        uint32_t place = ends->entry->batch.ticket.place;
        assert_int_equal(ends->places_used[place], number);
        /* A doorbell left over from an earlier request would hide the loss of this one. */
        int unanswered = 0;
        if (give_back(ends, place) == 1 && sem_getvalue(&ends->doorbell, &unanswered) == 0 &&
            unanswered == 0)
            sem_post(&ends->doorbell);
    }
    pthread_join(producer, NULL);
}

#define ring_test(test) cmocka_unit_test_setup_teardown(test, open_ends, close_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ring_test(entries_appear_only_once_published),
        ring_test(entries_keep_their_order_around_the_ring),
        ring_test(the_first_failure_follows_the_last_entry_and_stays),
        ring_test(a_full_returned_queue_refuses_tickets_and_loses_none),
        ring_test(the_doorbell_rings_once_at_its_mark),
        ring_test(starving_is_said_once_and_ends_with_the_next_entry),
        ring_test(sleep_ends_when_its_time_is_up),
        ring_test(the_trainer_can_neither_write_entries_nor_resize),
        ring_test(impossible_shapes_are_refused),
        ring_test(scribbles_leave_the_producer_in_bounds),
        ring_test(entries_and_the_failure_wake_a_sleeper),
        ring_test(no_doorbell_is_lost_and_no_place_is_reused_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
