#include "producer/graph/reading.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "kernels/graph/line_steps.h"

#include "producer/graph/blocks.h"
#include "producer/graph/faults.h"
#include "producer/graph/finder.h"
#include "producer/graph/named_nodes.h"
#include "producer/graph/transfer.h"

struct reading {
    const struct sf_graph_inputs *inputs;
    const atomic_bool *cancelled;
    struct sf_node_type_names *types;
    struct sf_draft *draft;
    struct sf_work *work;
    struct sf_block_reader reader;
    struct sf_transfer transfer;

    /* What is being read. */
    struct sf_source *source;
    const struct sf_graph_file *file; /* the first of some that are alike */
    struct sf_block *const *blocks;
    struct sf_lines lines;
    uint64_t line_count;
    uint64_t block_bytes;

    /* The first lines of node files that could be headers, until an edge is found to have them. */
    struct doubt {
        const struct sf_graph_file *file;
        uint32_t number;
    } doubts[SF_MAX_NODE_TYPES];
    size_t doubt_count;

    /* Device memory that is used again. */
    void *table;
    uint64_t *starts;
    uint32_t *numbers;
    uint8_t *bytes;
};

void sf_node_type_names_init(struct sf_node_type_names *types, const struct sf_graph_config *config)
{
    enum { FEWEST_FURTHER = 32 };
    types->most = types->count = config->node_type_count;
    for (uint32_t i = 0; i < types->count; i++)
        snprintf(types->names[i], SF_NAME_BYTES, "%s", config->node_type_names[i]);
    if (config->has_types && config->nodes.count)
        types->most =
            (uint32_t)sf_min(sf_round_up(types->count + FEWEST_FURTHER, 64), SF_MAX_NODE_TYPES);
}

static struct sf_edge_ends ends_of(const struct reading *reading)
{
    const struct sf_edge_type_config *type =
        &reading->inputs->config->edge_types[reading->file->type];
    return (struct sf_edge_ends){ type->source, type->target };
}

static enum sf_id_fault fault_kind(const struct sf_draft *draft)
{
    return (enum sf_id_fault)(draft->state.fault & ((1 << SF_ID_FAULT_BITS) - 1));
}

static uint64_t fault_index(const struct sf_draft *draft)
{
    return draft->state.fault >> SF_ID_FAULT_BITS;
}

/* The piece must be host memory. */
static struct sf_node_id id_in(const struct sf_id_piece *piece, uint64_t index)
{
    if (!piece->texts)
        return (struct sf_node_id){ .number = piece->keys[index] };
    struct sf_id_text text = piece->texts[index];
    return (struct sf_node_id){ .text = { (const char *)text.bytes, (uint32_t)text.length } };
}

struct search {
    const struct sf_node_finder *finder;
    struct sf_id_piece piece;
    uint32_t *nodes;
};

static void find_nodes(const void *context, uint64_t begin, uint64_t end)
{
    const struct search *search = context;
    for (uint64_t i = begin; i < end; i++) {
        search->nodes[i] =
            sf_find_node(search->finder, search->piece.types[i], id_in(&search->piece, i));
        if (search->nodes[i] == SF_NO_NODE)
            sf_report(search->piece.state, i, SF_ID_UNKNOWN);
    }
}

/* For an unknown id, or one whose hash is another's. */
static int describe_id(struct reading *reading, struct sf_error *err)
{
    const struct sf_draft *draft = reading->draft;
    uint64_t index = fault_index(draft);
    if (fault_kind(draft) == SF_ID_COLLIDES)
        return sf_fail(err, -EAGAIN, "two ids have the same hash");
    if (reading->inputs->finder)
        return sf_fail_outside(reading->inputs->finder, draft->piece.types[index],
                               id_in(&draft->piece, index), err);
    struct sf_excerpt id;
    uint8_t type = 0;
    sf_work_copy(reading->work, &type, draft->piece.types + index, 1);
    snprintf(id.text, sizeof id.text, "%" PRIu64,
             sf_work_read(reading->work, draft->piece.keys + index));
    if (draft->has_strings) {
        struct sf_id_text text = { 0 };
        sf_work_copy(reading->work, &text, draft->piece.texts + index, sizeof text);
        text.length = sf_min(text.length, sizeof id.text);
        sf_work_copy(reading->work, id.text, text.bytes, text.length);
        id = sf_excerpt(id.text, text.length);
    }
    return sf_graph_fail_id(SF_ID_UNKNOWN, id.text,
                            reading->inputs->config->has_types ? reading->types->names[type] : NULL,
                            err);
}

