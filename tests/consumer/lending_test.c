/* A borrowed batch stays untouched until it is given back and the work on it is done. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#if SF_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum {
    BATCHES = 3000, /* more than any arena holds, so that every place is used again */
    BATCH_SIZE = 16,
    MOST_HELD = 3,
};

static struct feed *feed;
static struct table records;

static int start_service(void **state)
{
    struct service *service = *state = service_create("threads = 2\nmemory = 256MiB");
    feed = generate_numbered("numbered", BATCHES * BATCH_SIZE);
    feed->batch_size = BATCH_SIZE;
    records = oracle_read(feed);
    service_add_feed(service, feed);
    service_start(service);
    return 0;
}

static void pass_over_on(struct slotfeed_reader *reader, size_t batches, void *stream)
{
    while (batches--)
        assert_int_equal(slotfeed_batch_release(trainer_take(reader), stream, NULL), 0);
}

static void pass_over(struct slotfeed_reader *reader, size_t batches)
{
    pass_over_on(reader, batches, NULL);
}

static void releasing_on_all_streams_keeps_the_feed_going(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, NULL));
    pass_over_on(reader, BATCHES - 10, SLOTFEED_ALL_STREAMS);
    trainer_check_rest(reader, BATCHES - 10, &records);
    slotfeed_reader_close(reader);
}

static void a_batch_can_be_held_for_a_whole_epoch(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, NULL));
    struct slotfeed_batch *held = trainer_take(reader);
    pass_over(reader, BATCHES - 2);
    trainer_check_rest(reader, BATCHES - 1, &records);
    check_batch(reader, held, &records);
    slotfeed_reader_close(reader);
}

static void batches_come_back_in_any_order(void **state)
{
    struct random random = random_for_case(0);
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, NULL));
    struct slotfeed_batch *held[MOST_HELD] = { 0 };
    for (size_t index = 0; index < BATCHES; index++) {
        /* Uneven odds, so that some are held for long. */
        struct slotfeed_batch **place = &held[random_size(&random, 100) * MOST_HELD / 101];
        if (*place) {
            check_batch(reader, *place, &records);
            trainer_release(*place);
        }
        *place = trainer_take(reader);
        assert_int_equal(slotfeed_batch_info(*place)->index, index);
    }
    slotfeed_reader_close(reader);
}

static void holding_everything_is_an_error_that_one_release_mends(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, NULL));
    struct slotfeed_batch *held[BATCHES];
    struct slotfeed_error err;
    size_t count = 0;
    while (slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &held[count], &err) == 0)
        check(++count < BATCHES, "the arena has no end");
    check_ended_with(&err, -ENOBUFS);
    assert_true(count >= MOST_HELD);

    size_t middle = count / 2;
    trainer_release(held[middle]);
    trainer_check_next(reader, 10, &records);
    held[middle] = trainer_take(reader);
    assert_int_equal(slotfeed_batch_info(held[middle])->index, count + 10);
    for (size_t i = 0; i < count; i++) {
        check_batch(reader, held[i], &records);
        trainer_release(held[i]);
    }
    trainer_check_next(reader, 10, &records);
    slotfeed_reader_close(reader);
}

static void hoarding_gives_copies_if_asked(void **state)
{
    struct slotfeed_options options = trainer_options(*state, NULL);
    options.copy_when_short = true;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held[BATCHES];
    for (size_t i = 0; i < BATCHES; i++)
        held[i] = trainer_take(reader);
    trainer_check_rest(reader, BATCHES, &records);
    pass_over(reader, BATCHES);
    slotfeed_reader_stop(reader);
    for (size_t i = 0; i < BATCHES; i++) {
        check_batch(reader, held[i], &records);
        assert_int_equal(slotfeed_batch_release(held[i], SLOTFEED_ALL_STREAMS, NULL), 0);
    }
    slotfeed_reader_close(reader);
}

static size_t count_departures(const struct service *service)
{
    size_t count = 0;
    for (const char *log = scratch_read(service->log_path, NULL); (log = strstr(log, " left\n"));
         log++)
        count++;
    return count;
}

/* On a service of its own, whose log tells when the reader has let go. */
static void check_stopping(bool copies)
{
    struct service *service = service_create("threads = 2\nmemory = 256MiB");
    service_add_feed(service, feed);
    service_start(service);
    struct slotfeed_options options = trainer_options(service, NULL);
    options.copy_always = copies;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *held = trainer_take(reader), *none;
    pass_over(reader, 10);
    slotfeed_reader_stop(reader);
    assert_int_equal(slotfeed_reader_next(reader, 0, &none, NULL), -ECANCELED);
    if (copies)
        wait_until(count_departures(service) == 1);
    trainer_read(trainer_options(service, NULL));
    wait_until(count_departures(service) == (copies ? 2 : 1));
    check_batch(reader, held, &records);
    assert_int_equal(slotfeed_batch_release(held, SLOTFEED_ALL_STREAMS, NULL), 0);
    wait_until(count_departures(service) == 2);
    slotfeed_reader_close(reader);
    service_stop(service);
}

static void a_stopped_reader_leaves_with_its_last_batch(void **state)
{
    check_stopping(false);
}

static void a_stopped_reader_with_only_copies_leaves_at_once(void **state)
{
    check_stopping(true);
}

#if SF_WITH_CUDA
/* Work that keeps a stream busy until told to stop, and then reads a batch's record numbers. */
struct slow_read {
    cudaStream_t stream;
    atomic_bool may_finish;
    int64_t *numbers;
};

