#include "consumer/describe.h"

#include <stdlib.h>
#include <string.h>

#include "consumer/options.h"
#include "consumer/positions.h"
#include "consumer/reader.h"

struct slotfeed_slot_info *sf_describe_slots(const struct sf_catalogue *catalogue)
{
    size_t count = catalogue->field_count;
    struct slotfeed_slot_info *slots = calloc(count + 1, sizeof *slots + SF_NAME_BYTES);
    for (size_t i = 0; slots && i < count; i++) {
        const struct sf_field *field = &catalogue->fields[i];
        char *name = (char *)(slots + count) + i * SF_NAME_BYTES;
        bool is_ragged = field->flags & SF_FIELD_RAGGED;
        slots[i] = (struct slotfeed_slot_info){ .name = memcpy(name, field->name, SF_NAME_BYTES),
                                                .dtype = (enum slotfeed_dtype)field->dtype,
                                                .is_ragged = is_ragged,
                                                .is_label = field->flags & SF_FIELD_LABEL,
                                                .is_extra = field->flags & SF_FIELD_EXTRA,
                                                .width = is_ragged ? 0 : field->width,
                                                .has_weights = field->flags & SF_FIELD_WEIGHTED,
                                                .is_string = field->flags & SF_FIELD_STRING,
                                                .cardinality = field->cardinality,
                                                .has_nodes = field->flags & SF_FIELD_NODES,
                                                .is_whole = field->flags & SF_FIELD_WHOLE };
    }
    return slots;
}

int sf_ask(const struct slotfeed_options *options, uint32_t flags, sf_answer_reader *read,
           void *context, struct sf_error *err)
{
    struct sf_caller caller;
    struct sf_answer answer = { 0 };
    int rc = sf_caller_open(&caller, options, err);
    caller.greeting.hello.flags |= SF_HELLO_DESCRIBE | flags;
    if (rc == 0 && !(flags & SF_HELLO_NAMES_NO_DEVICE))
        rc = sf_choose_device(options, &caller.greeting.hello, err);
    if (rc == 0)
        rc = sf_caller_await(&caller, options, &answer, err);
    if (rc > 0) {
        rc = read(context, &caller.greeting.hello, &answer, err);
        sf_message_close_fds(&answer.message, answer.fds);
        sf_connection_close(&answer.connection);
    }
    sf_caller_close(&caller);
    return rc;
}

static int read_description(void *context, const struct sf_hello *hello,
                            const struct sf_answer *answer, struct sf_error *err)
{
    struct slotfeed_description *out = context;
    struct sf_catalogue catalogue;
    int rc = sf_catalogue_map(answer->fds[0], &catalogue, err);
    if (rc < 0)
        return rc;
    const struct sf_welcome *welcome = &answer->message.welcome;
    *out = (struct slotfeed_description){ .rows = welcome->rows,
                                          .batches = welcome->batches,
                                          .slots = sf_describe_slots(&catalogue),
                                          .slot_count = catalogue.field_count };
    sf_write_position(&welcome->start, welcome->start.progress, hello->skip, &out->start);
    sf_catalogue_unmap(&catalogue);
    return out->slots ? 0 : sf_fail_memory(err);
}

int slotfeed_describe(const struct slotfeed_options *options, bool count,
                      struct slotfeed_description *out, struct slotfeed_error *err)
{
    struct sf_error failure;
    uint32_t flags = count ? SF_HELLO_COUNT : 0;
    *out = (struct slotfeed_description){ 0 };
    /* Looking for a GPU starts its driver, after which a forked child cannot. Slots need none. */
    int rc = sf_ask(options, flags | SF_HELLO_NAMES_NO_DEVICE, read_description, out, &failure);
    if (rc == SF_NEEDS_DEVICE)
        rc = sf_ask(options, flags, read_description, out, &failure);
    return sf_report(rc, &failure, err);
}
