/* Opening, describing and closing a reader. */
#include "consumer/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ANSWER_SECONDS = 60 };

/* A producer that takes longer than this is probably making its own CUDA context. */
static const double prompt_answer_seconds = 0.02;

int sf_report(int rc, const struct sf_error *failure, struct slotfeed_error *err)
{
    if (rc < 0 && err) {
        err->code = rc;
        snprintf(err->message, sizeof err->message, "%s", failure->message);
    }
    return rc;
}

static int check_options(const struct slotfeed_options *options, struct sf_error *err)
{
    if (options->size < sizeof *options)
        return sf_fail(err, -EINVAL, "the options must start from SLOTFEED_OPTIONS_INIT");
    for (size_t at = sizeof *options; at < options->size; at++)
        if (((const unsigned char *)options)[at] != 0)
            return sf_fail(err, -EINVAL, "an option is newer than libslotfeed " SF_VERSION);
    if (!options->target)
        return sf_fail(err, -EINVAL, "no target: name a service's socket, or an INI file");
    if (options->pipeline && strlen(options->pipeline) >= SF_NAME_BYTES)
        return sf_fail(err, -EINVAL, "a pipeline's name has at most %d bytes", SF_NAME_BYTES - 1);
    if ((unsigned)options->device > SLOTFEED_DEVICE_CUDA)
        return sf_fail(err, -EINVAL, "%d is not an enum slotfeed_device", (int)options->device);
    if ((unsigned)options->shuffle > SLOTFEED_SHUFFLE_OFF)
        return sf_fail(err, -EINVAL, "%d is not an enum slotfeed_shuffle", (int)options->shuffle);
    if (options->batch_size > SF_MAX_BATCH_SIZE)
        return sf_fail(err, -EINVAL, "batch_size is %u, but can be at most %d", options->batch_size,
                       SF_MAX_BATCH_SIZE);
    return 0;
}

static int compose_hello(const struct slotfeed_options *options, struct sf_hello *hello,
                         struct sf_error *err)
{
    snprintf(hello->pipeline, sizeof hello->pipeline, "%s",
             options->pipeline ? options->pipeline : "");
    hello->flags = (options->shuffle == SLOTFEED_SHUFFLE_ON ? SF_HELLO_SHUFFLE_ON : 0) |
                   (options->shuffle == SLOTFEED_SHUFFLE_OFF ? SF_HELLO_SHUFFLE_OFF : 0) |
                   (options->has_seed ? SF_HELLO_HAS_SEED : 0);
    hello->batch_size = options->batch_size;
    hello->seed = options->has_seed ? options->seed : 0;
    hello->epoch = options->epoch;
    hello->skip = options->skip;
    hello->epochs = options->epochs;
    if (options->device == SLOTFEED_DEVICE_CPU)
        return 0;
    int rc = sf_device_find_gpu(options->device_index, &hello->device, err);
    if (options->device == SLOTFEED_DEVICE_CUDA)
        return rc;
    if (rc == 0)
        hello->flags |= SF_HELLO_ACCEPTS_CPU;
    return 0;
}

/* On success `message` is the welcome, and its fds are the caller's. */
static int greet(struct slotfeed_reader *reader, const struct slotfeed_options *options,
                 struct sf_message *message, int *fds, struct sf_error *err)
{
    memset(message, 0, sizeof *message);
    message->kind = SF_MESSAGE_HELLO;
    int rc = compose_hello(options, &message->hello, err);
    if (rc == 0)
        rc = sf_connection_send(&reader->connection, message, err);
    if (rc < 0)
        return rc;
    /* Only a head start: the welcome decides the device, and opening that reports any failure. */
    if (!sf_connection_wait(&reader->connection, prompt_answer_seconds))
        sf_device_open(&reader->device, &message->hello.device, NULL, err);
    if (!sf_connection_wait(&reader->connection, ANSWER_SECONDS))
        return sf_fail(err, -ETIMEDOUT, "the producer for %s did not answer within %d seconds",
                       options->target, ANSWER_SECONDS);
    return sf_connection_expect(&reader->connection, SF_MESSAGE_WELCOME, message, fds, err);
}

