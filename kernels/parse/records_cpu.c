/* The CPU's general parser: one record after another, so it also knows which is the first bad one.
 */
#include <stdlib.h>

#include "kernels/parse/backends.h"
#include "kernels/parse/token.h"

/* Yields the tokens of a group, then nothing until next_group(). */
struct scanner {
    const uint8_t *text;
    const struct sf_chunk *chunk;
    uint32_t next_span;
    uint32_t position; /* after the last mark */
    uint64_t tokens;
    uint64_t groups;
    bool group_ended;
};

struct parser {
    struct scanner scanner;
    const struct sf_column *columns;
    struct sf_row_layout layout;
    uint8_t *row;
    uint64_t *lists;
    uint64_t *lists_end;
    struct sf_fault *fault;
};

/* Apart, so that the scanner's state can stay in registers. */
static __attribute__((noinline)) struct sf_span_note
find_marks(const uint8_t *text, const struct sf_chunk *chunk, uint32_t base)
{
    struct sf_marks marks = sf_find_marks(text, base, chunk->begin, chunk->end, chunk->dialect);
    return (struct sf_span_note){ marks.tokens, marks.groups };
}

SF_SHARED bool next_token(struct scanner *scanner, struct sf_token *token)
{
    if (scanner->group_ended)
        return false;
    while (!(scanner->tokens | scanner->groups)) {
        struct sf_span_note marks = find_marks(scanner->text, scanner->chunk, scanner->next_span);
        scanner->tokens = marks.tokens;
        scanner->groups = marks.groups;
        scanner->next_span += SF_SPAN_BYTES;
    }
    uint64_t marks = scanner->tokens | scanner->groups;
    uint64_t lowest = marks & (0 - marks);
    bool is_token = scanner->tokens & lowest;
    scanner->group_ended = scanner->groups & lowest;
    scanner->tokens &= ~lowest;
    scanner->groups &= ~lowest;
    token->begin = scanner->position;
    token->end = scanner->next_span - SF_SPAN_BYTES + sf_lowest_bit(marks);
    scanner->position = token->end + 1;
    return is_token;
}

static void next_group(struct scanner *scanner)
{
    scanner->group_ended = false;
}

/* Moves past a group. Returns how many tokens it has, and their extent. */
SF_SHARED uint32_t skip_group(struct scanner *scanner, struct sf_token *whole)
{
    uint32_t count = 0;
    whole->begin = scanner->position;
    for (struct sf_token token; next_token(scanner, &token);)
        count++;
    whole->end = scanner->position - 1;
    next_group(scanner);
    return count;
}

static bool report(struct parser *parser, enum sf_fault_kind kind, uint32_t column,
                   struct sf_token token, uint64_t found, uint64_t expected)
{
    *parser->fault = (struct sf_fault){ .kind = kind,
                                        .column = column,
                                        .text_begin = token.begin,
                                        .text_end = token.end,
                                        .found = found,
                                        .expected = expected };
    return false;
}

/* The list is NULL where the block has no room for it, which only a malformed chunk brings about.
 */
SF_SHARED struct sf_cell claim_cell(struct parser *parser, struct sf_column column, uint32_t length)
{
    struct sf_cell cell = { parser->row, parser->lists, length };
    if (sf_is_dense(column) || length < 2)
        return cell;
    if (length > (size_t)(parser->lists_end - parser->lists))
        cell.list = NULL;
    else
        parser->lists += length;
    return cell;
}

SF_FOR_EACH_PROCESSOR static bool parse_multislot_record(struct parser *parser)
{
    struct scanner scanner = parser->scanner;
    const uint8_t *text = scanner.text;
    const struct sf_row_layout layout = parser->layout;
    uint32_t columns = scanner.chunk->dialect.column_count;
    struct sf_token token = { 0, 0 };
    bool stored = true;

    for (uint32_t index = 0; index < columns; index++) {
        if (!next_token(&scanner, &token))
            return report(parser, SF_FAULT_COUNT, index, (struct sf_token){ 0, 0 }, 0, 0);
        struct sf_token head = sf_trim_front(text, token);
        uint64_t count = 0;
        if (!sf_parse_unsigned(text + head.begin, head.end - head.begin, &count))
            return report(parser, SF_FAULT_COUNT, index, head, 0, 0);

        struct sf_column column = parser->columns[index];
        bool wanted = column.type != SF_SLOT_SKIP;
        struct sf_cell cell =
            claim_cell(parser, column, wanted ? (uint32_t)sf_min(count, UINT32_MAX) : 0);
        stored &= cell.list != NULL;
        if (!cell.list)
            cell.length = 1; /* its values are still checked, each over the one before */
        enum sf_fault_kind kind = wanted ? sf_open_cell(cell, column, layout) : SF_FAULT_NONE;
        if (kind)
            return report(parser, kind, index, head, count, column.width);

        for (uint32_t item = 0; item < count; item++) {
            if (!next_token(&scanner, &token)) {
                head.end = scanner.position - 1;
                return report(parser, SF_FAULT_SHORT_GROUP, index, sf_trim_back(text, head), item,
                              count);
            }
            uint64_t word = 0;
            if (wanted && sf_convert_digits(column.type, text, token, &word))
                sf_store_value(cell, column, layout, item, word);
            else if (wanted &&
                     sf_parse_value(text, sf_trim_front(text, token), cell, column, layout, item))
                return report(parser, SF_FAULT_VALUE, index, sf_trim_front(text, token), 0, 0);
        }
    }
    if (skip_group(&scanner, &token) > 0)
        return report(parser, SF_FAULT_TRAILING_TEXT, columns - 1,
                      sf_trim_back(text, sf_trim_front(text, token)), 0, 0);
    parser->scanner = scanner;
    return stored;
}