/* Makes the piece's fault, which is in that row, the work's failure. */
static void blame_row(struct reading *reading, uint64_t row)
{
    struct sf_error *err = reading->work->err;
    enum sf_id_fault kind = fault_kind(reading->draft);
    struct sf_graph_line line;
    int rc = sf_graph_find_line(reading->source, reading->blocks, row, &line, err);
    if (rc == 0) {
        rc = kind == SF_ID_BAD_WEIGHT ? sf_graph_fail_weight(&line, err)
             : kind == SF_ID_NOT_A_NUMBER
                 ? sf_graph_fail_id(kind, sf_excerpt(line.text, line.length).text, NULL, err)
                 : describe_id(reading, err);
        rc = rc == -EAGAIN ? rc : sf_graph_blame(&line, reading->cancelled, err);
    }
    free(line.text);
    reading->work->rc = rc;
}

/* With node files, an edge brings no new node. */
static bool number_ends(struct reading *reading, uint64_t count, uint32_t *numbers)
{
    const struct search search = { reading->inputs->finder, reading->draft->piece, numbers };
    if (search.finder && !reading->work->rc) {
        sf_each_run(reading->work->device, count, find_nodes, &search);
        return sf_draft_check(reading->draft);
    }
    if (reading->inputs->nodes.count == 0)
        sf_draft_add_ids(reading->draft, count, reading->block_bytes);
    return sf_draft_find_ids(reading->draft, count, numbers);
}

static void read_edge_lines(struct reading *reading)
{
    struct sf_draft *draft = reading->draft;
    uint64_t count = reading->line_count;
    bool has_weights = sf_layout_has(&reading->file->layout, SF_EDGE_WEIGHT);
    sf_draft_start_piece(draft, 2 * count);
    uint64_t first = sf_draft_add_edges(draft, reading->file->type, count, has_weights);
    if (reading->work->rc)
        return;
    SF_WORK_RUN(reading->work, sf_take_edges, count, reading->lines, draft->piece, ends_of(reading),
                has_weights ? draft->weights + first : NULL,
                reading->source->schema.columns[SF_WEIGHT_SLOT].at,
                reading->inputs->config->has_edge_labels);
    if (!number_ends(reading, 2 * count, (uint32_t *)(draft->pairs + first)))
        blame_row(reading, fault_index(draft) / 2);
}

static uint64_t find_line_of_word(struct reading *reading, uint64_t word)
{
    uint64_t line = 0;
    for (uint64_t count = reading->line_count; count > 1; count -= count / 2)
        line +=
            sf_work_read(reading->work, reading->starts + line + count / 2) <= word ? count / 2 : 0;
    return line;
}

static void read_adjacency_lines(struct reading *reading)
{
    struct sf_work *work = reading->work;
    struct sf_draft *draft = reading->draft;
    uint64_t lines = reading->line_count;
    reading->starts = sf_work_reserve(work, reading->starts, 0, 8 * (lines + 1));
    const struct sf_adjacency list = { reading->lines, reading->file->layout.separator,
                                       !draft->has_strings, reading->starts };
    SF_WORK_RUN(work, sf_count_words, lines, list);
    uint64_t words = sf_work_sum(work, reading->starts, lines);
    reading->numbers = sf_work_reserve(work, reading->numbers, 0, 4 * words);
    sf_draft_start_piece(draft, words);
    SF_WORK_RUN(work, sf_take_words, lines, list, draft->piece, ends_of(reading));
    if (!number_ends(reading, words, reading->numbers))
        blame_row(reading, find_line_of_word(reading, fault_index(draft)));
    if (work->rc)
        return;
    uint64_t first = sf_draft_add_edges(draft, reading->file->type, words - lines, false);
    SF_WORK_RUN(work, sf_pair_words, lines, reading->starts, reading->numbers,
                (uint32_t *)(draft->pairs + first));
}

