#include "producer/slots/transformed_schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "producer/slots/step_list.h"

/* A slot that `pad` adds to a batch. */
struct added_slot {
    char name[SF_NAME_BYTES];
    uint32_t parent;
    enum sf_program_output output;
};

struct build {
    const struct sf_pipeline_config *declared;
    struct sf_pipeline_config stored;
    struct sf_pipeline_config delivered; /* the declared slots, then the added ones */
    struct added_slot *added;
    struct sf_schema *rows; /* becomes the result */
    struct sf_schema batches;
    struct sf_step_list steps;
    struct sf_program *programs;
    uint32_t program_count;
};

static bool holds_floats(const struct sf_slot_config *slot)
{
    return slot->type == SF_SLOT_FLOAT || slot->type == SF_SLOT_FLOATS;
}

/* Only a cell can tell a missing value from a zero. */
static bool needs_cell(const struct sf_slot_config *slot, const struct sf_chain *chain)
{
    const struct sf_transform *fill = sf_chain_find(chain, SF_TRANSFORM_FILL);
    return fill && sf_slot_is_dense(slot) && slot->role != SF_ROLE_LABEL && !slot->is_derived &&
           (fill != chain->transforms || fill->arguments[0] != 0);
}

static void add_slot(struct build *build, uint32_t parent, enum sf_program_output output,
                     uint32_t width)
{
    struct added_slot *added = &build->added[build->delivered.slot_count];
    *added = (struct added_slot){ .parent = parent, .output = output };
    snprintf(added->name, sizeof added->name, "%s%s", build->declared->slots[parent].name,
             output == SF_TO_LENGTH ? SF_LENGTH_SUFFIX : SF_WEIGHTS_SUFFIX);
    build->delivered.slots[build->delivered.slot_count++] =
        (struct sf_slot_config){ .name = added->name,
                                 .type = output == SF_TO_LENGTH ? SF_SLOT_INT : SF_SLOT_FLOAT,
                                 .width = width,
                                 .role = SF_ROLE_EXTRA };
}

static void derive_slot(struct build *build, uint32_t number)
{
    const struct sf_chain *chain = &build->declared->transforms->chains[number];
    struct sf_slot_config *stored = &build->stored.slots[number];
    struct sf_slot_config *slot = &build->delivered.slots[number];
    *stored = *slot = build->declared->slots[number];
    if (needs_cell(slot, chain))
        stored->type = holds_floats(slot) ? SF_SLOT_FLOATS : SF_SLOT_ID;
    if (sf_chain_find(chain, SF_TRANSFORM_BUCKETIZE))
        slot->type = SF_SLOT_ID;
    const struct sf_transform *pad = sf_chain_find(chain, SF_TRANSFORM_PAD);
    if (!pad)
        return;
    slot->type = holds_floats(slot) ? SF_SLOT_FLOAT : SF_SLOT_INT;
    slot->width = (uint32_t)pad->arguments[0];
    slot->role = slot->role == SF_ROLE_FEATURE ? SF_ROLE_EXTRA : slot->role;
    add_slot(build, number, SF_TO_LENGTH, 1);
    if (slot->has_weights)
        add_slot(build, number, SF_TO_WEIGHTS, slot->width);
    slot->has_weights = false;
}