static bool parse_delimited_cell(struct parser *parser, uint32_t index)
{
    struct scanner items = parser->scanner;
    struct sf_column column = parser->columns[index];
    struct sf_token whole;
    uint32_t count = skip_group(&parser->scanner, &whole);
    if (column.type == SF_SLOT_SKIP)
        return true;

    bool splits = count > 1 && column.flags & SF_COLUMN_LIST;
    struct sf_cell cell = claim_cell(parser, column, splits ? count : 1);
    if (!cell.list)
        return false;
    for (uint32_t item = 0; item < cell.length; item++) {
        struct sf_token token = whole;
        if (splits)
            next_token(&items, &token);
        enum sf_fault_kind kind =
            sf_enter_delimited(items.text, &token, &cell, column, parser->layout, item);
        if (kind)
            return report(parser, kind, index,
                          sf_trim_back(items.text, sf_trim_front(items.text, whole)), cell.length,
                          column.width);
        if (cell.length && sf_parse_value(items.text, token, cell, column, parser->layout, item))
            return report(parser, SF_FAULT_VALUE, index, token, 0, 0);
    }
    return true;
}

static bool at_line_start(const struct scanner *scanner)
{
    return scanner->text[scanner->position - 1] == '\n';
}

/* A wrong number of columns outranks a bad cell, which it usually explains. */
static bool parse_delimited_record(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;
    uint32_t columns = scanner->chunk->dialect.column_count;
    struct sf_token line = { scanner->position, 0 };
    uint32_t found = 0;
    bool valid = true;
    do {
        struct sf_token ignored;
        if (valid && found < columns)
            valid = parse_delimited_cell(parser, found);
        else
            skip_group(scanner, &ignored);
        found++;
    } while (!at_line_start(scanner));

    if (found == columns || parser->fault->kind == SF_FAULT_QUOTED)
        return valid;
    line.end = scanner->position - 1;
    line.end -= line.end > line.begin && scanner->text[line.end - 1] == '\r';
    return report(parser, SF_FAULT_COLUMNS, (uint32_t)sf_min(found, columns - 1), line, found,
                  columns);
}

/* With a `row_step` of 0 every record is written over the one before. */
static bool parse_records(struct parser *parser, uint32_t most_rows, uint32_t row_step)
{
    struct scanner *scanner = &parser->scanner;
    const struct sf_chunk *chunk = scanner->chunk;
    scanner->next_span = chunk->begin & -SF_SPAN_BYTES;
    scanner->position = chunk->begin;
    for (uint32_t row = 0;; row++, parser->row += row_step) {
        uint32_t line = scanner->position;
        uint32_t at = line;
        for (; at < chunk->end; at++) {
            if (scanner->text[at] == '\n')
                line = at + 1;
            else if (!sf_is_padding(scanner->text[at], chunk->dialect))
                break;
        }
        if (at == chunk->end)
            return true;
        scanner->position = line;
        bool multislot = chunk->dialect.format == SF_FORMAT_MULTISLOT;
        if (row == most_rows ||
            !(multislot ? parse_multislot_record(parser) : parse_delimited_record(parser))) {
            parser->fault->line_begin = line;
            return false;
        }
    }
}

static struct parser start_parser(const uint8_t *text, const struct sf_chunk *chunk,
                                  const struct sf_column *columns, struct sf_row_layout layout,
                                  struct sf_fault *fault)
{
    *fault = (struct sf_fault){ .kind = SF_FAULT_NONE };
    return (struct parser){ .scanner = { .text = text, .chunk = chunk },
                            .columns = columns + chunk->dialect.first_column,
                            .layout = layout,
                            .fault = fault };
}

bool sf_fill_records(const struct sf_parse_job *job, const struct sf_chunk *chunk)
{
    struct sf_block_size size;
    sf_size_block(chunk, job->layout, &size);
    struct sf_fault fault;
    struct parser parser = start_parser(job->text, chunk, job->columns, job->layout, &fault);
    parser.row = chunk->block;
    parser.lists_end = (uint64_t *)(chunk->block + size.bytes);
    parser.lists = parser.lists_end - size.list_words;
    return parse_records(&parser, size.rows, job->layout.bytes);
}

int sf_parse_diagnose(const uint8_t *text, const struct sf_chunk *chunk,
                      const struct sf_column *columns, struct sf_row_layout layout,
                      struct sf_fault *fault, struct sf_error *err)
{
    struct parser parser = start_parser(text, chunk, columns, layout, fault);
    uint8_t *block = malloc(layout.bytes + chunk->counts.tokens * sizeof(uint64_t));
    if (!block)
        return sf_fail_memory(err);
    parser.row = block;
    parser.lists = (uint64_t *)(block + layout.bytes);
    parser.lists_end = parser.lists + chunk->counts.tokens;
    parse_records(&parser, UINT32_MAX, 0);
    free(block);
    return 0;
}
