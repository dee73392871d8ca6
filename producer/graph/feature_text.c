#include "producer/graph/feature_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "producer/graph/class_names.h"

enum { MOST_POSITIONS = 1 << 24 };

struct parsing {
    const struct sf_feature_source *source;
    struct sf_node_type nodes;
    struct sf_node_rows *about;
    const char *format_key;
    atomic_bool *has_line; /* of each node */
    uint8_t *rows;
    atomic_uint width; /* as far as positions reach */

    /* For labels of one cell. */
    float *reals;
    atomic_bool has_reals;
    struct sf_class_names classes;
};

int sf_host_rows_alloc(const struct sf_feature_source *source, struct sf_node_rows *about,
                       void **rows, struct sf_error *err)
{
    uint64_t count = source->finder.graph->node_types[source->type].node_count;
    about->row_bytes = (uint64_t)about->width * sf_dtype_info(about->dtype)->bytes;
    *rows = count * about->row_bytes < source->host.memory_bytes
                ? calloc(count + 1, about->row_bytes)
                : NULL;
    if (*rows)
        return 0;
    const struct sf_graph_files *files = &source->files.inputs.config->edges;
    return sf_fail(err, -ENOMEM,
                   "%s: %s: %" PRIu64 " rows of %" PRIu32 " values take %s, more than the host has",
                   files->origin, files->key, count, about->width,
                   sf_size_text(count * about->row_bytes).text);
}

int sf_fail_featureless(const struct sf_feature_source *source, uint32_t node, struct sf_error *err)
{
    const struct sf_graph_files_open *files = &source->files.inputs.edges;
    return sf_fail(
        err, -EBADMSG, "%s%s no features for %s; give it %s", *files->source->paths.paths,
        files->count > 1 ? " and the files after it have" : " has",
        sf_name_node(&source->finder, source->type, sf_id_of_node(&source->finder, node)).text,
        source->files.array_count ? "a row, since row i is id i" : "a line");
}

/* Gives SF_NO_NODE for a node that the graph's `nodes` leave out. */
static int claim_row(struct parsing *parsing, const struct sf_node_line *line, uint32_t *row,
                     struct sf_error *err)
{
    const struct sf_feature_source *source = parsing->source;
    *row = sf_find_node(&source->finder, source->type, line->id);
    if (*row == SF_NO_NODE)
        return source->config->nodes.count
                   ? 0
                   : sf_fail_outside(&source->finder, source->type, line->id, err);
    *row -= parsing->nodes.first_node;
    if (!atomic_exchange(&parsing->has_line[*row], true))
        return 0;
    return sf_fail(err, -EBADMSG, "%s has another line too; give it one, which opens with its id",
                   sf_name_node(&source->finder, source->type, line->id).text);
}

static int fail_word(struct sf_text word, const char *expected, struct sf_error *err)
{
    return sf_fail(err, -EBADMSG, "found \"%s\", expected %s",
                   sf_excerpt(word.at, word.length).text, expected);
}

static int read_dense(const struct parsing *parsing, struct sf_node_line *line, float *row,
                      struct sf_error *err)
{
    uint32_t width = parsing->about->width;
    uint32_t count = 0;
    for (struct sf_text word; sf_take_value(line->form, &line->rest, &word); count++)
        if (count < width && !sf_word_to_float(word, &row[count]))
            return fail_word(word, "a number", err);
    if (count == 0 && parsing->source->data == SF_NODE_LABELS)
        memset(row, SF_NO_LABEL, parsing->about->row_bytes);
    else if (count != width)
        return sf_fail(err, -EBADMSG,
                       "found %" PRIu32 " values, expected %" PRIu32
                       " as on other lines; if they are positions, set `%s = positions`",
                       count, width, parsing->format_key);
    return 0;
}