/* What a declared slot's programs have in common. */
static int start_program(struct build *build, uint32_t number, struct sf_program *program,
                         uint64_t *cardinality, struct sf_error *err)
{
    const struct sf_slot_config *stored = &build->stored.slots[number];
    const struct sf_chain *chain = &build->declared->transforms->chains[number];
    const struct sf_transform *pad = sf_chain_find(chain, SF_TRANSFORM_PAD);
    struct sf_column *column = &build->rows->columns[number];
    column->flags |= stored->type != build->declared->slots[number].type ? SF_COLUMN_COUNTED : 0;
    *program = (struct sf_program){
        .input = !sf_slot_is_dense(stored) ? SF_FROM_CELL
                 : holds_floats(stored)    ? SF_FROM_FLOATS
                                           : SF_FROM_INTS,
        .pads_left = pad && pad->arguments[2],
        .input_at = column->at,
        .input_width = stored->width,
        .weights_cell = stored->has_weights ? column->width : 0,
        .first_step = (uint32_t)build->steps.count,
        .step_count = chain->count,
        .slot = number,
        .padding = pad ? pad->arguments[1] : 0,
    };
    int rc =
        sf_step_list_add(&build->steps, &build->declared->slots[number], chain, cardinality, err);
    for (uint32_t i = 0; rc == 0 && i < chain->count; i++)
        program->chooses |=
            build->steps.steps[program->first_step + i].operation <= SF_STEP_DROP_ZEROS;
    program->is_plain =
        !sf_slot_is_dense(stored) && !program->chooses && !(holds_floats(stored) && chain->count);
    return rc;
}

static void place_program(struct build *build, struct sf_program program,
                          const struct sf_field *field)
{
    program.makes_floats = field->dtype == SF_FLOAT32;
    if (!(field->flags & SF_FIELD_RAGGED)) {
        while (build->batches.matrices[program.matrix].tensor != field->tensor)
            program.matrix++;
        program.matrix_width = build->batches.matrices[program.matrix].width;
        program.column = field->first;
        program.width = field->width;
        build->programs[build->program_count++] = program;
        return;
    }
    build->programs[field->first] = program;
    build->rows->added_values += program.input == SF_FROM_CELL ? 0 : program.input_width;
    if (!(field->flags & SF_FIELD_WEIGHTED))
        return;
    program.output = SF_TO_WEIGHTS;
    program.makes_floats = true;
    if (program.is_plain) {
        program.input_at = program.weights_cell;
        program.step_count = 0;
    }
    build->programs[field->weights_range] = program;
}

static int write_programs(struct build *build, struct sf_error *err)
{
    struct sf_field *fields = (struct sf_field *)build->batches.catalogue.fields;
    struct sf_field *added_field = fields + build->rows->catalogue.field_count;
    const struct added_slot *added = build->added + build->declared->slot_count;
    build->program_count = build->batches.cells;
    build->programs =
        calloc(build->batches.cells + build->delivered.slot_count, sizeof *build->programs);
    if (!build->programs)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < build->declared->slot_count; i++) {
        if (build->declared->slots[i].type == SF_SLOT_SKIP)
            continue;
        struct sf_program program;
        int rc = start_program(build, i, &program, &fields->cardinality, err);
        if (rc < 0)
            return rc;
        place_program(build, program, fields++);
        program.padding = 0;
        for (; added->output != SF_TO_VALUES && added->parent == i; added++) {
            program.output = (uint8_t)added->output;
            place_program(build, program, added_field++);
        }
    }
    return 0;
}

/* The values of a dense result that are made one from one, or else 0. */
static uint32_t mapped_width(const struct sf_program *program)
{
    bool keeps_type = program->input == (program->makes_floats ? SF_FROM_FLOATS : SF_FROM_INTS);
    return keeps_type ? program->width : 0;
}

static uint32_t lanes_of(const struct sf_program *program)
{
    return mapped_width(program) ? 0 : (uint32_t)sf_min(program->width, SF_MOST_LANES);
}

static struct sf_mapped_value mapped_value(const struct sf_program *program, uint32_t number,
                                           uint32_t column)
{
    uint32_t bytes = program->makes_floats ? 4 : 8;
    return (struct sf_mapped_value){ .row_at = program->input_at + bytes * column,
                                     .is_float = program->makes_floats,
                                     .first_step = program->first_step,
                                     .end_step = program->first_step + program->step_count,
                                     .matrix = program->matrix,
                                     .matrix_row_bytes = bytes * program->matrix_width,
                                     .column_at = bytes * (program->column + column),
                                     .program = number };
}

