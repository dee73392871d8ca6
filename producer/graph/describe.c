/* A graph's layouts in the parser's terms. */
#include <stdlib.h>
#include <unistd.h>

#include "producer/graph/inputs.h"

#include "producer/slots/columns.h"

/* Ids come first, so that their cells do. An extra slot is placed among the strings, in order. */
static struct sf_slot_config slot_of(const char *name, enum sf_slot_type type)
{
    return (struct sf_slot_config){
        .name = (char *)name, .type = type, .width = 1, .role = SF_ROLE_EXTRA
    };
}

static void declare_edge_slots(const struct sf_graph_inputs *inputs,
                               struct sf_pipeline_config *pipeline)
{
    bool is_adjacency = inputs->config->is_adjacency;
    enum sf_slot_type id = inputs->has_strings || is_adjacency ? SF_SLOT_STRING : SF_SLOT_ID;
    bool needs_spare = false;
    for (size_t i = 0; !is_adjacency && i < inputs->edges.count; i++) {
        const struct sf_graph_layout *layout = &inputs->edges.files[i].layout;
        needs_spare |= layout->column_count > 2 && layout->roles[0] == SF_EDGE_SKIP;
    }
    struct sf_slot_config *slots = pipeline->slots;
    slots[SF_SOURCE_SLOT] = slot_of("source", id);
    slots[SF_TARGET_SLOT] = slot_of("target", is_adjacency ? SF_SLOT_SKIP : id);
    slots[SF_WEIGHT_SLOT] = slot_of("weight", SF_SLOT_FLOAT);
    slots[SF_SPARE_SLOT] = slot_of("spare", needs_spare ? SF_SLOT_TEXT : SF_SLOT_SKIP);
    pipeline->slot_count = SF_SPARE_SLOT + 1;
}

static void declare_node_slots(const struct sf_graph_inputs *inputs,
                               struct sf_pipeline_config *pipeline)
{
    const struct sf_graph_config *config = inputs->config;
    struct sf_slot_config *slots = pipeline->slots;
    slots[SF_NODE_SLOT] = slot_of("id", inputs->has_strings ? SF_SLOT_STRING : SF_SLOT_ID);
    slots[SF_TYPE_SLOT] = slot_of("its type", SF_SLOT_TEXT); /* which no token can name */
    for (uint32_t i = 0; i < config->node_slot_count; i++)
        slots[SF_FIRST_NODE_SLOT + i] = slot_of(config->node_slots[i], SF_SLOT_ID);
    pipeline->slot_count = SF_FIRST_NODE_SLOT + config->node_slot_count;
}

static int make_keyed_columns(struct sf_pipeline_config pipeline, const struct sf_schema *schema,
                              const struct sf_graph_layout *layout, struct sf_header *header,
                              struct sf_error *err)
{
    bool has_types = sf_layout_has(layout, SF_EDGE_TARGET);
    pipeline.format = SF_FORMAT_SLOT_VALUE;

    pipeline.slots[SF_TYPE_SLOT].leading = has_types;
    pipeline.slots[SF_NODE_SLOT].leading = 1 + has_types;
    header->dialect.format = SF_FORMAT_SLOT_VALUE;
    header->dialect.value_lists =
        pipeline.slot_count > SF_FIRST_NODE_SLOT ? SF_LISTS_ONLY : SF_LISTS_AND_WORDS;
    int rc = sf_columns_by_position(&pipeline, schema, header, err);
    if (rc == 0)
        sf_columns_finish(&pipeline, header);
    return rc;
}

static int make_delimited_columns(const struct sf_pipeline_config *pipeline,
                                  const struct sf_schema *schema, struct sf_graph_layout layout,
                                  uint32_t spare, struct sf_header *header, struct sf_error *err)
{
    header->dialect.separator = layout.separator;
    header->dialect.has_quotes = layout.separator != SF_WHOLE_LINES;
    header->entries = header->dialect.column_count = (uint32_t)sf_max(layout.column_count, 1);
    header->columns = calloc(header->entries, sizeof *header->columns);
    if (!header->columns)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < header->entries; i++) {
        /* Even a first column that is not wanted is looked at, since it may open a comment. */
        uint32_t slot = layout.roles[i] ? layout.roles[i] - 1U : i == 0 ? spare : SF_NO_SLOT;
        header->columns[i] =
            slot == SF_NO_SLOT ? (struct sf_column){ .slot = slot } : schema->columns[slot];
        header->columns[i].flags = layout.roles[i] ? SF_COLUMN_REQUIRED : 0;
    }
    sf_columns_finish(pipeline, header);
    return 0;
}