/* Without a row, it only notes how far they reach. */
static int read_positions(struct parsing *parsing, struct sf_node_line *line, float *row,
                          struct sf_error *err)
{
    for (struct sf_text word; sf_take_value(line->form, &line->rest, &word);) {
        struct sf_text after = word;
        int64_t position;
        float value;
        if (!sf_word_to_integer(sf_text_cut(&after, ':'), &position) || position < 0 ||
            position >= (row ? parsing->about->width : MOST_POSITIONS) ||
            (after.at && !sf_word_to_float(after, &value)))
            return fail_word(word, "a position below 2^24, or position:value", err);
        if (row)
            row[position] = after.at ? row[position] + value : 1;
        for (unsigned width = parsing->width; width <= position;)
            atomic_compare_exchange_weak(&parsing->width, &width, (unsigned)position + 1);
    }
    return 0;
}

static int measure_line(void *context, uint64_t place, struct sf_node_line *line,
                        struct sf_error *err)
{
    if (line->form->label_place == SF_LABEL_LAST)
        sf_take_label(line);
    return read_positions(context, line, NULL, err);
}

static int read_values(void *context, uint64_t place, struct sf_node_line *line,
                       struct sf_error *err)
{
    struct parsing *parsing = context;
    uint32_t row;
    int rc = claim_row(parsing, line, &row, err);
    if (rc < 0 || row == SF_NO_NODE)
        return rc;
    if (line->form->label_place == SF_LABEL_LAST)
        sf_take_label(line);
    float *values = (float *)parsing->rows + (uint64_t)row * parsing->about->width;
    return line->form->values == SF_ROWS_DENSE ? read_dense(parsing, line, values, err)
                                               : read_positions(parsing, line, values, err);
}

static int read_label(void *context, uint64_t place, struct sf_node_line *line,
                      struct sf_error *err)
{
    struct parsing *parsing = context;
    const struct sf_line_form *form = line->form;
    uint32_t row;
    int rc = claim_row(parsing, line, &row, err);
    if (rc < 0 || row == SF_NO_NODE)
        return rc;
    int64_t *label = (int64_t *)parsing->rows + row;
    struct sf_text word = sf_take_label(line);
    if (form->label_place == SF_LABEL_ALONE && sf_count_cells(line->rest, form->separator))
        return sf_fail(err, -EBADMSG,
                       "found \"%s\" after the label; if a node may have several classes, number "
                       "them and set `label_format = positions`",
                       sf_excerpt(line->rest.at, line->rest.length).text);
    if (!word.length || (!form->has_class_names && sf_word_is_missing(word)))
        return 0;
    if (form->has_class_names)
        return sf_class_names_add(&parsing->classes, word, label, err);
    if (!sf_word_to_float(word, &parsing->reals[row]))
        return fail_word(
            word, "a number as on other lines; if labels are names, set `label_format = names`",
            err);
    if (!sf_word_to_integer(word, label))
        parsing->has_reals = true;
    return 0;
}

static int visit(struct parsing *parsing,
                 int (*take)(void *, uint64_t, struct sf_node_line *, struct sf_error *),
                 struct sf_error *err)
{
    const struct sf_feature_source *source = parsing->source;
    const struct sf_line_visitor visitor = { .take = take, .context = parsing };
    return sf_node_files_visit(&source->files, 0, source->files.inputs.edges.count, &source->host,
                               &visitor, err);
}

static int read_labels(struct parsing *parsing, void **rows, struct sf_error *err)
{
    struct sf_node_rows *about = parsing->about;
    size_t count = parsing->nodes.node_count;
    *about = (struct sf_node_rows){ .dtype = SF_INT64, .ndim = 1, .width = 1 };
    parsing->reals = malloc((count + 1) * sizeof *parsing->reals);
    int rc = parsing->reals ? sf_host_rows_alloc(parsing->source, about, rows, err)
                            : sf_fail_memory(err);
    if (rc == 0) {
        parsing->rows = memset(*rows, SF_NO_LABEL, count * about->row_bytes);
        memset(parsing->reals, SF_NO_LABEL, count * sizeof *parsing->reals);
        rc = visit(parsing, read_label, err);
    }
    if (rc == 0 && parsing->classes.count)
        rc = sf_class_names_finish(&parsing->classes, *rows, count, about, err);
    if (rc == 0 && parsing->has_reals) {
        about->dtype = SF_FLOAT32;
        about->row_bytes = sizeof *parsing->reals;
        memcpy(*rows, parsing->reals, count * sizeof *parsing->reals);
    }
    sf_class_names_free(&parsing->classes);
    free(parsing->reals);
    return rc;
}