static int add_type_of_line(struct reading *reading, const struct sf_graph_line *line,
                            struct sf_error *err)
{
    const struct sf_graph_layout *layout =
        &reading->inputs->nodes.files[line->file - reading->source->files].layout;
    struct sf_node_type_names *types = reading->types;
    size_t column =
        (size_t)((const uint8_t *)rawmemchr(layout->roles, SF_EDGE_TARGET) - layout->roles);
    struct sf_text name =
        sf_cut_line((struct sf_text){ (const char *)line->text, line->length }, layout->separator)
            .each[column];
    if (types->count == types->most || name.length >= SF_NAME_BYTES || sf_word_is_number(name))
        return sf_fail(err, -EBADMSG, "found the node type \"%s\", expected one that `edges` has",
                       sf_excerpt(name.at, name.length).text);
    snprintf(types->names[types->count], SF_NAME_BYTES, "%.*s", (int)name.length, name.at);
    sf_log(SF_LOG_WARNING, "%s has nodes of the type %s, which no edge type joins",
           line->file->file.path, types->names[types->count++]);
    return 0;
}

static void add_type(struct reading *reading)
{
    struct sf_error *err = reading->work->err;
    struct sf_graph_line line;
    int rc = sf_graph_find_line(reading->source, reading->blocks, fault_index(reading->draft),
                                &line, err);
    if (rc == 0 && add_type_of_line(reading, &line, err) < 0)
        rc = sf_graph_blame(&line, reading->cancelled, err);
    free(line.text);
    reading->work->rc = rc;
}

static void take_nodes(struct reading *reading)
{
    struct sf_work *work = reading->work;
    const struct sf_node_type_names *types = reading->types;
    bool has_types = reading->inputs->config->has_types;
    bool reads_types = has_types && sf_layout_has(&reading->file->layout, SF_EDGE_TARGET);
    uint64_t hashes[SF_MAX_NODE_TYPES];
    for (uint32_t i = 0; i < types->count; i++)
        hashes[i] = XXH3_64bits(types->names[i], strlen(types->names[i]));
    reading->starts = sf_work_reserve(work, reading->starts, 0, sizeof hashes);
    sf_work_copy(work, reading->starts, hashes, types->count * sizeof *hashes);
    sf_draft_start_piece(reading->draft, reading->line_count);
    SF_WORK_RUN(work, sf_take_nodes, reading->line_count, reading->lines, reading->draft->piece,
                reads_types ? reading->starts : NULL,
                reads_types ? types->count
                : has_types ? reading->file->type
                            : 0);
}

static void keep_slots(struct reading *reading)
{
    struct sf_work *work = reading->work;
    struct sf_draft *draft = reading->draft;
    uint64_t before = draft->line_count;
    uint64_t lines = reading->line_count;
    uint64_t cells = lines * draft->slot_count;
    draft->line_count += lines;
    draft->line_nodes = sf_work_reserve(work, draft->line_nodes, 4 * before, 4 * (before + lines));
    draft->line_types = sf_work_reserve(work, draft->line_types, before, before + lines);
    uint64_t cells_before = before * draft->slot_count;
    draft->slot_lengths = sf_work_reserve(work, draft->slot_lengths, 8 * cells_before,
                                          8 * (cells_before + cells + 1));
    reading->starts = sf_work_reserve(work, reading->starts, 0, 8 * (cells + 1));
    if (work->rc)
        return;
    sf_work_copy(work, draft->line_nodes + before, reading->numbers, 4 * lines);
    sf_work_copy(work, draft->line_types + before, draft->piece.types, lines);
    SF_WORK_RUN(work, sf_take_slots, cells, reading->lines, draft->slot_count, reading->starts,
                NULL);
    sf_work_copy(work, draft->slot_lengths + cells_before, reading->starts, 8 * cells);
    uint64_t first = draft->value_count;
    draft->value_count += sf_work_sum(work, reading->starts, cells);
    draft->slot_values =
        sf_work_reserve(work, draft->slot_values, 8 * first, 8 * draft->value_count);
    SF_WORK_RUN(work, sf_take_slots, cells, reading->lines, draft->slot_count, reading->starts,
                draft->slot_values + first);
}

