#include "producer/slots/schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "producer/slots/transformed_schema.h"

/* Every batch has these. One more follows for each dense label or extra slot. */
enum tensor {
    DENSE,
    INTS,
    VALUES,
    OFFSETS,
    ALL_IDS,
    WEIGHTS,
    ALL_FLOATS,
    CELL_OFFSETS,
    FIXED_TENSORS
};
static const char *const tensor_names[FIXED_TENSORS] = {
    "dense", "ints", "values", "offsets", ".ids", "weights", ".floats", ".offsets"
};

/* The parts of a row, in order. Int slots come before float ones, to stay aligned. */
enum part {
    SPARSE,
    OTHER_IDS,
    RAGGED_FLOATS,
    INT_FEATURES,
    OTHER_INTS,
    FLOAT_FEATURES,
    OTHER_FLOATS,
    SKIPPED
};

static enum part part_of(const struct sf_slot_config *slot)
{
    bool is_feature = slot->role == SF_ROLE_FEATURE;
    switch (slot->type) {
    case SF_SLOT_SKIP:
        return SKIPPED;
    case SF_SLOT_FLOATS:
        return RAGGED_FLOATS;
    case SF_SLOT_INT:
        return is_feature ? INT_FEATURES : OTHER_INTS;
    case SF_SLOT_FLOAT:
        return is_feature ? FLOAT_FEATURES : OTHER_FLOATS;
    case SF_SLOT_STRING:
    case SF_SLOT_LOGKEY:
        return OTHER_IDS;
    default:
        return is_feature ? SPARSE : OTHER_IDS;
    }
}

static uint32_t value_bytes(enum sf_dtype dtype)
{
    return dtype == SF_INT64 ? 8 : 4;
}

struct builder {
    struct sf_schema *schema;
    struct sf_tensor_name *tensors;
    uint32_t row_bytes;
};

static void start_matrix(struct builder *builder, uint32_t tensor, enum sf_dtype dtype)
{
    struct sf_schema *schema = builder->schema;
    schema->matrices[schema->matrix_count++] =
        (struct sf_matrix){ .row_at = builder->row_bytes, .tensor = tensor, .dtype = dtype };
}

static void place_slot(struct builder *builder, const struct sf_slot_config *slot,
                       struct sf_column *column, struct sf_field *field)
{
    struct sf_schema *schema = builder->schema;
    enum part part = part_of(slot);
    bool is_float = slot->type == SF_SLOT_FLOAT || slot->type == SF_SLOT_FLOATS;
    snprintf(field->name, sizeof field->name, "%s", slot->name);
    field->dtype = is_float ? SF_FLOAT32 : SF_INT64;
    field->flags = slot->role == SF_ROLE_LABEL   ? SF_FIELD_LABEL
                   : slot->role == SF_ROLE_EXTRA ? SF_FIELD_EXTRA
                                                 : 0;
    bool is_string = slot->type == SF_SLOT_STRING || slot->type == SF_SLOT_LOGKEY;
    field->flags |= is_string ? SF_FIELD_STRING : 0;
    if (!is_string && (slot->type != SF_SLOT_TEXT || slot->is_text_list))
        column->flags |= SF_COLUMN_LIST;

    if (part < INT_FEATURES) {
        column->at = field->first = schema->layout.cells++;
        field->flags |= SF_FIELD_RAGGED;
        field->tensor = is_float ? ALL_FLOATS : ALL_IDS;
        field->offsets_tensor = CELL_OFFSETS;
        schema->sparse_cells += part == SPARSE;
        schema->id_cells += !is_float;
        builder->row_bytes += 8;
        return;
    }

    if (slot->role != SF_ROLE_FEATURE) {
        uint32_t tensor = schema->catalogue.tensor_count++;
        snprintf(builder->tensors[tensor].name, SF_NAME_BYTES, ".%u", tensor);
        start_matrix(builder, tensor, field->dtype);
    }
    struct sf_matrix *matrix = &schema->matrices[schema->matrix_count - 1];
    field->tensor = matrix->tensor;
    field->first = matrix->width;
    field->width = slot->width;
    column->at = builder->row_bytes;
    column->flags |= slot->role == SF_ROLE_LABEL ? SF_COLUMN_REQUIRED : 0;
    matrix->width += slot->width;
    builder->row_bytes += slot->width * value_bytes(field->dtype);
}

