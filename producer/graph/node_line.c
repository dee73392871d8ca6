#include "producer/graph/node_line.h"

#include <math.h>
#include <string.h>

#include "kernels/parse/token.h"
#include "producer/graph/inputs.h"

enum { LONGEST_NUMBER = 400 };

static struct sf_cut_cell cut_cell(struct sf_text *rest, uint8_t separator)
{
    if (!rest->at)
        return (struct sf_cut_cell){ .text = { "", 0 } };
    return sf_cell_cut(rest, (struct sf_dialect){ .separator = separator, .has_quotes = true });
}

struct sf_text sf_take_cell(struct sf_text *rest, uint8_t separator)
{
    return cut_cell(rest, separator).text;
}

uint32_t sf_count_cells(struct sf_text rest, uint8_t separator)
{
    uint32_t count = 0;
    for (uint32_t taken = 1; rest.at; taken++)
        count = sf_take_cell(&rest, separator).length ? taken : count;
    return count;
}

struct sf_text sf_take_name(struct sf_text *rest, uint8_t separator)
{
    struct sf_cut_cell cell = cut_cell(rest, separator);
    if (!cell.is_quoted)
        return cell.text;
    char *name = (char *)cell.text.at;
    uint32_t length = 0;
    for (uint32_t i = 0; i < cell.text.length; i += 1 + (name[length - 1] == '"'))
        name[length++] = name[i];
    return (struct sf_text){ name, length };
}

static bool is_separator(char byte, uint8_t separator)
{
    return separator == SF_BLANK_RUNS ? sf_is_blank((uint8_t)byte) : (uint8_t)byte == separator;
}

struct sf_text sf_take_last_cell(struct sf_text *rest, uint8_t separator)
{
    uint32_t begin = rest->length;
    bool ends_quoted = begin && rest->at[begin - 1] == '"';
    for (bool is_quoted = false;
         begin && (is_quoted || !is_separator(rest->at[begin - 1], separator)); begin--)
        is_quoted ^= ends_quoted && rest->at[begin - 1] == '"';
    struct sf_text last = { rest->at ? rest->at + begin : "", rest->length - begin };
    *rest = begin ? (struct sf_text){ rest->at, begin - 1 } : (struct sf_text){ 0 };
    return last;
}

static bool parts_list(char byte, uint8_t separator)
{
    /* Where semicolons part the cells, a comma is a decimal point. */
    return sf_is_blank((uint8_t)byte) || (uint8_t)byte == separator || byte == '[' || byte == ']' ||
           byte == '"' || (byte == ',' && separator != ';');
}

static bool take_item(struct sf_text *rest, uint8_t separator, struct sf_text *item)
{
    uint32_t begin = 0;
    while (begin < rest->length && parts_list(rest->at[begin], separator))
        begin++;
    uint32_t end = begin;
    while (end < rest->length && !parts_list(rest->at[end], separator))
        end++;
    *item = (struct sf_text){ rest->at + begin, end - begin };
    *rest = (struct sf_text){ rest->at + end, rest->length - end };
    return item->length;
}

bool sf_take_value(const struct sf_line_form *form, struct sf_text *rest, struct sf_text *value)
{
    if (!rest->at)
        return false;
    if (form->has_list)
        return take_item(rest, form->separator, value);
    /* A spreadsheet fills short lines with empty cells. */
    do
        *value = sf_take_cell(rest, form->separator);
    while (!value->length && rest->at && form->values != SF_ROWS_DENSE);
    return value->length || rest->at;
}

uint32_t sf_count_values(const struct sf_line_form *form, struct sf_text rest)
{
    uint32_t count = 0;
    for (struct sf_text value; sf_take_value(form, &rest, &value);)
        count++;
    return count;
}

bool sf_cell_has_values(struct sf_text cell)
{
    float ignored;
    struct sf_text item;
    if (!take_item(&cell, ',', &item))
        return true;
    item = sf_text_cut(&item, ':');
    return sf_word_is_number(item) || sf_word_to_float(item, &ignored);
}

static struct sf_text take_last_label(struct sf_node_line *line)
{
    const struct sf_line_form *form = line->form;
    struct sf_text before = line->rest;
    struct sf_text last = sf_take_last_cell(&before, form->separator);
    /* An empty last cell is lost with the blanks at the line's end. */
    if (last.length && sf_cell_has_values(last) &&
        (form->values == SF_ROWS_DENSE ? sf_count_values(form, line->rest) == form->width
                                       : form->ends_in_words))
        return (struct sf_text){ "", 0 };
    line->rest = before;
    return sf_take_name(&last, form->separator);
}

