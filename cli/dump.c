#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/print.h"
#include "base/printable.h"
#include "base/sizes.h"
#include "cli/trainer.h"
#include "consumer/tensor_extent.h"

struct slot {
    char *quoted_name;
    struct slotfeed_tensor values;
    struct slotfeed_tensor offsets;
    struct slotfeed_tensor weights; /* zeroed if it has none */
};

struct dump {
    struct slotfeed_reader *reader;
    struct slot *slots;
    size_t slot_count;
    struct slotfeed_tensor distinct; /* zeroed without `dedup`, as is the next */
    struct slotfeed_tensor inverse;
    char *copy; /* of all the device memory that the batch's slots span */
    size_t copy_capacity;
    char *copied_from;
    bool is_at_ids; /* the slot being printed has them */
};

static int fail_as(const struct slotfeed_error *failure, struct sf_error *err)
{
    return sf_fail(err, failure->code, "%s", failure->message);
}

static int name_slots(struct dump *dump, struct sf_error *err)
{
    const struct slotfeed_reader_info *info = slotfeed_reader_info(dump->reader);
    dump->slots = calloc(info->slot_count + 1, sizeof *dump->slots);
    if (!dump->slots)
        return sf_fail_memory(err);
    dump->slot_count = info->slot_count;
    for (size_t i = 0; i < info->slot_count; i++) {
        const char *name = info->slots[i].name;
        json_t *string = json_string(name);
        size_t escapes = strcmp(sf_shown(name).text, name) == 0 ? 0 : JSON_ENSURE_ASCII;
        dump->slots[i].quoted_name = json_dumps(string, JSON_ENCODE_ANY | escapes);
        json_decref(string);
        if (!dump->slots[i].quoted_name)
            return sf_fail(err, -EILSEQ, "the slot name '%s' is not UTF-8, which JSON needs",
                           sf_excerpt(name, strlen(name)).text);
    }
    return 0;
}

struct span {
    char *start;
    char *end;
};

static void cover(struct span *span, const struct slotfeed_tensor *tensor)
{
    char *start = tensor->data;
    if (!start)
        return;
    char *end = start + sf_extent_bytes(tensor);
    if (!span->start || start < span->start)
        span->start = start;
    if (!span->end || end > span->end)
        span->end = end;
}

/* A batch's tensors lie together, so one copy fetches them, however many slots there are. */
static int download(struct dump *dump, const struct slotfeed_batch *batch, struct sf_error *err)
{
    struct span span = { 0 };
    for (size_t i = 0; i < dump->slot_count; i++) {
        struct slot *slot = &dump->slots[i];
        slotfeed_batch_slot(batch, i, &slot->values, &slot->offsets);
        slotfeed_batch_weights(batch, i, &slot->weights);
        cover(&span, &slot->values);
        cover(&span, &slot->weights);
        cover(&span, &slot->offsets);
    }
    slotfeed_batch_tensor(batch, "distinct", &dump->distinct);
    slotfeed_batch_tensor(batch, "inverse", &dump->inverse);
    cover(&span, &dump->distinct);
    cover(&span, &dump->inverse);
    size_t bytes = (uintptr_t)span.end - (uintptr_t)span.start;
    if (!sf_grow((void *)&dump->copy, &dump->copy_capacity, bytes, 1))
        return sf_fail_memory(err);
    dump->copied_from = span.start;
    struct slotfeed_tensor all = { .data = span.start,
                                   .dtype = SLOTFEED_UINT8,
                                   .ndim = 1,
                                   .shape = { (int64_t)bytes },
                                   .strides = { 1 } };
    struct slotfeed_error failure;
    int rc = slotfeed_batch_download(batch, &all, dump->copy, &failure);
    return rc < 0 ? fail_as(&failure, err) : 0;
}

static void print_element(const struct dump *dump, const struct slotfeed_tensor *tensor,
                          int64_t index)
{
    const struct sf_dtype_info *type = sf_dtype_info(tensor->dtype);
    const char *element =
        dump->copy + ((char *)tensor->data - dump->copied_from) + index * type->bytes;
    uint64_t integer = sf_element_as_integer(element, tensor->dtype);
    if (tensor->dtype == SLOTFEED_FLOAT64)
        sf_print_double(stdout, sf_element_as_real(element, tensor->dtype));
    else if (type->kind == SF_KIND_FLOAT || type->kind == SF_KIND_BFLOAT)
        sf_print_float(stdout, (float)sf_element_as_real(element, tensor->dtype));
    else if (type->kind == SF_KIND_BOOL)
        fputs_unlocked(integer ? "true" : "false", stdout);
    else if (type->kind == SF_KIND_UNSIGNED || dump->is_at_ids)
        sf_print_unsigned(stdout, integer);
    else
        sf_print_signed(stdout, (int64_t)integer);
}

static void print_list(const struct dump *dump, const struct slotfeed_tensor *tensor, int64_t first,
                       int64_t count)
{
    putchar_unlocked('[');
    for (int64_t i = 0; i < count; i++) {
        if (i > 0)
            putchar_unlocked(',');
        print_element(dump, tensor, first + i);
    }
    putchar_unlocked(']');
}

static void print_dense(const struct dump *dump, const struct slotfeed_tensor *values)
{
    putchar_unlocked('[');
    for (int64_t row = 0; row < values->shape[0]; row++) {
        if (row > 0)
            putchar_unlocked(',');
        print_list(dump, values, row * values->strides[0], values->shape[1]);
    }
    putchar_unlocked(']');
}

