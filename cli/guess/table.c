#include "cli/guess/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/values.h"

enum { MOST_TITLE_LINES = 32, LINES_TO_COMPARE = 2000 };

/* The closing quote of a cell that opens with one, or NULL. */
static const char *find_closing_quote(struct sf_text cell)
{
    const char *end = cell.at + cell.length;
    for (const char *at = cell.at + 1; at < end; at++)
        if (*at == '"' && (++at == end || *at != '"'))
            return at - 1;
    return NULL;
}

static struct sf_text cut_cell(const struct sf_table *table, struct sf_text *rest, bool *is_sound)
{
    while (table->separator != ' ' && rest->length && *rest->at == ' ')
        *rest = (struct sf_text){ rest->at + 1, rest->length - 1 };
    bool is_quoted = table->has_quotes && rest->length && *rest->at == '"';
    const char *close = is_quoted ? find_closing_quote(*rest) : NULL;
    *is_sound &= !is_quoted || close;
    if (!close)
        return sf_text_trimmed(sf_text_cut(rest, table->separator));
    struct sf_text inside = { rest->at + 1, (uint32_t)(close - rest->at - 1) };
    *rest = (struct sf_text){ close + 1, rest->length - inside.length - 2 };
    *is_sound &= !sf_text_trimmed(sf_text_cut(rest, table->separator)).length;
    return sf_text_trimmed(inside);
}

struct sf_text sf_table_cut_cell(const struct sf_table *table, struct sf_text *rest)
{
    return cut_cell(table, rest, &(bool){ true });
}

/* 0 where a quote is astray. */
static size_t count_columns(const struct sf_table *table, struct sf_text line)
{
    size_t columns = 0;
    bool is_sound = true;
    for (; line.at; columns++)
        cut_cell(table, &line, &is_sound);
    return is_sound ? columns : 0;
}

bool sf_table_holds(const struct sf_table *table, struct sf_text line)
{
    return count_columns(table, line) == table->columns;
}

void sf_table_add_cell(struct sf_evidence *evidence, struct sf_text cell, char list_separator)
{
    if (sf_text_is_missing(cell))
        return;
    while (cell.at) {
        struct sf_text value =
            sf_text_trimmed(sf_text_cut(&cell, list_separator ? list_separator : '\n'));
        if (value.length || list_separator != ' ')
            sf_evidence_add(evidence, value);
    }
    sf_evidence_end_cell(evidence);
}

/* Sets table->columns to the usual number, and returns how many of the first `lines` have it. */
static size_t try_separator(struct sf_table *table, size_t lines)
{
    struct sf_vote vote = { 0 };
    for (size_t i = 0; i < lines; i++)
        sf_vote_cast(&vote, count_columns(table, table->file->lines[i]));
    table->columns = vote.leader;
    size_t agreeing = 0;
    for (size_t i = 0; i < lines; i++)
        agreeing += sf_table_holds(table, table->file->lines[i]);
    return table->columns > 1 ? agreeing : 0;
}

/* The one that cuts the most lines alike. Colons and spaces are likelier inside a cell. */
static struct sf_table choose_separator(const struct sf_sampled_file *file)
{
    size_t lines = sf_min(file->line_count, LINES_TO_COMPARE);
    struct sf_table best = { .file = file, .separator = '\t', .has_quotes = true, .columns = 1 };
    size_t most = (lines - 1) / 2;
    for (const char *separator = "\t;,|: "; *separator; separator++) {
        struct sf_table table = { .file = file, .separator = *separator, .has_quotes = true };
        size_t agreeing = try_separator(&table, lines);
        bool wins_tie = *separator == ',' && best.separator == ';' && table.columns > best.columns;
        bool is_last_resort = strchr(": ", *separator) && best.columns > 1;
        if (!is_last_resort && (agreeing > most || (agreeing == most && wins_tie))) {
            best = table;
            most = agreeing;
        }
    }
    /* Logs with tabs seldom quote, so a quote in one may be just a character. */
    struct sf_table plain = { .file = file, .separator = '\t' };
    size_t agreeing = try_separator(&plain, file->line_count);
    struct sf_table quoted = best;
    return 2 * agreeing > file->line_count && agreeing > try_separator(&quoted, file->line_count)
               ? plain
               : best;
}

static bool are_empty_cells(const struct sf_table *table, struct sf_text rest)
{
    while (rest.at)
        if (sf_table_cut_cell(table, &rest).length)
            return false;
    return true;
}

/* A spreadsheet pads a title with separators. */
static bool is_title(const struct sf_table *table, struct sf_text line)
{
    if (!sf_table_holds(table, line))
        return true;
    uint64_t word;
    struct sf_text first = sf_table_cut_cell(table, &line);
    return table->columns > 1 && !sf_text_converts(first, SF_SLOT_FLOAT, &word) &&
           are_empty_cells(table, line);
}