/* Weights are a ragged float cell beside their ids'. Those of the sparse slots come first, in
 * order. */
static void place_weights(struct builder *builder, const struct sf_pipeline_config *pipeline,
                          struct sf_field *fields)
{
    struct sf_schema *schema = builder->schema;
    for (enum part part = SPARSE; part <= OTHER_IDS; part++) {
        struct sf_field *field = fields;
        for (uint32_t i = 0; i < pipeline->slot_count;
             field += part_of(&pipeline->slots[i++]) != SKIPPED) {
            if (part_of(&pipeline->slots[i]) != part || !pipeline->slots[i].has_weights)
                continue;
            schema->columns[i].flags |= SF_COLUMN_WEIGHTED;
            schema->columns[i].width = field->weights_range = schema->layout.cells++;
            schema->sparse_weight_cells += part == SPARSE;
            field->flags |= SF_FIELD_WEIGHTED;
            field->weights_tensor = ALL_FLOATS;
            builder->row_bytes += 8;
        }
    }
}

int sf_schema_init(struct sf_schema *schema, const struct sf_pipeline_config *pipeline,
                   struct sf_error *err)
{
    if (pipeline->transforms)
        return sf_transformed_schema_init(schema, pipeline, err);
    uint32_t count = pipeline->slot_count;
    struct sf_field *fields = calloc(count, sizeof *fields);
    struct builder builder = { schema, calloc(FIXED_TENSORS + count, sizeof *builder.tensors), 0 };
    *schema = (struct sf_schema){
        .slot_count = count,
        .columns = calloc(count, sizeof *schema->columns),
        .slot_names = calloc(count, sizeof *schema->slot_names),
        .matrices = calloc(2 + count, sizeof *schema->matrices),
        .catalogue = { .tensors = builder.tensors,
                       .fields = fields,
                       .tensor_count = FIXED_TENSORS },
    };
    if (!fields || !builder.tensors || !schema->columns || !schema->slot_names ||
        !schema->matrices) {
        sf_schema_free(schema);
        return sf_fail_memory(err);
    }
    for (uint32_t i = 0; i < FIXED_TENSORS; i++)
        snprintf(builder.tensors[i].name, SF_NAME_BYTES, "%s", tensor_names[i]);
    for (uint32_t i = 0; i < count; i++) {
        const struct sf_slot_config *slot = &pipeline->slots[i];
        schema->columns[i] =
            (struct sf_column){ .type = (uint16_t)slot->type, .width = slot->width, .slot = i };
        snprintf(schema->slot_names[i].name, SF_NAME_BYTES, "%s", slot->name);
    }

    for (enum part part = SPARSE; part < SKIPPED; part++) {
        if (part == RAGGED_FLOATS)
            place_weights(&builder, pipeline, fields);
        if (part == INT_FEATURES)
            start_matrix(&builder, INTS, SF_INT64);
        if (part == FLOAT_FEATURES)
            start_matrix(&builder, DENSE, SF_FLOAT32);
        uint32_t field = 0;
        for (uint32_t i = 0; i < count; i++) {
            const struct sf_slot_config *slot = &pipeline->slots[i];
            if (part_of(slot) == part)
                place_slot(&builder, slot, &schema->columns[i], &fields[field]);
            field += part_of(slot) != SKIPPED;
        }
        schema->catalogue.field_count = schema->used_slots = field;
    }
    for (uint32_t i = 0; i < count; i++)
        if (pipeline->slots[i].type == SF_SLOT_LOGKEY)
            schema->columns[i].width = schema->columns[i + 1].at;
    schema->catalogue.range_count = schema->cells = schema->layout.cells;
    schema->layout.lengths_at = builder.row_bytes;
    schema->layout.bytes = (uint32_t)sf_round_up(builder.row_bytes + schema->layout.cells, 8);
    return 0;
}