static void print_ragged(const struct dump *dump, const struct slot *slot)
{
    fputs_unlocked("{\"values\":", stdout);
    print_list(dump, &slot->values, 0, slot->values.shape[0]);
    fputs_unlocked(",\"offsets\":", stdout);
    print_list(dump, &slot->offsets, 0, slot->offsets.shape[0]);
    if (slot->weights.ndim > 0) {
        fputs_unlocked(",\"weights\":", stdout);
        print_list(dump, &slot->weights, 0, slot->weights.shape[0]);
    }
    putchar_unlocked('}');
}

/* JSON is UTF-8. In other text, each byte above 127 is written as Python's os.fsdecode() has it. */
static void print_string(const char *text)
{
    json_t *if_utf8 = json_string(text);
    putchar_unlocked('"');
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte == '"' || *byte == '\\')
            printf("\\%c", *byte);
        else if (*byte < ' ' || (*byte > 127 && !if_utf8))
            printf("\\u%s%02x", *byte < ' ' ? "00" : "dc", *byte);
        else
            putchar_unlocked(*byte);
    }
    putchar_unlocked('"');
    json_decref(if_utf8);
}

static int print_strings(const struct slotfeed_batch *batch, size_t slot, struct sf_error *err)
{
    char **strings;
    struct slotfeed_error failure;
    if (slotfeed_batch_strings(batch, slot, &strings, &failure) < 0)
        return fail_as(&failure, err);
    putchar_unlocked('[');
    for (uint64_t row = 0; row < slotfeed_batch_info(batch)->rows; row++) {
        if (row > 0)
            putchar_unlocked(',');
        print_string(strings[row]);
    }
    putchar_unlocked(']');
    free((void *)strings);
    return 0;
}

static void print_distinct(struct dump *dump)
{
    dump->is_at_ids = true;
    fputs_unlocked(",\"distinct\":", stdout);
    print_list(dump, &dump->distinct, 0, dump->distinct.shape[0]);
    fputs_unlocked(",\"inverse\":", stdout);
    print_list(dump, &dump->inverse, 0, dump->inverse.shape[0]);
}

static int print_batch(struct dump *dump, const struct slotfeed_batch *batch, struct sf_error *err)
{
    int rc = download(dump, batch, err);
    if (rc < 0)
        return rc;
    const struct slotfeed_batch_info *info = slotfeed_batch_info(batch);
    printf("{\"epoch\":%" PRIu64 ",\"batch\":%" PRIu64 ",\"rows\":%" PRIu64, info->epoch,
           info->index, info->rows);
    if (info->skipped > 0)
        printf(",\"skipped\":%" PRIu64, info->skipped);
    fputs_unlocked(",\"data\":{", stdout);
    for (size_t i = 0; rc == 0 && i < dump->slot_count; i++) {
        const struct slot *slot = &dump->slots[i];
        printf("%s%s:", i > 0 ? "," : "", slot->quoted_name);
        const struct slotfeed_slot_info *declared = &slotfeed_reader_info(dump->reader)->slots[i];
        dump->is_at_ids = declared->has_nodes || declared->is_ragged;
        if (declared->is_string)
            rc = print_strings(batch, i, err);
        else if (slot->offsets.data)
            print_ragged(dump, slot);
        else if (slot->values.ndim == 1)
            print_list(dump, &slot->values, 0, slot->values.shape[0]);
        else
            print_dense(dump, &slot->values);
    }
    if (rc < 0)
        return rc;
    putchar_unlocked('}');
    if (dump->inverse.ndim > 0)
        print_distinct(dump);
    fputs_unlocked("}\n", stdout);
    return sf_flush_output(err);
}

static int print_epoch(struct dump *dump, uint64_t most_batches, struct sf_error *err)
{
    int rc = name_slots(dump, err);
    for (uint64_t printed = 0; rc == 0 && printed < most_batches; printed++) {
        struct slotfeed_error failure;
        struct slotfeed_batch *batch;
        rc = slotfeed_reader_next(dump->reader, -1, &batch, &failure);
        if (rc < 0)
            return rc == -ENODATA ? 0 : fail_as(&failure, err);
        rc = print_batch(dump, batch, err);
        if (rc == 0 && slotfeed_batch_release(batch, NULL, &failure) < 0)
            return fail_as(&failure, err);
    }
    return rc;
}

static int run_dump(int argc, char **argv)
{
    struct slotfeed_options options = SLOTFEED_OPTIONS_INIT;
    uint64_t most_batches = UINT64_MAX;
    const struct sf_option own_options[] = {
        { "epoch", "N", "the epoch to print (default 0)", .number = &options.epoch },
        { "skip", "N", "start at this batch", .number = &options.skip },
        { "batches", "N", "stop after this many batches", .number = &most_batches },
        { 0 },
    };
    sf_parse_trainer_arguments(&sf_dump_command, own_options, argc, argv, &options);
    options.epochs = 1;

    struct dump dump = { 0 };
    struct slotfeed_error failure;
    int rc = slotfeed_reader_open(&options, &dump.reader, &failure);
    if (rc < 0)
        return sf_finish(rc, failure.message);
    struct sf_error err;
    rc = print_epoch(&dump, most_batches, &err);
    slotfeed_reader_close(dump.reader);
    for (size_t i = 0; i < dump.slot_count; i++)
        free(dump.slots[i].quoted_name);
    free(dump.slots);
    free(dump.copy);
    return sf_finish(rc, err.message);
}

const struct sf_command sf_dump_command = {
    .name = "dump",
    .operands = SF_TRAINER_OPERANDS,
    .summary = "Print one epoch, a line of JSON per batch",
    .details = "A dense slot is a list of rows; a ragged one has `values`, `offsets` and "
               "perhaps `weights`;\na string slot is a list of strings.\n" SF_TRAINER_DETAILS,
    .run = run_dump,
};