static enum sf_comments comments_of(const struct sf_graph_inputs *inputs)
{
    enum sf_header_choice choice = inputs->config->comments;
    return choice == SF_HEADER_NO    ? SF_COMMENTS_NONE
           : !inputs->has_strings    ? SF_COMMENTS_ALL
           : choice == SF_HEADER_YES ? SF_COMMENTS_LINES
                                     : SF_COMMENTS_PLAIN;
}

static int make_columns(const struct sf_graph_inputs *inputs,
                        const struct sf_graph_files_open *files, size_t index,
                        const struct sf_pipeline_config *pipeline, struct sf_header *header,
                        struct sf_error *err)
{
    static const struct sf_graph_layout whole_lines = { .separator = SF_WHOLE_LINES,
                                                        .roles = { SF_EDGE_SOURCE } };
    const struct sf_graph_layout *layout = &files->files[index].layout;
    const struct sf_schema *schema = &files->source->schema;
    bool are_nodes = files == &inputs->nodes;
    bool is_adjacency = !are_nodes && inputs->config->is_adjacency;
    uint32_t spare = !are_nodes                              ? SF_SPARE_SLOT
                     : sf_layout_has(layout, SF_EDGE_TARGET) ? SF_NO_SLOT
                                                             : SF_TYPE_SLOT;

    int rc = layout->is_keyed
                 ? make_keyed_columns(*pipeline, schema, layout, header, err)
                 : make_delimited_columns(pipeline, schema, is_adjacency ? whole_lines : *layout,
                                          spare, header, err);
    /* Among plain numbers, 3.000 is likelier three thousand than three. */
    for (uint32_t i = 0; rc == 0 && i < header->dialect.column_count; i++)
        if (header->columns[i].slot <= SF_TARGET_SLOT &&
            !layout->has_float_ids[header->columns[i].slot])
            header->columns[i].flags &= (uint8_t)~SF_COLUMN_LOOSE;
    header->dialect.comments = (uint8_t)comments_of(inputs);
    if (rc == 0 && header->dialect.comments)
        header->columns[0].flags |= SF_COLUMN_NO_COMMENT;
    return rc;
}

static int adopt(struct sf_source *source, struct sf_source_file *own, struct sf_header *header,
                 struct sf_error *err)
{
    int fd;
    int rc = sf_file_open(&own->file, &fd, err);
    if (rc < 0)
        return rc;
    rc = sf_source_adopt_header(source, own, fd, header, err);
    if (rc == 0 && header->dialect.format == SF_FORMAT_DELIMITED)
        rc = sf_drop_empty_rows(&own->file, fd, header->dialect, header->columns, err);
    close(fd);
    return rc;
}

int sf_graph_describe(const struct sf_graph_inputs *inputs, struct sf_graph_files_open *files,
                      struct sf_error *err)
{
    struct sf_source *source = files->source;
    struct sf_pipeline_config pipeline = {
        .slots = calloc(SF_SPARE_SLOT + 1 + inputs->config->node_slot_count, sizeof *pipeline.slots)
    };
    if (!pipeline.slots)
        return sf_fail_memory(err);
    (files == &inputs->nodes ? declare_node_slots : declare_edge_slots)(inputs, &pipeline);
    sf_schema_free(&source->schema);
    int rc = sf_schema_init(&source->schema, &pipeline, err);
    /* Short lines of many slots make large blocks. */
    source->chunk_size = (uint32_t)sf_clamp(8 * SF_MIB / sf_max(source->schema.layout.bytes, 1),
                                            4 * SF_KIB, 128 * SF_KIB);
    source->skips_bad_records = comments_of(inputs) != SF_COMMENTS_NONE;
    source->chunk_count = 0;
    for (size_t i = 0; rc == 0 && i < files->count; i++) {
        const struct sf_graph_layout *layout = &files->files[i].layout;
        struct sf_source_file *own = &source->files[i];
        struct sf_header header = { 0 };
        own->file.data_begin =
            comments_of(inputs) == SF_COMMENTS_PLAIN ? layout->doubtful_begin : layout->data_begin;
        rc = make_columns(inputs, files, i, &pipeline, &header, err);
        if (rc == 0)
            rc = adopt(source, own, &header, err);
        free(header.columns);
        own->first_chunk = source->chunk_count;
        source->chunk_count +=
            sf_divide_up(own->file.size - own->file.data_begin, source->chunk_size);
    }
    free(pipeline.slots);
    return rc;
}
