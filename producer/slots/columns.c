#include "producer/slots/columns.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/parse/keyed.h"

/* A libffm slot is the field that its name says, or else the next in order. */
static uint64_t key_of(const struct sf_pipeline_config *pipeline, const char *name,
                       uint32_t position)
{
    uint8_t padded[SF_NAME_BYTES + 16] __attribute__((aligned(8))) = { 0 };
    uint32_t length = (uint32_t)strlen(name);
    memcpy(padded, name, length + 1);
    uint64_t field = 0;
    if (pipeline->format != SF_FORMAT_LIBFFM)
        return pipeline->format == SF_FORMAT_LIBSVM ? sf_hash_text((const uint8_t[16]){ "qid" }, 3)
                                                    : sf_hash_text(padded, length);
    return sf_field_key(sf_parse_unsigned(padded, length, &field) ? field : position);
}

static int add_keyed_columns(const struct sf_pipeline_config *pipeline,
                             const struct sf_schema *schema, struct sf_header *header,
                             struct sf_error *err)
{
    struct sf_dialect *dialect = &header->dialect;
    bool is_libsvm = pipeline->format == SF_FORMAT_LIBSVM;
    for (uint32_t i = 0; i < pipeline->slot_count; i++) {
        struct sf_column column = schema->columns[i];
        if (pipeline->slots[i].leading)
            dialect->has_label_list = dialect->leading++ == 0 &&
                                      pipeline->format >= SF_FORMAT_LIBSVM &&
                                      column.flags & SF_COLUMN_LIST && !sf_is_dense(column) &&
                                      !(column.flags & SF_COLUMN_COUNTED);
    }
    dialect->separator = pipeline->format < SF_FORMAT_LIBSVM || dialect->has_label_list ? ',' : 0;

    uint32_t next = dialect->leading + is_libsvm;
    for (uint32_t i = 0; i < pipeline->slot_count; i++) {
        const struct sf_slot_config *slot = &pipeline->slots[i];
        bool has_key = !slot->leading && !(is_libsvm && slot->has_weights);
        uint32_t column = has_key ? next++ : slot->leading ? slot->leading - 1 : dialect->leading;
        header->columns[column] = schema->columns[i];
        if (!has_key || slot->type == SF_SLOT_SKIP)
            continue;
        uint64_t key = key_of(pipeline, slot->name, column - dialect->leading);
        struct sf_column *entry = &header->columns[sf_find_key(header->columns, *dialect, key)];
        if (entry->slot)
            return sf_fail(
                err, -EINVAL,
                "slots %s and %s stand for the same field; name every field by its number, or none",
                pipeline->slots[header->columns[entry->slot - 1].slot].name, slot->name);
        *entry = sf_key_entry(key, column);
    }
    return 0;
}

int sf_columns_by_position(const struct sf_pipeline_config *pipeline,
                           const struct sf_schema *schema, struct sf_header *header,
                           struct sf_error *err)
{
    struct sf_dialect *dialect = &header->dialect;
    bool is_keyed = pipeline->format >= SF_FORMAT_SLOT_VALUE;
    dialect->column_count = 0;
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        dialect->column_count += !pipeline->slots[i].is_derived;
    while (is_keyed && 1U << dialect->key_bits < 4 * dialect->column_count)
        dialect->key_bits++;
    header->entries = dialect->column_count + (is_keyed ? 1U << dialect->key_bits : 0);
    header->columns = calloc(header->entries + 1, sizeof *header->columns);
    if (!header->columns)
        return sf_fail_memory(err);
    if (is_keyed)
        return add_keyed_columns(pipeline, schema, header, err);
    for (uint32_t i = 0, column = 0; i < pipeline->slot_count; i++)
        if (!pipeline->slots[i].is_derived)
            header->columns[column++] = schema->columns[i];
    return 0;
}

void sf_columns_finish(const struct sf_pipeline_config *pipeline, struct sf_header *header)
{
    struct sf_dialect *dialect = &header->dialect;
    bool is_multislot = pipeline->format == SF_FORMAT_MULTISLOT;
    for (struct sf_column *column = header->columns;
         column < header->columns + dialect->column_count; column++) {
        if (column->type == SF_SLOT_SKIP)
            continue;
        column->flags |= (dialect->has_quotes ? SF_COLUMN_QUOTES : 0) |
                         (dialect->has_backslashes ? SF_COLUMN_BACKSLASHES : 0) |
                         (is_multislot ? 0 : SF_COLUMN_LOOSE);
        if (!sf_is_string(*column))
            continue;
        const char *name = pipeline->slots[column->slot].name;
        bool is_prefix =
            is_multislot && (strcmp(name, "ins_id") == 0 || strcmp(name, "content") == 0);
        column->flags |= SF_COLUMN_COUNTED | (is_prefix ? SF_COLUMN_REQUIRED : 0);
        column->string_rank = dialect->strings++;
    }
}
