/* Opening, stopping and closing a reader. */
#include "consumer/reader.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "consumer/describe.h"
#include "consumer/options.h"

/* A producer that takes longer than this is probably making its own CUDA context. */
static const double prompt_answer_seconds = 0.02;

/* The batches of such a reader keep its seat, which must not keep out the one that follows it. */
static atomic_uint stopped_readers;

int sf_report(int rc, const struct sf_error *failure, struct slotfeed_error *err)
{
    if (rc < 0 && err) {
        err->code = rc;
        sf_printable(err->message, sizeof err->message, failure->message);
    }
    return rc;
}

int sf_fail_inherited(struct sf_error *err)
{
    return sf_fail(err, -ECHILD,
                   "this reader was opened before a fork, and belongs to the parent process; "
                   "open another in the child");
}

/* Batches outlive their producer, so the first catalogue must serve for all that follow. */
static int check_catalogue(const struct slotfeed_reader *reader, int fd, struct sf_error *err)
{
    struct sf_catalogue other;
    int rc = sf_catalogue_map(fd, &other, err);
    if (rc < 0)
        return rc;
    const char *slot = sf_catalogue_difference(&reader->catalogue, &other);
    if (slot)
        rc = sf_fail(err, -ESTALE,
                     "the batches of pipeline %s have changed%s%s (slots, their types, their "
                     "range of ids, or `dedup`); open a new reader to go on",
                     reader->caller.greeting.hello.pipeline, *slot ? " at slot " : "", slot);
    sf_catalogue_unmap(&other);
    return rc;
}

static int adopt_catalogue(struct slotfeed_reader *reader, int fd, struct sf_error *err)
{
    int rc = reader->catalogue.tensors ? check_catalogue(reader, fd, err)
                                       : sf_catalogue_map(fd, &reader->catalogue, err);
    if (rc < 0)
        return rc;
    uint32_t bytes = sf_ring_entry_bytes(reader->loans.link->ring);
    if (bytes < sf_entry_bytes(reader->catalogue.tensor_count, reader->catalogue.range_count) ||
        (reader->loans.entry_bytes && bytes != reader->loans.entry_bytes))
        return sf_fail(err, -EPROTO, "the producer's ring does not match its catalogue");
    reader->loans.entry_bytes = bytes;
    return 0;
}

static int adopt_start(struct slotfeed_reader *reader, const struct sf_welcome *welcome,
                       struct sf_error *err)
{
    reader->is_between_epochs = false;
    reader->is_live = welcome->is_live;
    reader->info.input_bytes = welcome->input_bytes;
    if (reader->start &&
        !sf_identity_difference(&reader->start->position.identity, &welcome->start.identity))
        return 0;
    struct sf_reader_start *start = malloc(sizeof *start);
    if (!start)
        return sf_fail_memory(err);
    *start = (struct sf_reader_start){ welcome->start, reader->start };
    reader->start = start;
    return 0;
}

int sf_reader_link(struct slotfeed_reader *reader, struct sf_answer *answer, struct sf_error *err)
{
    int rc =
        sf_link_create(&reader->device, &answer->connection, answer->fds, &reader->loans.link, err);
    if (rc == 0)
        rc = adopt_catalogue(reader, answer->fds[2], err);
    if (rc == 0)
        rc = adopt_start(reader, &answer->message.welcome, err);
    sf_message_close_fds(&answer->message, answer->fds);
    return rc;
}

/* 1 with the welcome. */
static int greet(struct slotfeed_reader *reader, const struct slotfeed_options *options,
                 struct sf_answer *answer, struct sf_error *err)
{
    struct sf_hello *hello = &reader->caller.greeting.hello;
    int rc = sf_caller_open(&reader->caller, options, err);
    hello->flags |= stopped_readers > 0 ? SF_HELLO_HAD_SEAT : 0;
    if (rc == 0)
        rc = sf_choose_device(options, hello, err);
    if (rc == 0)
        rc = sf_caller_poll(&reader->caller, prompt_answer_seconds, answer, err);
    if (rc != 0)
        return rc;
    /* Only a head start: the welcome decides the device, and opening that reports any failure. */
    sf_device_open(&reader->device, &hello->device, NULL, err);
    return sf_caller_await(&reader->caller, options, answer, err);
}