static int read_matrix(struct parsing *parsing, const struct sf_line_form *form, void **rows,
                       struct sf_error *err)
{
    struct sf_node_rows *about = parsing->about;
    int rc = form->values == SF_ROWS_POSITIONS ? visit(parsing, measure_line, err) : 0;
    *about = (struct sf_node_rows){ .dtype = SF_FLOAT32,
                                    .ndim = 2,
                                    .width = form->values == SF_ROWS_POSITIONS ? parsing->width
                                                                               : form->width };
    if (rc == 0 && about->width == 0)
        return sf_fail(err, -EBADMSG, "%s has no numbers after its ids, expected the nodes' %s",
                       *parsing->source->files.inputs.edges.source->paths.paths,
                       parsing->source->files.inputs.config->edges.key);
    if (rc == 0)
        rc = sf_host_rows_alloc(parsing->source, about, rows, err);
    parsing->rows = *rows;
    if (rc == 0)
        rc = visit(parsing, read_values, err);
    for (uint32_t row = 0; rc == 0 && row < parsing->nodes.node_count; row++) {
        if (parsing->has_line[row])
            continue;
        if (parsing->source->data == SF_NODE_FEATURES)
            return sf_fail_featureless(parsing->source, parsing->nodes.first_node + row, err);
        memset(parsing->rows + row * about->row_bytes, SF_NO_LABEL, about->row_bytes);
    }
    return rc;
}

static bool has_lines(const struct sf_line_form *form)
{
    return form->values || form->label_place;
}

static bool gives_one_label(const struct parsing *parsing, const struct sf_line_form *form)
{
    return parsing->source->data == SF_NODE_LABELS && form->label_place;
}

static bool are_alike(const struct parsing *parsing, const struct sf_line_form *a,
                      const struct sf_line_form *b)
{
    if (gives_one_label(parsing, a) || gives_one_label(parsing, b))
        return a->label_place && b->label_place && a->has_class_names == b->has_class_names;
    return a->values == b->values && (a->values == SF_ROWS_POSITIONS || a->width == b->width);
}

/* That of the first file with lines. */
static int agree_on_form(const struct parsing *parsing, const struct sf_line_form **out,
                         struct sf_error *err)
{
    const struct sf_node_files *files = &parsing->source->files;
    char *const *paths = files->inputs.edges.source->paths.paths;
    size_t first = 0;
    for (size_t i = 1; i < files->inputs.edges.count; i++) {
        first = has_lines(&files->forms[first]) ? first : i;
        if (has_lines(&files->forms[i]) &&
            !are_alike(parsing, &files->forms[first], &files->forms[i]))
            return sf_fail(err, -EBADMSG,
                           "%s and %s differ in the kind or number of their values; write them "
                           "alike, or set `%s`",
                           paths[first], paths[i], parsing->format_key);
    }
    *out = &files->forms[first];
    return has_lines(*out) ? 0
                           : sf_fail(err, -EBADMSG, "%s has no %s, expected a line for each node",
                                     *paths, files->inputs.config->edges.key);
}

int sf_feature_text_read(const struct sf_feature_source *source, struct sf_node_rows *about,
                         void **rows, struct sf_error *err)
{
    struct parsing parsing = { .source = source,
                               .nodes = source->finder.graph->node_types[source->type],
                               .about = about,
                               .format_key = source->data == SF_NODE_LABELS ? "label_format"
                                                                            : "feature_format",
                               .classes.lock = PTHREAD_RWLOCK_INITIALIZER };
    const struct sf_line_form *form = NULL;
    parsing.has_line = calloc((size_t)parsing.nodes.node_count + 1, sizeof *parsing.has_line);
    int rc = parsing.has_line ? agree_on_form(&parsing, &form, err) : sf_fail_memory(err);
    if (rc == 0)
        rc = gives_one_label(&parsing, form) ? read_labels(&parsing, rows, err)
                                             : read_matrix(&parsing, form, rows, err);
    free(parsing.has_line);
    return rc;
}