/* Parts have the same header, so the first of those that are alike stands for all. */
static void note_doubt(struct reading *reading)
{
    size_t count = reading->doubt_count;
    if (!reading->file->layout.may_have_header || count == SF_COUNT_OF(reading->doubts) ||
        (count && reading->doubts[count - 1].file == reading->file))
        return;
    struct doubt *doubt = &reading->doubts[reading->doubt_count++];
    doubt->file = reading->file;
    sf_work_copy(reading->work, &doubt->number, reading->numbers, sizeof doubt->number);
}

static void settle_doubt(struct reading *reading, const struct doubt *doubt)
{
    struct sf_work *work = reading->work;
    const struct sf_graph_files_open *nodes = &reading->inputs->nodes;
    uint64_t ends = 2 * reading->draft->edge_count;
    if (sf_work_find(work, (const uint32_t *)reading->draft->pairs, 0, ends, doubt->number) <
            ends ||
        work->rc)
        return;
    const struct sf_graph_line line = { .file = &nodes->source->files[doubt->file - nodes->files],
                                        .offset = doubt->file->layout.data_begin };
    sf_error_set(work->err, -EBADMSG,
                 "this could be a header or a node without edges; put `id` above the ids as their "
                 "header, or set `header = yes` or `no`");
    work->rc = sf_graph_blame(&line, reading->cancelled, work->err);
}

static void read_node_lines(struct reading *reading)
{
    struct sf_draft *draft = reading->draft;
    uint64_t count = reading->line_count;
    for (take_nodes(reading); !sf_draft_check(draft); take_nodes(reading))
        add_type(reading);
    sf_draft_add_ids(draft, count, reading->block_bytes);
    reading->numbers = sf_work_reserve(reading->work, reading->numbers, 0, 4 * count);
    if (!sf_draft_find_ids(draft, count, reading->numbers))
        blame_row(reading, fault_index(draft));
    note_doubt(reading);
    if (draft->slot_count)
        keep_slots(reading);
}

static void send_blocks(struct reading *reading, struct sf_block *const *blocks, size_t count)
{
    struct table {
        const uint8_t *blocks[SF_MOST_VISITED_BLOCKS];
        uint32_t starts[SF_MOST_VISITED_BLOCKS];
    } table;
    reading->blocks = blocks;
    reading->line_count = reading->block_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        table.blocks[i] = blocks[i]->memory;
        table.starts[i] = (uint32_t)reading->line_count;
        reading->line_count += blocks[i]->rows;
        reading->block_bytes += blocks[i]->text_end - blocks[i]->text_begin;
    }
    struct table *own = reading->table =
        sf_work_reserve(reading->work, reading->table, 0, sizeof table);
    if (reading->work->rc)
        return;
    sf_work_copy(reading->work, own->blocks, table.blocks, count * sizeof *table.blocks);
    sf_work_copy(reading->work, own->starts, table.starts, count * sizeof *table.starts);
    reading->lines = (struct sf_lines){ own->blocks, own->starts, (uint32_t)count,
                                        reading->source->schema.layout };
}

static int read_blocks(void *context, struct sf_block *const *blocks, size_t count,
                       struct sf_error *err)
{
    struct reading *reading = context;
    struct sf_work *work = reading->work;
    const struct sf_graph_inputs *inputs = reading->inputs;
    send_blocks(reading, blocks, count);
    if (reading->line_count)
        (reading->source == inputs->nodes.source ? read_node_lines
         : inputs->config->is_adjacency          ? read_adjacency_lines
                                                 : read_edge_lines)(reading);
    if (!work->rc)
        work->rc = sf_stream_wait(work->device, work->stream, err);
    if (work->rc || !blocks[count - 1]->fault)
        return work->rc;
    return sf_graph_fail_block(inputs, reading->source, blocks[count - 1], reading->cancelled, err);
}