static void CUDART_CB sleep_until_told(void *argument)
{
    struct slow_read *read = argument;
    /* Bounded, because the trainer may meanwhile make a call that waits for every stream. */
    for (double end = sf_now() + 2; !read->may_finish && sf_now() < end;)
        usleep(POLL_MICROSECONDS);
}

static struct slow_read *start_slow_read(const struct slotfeed_batch *batch)
{
    struct slow_read *read = scratch_allocate(sizeof(*read));
    struct slotfeed_tensor ints;
    size_t size = BATCH_SIZE * sizeof(int64_t);
    assert_int_equal(slotfeed_batch_tensor(batch, "ints", &ints), 0);
    assert_int_equal(ints.strides[0], 1);
    assert_int_equal(cudaMallocHost((void **)&read->numbers, size), cudaSuccess);
    assert_int_equal(cudaStreamCreateWithFlags(&read->stream, cudaStreamNonBlocking), cudaSuccess);
    assert_int_equal(cudaLaunchHostFunc(read->stream, sleep_until_told, read), cudaSuccess);
    assert_int_equal(
        cudaMemcpyAsync(read->numbers, ints.data, size, cudaMemcpyDeviceToHost, read->stream),
        cudaSuccess);
    return read;
}

static void check_read_of_first_batch(struct slow_read *read)
{
    read->may_finish = true;
    assert_int_equal(cudaStreamSynchronize(read->stream), cudaSuccess);
    for (int64_t row = 0; row < BATCH_SIZE; row++)
        assert_int_equal(read->numbers[row], row);
    assert_int_equal(cudaStreamDestroy(read->stream), cudaSuccess);
    assert_int_equal(cudaFreeHost(read->numbers), cudaSuccess);
}

static void check_slow_stream_is_awaited(const struct service *service, bool is_other_stream)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, NULL));
    struct slotfeed_batch *batch = trainer_take(reader);
    struct slow_read *read = start_slow_read(batch);
    if (is_other_stream)
        assert_int_equal(slotfeed_batch_record_stream(batch, read->stream, NULL), 0);
    assert_int_equal(slotfeed_batch_release(batch, is_other_stream ? NULL : read->stream, NULL), 0);
    pass_over(reader, BATCHES - 1);
    check_read_of_first_batch(read);
    slotfeed_reader_close(reader);
}

static void a_release_waits_for_the_work_on_its_stream(void **state)
{
    check_slow_stream_is_awaited(*state, false);
}

static void a_release_waits_for_the_other_streams_named(void **state)
{
    check_slow_stream_is_awaited(*state, true);
}

static void check_unnamed_stream_is_awaited(const struct service *service, bool copies)
{
    struct slotfeed_options options = trainer_options(service, NULL);
    options.copy_always = copies;
    struct slotfeed_reader *reader = trainer_open(options);
    struct slotfeed_batch *batch = trainer_take(reader);
    struct slow_read *read = start_slow_read(batch);
    assert_int_equal(slotfeed_batch_release(batch, SLOTFEED_ALL_STREAMS, NULL), 0);
    /* These come back at once, so the first batch's memory would soon be used again. */
    pass_over(reader, BATCHES - 1);
    check_read_of_first_batch(read);
    slotfeed_reader_close(reader);
}

static void a_release_waits_for_all_streams_if_asked(void **state)
{
    check_unnamed_stream_is_awaited(*state, false);
}

static void a_release_waits_for_all_streams_before_freeing_a_copy(void **state)
{
    check_unnamed_stream_is_awaited(*state, true);
}

static void a_release_waits_for_no_graph_capture(void **state)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(*state, NULL));
    struct slotfeed_batch *batch = trainer_take(reader);
    cudaStream_t stream;
    cudaGraph_t graph;
    assert_int_equal(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    assert_int_equal(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    assert_int_equal(slotfeed_batch_release(batch, SLOTFEED_ALL_STREAMS, NULL), 0);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    assert_int_equal(cudaGraphDestroy(graph), cudaSuccess);
    assert_int_equal(cudaStreamDestroy(stream), cudaSuccess);
    trainer_check_rest(reader, 1, &records);
    slotfeed_reader_close(reader);
}
#endif

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_can_be_held_for_a_whole_epoch),
        cmocka_unit_test(batches_come_back_in_any_order),
        cmocka_unit_test(releasing_on_all_streams_keeps_the_feed_going),
        cmocka_unit_test(hoarding_gives_copies_if_asked),
        cmocka_unit_test(a_stopped_reader_leaves_with_its_last_batch),
        cmocka_unit_test(a_stopped_reader_with_only_copies_leaves_at_once),
        cmocka_unit_test(holding_everything_is_an_error_that_one_release_mends),
#if SF_WITH_CUDA
        cmocka_unit_test(a_release_waits_for_the_work_on_its_stream),
        cmocka_unit_test(a_release_waits_for_all_streams_if_asked),
        cmocka_unit_test(a_release_waits_for_all_streams_before_freeing_a_copy),
        cmocka_unit_test(a_release_waits_for_no_graph_capture),
        cmocka_unit_test(a_release_waits_for_the_other_streams_named),
#endif
        cmocka_unit_test(service_ends_cleanly),
    };
    if (!backend_is_cuda())
        cmocka_set_skip_filter("a_release_waits_for_*");
    return cmocka_run_group_tests(tests, start_service, NULL);
}