struct column {
    struct sf_text first;
    struct sf_evidence below;
    bool first_recurs;
};

/* Words above numbers, or words that never come again, or pandas' 0, 1, 2. */
static bool are_names(const struct column *columns, size_t count)
{
    bool are_new_words = true;
    struct sf_evidence all = { 0 };
    for (const struct column *column = columns; column < columns + count; column++) {
        struct sf_evidence with_first = column->below;
        sf_table_add_cell(&with_first, column->first, '|');
        if (sf_evidence_type(&column->below) != SF_SLOT_TEXT &&
            sf_evidence_type(&with_first) == SF_SLOT_TEXT)
            return true;
        if (!column->first.length)
            continue;
        are_new_words &= !column->first_recurs && !isdigit((unsigned char)*column->first.at) &&
                         sf_evidence_type(&column->below) == SF_SLOT_TEXT;
        sf_evidence_add(&all, column->first);
    }
    bool are_positions = all.values > (columns->first.length ? 3 : 1) && !all.not_next &&
                         !all.not_plain && all.last + 1 == all.values;
    return all.values && ((are_new_words && all.not_float == all.values) || are_positions);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static int take_names(struct sf_table *table, const struct column *columns, struct sf_error *err)
{
    table->names = calloc(table->columns, sizeof *table->names);
    table->sorted_names = calloc(table->columns, sizeof *table->sorted_names);
    if (!table->names || !table->sorted_names)
        return sf_fail_memory(err);
    for (size_t i = 0; i < table->columns; i++) {
        struct sf_text cell = columns[i].first;
        char *name = table->names[i];
        for (uint32_t from = 0, to = 0; cell.length < SF_NAME_BYTES && from < cell.length; from++) {
            name[to++] = cell.at[from];
            from += table->has_quotes && cell.at[from] == '"' && cell.at[from + 1] == '"';
        }
        struct sf_error ignored;
        if (sf_value_name(name, &ignored) < 0)
            *name = '\0';
        table->sorted_names[i] = name;
    }
    qsort(table->sorted_names, table->columns, sizeof(char *), compare_names);
    return 0;
}

size_t sf_table_find_column(const struct sf_table *table, const char *name)
{
    const char **sorted = table->sorted_names;
    const char **found = bsearch(&name, sorted, table->columns, sizeof(char *), compare_names);
    if (!*name || !found || (found > sorted && compare_names(found - 1, found) == 0) ||
        (found + 1 < sorted + table->columns && compare_names(found, found + 1) == 0))
        return SF_NO_COLUMN;
    return (size_t)(*found - table->names[0]) / SF_NAME_BYTES;
}

/* Takes the names from `top`, if it is a header to the lines from `below` on. */
static int try_header(struct sf_table *table, struct sf_text top, const struct sf_text *below,
                      struct sf_error *err)
{
    if (!top.at || !sf_table_holds(table, top))
        return 0;
    struct column *columns = calloc(table->columns + 1, sizeof *columns);
    if (!columns)
        return sf_fail_memory(err);
    for (struct column *column = columns; top.at; column++)
        column->first = sf_table_cut_cell(table, &top);
    const struct sf_text *end = below + sf_min((size_t)(table->end - below), LINES_TO_COMPARE);
    for (const struct sf_text *line = below; line < end; line++) {
        struct sf_text rest = sf_table_holds(table, *line) ? *line : (struct sf_text){ 0 };
        for (struct column *column = columns; rest.at; column++) {
            struct sf_text cell = sf_table_cut_cell(table, &rest);

            sf_table_add_cell(&column->below, cell, '|');
            column->first_recurs |= cell.length == column->first.length &&
                                    memcmp(cell.at, column->first.at, cell.length) == 0;
        }
    }
    int rc = are_names(columns, table->columns) ? take_names(table, columns, err) : 0;
    free(columns);
    return rc;
}

int sf_table_find(const struct sf_sampled_file *file, struct sf_table *out, struct sf_error *err)
{
    *out = choose_separator(file);
    if (out->columns > SF_MAX_SLOTS)
        return sf_fail(err, -E2BIG, "%s has more than %d columns, the limit", file->path,
                       SF_MAX_SLOTS);
    out->records = file->lines;
    out->end = file->lines + file->line_count;
    size_t titles = 0;
    while (titles < sf_min(file->line_count - 1, MOST_TITLE_LINES) &&
           is_title(out, file->lines[titles]))
        titles++;
    out->records += titles;
    while (out->end > out->records + 1 && are_empty_cells(out, out->end[-1]))
        out->end--;
    int rc = try_header(out, *out->records, out->records + 1, err);
    out->records = out->names ? out->records + 1 : file->lines;
    if (rc == 0 && !out->names && out->columns > 1 && out->separator != ' ')
        rc = try_header(out, file->last_comment, out->records, err);
    return rc;
}

void sf_table_free(struct sf_table *table)
{
    free(table->names);
    free(table->sorted_names);
}