static void read_array_piece(struct reading *reading, const struct sf_file *file, int fd,
                             uint64_t first, uint64_t count)
{
    struct sf_work *work = reading->work;
    struct sf_draft *draft = reading->draft;
    const struct sf_npy *npy = &reading->file->npy;
    bool are_pairs = reading->file->lists_in_rows != npy->is_fortran;
    uint64_t bytes = count * npy->width;
    uint64_t half = (file->size - npy->data_begin) / 2;
    reading->bytes = sf_work_reserve(work, reading->bytes, 0, 2 * bytes);
    for (uint64_t end = 0; !work->rc && end < 2; end++)
        work->rc =
            sf_transfer_read(&reading->transfer, file, fd, reading->bytes + end * bytes, bytes,
                             npy->data_begin + (are_pairs ? 2 * first * npy->width + end * bytes
                                                          : first * npy->width + end * half),
                             NULL, work->err);
    sf_draft_start_piece(draft, 2 * count);
    uint64_t place = sf_draft_add_edges(draft, reading->file->type, count, false);
    if (work->rc)
        return;
    SF_WORK_RUN(work, sf_take_integers, 2 * count, reading->bytes, are_pairs ? 2 : 1,
                are_pairs ? 1 : count, npy->width, npy->is_signed, npy->is_big_endian,
                reading->inputs->config->columns[0] == SF_EDGE_TARGET, draft->piece,
                ends_of(reading));
    if (number_ends(reading, 2 * count, (uint32_t *)(draft->pairs + place)))
        return;
    int rc = describe_id(reading, work->err);
    work->rc = sf_fail(work->err, rc, "%s: edge %" PRIu64 ": %s", file->path,
                       first + fault_index(draft) / 2, work->err->message);
}

static void read_array(struct reading *reading, const struct sf_file *file)
{
    struct sf_work *work = reading->work;
    uint64_t edges = reading->file->npy.shape[!reading->file->lists_in_rows];
    uint64_t step = work->device->burst_bytes / 16;
    int fd;
    if (!reading->transfer.device)
        work->rc =
            sf_transfer_open(work->device, reading->inputs->bytes, &reading->transfer, work->err);
    if (work->rc || (work->rc = sf_file_open(file, &fd, work->err)) < 0)
        return;
    for (uint64_t first = 0; !work->rc && first < edges; first += step) {
        read_array_piece(reading, file, fd, first, sf_min(step, edges - first));
        if (*reading->cancelled)
            sf_work_fail(work, -ECANCELED, "reading the graph was stopped");
    }
    close(fd);
}

static bool are_alike(const struct sf_graph_file *a, const struct sf_graph_file *b)
{
    return a->type == b->type && !a->npy.data_begin && !b->npy.data_begin &&
           a->layout.is_keyed == b->layout.is_keyed &&
           sf_layout_has(&a->layout, SF_EDGE_WEIGHT) == sf_layout_has(&b->layout, SF_EDGE_WEIGHT) &&
           sf_layout_has(&a->layout, SF_EDGE_TARGET) == sf_layout_has(&b->layout, SF_EDGE_TARGET);
}

static void read_files(struct reading *reading, const struct sf_graph_files_open *files)
{
    struct sf_work *work = reading->work;
    struct sf_source *source = reading->source = files->source;
    for (size_t first = 0, end; !work->rc && first < files->count; first = end) {
        reading->file = &files->files[first];
        for (end = first + 1; end < files->count && are_alike(reading->file, &files->files[end]);)
            end++;
        if (reading->file->npy.data_begin)
            read_array(reading, &source->files[first].file);
        else
            work->rc = sf_block_reader_visit(
                &reading->reader, source, source->files[first].first_chunk,
                end < files->count ? source->files[end].first_chunk : source->chunk_count,
                read_blocks, reading, work->err);
    }
}

void sf_graph_read(const struct sf_graph_inputs *inputs, const struct sf_index_means *means,
                   struct sf_node_type_names *types, struct sf_draft *draft)
{
    struct sf_work *work = draft->work;
    struct reading reading = { inputs, means->cancelled, types, draft, .work = work };
    if (work->rc)
        return;
    work->rc = sf_block_reader_open(work->device, means, inputs->bytes, &reading.reader, work->err);
    draft->slot_count = inputs->config->node_slot_count;
    draft->expected_edges = inputs->expected_edges;
    read_files(&reading, &inputs->nodes);
    read_files(&reading, &inputs->edges);
    for (size_t i = 0; i < reading.doubt_count; i++)
        settle_doubt(&reading, &reading.doubts[i]);
    sf_block_reader_close(&reading.reader);
    sf_transfer_close(&reading.transfer);
    const void *spent[] = { reading.table, reading.starts, reading.numbers, reading.bytes };
    for (size_t i = 0; i < SF_COUNT_OF(spent); i++)
        sf_work_free(work, spent[i]);
    if (!inputs->nodes.count && draft->state.ids)
        sf_add_named_nodes(inputs->config, means, draft);
}