void sf_schema_free(struct sf_schema *schema)
{
    free(schema->columns);
    free(schema->slot_names);
    free(schema->matrices);
    free((void *)schema->programs.programs);
    free((void *)schema->programs.steps);
    free((void *)schema->programs.mapped_values);
    free((void *)schema->programs.lanes);
    free((void *)schema->programs.chosen_cells);
    free((void *)schema->programs.tables);
    free((void *)schema->catalogue.tensors);
    free((void *)schema->catalogue.fields);
    *schema = (struct sf_schema){ 0 };
}

static uint64_t matrix_bytes(const struct sf_matrix *matrix, uint64_t rows)
{
    return sf_round_up(rows * matrix->width * value_bytes(matrix->dtype), SF_TENSOR_ALIGNMENT);
}

struct sf_place_layout sf_schema_place(const struct sf_schema *schema, uint32_t rows)
{
    struct sf_place_layout place = { 0 };
    for (uint32_t i = 0; i < schema->matrix_count; i++)
        place.offsets_at += matrix_bytes(&schema->matrices[i], rows);
    place.cell_offsets_at =
        place.offsets_at +
        sf_round_up(4 * ((uint64_t)schema->sparse_cells * rows + 1), SF_TENSOR_ALIGNMENT);
    place.ids_at = place.cell_offsets_at +
                   sf_round_up(4 * (uint64_t)schema->cells * (rows + 1), SF_TENSOR_ALIGNMENT);
    place.bytes = place.ids_at;
    return place;
}

void sf_schema_describe_matrices(const struct sf_schema *schema, const struct sf_gather_job *job)
{
    uint64_t at = 0;
    for (uint32_t i = 0; i < schema->matrix_count; i++) {
        job->tables.matrix_starts[i] = schema->matrices[i].row_at;
        job->tables.matrix_at[i] = at;
        at += matrix_bytes(&schema->matrices[i], job->batch_size);
    }
    job->tables.matrix_starts[schema->matrix_count] = schema->layout.lengths_at;
}

static struct sf_tensor_entry vector_entry(enum sf_dtype dtype, uint64_t offset, uint64_t length)
{
    return (struct sf_tensor_entry){ dtype, 1, { length, 1 }, offset };
}

void sf_schema_describe_batch(const struct sf_schema *schema, const struct sf_gather_job *job,
                              uint32_t batch, uint64_t place_at, struct sf_entry *entry)
{
    uint32_t cells = schema->cells;
    const uint64_t *starts = sf_value_starts(job, batch);
    uint64_t rows = sf_batch_rows(job, batch);
    uint64_t ids = starts[schema->id_cells];
    struct sf_place_layout place = job->place;
    struct sf_tensor_entry *tensors = entry->tensors;

    for (uint32_t i = 0; i < schema->matrix_count; i++) {
        const struct sf_matrix *matrix = &schema->matrices[i];
        tensors[matrix->tensor] = (struct sf_tensor_entry){
            matrix->dtype, 2, { rows, matrix->width }, place_at + job->tables.matrix_at[i]
        };
    }
    tensors[VALUES] = vector_entry(SF_INT64, place_at + place.ids_at, starts[schema->sparse_cells]);
    tensors[OFFSETS] =
        vector_entry(SF_INT32, place_at + place.offsets_at, schema->sparse_cells * rows + 1);
    tensors[ALL_IDS] = vector_entry(SF_INT64, place_at + place.ids_at, ids);
    bool all_have_weights = schema->sparse_weight_cells == schema->sparse_cells;
    tensors[WEIGHTS] = vector_entry(SF_FLOAT32, place_at + sf_floats_at(place, ids),
                                    all_have_weights ? starts[schema->sparse_cells] : 0);
    tensors[ALL_FLOATS] =
        vector_entry(SF_FLOAT32, place_at + sf_floats_at(place, ids), starts[cells] - ids);
    tensors[CELL_OFFSETS] = (struct sf_tensor_entry){
        SF_INT32, 2, { cells, rows + 1 }, place_at + place.cell_offsets_at
    };

    struct sf_range *ranges = sf_entry_ranges(entry, schema->catalogue.tensor_count);
    for (uint32_t cell = 0; cell < cells; cell++)
        ranges[cell] = (struct sf_range){
            .start = (uint32_t)(starts[cell] - (cell < schema->id_cells ? 0 : ids)),
            .count = (uint32_t)(starts[cell + 1] - starts[cell]),
        };
    entry->batch.rows = rows;
}
