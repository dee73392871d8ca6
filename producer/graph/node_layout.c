#include <ctype.h>
#include <string.h>

#include "kernels/parse/parse.h"
#include "producer/graph/first_line.h"
#include "producer/graph/layout.h"

#define TYPE_NAMES "type nodetype ntype kind"
#define ID_NAMES "id node name vertex key"
#define ID_ROLE SF_EDGE_SOURCE
#define TYPE_ROLE SF_EDGE_TARGET

static bool has_slot(struct sf_text line)
{
    struct sf_cells cells = sf_cut_line(line, SF_BLANK_RUNS);
    for (uint32_t i = 1; i < sf_min(cells.count, SF_MAX_EDGE_COLUMNS); i++) {
        const char *colon = memchr(cells.each[i].at, ':', cells.each[i].length);
        if (colon && isdigit((unsigned char)colon[1]))
            return true;
    }
    return false;
}

static bool is_keyed(const struct sf_graph_config *config, const struct sf_graph_sample *sample,
                     const struct sf_graph_layout *layout)
{
    bool is_keyed = config->node_slot_count > 0;
    for (size_t i = 0; !is_keyed && i < sample->count; i++)
        is_keyed = has_slot(sample->lines[i].whole) ||
                   (i > 0 && sf_cut_line(sample->lines[i].whole, layout->separator).count !=
                                 layout->column_count);
    return is_keyed || layout->column_count > SF_MAX_EDGE_COLUMNS;
}

static bool is_node_type(const struct sf_graph_config *config, struct sf_text word)
{
    for (uint32_t i = 0; config->has_types && i < config->node_type_count; i++) {
        const char *name = config->node_type_names[i];
        if (sf_words_are_equal(word, (struct sf_text){ name, strlen(name) }))
            return true;
    }
    return false;
}

/* Whether the first column has types: names that the graph knows, or words that repeat. */
static bool opens_with_types(const struct sf_graph_config *config,
                             const struct sf_graph_sample *sample,
                             const struct sf_graph_layout *layout, enum sf_id_type ids)
{
    struct sf_text before = { 0 };
    if (layout->column_count < 2 || !sf_column_is_text(sample, layout->separator, 0))
        return false;
    for (size_t i = 0; i < sample->count; i++) {
        struct sf_text own = sf_cut_line(sample->lines[i].whole, layout->separator).each[0];
        if (is_node_type(config, own) || sf_words_are_equal(own, before))
            return true;
        before = own;
    }
    return ids != SF_IDS_TEXT;
}

static bool find_named(const struct sf_cells *names, const char *list, uint32_t *column)
{
    for (uint32_t i = 0; i < sf_min(names->count, SF_MAX_EDGE_COLUMNS); i++) {
        if (sf_word_is_named(names->each[i], list)) {
            *column = i;
            return true;
        }
    }
    return false;
}

/* Several words, of which one names the ids. */
static bool names_id_among_others(const struct sf_cells *cells)
{
    uint32_t column;
    for (uint32_t i = 0; i < sf_min(cells->count, SF_MAX_EDGE_COLUMNS); i++)
        if (cells->each[i].length && memchr(cells->each[i].at, ':', cells->each[i].length))
            return false;
    return cells->count > 1 && sf_could_be_names(cells) && find_named(cells, ID_NAMES, &column);
}

static bool names_type_and_id(const struct sf_cells *cells)
{
    uint32_t column;
    return find_named(cells, ID_NAMES, &column) && find_named(cells, TYPE_NAMES, &column);
}

static bool is_plainly_header(const struct sf_cells *cells)
{
    return names_type_and_id(cells) || names_id_among_others(cells);
}

/* A line of words above numbers; or for strings, one that names the column of ids. */
static bool is_header(const struct sf_graph_config *config, const struct sf_graph_sample *sample,
                      uint8_t separator, uint32_t id_column, enum sf_id_type ids)
{
    const struct sf_cells first = sf_cut_line(sample->lines->whole, separator);
    struct sf_text id = first.each[id_column];
    if (config->header != SF_HEADER_AUTO)
        return config->header == SF_HEADER_YES;
    if (is_node_type(config, first.each[0]) && id_column > 0)
        return false;
    if (sf_has_pandas_header(sample, separator))
        return true;
    if (ids != SF_IDS_TEXT)
        return !id.length || !isdigit((unsigned char)id.at[*id.at == '-']);
    return !id.length || is_node_type(config, id) ||
           sf_word_is_named(id, ID_NAMES " " TYPE_NAMES " user item") ||
           (names_id_among_others(&first) && !sf_first_words_recur(sample, separator));
}

static bool could_be_header(const struct sf_graph_config *config,
                            const struct sf_graph_sample *sample, uint8_t separator,
                            uint32_t id_column)
{
    const struct sf_cells first = sf_cut_line(sample->lines->whole, separator);
    return sf_could_be_names(&first) && !has_slot(sample->lines->whole) &&
           !(id_column > 0 && is_node_type(config, first.each[0])) &&
           !sf_first_words_recur(sample, separator);
}

int sf_node_layout(const struct sf_graph_config *config, struct sf_graph_sample *sample,
                   uint32_t type, enum sf_id_type ids, struct sf_graph_layout *out,
                   struct sf_error *err)
{
    *out = (struct sf_graph_layout){ .separator = sf_choose_separator(sample, config->separator) };
    if (config->header != SF_HEADER_NO)
        sf_drop_titles(sample, out->separator, is_plainly_header);
    out->column_count = (uint32_t)sf_max(sf_usual_columns(sample, out->separator), 1);
    out->is_keyed = is_keyed(config, sample, out);
    if (sample->count == 0) {
        sf_layout_begin(out, sample, false);
        return 0;
    }
    if (out->is_keyed && out->separator == ',' &&
        has_slot(sample->lines[sample->count - 1].whole)) {
        out->separator = SF_BLANK_RUNS;
        out->column_count = sf_usual_columns(sample, out->separator);
    }

    if (out->is_keyed && !strchr("\t\n,", out->separator))
        return sf_fail_at_line(
            err, sample, sample->lines,
            ", expected tabs, spaces or commas between a node's type, id and slots");

    bool needs_types = config->has_types && type == SF_NO_TYPE;
    bool has_types =
        opens_with_types(config, sample, out, ids) ||
        (needs_types && out->column_count > 1 && sf_column_is_text(sample, out->separator, 0));
    uint32_t type_column = 0;
    uint32_t id_column = has_types;
    const struct sf_cells first = sf_cut_line(sample->lines->whole, out->separator);
    bool has_header = is_header(config, sample, out->separator, id_column, ids);
    if (has_header && !out->is_keyed) {
        id_column += !first.each[0].length && first.count > 1;
        find_named(&first, ID_NAMES, &id_column);
        has_types = (needs_types && find_named(&first, TYPE_NAMES, &type_column)) ||
                    (has_types && id_column > 0);
    }
    sf_layout_begin(out, sample, has_header);
    out->may_have_header = !has_header && config->header == SF_HEADER_AUTO && ids == SF_IDS_TEXT &&
                           could_be_header(config, sample, out->separator, id_column);
    if (has_types)
        out->roles[type_column] = TYPE_ROLE;
    out->roles[id_column] = ID_ROLE;
    out->has_float_ids[0] = sf_column_has_floats(sample, out->separator, id_column);
    if (needs_types && !has_types && sample->count > has_header)
        return sf_fail_at_line(err, sample, &sample->lines[has_header],
                               ", expected a node's type and then its id; or if all are of one "
                               "type, write TYPE: before the file's name in `nodes`");
    return 0;
}
