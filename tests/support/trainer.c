#include "tests/support/trainer.h"

#include <errno.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

struct slotfeed_options trainer_options(const struct service *service, const char *pipeline)
{
    struct slotfeed_options options = SLOTFEED_OPTIONS_INIT;
    options.target = service->socket;
    options.pipeline = pipeline;
    options.device = backend_is_cuda() ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    return options;
}

struct slotfeed_reader *trainer_open(struct slotfeed_options options)
{
    struct slotfeed_reader *reader;
    struct slotfeed_error err;
    check(slotfeed_reader_open(&options, &reader, &err) == 0, "cannot attach: %s", err.message);
    assert_int_equal(slotfeed_reader_info(reader)->device, options.device);
    return reader;
}

struct slotfeed_error trainer_first_failure(struct slotfeed_options options)
{
    struct slotfeed_reader *reader;
    struct slotfeed_error err = { 0 };
    int code = slotfeed_reader_open(&options, &reader, &err);
    if (code == 0) {
        struct slotfeed_batch *batch;
        code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &err);
        slotfeed_reader_close(reader);
    }
    check(code < 0, "the trainer should have got no batch");
    assert_int_equal(err.code, code);
    return err;
}

struct slotfeed_batch *trainer_take(struct slotfeed_reader *reader)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    int code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &err);
    check(code == 0, "no batch (%s): %s", strerror(-code), err.message);
    return batch;
}

struct slotfeed_batch *trainer_take_if_any(struct slotfeed_reader *reader)
{
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    int code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &err);
    check(code == 0 || code == -ENODATA, "%s", err.message);
    return code == 0 ? batch : NULL;
}

void trainer_release(struct slotfeed_batch *batch)
{
    struct slotfeed_error err;
    check(slotfeed_batch_release(batch, NULL, &err) == 0, "cannot release: %s", err.message);
}

void trainer_check_next(struct slotfeed_reader *reader, size_t batches, const struct table *epoch)
{
    while (batches--) {
        struct slotfeed_batch *batch = trainer_take(reader);
        check_batch(reader, batch, epoch);
        trainer_release(batch);
    }
}

void trainer_check_rest(struct slotfeed_reader *reader, size_t next_index,
                        const struct table *epoch)
{
    size_t batch_size = slotfeed_reader_info(reader)->batch_size;
    trainer_check_next(reader, (epoch->rows + batch_size - 1) / batch_size - next_index, epoch);
    struct slotfeed_batch *batch;
    struct slotfeed_error end = { 0 };
    slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &end);
    check_ended_with(&end, -ENODATA);
}

struct epoch trainer_finish_epoch(struct slotfeed_reader *reader, uint64_t epoch,
                                  uint64_t next_index)
{
    struct epoch read = { 0 };
    struct slotfeed_batch *batch;
    int code;
    while ((code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &read.end)) == 0) {
        check(read.table.rows == read.batches * slotfeed_reader_info(reader)->batch_size,
              "a short batch was not the last");
        assert_int_equal(slotfeed_batch_info(batch)->epoch, epoch);
        assert_int_equal(slotfeed_batch_info(batch)->index, next_index + read.batches++);
        assert_true(slotfeed_batch_info(batch)->skipped >= read.skipped);
        read.skipped = slotfeed_batch_info(batch)->skipped;
        batch_add_rows(reader, batch, &read.table);
        trainer_release(batch);
    }
    assert_null(batch);
    assert_int_equal(read.end.code, code);
    return read;
}

struct epoch trainer_try(struct slotfeed_options options)
{
    options.epochs = 1;
    struct slotfeed_reader *reader = trainer_open(options);
    struct epoch epoch = trainer_finish_epoch(reader, options.epoch, options.skip);
    slotfeed_reader_close(reader);
    return epoch;
}

struct table trainer_read(struct slotfeed_options options)
{
    struct epoch epoch = trainer_try(options);
    check_ended_with(&epoch.end, -ENODATA);
    return epoch.table;
}

void check_feed(const struct service *service, const struct feed *feed)
{
    const void *mark = scratch_mark();
    describe_case("pipeline %s", feed->name);
    struct table records = oracle_read(feed);
    struct table found = trainer_read(trainer_options(service, feed->name));
    check_same_rows(&found, &records);
    scratch_rewind(mark);
}

void check_ended_with(const struct slotfeed_error *end, int code)
{
    check(end->code == code, "ended with %d (%s), expected %d", end->code, end->message, code);
}

void check_stopped_at(const struct epoch *epoch, const char *place)
{
    check_ended_with(&epoch->end, -EBADMSG);
    check(strncmp(epoch->end.message, place, strlen(place)) == 0, "<%s> should start with <%s>",
          epoch->end.message, place);
}
