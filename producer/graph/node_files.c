#include "producer/graph/node_files.h"

#include <stdlib.h>

#include "kernels/graph/line_steps.h"
#include "producer/graph/blocks.h"
#include "producer/graph/faults.h"
#include "producer/slots/fingerprint.h"

static int lay_out_file(struct sf_node_files *files, size_t index,
                        const struct sf_form_clues *clues, struct sf_graph_sample *sample,
                        struct sf_error *err)
{
    const struct sf_file *file = &files->inputs.edges.source->files[index].file;
    struct sf_graph_file *own = &files->inputs.edges.files[index];
    int rc = sf_npy_read_any_header(file, &own->npy, err);
    if (rc == 0 && own->npy.data_begin && clues->has_string_ids)
        return sf_fail(err, -EBADMSG,
                       "%s goes by numbers, but the graph's ids are text; save it as text, with an "
                       "id on each line",
                       file->path);
    if (rc < 0 || own->npy.data_begin) {
        own->layout =
            (struct sf_graph_layout){ .data_begin = file->size, .doubtful_begin = file->size };
        files->array_count++;
        return rc;
    }
    rc = sf_graph_sample_read(file, clues->config->comments, sample, err);
    if (rc == 0)
        rc = sf_choose_line_form(clues, sample, &files->forms[index], &own->layout, err);
    free(sample->text);
    return rc;
}

static int lay_out_files(struct sf_node_files *files, const struct sf_graph_selection *selection,
                         const struct sf_graph_selection *other, struct sf_form_clues clues,
                         struct sf_error *err)
{
    struct sf_graph_inputs *inputs = &files->inputs;
    struct sf_graph_sample *sample = malloc(sizeof *sample);
    files->forms = calloc(inputs->edges.count + 1, sizeof *files->forms);
    int rc = sample && files->forms ? 0 : sf_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < inputs->edges.count; i++) {
        const struct sf_source_file *file = &inputs->edges.source->files[i];
        clues.has_both =
            sf_typed_files_have(&other->listing.edges, selection->listing.edges.keys[i]);
        rc = lay_out_file(files, i, &clues, sample, err);
        inputs->bytes += file->file.size;
        inputs->fingerprint =
            sf_fingerprint_number(inputs->fingerprint, file->content + clues.has_both);
    }
    free(sample);
    if (rc == 0 && clues.use != SF_LINES_OF_NODES &&
        files->array_count % sf_max(inputs->edges.count, 1))
        return sf_fail(err, -EINVAL,
                       "%s: %s: some files are .npy and some are text; name files of one kind",
                       selection->config.edges.origin, selection->config.edges.key);
    return rc;
}

int sf_node_files_open(struct sf_graph_selection *selection, struct sf_form_clues clues,
                       const struct sf_index_means *means, struct sf_node_files *out,
                       struct sf_error *err)
{
    const struct sf_graph_config *config = clues.config;
    *out = (struct sf_node_files){ .inputs = { .config = &selection->config,
                                               .has_strings = clues.has_string_ids },
                                   .means = means };
    /* Whose lines are read whole. */
    selection->config.is_adjacency = true;
    selection->config.pipe_command = NULL;
    struct sf_graph_selection other = { 0 };
    int rc =
        clues.use == SF_LINES_OF_NODES
            ? 0
            : sf_graph_select(config,
                              clues.use == SF_LINES_OF_LABELS ? &config->features : &config->labels,
                              clues.type, &other, err);
    if (rc == 0)
        rc = sf_graph_open_as_lines(&selection->config, &selection->config.edges,
                                    &selection->listing.edges, means, &out->inputs.edges, err);
    if (rc == 0)
        rc = lay_out_files(out, selection, &other, clues, err);
    sf_graph_selection_free(&other);
    return rc < 0 || !out->inputs.edges.count
               ? rc
               : sf_graph_describe(&out->inputs, &out->inputs.edges, err);
}

void sf_node_files_close(struct sf_node_files *files)
{
    sf_graph_inputs_close(&files->inputs);
    free(files->forms);
}

struct visit {
    const struct sf_node_files *files;
    const struct sf_device *host;
    const struct sf_line_visitor *visitor;
    struct sf_block *const *blocks;
    uint64_t rows[SF_MOST_VISITED_BLOCKS];   /* before each block, as is the next */
    uint64_t places[SF_MOST_VISITED_BLOCKS]; /* which empty rows do not take */

    pthread_mutex_t lock;
    uint64_t faulty; /* the first such line, or UINT64_MAX */
    struct sf_error *err;
};

static const struct sf_line_form *form_of(const struct visit *visit, const struct sf_block *block)
{
    const struct sf_source *source = visit->files->inputs.edges.source;
    return &visit->files->forms[sf_source_chunk(source, block->chunk).file - source->files];
}