/* Hands the programs, steps and tables over to the result, and lists how a GPU divides them. */
static int collect_programs(struct build *build, struct sf_error *err)
{
    uint32_t cells = build->batches.cells;
    size_t lane_count = 0;
    size_t value_count = 0;
    for (uint32_t i = cells; i < build->program_count; i++) {
        lane_count += lanes_of(&build->programs[i]);
        value_count += mapped_width(&build->programs[i]);
    }
    struct sf_mapped_value *values = calloc(value_count + 1, sizeof *values);
    struct sf_dense_lane *lanes = calloc(lane_count + 1, sizeof *lanes);
    uint32_t *chosen_cells = calloc(cells + 1, sizeof *chosen_cells);
    struct sf_programs *all = &build->rows->programs;
    *all = (struct sf_programs){ .programs = build->programs,
                                 .steps = build->steps.steps,
                                 .mapped_values = values,
                                 .lanes = lanes,
                                 .chosen_cells = chosen_cells,
                                 .tables = build->steps.tables,
                                 .program_count = build->program_count,
                                 .step_count = (uint32_t)build->steps.count,
                                 .table_words = build->steps.table_words };
    build->programs = NULL;
    build->steps.steps = NULL;
    build->steps.tables = NULL;
    if (!values || !lanes || !chosen_cells)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < all->program_count; i++) {
        if (i < cells && !all->programs[i].is_plain)
            chosen_cells[all->chosen_cell_count++] = i;
        for (uint32_t column = 0; column < mapped_width(&all->programs[i]); column++)
            values[all->mapped_value_count++] = mapped_value(&all->programs[i], i, column);
        for (uint32_t column = 0; column < lanes_of(&all->programs[i]); column++)
            lanes[all->lane_count++] = (struct sf_dense_lane){ i, column };
    }
    return 0;
}

/* Swaps what describes a batch, so that freeing `batches` frees what is no longer needed. */
static void adopt_batches(struct sf_schema *rows, struct sf_schema *batches)
{
    struct sf_schema before = *rows;
    rows->cells = batches->cells;
    rows->sparse_cells = batches->sparse_cells;
    rows->id_cells = batches->id_cells;
    rows->sparse_weight_cells = batches->sparse_weight_cells;
    rows->matrices = batches->matrices;
    rows->matrix_count = batches->matrix_count;
    rows->catalogue = batches->catalogue;
    batches->matrices = before.matrices;
    batches->catalogue = before.catalogue;
}

int sf_transformed_schema_init(struct sf_schema *schema, const struct sf_pipeline_config *pipeline,
                               struct sf_error *err)
{
    size_t most = 3 * (size_t)pipeline->slot_count + 1;
    struct build build = { pipeline, *pipeline, *pipeline, calloc(most, sizeof *build.added),
                           .rows = schema };
    build.stored.transforms = build.delivered.transforms = NULL;
    build.stored.slots = calloc(most, sizeof *pipeline->slots);
    build.delivered.slots = calloc(most, sizeof *pipeline->slots);
    *schema = (struct sf_schema){ 0 };
    int rc = build.added && build.stored.slots && build.delivered.slots
                 ? sf_step_list_init(&build.steps, pipeline->transforms, err)
                 : sf_fail_memory(err);
    for (uint32_t i = 0; rc == 0 && i < pipeline->slot_count; i++)
        derive_slot(&build, i);
    if (rc == 0)
        rc = sf_schema_init(schema, &build.stored, err);
    if (rc == 0)
        rc = sf_schema_init(&build.batches, &build.delivered, err);
    if (rc == 0)
        rc = write_programs(&build, err);
    if (rc == 0)
        rc = collect_programs(&build, err);
    if (rc == 0)
        adopt_batches(schema, &build.batches);
    else
        sf_schema_free(schema);
    sf_schema_free(&build.batches);
    sf_step_list_free(&build.steps);
    free(build.programs);
    free(build.added);
    free(build.stored.slots);
    free(build.delivered.slots);
    return rc;
}