struct sf_text sf_take_label(struct sf_node_line *line)
{
    const struct sf_line_form *form = line->form;
    if (form->label_place == SF_LABEL_LAST)
        return take_last_label(line);
    for (uint32_t i = 0; i < form->label_column; i++)
        sf_take_cell(&line->rest, form->separator);
    bool may_have_blanks = form->label_place == SF_LABEL_ALONE && form->has_class_names &&
                           form->separator == SF_BLANK_RUNS;
    return sf_take_name(&line->rest, may_have_blanks ? SF_WHOLE_LINES : form->separator);
}

/* The parser reads a little past its text, and a block has no padding. */
static bool convert(struct sf_text word, struct sf_column column, uint64_t *out)
{
    _Alignas(8) uint8_t padded[LONGEST_NUMBER + 16];
    if (word.length > LONGEST_NUMBER)
        return false;
    memcpy(padded, word.at, word.length);
    memset(padded + word.length, 0, 16);
    return sf_convert(column, padded, (struct sf_token){ 0, word.length }, out);
}

bool sf_word_is_missing(struct sf_text word)
{
    _Alignas(8) uint8_t padded[16] = { 0 };
    memcpy(padded, word.at, sf_min(word.length, 8));
    return sf_spells_missing(padded, (struct sf_token){ 0, word.length });
}

bool sf_word_to_float(struct sf_text word, float *out)
{
    uint64_t bits = 0;
    *out = NAN;
    if (!convert(word, (struct sf_column){ .type = SF_SLOT_FLOAT, .flags = SF_COLUMN_LOOSE },
                 &bits))
        return sf_word_is_missing(word);
    memcpy(out, &bits, sizeof *out);
    return true;
}

bool sf_word_to_integer(struct sf_text word, int64_t *out)
{
    return convert(word, (struct sf_column){ .type = SF_SLOT_INT }, (uint64_t *)out);
}

bool sf_line_is_empty(const struct sf_line_form *form, struct sf_text whole)
{
    for (uint32_t i = 0; i < whole.length; i++)
        if (!sf_is_blank((uint8_t)whole.at[i]) && whole.at[i] != '"' &&
            (uint8_t)whole.at[i] != form->separator)
            return false;
    return true;
}

static void reverse(const char *begin, const char *end)
{
    for (char *low = (char *)begin, *high = (char *)end - 1; low < high; low++, high--) {
        char byte = *low;
        *low = *high;
        *high = byte;
    }
}

void sf_shift_id(const struct sf_line_form *form, struct sf_text rest)
{
    if (!form->id_shift || !rest.at)
        return;
    const char *begin = rest.at;
    const char *end = rest.at + rest.length;
    for (uint32_t i = 0; i < form->id_shift; i++)
        sf_take_cell(&rest, form->separator);
    const char *id = rest.at;
    if (!id)
        return;
    sf_take_cell(&rest, form->separator);
    end = rest.at ? rest.at - 1 : end;
    reverse(begin, id - 1);
    reverse(id, end);
    reverse(begin, end);
}

struct sf_text sf_line_content(const struct sf_line_form *form, struct sf_text whole)
{
    /* A class may be called #ai. */
    const char *mark = form->has_comments ? memmem(whole.at, whole.length, "# ", 2) : NULL;
    if (mark && mark > whole.at && sf_is_blank((uint8_t)mark[-1]) &&
        !memchr(whole.at, '"', (size_t)(mark - whole.at)))
        whole.length = (uint32_t)(mark - whole.at);
    return sf_text_trimmed(whole);
}

int sf_node_line_cut(const struct sf_line_form *form, struct sf_text whole,
                     struct sf_node_line *out, struct sf_error *err)
{
    *out = (struct sf_node_line){ .form = form, .rest = sf_line_content(form, whole) };
    for (uint32_t i = 0; i < form->id_column; i++)
        sf_take_cell(&out->rest, form->separator);
    sf_shift_id(form, out->rest);
    struct sf_text id = sf_take_name(&out->rest, form->separator);
    const struct sf_column column = { .type = SF_SLOT_ID,
                                      .flags = form->has_float_ids ? SF_COLUMN_LOOSE : 0 };
    if (form->has_string_ids)
        out->id.text = id;
    if (form->has_string_ids ? id.length : convert(id, column, &out->id.number))
        return 0;
    return sf_fail(err, -EBADMSG, "found \"%s\", expected a node's id%s",
                   sf_excerpt(id.at, id.length).text,
                   form->has_string_ids ? "" : ": a whole number, as in the graph's edges");
}
