#include "producer/graph/named_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "producer/graph/node_files.h"

struct adding {
    struct sf_draft *draft;
    uint32_t type;
    /* The piece, in host memory. */
    uint64_t *keys;
    size_t key_capacity;
    struct sf_id_text *texts;
    size_t text_capacity;
};

static int make_room(void *context, uint64_t count, struct sf_error *err)
{
    struct adding *adding = context;
    return sf_grow(&adding->keys, &adding->key_capacity, count + 1, sizeof *adding->keys) &&
                   sf_grow(&adding->texts, &adding->text_capacity,
                           adding->draft->has_strings * count + 1, sizeof *adding->texts)
               ? 0
               : sf_fail_memory(err);
}

static int take_id(void *context, uint64_t place, struct sf_node_line *line, struct sf_error *err)
{
    struct adding *adding = context;
    const struct sf_id_text text = { (const uint8_t *)line->id.text.at, line->id.text.length };
    adding->keys[place] =
        text.bytes ? sf_hash_id(text, adding->draft->piece.seed) : line->id.number;
    if (text.bytes)
        adding->texts[place] = text;
    return 0;
}

/* Gives the device's copy of their bytes, and how many those are. */
static uint8_t *send_texts(struct adding *adding, uint64_t count, uint64_t *bytes)
{
    struct sf_work *work = adding->draft->work;
    for (uint64_t i = 0; i < count; i++)
        *bytes += adding->texts[i].length;
    uint8_t *packed = malloc(*bytes + 1);
    uint8_t *sent = sf_work_alloc(work, *bytes);
    if (!packed)
        sf_work_fail(work, -ENOMEM, "out of host memory");
    for (uint64_t i = 0, at = 0; !work->rc && i < count; at += adding->texts[i++].length) {
        memcpy(packed + at, adding->texts[i].bytes, adding->texts[i].length);
        adding->texts[i].bytes = sent + at;
    }
    sf_work_copy(work, sent, packed, *bytes);
    sf_work_copy(work, adding->draft->piece.texts, adding->texts, count * sizeof *adding->texts);
    free(packed);
    return sent;
}

static int add_piece(void *context, uint64_t count, struct sf_error *err)
{
    struct adding *adding = context;
    struct sf_draft *draft = adding->draft;
    struct sf_work *work = draft->work;
    if (count == 0)
        return 0;
    uint64_t text_bytes = 0;
    sf_draft_start_piece(draft, count);
    uint8_t *text = draft->has_strings ? send_texts(adding, count, &text_bytes) : NULL;
    sf_work_copy(work, draft->piece.keys, adding->keys, count * sizeof *adding->keys);
    sf_work_fill(work, draft->piece.types, (uint8_t)adding->type, count);
    sf_draft_add_ids(draft, count, text_bytes);
    uint32_t *numbers = text ? sf_work_alloc(work, count * sizeof *numbers) : NULL;
    if (text && !sf_draft_find_ids(draft, count, numbers))
        sf_work_fail(work, -EAGAIN, "two ids have the same hash");
    sf_work_free(work, numbers);
    sf_work_free(work, text);
    return work->rc;
}

static int add_rows(struct adding *adding, const struct sf_graph_files_open *files,
                    struct sf_error *err)
{
    enum { STEP = 1 << 22 };
    uint64_t rows = 0;
    for (size_t i = 0; i < files->count; i++) {
        rows += files->files[i].npy.shape[1] ? files->files[i].npy.shape[0] : 0;
        if (rows > SF_MAX_NODES)
            return sf_fail(err, -EFBIG, "it has more than %u nodes, the limit", SF_MAX_NODES);
    }
    int rc = make_room(adding, sf_min(rows, STEP), err);
    for (uint64_t first = 0; rc == 0 && first < rows; first += STEP) {
        uint64_t count = sf_min(rows - first, STEP);
        for (uint64_t i = 0; i < count; i++)
            adding->keys[i] = first + i;
        rc = add_piece(adding, count, err);
    }
    return rc;
}

static int add_files(struct sf_draft *draft, struct sf_form_clues clues,
                     const struct sf_index_means *means)
{
    struct sf_error *err = draft->work->err;
    const struct sf_graph_config *config = clues.config;
    struct sf_graph_selection selection;
    struct sf_node_files files = { 0 };
    struct adding adding = { .draft = draft, .type = clues.type };
    const struct sf_line_visitor visitor = { make_room, take_id, add_piece, &adding };
    struct sf_device host;
    int rc = sf_graph_select(config,
                             clues.use == SF_LINES_OF_LABELS ? &config->labels : &config->features,
                             clues.type, &selection, err);
    if (rc == 0 && selection.listing.edges.paths.count)
        rc = sf_node_files_open(&selection, clues, means, &files, err);
    if (rc == 0)
        rc = sf_device_open(&host, &(struct sf_device_id){ 0 }, draft->work->device->threads, err);
    if (rc == 0 && files.inputs.edges.count)
        rc = files.array_count
                 ? add_rows(&adding, &files.inputs.edges, err)
                 : sf_node_files_visit(&files, 0, files.inputs.edges.count, &host, &visitor, err);
    free(adding.keys);
    free(adding.texts);
    sf_node_files_close(&files);
    sf_graph_selection_free(&selection);
    return rc;
}

void sf_add_named_nodes(const struct sf_graph_config *config, const struct sf_index_means *means,
                        struct sf_draft *draft)
{
    struct sf_work *work = draft->work;
    for (uint32_t type = 0; type < config->node_type_count; type++) {
        struct sf_form_clues clues = { .config = config,
                                       .type = type,
                                       .has_string_ids = draft->has_strings };
        for (clues.use = SF_LINES_OF_FEATURES; !work->rc && clues.use <= SF_LINES_OF_LABELS;
             clues.use++)
            work->rc = add_files(draft, clues, means);
    }
}