static struct sf_text line_at(const struct visit *visit, const struct sf_block *block, uint64_t row)
{
    struct sf_row_layout layout = visit->files->inputs.edges.source->schema.layout;
    struct sf_id_text text =
        sf_cell_text((const uint8_t *)block->memory + row * layout.bytes, layout, SF_SOURCE_CELL);
    return (struct sf_text){ (const char *)text.bytes, (uint32_t)text.length };
}

static void count_block(void *context, size_t index)
{
    struct visit *visit = context;
    const struct sf_block *block = visit->blocks[index];
    const struct sf_line_form *form = form_of(visit, block);
    uint64_t count = 0;
    for (uint64_t row = 0; row < block->rows; row++)
        count += !sf_line_is_empty(form, line_at(visit, block, row));
    visit->places[index] = count;
}

/* Gives how many lines the blocks have. */
static uint64_t place_blocks(struct visit *visit, size_t count)
{
    uint64_t lines = 0;
    sf_threads_run(visit->host->threads, count, count_block, visit);
    for (uint64_t i = 0, rows = 0; i < count; rows += visit->blocks[i++]->rows) {
        uint64_t own = visit->places[i];
        visit->rows[i] = rows;
        visit->places[i] = lines;
        lines += own;
    }
    return lines;
}

static void visit_block(void *context, size_t index)
{
    struct visit *visit = context;
    const struct sf_block *block = visit->blocks[index];
    const struct sf_line_form *form = form_of(visit, block);
    struct sf_error err;
    for (uint64_t row = 0, place = visit->places[index]; row < block->rows; row++) {
        struct sf_text text = line_at(visit, block, row);
        struct sf_node_line line;
        if (sf_line_is_empty(form, text) ||
            (sf_node_line_cut(form, text, &line, &err) == 0 &&
             visit->visitor->take(visit->visitor->context, place++, &line, &err) == 0))
            continue;
        pthread_mutex_lock(&visit->lock);
        if (visit->rows[index] + row < visit->faulty) {
            visit->faulty = visit->rows[index] + row;
            *visit->err = err;
        }
        pthread_mutex_unlock(&visit->lock);
        return;
    }
}

static int blame(const struct visit *visit)
{
    struct sf_graph_line line;
    int rc = sf_graph_find_line(visit->files->inputs.edges.source, visit->blocks, visit->faulty,
                                &line, visit->err);
    if (rc == 0)
        rc = sf_graph_blame(&line, visit->files->means->cancelled, visit->err);
    free(line.text);
    return rc;
}

static int visit_blocks(void *context, struct sf_block *const *blocks, size_t count,
                        struct sf_error *err)
{
    struct visit *visit = context;
    const struct sf_line_visitor *visitor = visit->visitor;
    const struct sf_graph_inputs *inputs = &visit->files->inputs;
    visit->blocks = blocks;
    uint64_t lines = place_blocks(visit, count);
    int rc = visitor->begin_run ? visitor->begin_run(visitor->context, lines, err) : 0;
    if (rc < 0)
        return rc;
    sf_threads_run(visit->host->threads, count, visit_block, visit);
    if (visit->faulty != UINT64_MAX)
        return blame(visit);
    if (blocks[count - 1]->fault)
        return sf_graph_fail_block(inputs, inputs->edges.source, blocks[count - 1],
                                   visit->files->means->cancelled, err);
    return visitor->end_run ? visitor->end_run(visitor->context, lines, err) : 0;
}

int sf_node_files_visit(const struct sf_node_files *files, size_t first, size_t end,
                        const struct sf_device *host, const struct sf_line_visitor *visitor,
                        struct sf_error *err)
{
    struct sf_source *source = files->inputs.edges.source;
    struct visit visit = { .files = files,
                           .host = host,
                           .visitor = visitor,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .faulty = UINT64_MAX,
                           .err = err };
    struct sf_block_reader reader;
    int rc = sf_block_reader_open(host, files->means, files->inputs.bytes, &reader, err);
    if (rc == 0)
        rc = sf_block_reader_visit(&reader, source, source->files[first].first_chunk,
                                   end < files->inputs.edges.count ? source->files[end].first_chunk
                                                                   : source->chunk_count,
                                   visit_blocks, &visit, err);
    sf_block_reader_close(&reader);
    return rc;
}

int sf_open_host(const struct sf_index_means *means, struct sf_device *out, struct sf_error *err)
{
    struct sf_threads *threads = NULL;
    *out = (struct sf_device){ 0 };
    int rc = sf_threads_create(means->threads, &threads, err);
    return rc < 0 ? rc : sf_device_open(out, &(struct sf_device_id){ 0 }, threads, err);
}
