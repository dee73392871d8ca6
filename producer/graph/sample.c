#include "producer/graph/sample.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/utf8.h"
#include "kernels/parse/parse.h"

enum { FIRST_BYTES = 16 << 10, MOST_BYTES = 16 << 20, ENOUGH_LINES = 8 };

static struct sf_word trimmed(struct sf_word word)
{
    while (word.length && sf_is_blank((uint8_t)*word.text))
        word = (struct sf_word){ word.text + 1, word.length - 1 };
    while (word.length && sf_is_blank((uint8_t)word.text[word.length - 1]))
        word.length--;
    return word;
}

static void add_line(struct sf_graph_sample *sample, struct sf_sample_line line,
                     enum sf_comments comments)
{
    static const char banner[] = "%%MatrixMarket";
    const uint8_t *text = (const uint8_t *)line.whole.text;
    if (trimmed(line.whole).length == 0)
        return;
    if (line.number == 1 && strncasecmp(line.whole.text, banner, sizeof banner - 1) == 0)
        sample->banner = line.whole;
    if (sf_find_comment(text, line.whole.length, comments) > 0) {
        sample->lines[sample->count++] = line;
    } else if (sample->count == 0) {
        if (sample->comment_count == SF_SAMPLE_COMMENTS)
            memmove(sample->comments, sample->comments + 1, --sample->comment_count * sizeof line);
        sample->comments[sample->comment_count++] = line;
    }
}

/* A last line that is cut short counts only where it is the only one. */
static void find_lines(struct sf_graph_sample *sample, uint64_t bytes, enum sf_comments comments)
{
    struct sf_sample_line line = { .next = sf_byte_order_mark_bytes(sample->text, bytes) };
    sample->count = sample->comment_count = 0;
    while (line.next < bytes && sample->count < SF_SAMPLE_LINES) {
        const char *begin = sample->text + line.next;
        const char *end = memchr(begin, '\n', bytes - line.next);
        if (!end && bytes < sample->end && sample->count)
            break;
        size_t length = end ? (size_t)(end - begin) : bytes - line.next;
        line = (struct sf_sample_line){ { begin, length - (length && begin[length - 1] == '\r') },
                                        line.next,
                                        line.next + length + (end != NULL),
                                        line.number + 1 };
        add_line(sample, line, comments);
    }
}

int sf_graph_sample_read(const struct sf_file *file, enum sf_header_choice comments,
                         struct sf_graph_sample *out, struct sf_error *err)
{
    *out = (struct sf_graph_sample){ .path = file->path, .end = file->size };
    int fd;
    int rc = sf_file_open(file, &fd, err);
    if (rc < 0)
        return rc;
    uint64_t bytes = 0;
    while (rc == 0 && out->count < ENOUGH_LINES && bytes < sf_min(out->end, MOST_BYTES)) {
        bytes = sf_min(out->end, bytes ? 4 * bytes : FIRST_BYTES);
        free(out->text);
        out->text = calloc(bytes + 1, 1);
        rc = out->text ? sf_file_read(file, fd, out->text, bytes, 0, err) : sf_fail_memory(err);
        if (rc == 0)
            find_lines(out, bytes, comments == SF_HEADER_NO ? SF_COMMENTS_NONE : SF_COMMENTS_LINES);
    }
    close(fd);
    /* A file of hashtags must not pass for an empty one. */
    if (rc == 0 && out->count == 0 && comments == SF_HEADER_AUTO)
        find_lines(out, bytes, SF_COMMENTS_PLAIN);
    if (rc == 0 && out->count == 0 && bytes < out->end)
        return sf_fail(err, -EBADMSG, "%s opens with more than %s of comments, the limit",
                       file->path, sf_size_text(MOST_BYTES).text);
    return rc;
}

static bool parts_cells(char byte, uint8_t separator)
{
    return separator == SF_BLANK_RUNS ? sf_is_blank((uint8_t)byte) : (uint8_t)byte == separator;
}