/* What the first producer chose binds those that follow it. */
static void pin_choices(struct sf_hello *hello, const struct sf_welcome *welcome)
{
    hello->device = welcome->device;
    hello->batch_size = welcome->batch_size;
    hello->flags &= ~(uint32_t)SF_HELLO_ACCEPTS_CPU;
    memcpy(hello->pipeline, welcome->pipeline, SF_NAME_BYTES);
}

static int attach(struct slotfeed_reader *reader, const struct slotfeed_options *options,
                  struct sf_error *err)
{
    struct sf_answer answer = { 0 };
    const struct sf_welcome *welcome = &answer.message.welcome;
    int rc = greet(reader, options, &answer, err);
    if (rc > 0)
        rc = sf_reader_link(reader, &answer, err);
    if (rc == 0)
        rc = sf_device_open(&reader->device, &welcome->device, NULL, err);
    if (rc < 0)
        return rc;
    pin_choices(&reader->caller.greeting.hello, welcome);
    reader->copies_always = options->copy_always;
    reader->copies_when_short = options->copy_when_short;
    reader->progress = welcome->start.progress;
    reader->skip = reader->caller.greeting.hello.skip;
    reader->epochs_left = options->epochs;
    reader->info = (struct slotfeed_reader_info){
        .device =
            welcome->device.kind == SF_DEVICE_CUDA ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU,
        .device_index = reader->device.ordinal,
        .device_name = reader->device.name,
        .batch_size = welcome->batch_size,
        .input_bytes = welcome->input_bytes,
        .slots = sf_describe_slots(&reader->catalogue),
        .slot_count = reader->catalogue.field_count,
        .pipeline = reader->caller.greeting.hello.pipeline,
    };
    return reader->info.slots ? 0 : sf_fail_memory(err);
}

int slotfeed_reader_open(const struct slotfeed_options *options, struct slotfeed_reader **out,
                         struct slotfeed_error *err)
{
    struct sf_error failure;
    *out = NULL;
    struct slotfeed_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return sf_report(sf_fail_memory(&failure), &failure, err);
    reader->fork_generation = sf_fork_generation();
    reader->loans.fences.device = &reader->device;
    int rc = attach(reader, options, &failure);
    if (rc < 0)
        slotfeed_reader_close(reader);
    else
        *out = reader;
    return sf_report(rc, &failure, err);
}

void slotfeed_reader_stop(struct slotfeed_reader *reader)
{
    if (!reader || sf_reader_is_inherited(reader))
        return;
    stopped_readers += !reader->is_stopped;
    reader->is_stopped = true;
    if (reader->ending.code == 0)
        sf_error_set(&reader->ending, -ECANCELED, "the reader has been stopped");
    if (reader->loans.link)
        reader->loans.link->owes_stop = true;
    sf_loans_retire_link(&reader->loans);
    sf_reader_settle_for_good(reader);
    sf_caller_close(&reader->caller);
}

void slotfeed_reader_close(struct slotfeed_reader *reader)
{
    if (!reader || sf_reader_is_inherited(reader))
        return;
    sf_loans_destroy(&reader->loans);
    stopped_readers -= reader->is_stopped;
    sf_caller_close(&reader->caller);
    sf_catalogue_unmap(&reader->catalogue);
    free((void *)reader->info.slots);
    for (struct sf_reader_start *start = reader->start, *earlier; start; start = earlier) {
        earlier = start->earlier;
        free(start);
    }
    free(reader);
}

const struct slotfeed_reader_info *slotfeed_reader_info(const struct slotfeed_reader *reader)
{
    return &reader->info;
}

int slotfeed_reader_find_slot(const struct slotfeed_reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->info.slot_count; i++)
        if (strcmp(reader->info.slots[i].name, name) == 0)
            return (int)i;
    return -ENOENT;
}

const char *slotfeed_version(void)
{
    return SF_VERSION;
}
