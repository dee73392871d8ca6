#include "producer/graph/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "producer/slots/fingerprint.h"

int sf_graph_open_as_lines(const struct sf_graph_config *config,
                           const struct sf_graph_files *patterns,
                           const struct sf_typed_files *listed, const struct sf_index_means *means,
                           struct sf_graph_files_open *out, struct sf_error *err)
{
    if (listed->paths.count == 0)
        return 0;
    struct sf_slot_config line = { .name = "line", .type = SF_SLOT_TEXT, .width = 1 };
    const struct sf_pipeline_config pipeline = {
        .name = config->name,
        .origin = patterns->origin,
        .folder = patterns->folder,
        .patterns = listed->paths.paths,
        .pattern_count = listed->paths.count,
        .slots = &line,
        .slot_count = 1,
        .separator = SF_WHOLE_LINES,
        .header = SF_HEADER_NO,
        .chunk_size = 64 * SF_KIB,
        .split_to = SF_SPLIT_WHOLE,
        .sample_rate = SF_SPLIT_WHOLE,
        .negative_rate = SF_SPLIT_WHOLE,
        .pipe_command = config->pipe_command,
    };
    struct sf_index_means whole = *means;
    whole.backlog_memory = 0;
    int rc = sf_source_open(&pipeline, &whole, &out->source, err);
    if (rc == -EBADMSG && strstr(err->message, "`format = parquet`"))
        return sf_fail(err, rc, "%.*s; save a graph as text or .npy",
                       (int)(strrchr(err->message, ';') - err->message), err->message);
    if (rc < 0)
        return rc;
    if (out->source->paths.count != listed->paths.count)
        return sf_fail(err, -ESTALE, "%s: its files changed while being opened", patterns->origin);
    out->files = calloc(listed->paths.count, sizeof *out->files);
    out->count = out->files ? listed->paths.count : 0;
    for (size_t i = 0; i < out->count; i++)
        out->files[i].type = listed->types[i];
    return out->files ? 0 : sf_fail_memory(err);
}

static int lay_out_file(const struct sf_graph_inputs *inputs, struct sf_graph_files_open *files,
                        size_t index, struct sf_graph_sample *sample, struct sf_error *err)
{
    const struct sf_graph_config *config = inputs->config;
    const struct sf_file *file = &files->source->files[index].file;
    struct sf_graph_file *own = &files->files[index];
    bool are_nodes = files == &inputs->nodes;
    int rc = sf_npy_read_header(file, &own->npy, err);
    if (own->npy.data_begin && are_nodes)
        return sf_fail(err, -EBADMSG, "%s is a .npy file; a node file must be text", file->path);
    if (rc < 0 || own->npy.data_begin) {
        own->layout = (struct sf_graph_layout){ file->size, file->size, .ids = SF_IDS_NUMBER };
        return rc;
    }
    rc = sf_graph_sample_read(file, config->comments, sample, err);
    if (rc == 0 && are_nodes)
        rc = sf_node_layout(config, sample, own->type,
                            inputs->has_strings ? SF_IDS_TEXT : SF_IDS_NUMBER, &own->layout, err);
    else if (rc == 0)
        rc = (config->is_adjacency ? sf_adjacency_layout : sf_edge_layout)(config, sample,
                                                                           &own->layout, err);
    free(sample->text);
    return rc;
}

static int lay_out_files(struct sf_graph_inputs *inputs, struct sf_graph_files_open *files,
                         struct sf_error *err)
{
    struct sf_graph_sample *sample = malloc(sizeof *sample);
    int rc = sample ? 0 : sf_fail_memory(err);
    inputs->fingerprint = sf_fingerprint_number(inputs->fingerprint, files->count);
    for (size_t i = 0; rc == 0 && i < files->count; i++) {
        const struct sf_source_file *file = &files->source->files[i];
        rc = lay_out_file(inputs, files, i, sample, err);
        inputs->bytes += file->file.size;
        inputs->fingerprint = sf_fingerprint_number(
            sf_fingerprint_number(inputs->fingerprint, file->content), files->files[i].type);
    }
    free(sample);
    return rc;
}

static const char *path_of(const struct sf_graph_inputs *inputs, const struct sf_graph_file *file)
{
    return inputs->edges.source->paths.paths[file - inputs->edges.files];
}