static int describe(struct slotfeed_reader *reader, const struct sf_welcome *welcome,
                    struct sf_error *err)
{
    const struct sf_catalogue *catalogue = &reader->catalogue;
    struct slotfeed_slot_info *slots = calloc((size_t)catalogue->field_count + 1, sizeof *slots);
    if (!slots)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < catalogue->field_count; i++) {
        const struct sf_field *field = &catalogue->fields[i];
        bool is_ragged = field->flags & SF_FIELD_RAGGED;
        slots[i] = (struct slotfeed_slot_info){ .name = field->name,
                                                .dtype = (enum slotfeed_dtype)field->dtype,
                                                .is_ragged = is_ragged,
                                                .is_label = field->flags & SF_FIELD_LABEL,
                                                .is_extra = field->flags & SF_FIELD_EXTRA,
                                                .width = is_ragged ? 0 : field->width };
    }
    reader->info = (struct slotfeed_reader_info){
        .device =
            welcome->device.kind == SF_DEVICE_CUDA ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU,
        .device_index = reader->device.ordinal,
        .device_name = reader->device.name,
        .batch_size = welcome->batch_size,
        .input_bytes = welcome->input_bytes,
        .slots = slots,
        .slot_count = catalogue->field_count,
    };
    return 0;
}

static int attach(struct slotfeed_reader *reader, const struct slotfeed_options *options,
                  struct sf_error *err)
{
    struct sf_message message;
    int fds[SF_MESSAGE_MAX_FDS];
    int rc = greet(reader, options, &message, fds, err);
    if (rc < 0)
        return rc;
    rc = sf_ring_attach(fds, &reader->ring, err);
    if (rc == 0)
        rc = sf_catalogue_map(fds[2], &reader->catalogue, err);
    sf_message_close_fds(&message, fds);
    if (rc < 0)
        return rc;
    if (sf_ring_entry_bytes(reader->ring) <
        sf_entry_bytes(reader->catalogue.tensor_count, reader->catalogue.range_count))
        return sf_fail(err, -EPROTO, "the producer's ring does not match its catalogue");
    rc = sf_device_open(&reader->device, &message.welcome.device, NULL, err);
    return rc < 0 ? rc : describe(reader, &message.welcome, err);
}

static int open_reader(const struct slotfeed_options *options, struct slotfeed_reader **out,
                       struct sf_error *err)
{
    int rc = check_options(options, err);
    if (rc < 0)
        return rc;
    struct slotfeed_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return sf_fail_memory(err);
    reader->owner = getpid();
    reader->loans.fences.device = &reader->device;
    /* Before looking for a GPU, so that a private producer starts up meanwhile. */
    rc = sf_connection_open(&reader->connection, options->target, options->producer, err);
    if (rc < 0) {
        free(reader);
        return rc;
    }
    rc = attach(reader, options, err);
    if (rc < 0) {
        slotfeed_reader_close(reader);
        return rc;
    }
    *out = reader;
    return 0;
}

int slotfeed_reader_open(const struct slotfeed_options *options, struct slotfeed_reader **out,
                         struct slotfeed_error *err)
{
    struct sf_error failure;
    *out = NULL;
    return sf_report(open_reader(options, out, &failure), &failure, err);
}

void slotfeed_reader_close(struct slotfeed_reader *reader)
{
    /* A forked child can use no CUDA, and must not hang up on its parent's behalf. */
    if (!reader || reader->owner != getpid())
        return;
    /* The producer frees the arenas when we hang up, so they must be unmapped by then. */
    sf_loans_destroy(reader);
    sf_connection_close(&reader->connection);
    sf_ring_detach(reader->ring);
    sf_catalogue_unmap(&reader->catalogue);
    free((void *)reader->info.slots);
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