struct sf_cells sf_cut_line(struct sf_word line, uint8_t separator)
{
    struct sf_cells cells = { .count = 0 };
    if (line.length && isdigit((unsigned char)*trimmed(line).text))
        line.length = sf_find_comment((const uint8_t *)line.text, line.length, SF_COMMENTS_ALL);
    line = separator == SF_BLANK_RUNS ? trimmed(line) : line;
    for (const char *at = line.text, *end = at + line.length; at <= end; at++, cells.count++) {
        while (at < end && sf_is_blank((uint8_t)*at) && (uint8_t)*at != separator)
            at++;
        const char *begin = at;
        for (bool is_quoted = false; at < end && (is_quoted || !parts_cells(*at, separator)); at++)
            is_quoted ^= *begin == '"' && *at == '"';
        struct sf_word cell = trimmed((struct sf_word){ begin, (size_t)(at - begin) });
        if (cell.length >= 2 && *cell.text == '"' && cell.text[cell.length - 1] == '"')
            cell = trimmed((struct sf_word){ cell.text + 1, cell.length - 2 });
        if (cells.count < SF_MAX_EDGE_COLUMNS)
            cells.at[cells.count] = cell;
    }
    return cells;
}

/* Whether most lines open with two numbers between blanks; with `wholly`, hold nothing else. */
static bool has_spaced_numbers(const struct sf_graph_sample *sample, bool wholly)
{
    size_t votes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        struct sf_cells cells = sf_cut_line(sample->lines[i].whole, SF_BLANK_RUNS);
        uint32_t numbers = 0;
        while (numbers < SF_MAX_EDGE_COLUMNS && sf_word_is_number(cells.at[numbers]))
            numbers++;
        votes += numbers >= 2 && (!wholly || numbers == cells.count);
    }
    return 2 * votes > sample->count;
}

uint8_t sf_choose_separator(const struct sf_graph_sample *sample, char configured)
{
    if (configured)
        return configured == ' ' ? SF_BLANK_RUNS : (uint8_t)configured;
    for (const char *separator = "\t,;|"; *separator; separator++) {
        size_t votes = 0;
        for (size_t i = 0; i < sample->count; i++)
            votes += sf_cut_line(sample->lines[i].whole, (uint8_t)*separator).count > 1;
        if (2 * votes > sample->count)
            return has_spaced_numbers(sample, *separator == '\t') ? SF_BLANK_RUNS
                                                                  : (uint8_t)*separator;
    }
    return SF_BLANK_RUNS;
}

uint32_t sf_usual_columns(const struct sf_graph_sample *sample, uint8_t separator)
{
    size_t votes[SF_MAX_EDGE_COLUMNS + 2] = { 0 };
    uint32_t best = 0;
    for (size_t i = 0; i < sample->count; i++) {
        uint32_t count = (uint32_t)sf_min(sf_cut_line(sample->lines[i].whole, separator).count,
                                          SF_MAX_EDGE_COLUMNS + 1);
        best = ++votes[count] > votes[best] ? count : best;
    }
    return best;
}

bool sf_column_is_text(const struct sf_graph_sample *sample, uint8_t separator, uint32_t column)
{
    size_t words = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < sample->count; i++) {
        struct sf_word cell = sf_cut_line(sample->lines[i].whole, separator).at[column];
        numbers += sf_word_is_number(cell);
        words += cell.length && !sf_word_is_number(cell) && (i > 0 || sample->count == 1);
    }
    return words > numbers;
}

static const char *after_digits(const char *at, const char *end)
{
    while (at < end && isdigit((unsigned char)*at))
        at++;
    return at;
}

bool sf_word_is_number(struct sf_word word)
{
    if (word.length == 0)
        return false;
    const char *end = word.text + word.length;
    const char *first = word.text + (*word.text == '-' || *word.text == '+');
    const char *at = after_digits(first, end);
    bool has_point = at < end && *at == '.';
    at = after_digits(at + has_point, end);
    if (at - first == has_point)
        return false;
    if (end - at >= 2 && tolower((unsigned char)*at) == 'e')
        at = after_digits(at + 1 + (at[1] == '-' || at[1] == '+'), end);
    return at == end;
}

bool sf_words_are_equal(struct sf_word a, struct sf_word b)
{
    return a.length == b.length && (!a.length || memcmp(a.text, b.text, a.length) == 0);
}

bool sf_word_is_named(struct sf_word word, const char *names)
{
    static const char *const endings[] = { "", "id", "node", "nodeid", "name", "idx", "index" };
    char plain[32];
    size_t length = 0;
    for (size_t i = 0; i < word.length && length + 1 < sizeof plain; i++)
        if (!strchr("#%_- .:", word.text[i]))
            plain[length++] = (char)tolower((unsigned char)word.text[i]);
    plain[length] = '\0';
    for (size_t own; *names; names += own + (names[own] == ' ')) {
        own = strcspn(names, " ");
        for (size_t i = 0; strncmp(plain, names, own) == 0 && i < SF_COUNT_OF(endings); i++)
            if (strcmp(plain + own, endings[i]) == 0)
                return true;
    }
    return false;
}