/* A stray file must not make strings of a type's numbers. Types may differ. */
static int choose_id_type(struct sf_graph_inputs *inputs, struct sf_error *err)
{
    const struct sf_graph_file *firsts[SF_MAX_EDGE_TYPES] = { 0 };
    const struct sf_graph_file *array = NULL;
    enum sf_id_type chosen = inputs->config->id_type;
    inputs->has_strings = chosen == SF_IDS_TEXT;
    for (size_t i = 0; i < inputs->edges.count; i++) {
        const struct sf_graph_file *own = &inputs->edges.files[i];
        array = own->npy.data_begin ? own : array;
        if (chosen != SF_IDS_AUTO || own->layout.ids == SF_IDS_AUTO)
            continue;
        const struct sf_graph_file *first = firsts[own->type] ? firsts[own->type] : own;
        bool is_text = own->layout.ids == SF_IDS_TEXT;
        if (first->layout.ids != own->layout.ids)
            return sf_fail(err, -EBADMSG,
                           "%s has words for ids, while %s has numbers; leave out a file that is "
                           "no edge list, or set `id_type = text`",
                           path_of(inputs, is_text ? own : first),
                           path_of(inputs, is_text ? first : own));
        firsts[own->type] = first;
        inputs->has_strings |= is_text;
    }
    if (array && inputs->has_strings)
        return sf_fail(err, -EBADMSG,
                       "%s has numbers, but the graph's ids are text; save it as text",
                       path_of(inputs, array));
    return 0;
}

/* Whether the two values off a 2 by 2 array's diagonal are the same. */
static bool reads_alike(const struct sf_file *file, const struct sf_npy *npy)
{
    uint8_t values[2 * sizeof(uint64_t)];
    struct sf_error ignored; /* reading its edges will say why */
    int fd;
    if (sf_file_open(file, &fd, &ignored) < 0)
        return true;
    int rc =
        sf_file_read(file, fd, values, 2UL * npy->width, npy->data_begin + npy->width, &ignored);
    close(fd);
    return rc < 0 || memcmp(values, values + npy->width, npy->width) == 0;
}

/* A 2 by 2 array is like the graph's other arrays, if those agree. */
static int orient_arrays(struct sf_graph_inputs *inputs, struct sf_error *err)
{
    struct sf_graph_file *files = inputs->edges.files;
    bool has_rows = false;
    bool has_columns = false;
    for (size_t i = 0; i < inputs->edges.count; i++) {
        has_rows |= files[i].npy.data_begin && files[i].npy.shape[0] != 2;
        has_columns |= files[i].npy.data_begin && files[i].npy.shape[1] != 2;
    }
    bool is_told = inputs->config->column_count > 0;
    for (size_t i = 0; i < inputs->edges.count; i++) {
        const struct sf_npy *npy = &files[i].npy;
        bool is_square = npy->shape[0] == 2 && npy->shape[1] == 2;
        files[i].lists_in_rows = is_square ? is_told || has_rows : npy->shape[1] == 2;
        if (is_square && !is_told && has_rows == has_columns &&
            !reads_alike(&inputs->edges.source->files[i].file, npy))
            return sf_fail(err, -EBADMSG,
                           "%s has the shape (2, 2), so its edges could be rows or columns; set "
                           "`columns = source target` for rows, or save it as text",
                           path_of(inputs, &files[i]));
    }
    return 0;
}

static uint64_t guess_edges(const struct sf_graph_files_open *edges)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < edges->count; i++) {
        const struct sf_graph_file *own = &edges->files[i];
        const struct sf_file *file = &edges->source->files[i].file;
        /* Sorted files open with their shortest lines, so the source's wider sample counts too. */
        uint64_t line_bytes =
            sf_max(own->layout.line_bytes, (uint64_t)(1 / edges->source->estimate.rows_per_byte));
        sum += own->npy.data_begin ? own->npy.shape[!own->lists_in_rows]
                                   : file->size / sf_max(line_bytes, 1) / 64 * 65;
    }
    return sum;
}

int sf_graph_inputs_open(const struct sf_graph_config *config,
                         const struct sf_graph_listing *listing, const struct sf_index_means *means,
                         struct sf_graph_inputs *out, struct sf_error *err)
{
    *out = (struct sf_graph_inputs){ .config = config, .fingerprint = listing->settings };
    int rc =
        sf_graph_open_as_lines(config, &config->edges, &listing->edges, means, &out->edges, err);
    if (rc == 0)
        rc = sf_graph_open_as_lines(config, &config->nodes, &listing->nodes, means, &out->nodes,
                                    err);
    if (rc == 0)
        rc = lay_out_files(out, &out->edges, err);
    if (rc == 0)
        rc = choose_id_type(out, err);
    if (rc == 0)
        rc = orient_arrays(out, err);
    if (rc == 0)
        rc = lay_out_files(out, &out->nodes, err);
    if (rc < 0)
        return rc;
    out->expected_edges = guess_edges(&out->edges);
    rc = sf_graph_describe(out, &out->edges, err);
    return rc < 0 || !out->nodes.count ? rc : sf_graph_describe(out, &out->nodes, err);
}

void sf_graph_inputs_close(struct sf_graph_inputs *inputs)
{
    sf_source_release(inputs->edges.source);
    sf_source_release(inputs->nodes.source);
    free(inputs->edges.files);
    free(inputs->nodes.files);
}
