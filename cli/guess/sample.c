#include "cli/guess/sample.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/utf8.h"
#include "kernels/parse/token.h"
#include "producer/io/encoding.h"
#include "producer/io/file.h"

#define SAMPLE_BYTES (32 * SF_MIB)

enum { MOST_FILES = 64, PIECES = 16 };

bool sf_text_is(struct sf_text text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.at, word, text.length) == 0;
}

bool sf_sample_has(const struct sf_sample *sample, char byte)
{
    for (size_t i = 0; i < sample->line_count; i++) {
        struct sf_text line = sf_text_trimmed(sample->lines[i]);
        if (memchr(line.at, byte, line.length))
            return true;
    }
    return false;
}

/* Appends the lines that start in [from, to), and ends them with a newline. */
static int read_piece(const struct sf_file *file, int fd, uint64_t from, uint64_t to,
                      struct sf_sampled_file *out, size_t *length, struct sf_error *err)
{
    int rc = from > 0 ? sf_file_next_line(file, fd, from - 1, to, &from, err) : 0;
    if (rc < 0 || from >= to)
        return rc;
    rc =
        sf_file_next_line(file, fd, to - 1, sf_min(file->size, to + SF_MAX_RECORD_BYTES), &to, err);
    if (rc < 0)
        return rc;
    char *text = realloc(out->text, *length + (to - from) + SF_TEXT_PADDING);
    if (!text)
        return sf_fail_memory(err);
    out->text = text;
    memset(text + *length + (to - from), '\n', SF_TEXT_PADDING);
    rc = sf_file_read(file, fd, text + *length, to - from, from, err);
    *length += to - from;
    return rc;
}

static int find_lines(struct sf_sample *sample, struct sf_sampled_file *file, size_t length,
                      struct sf_error *err)
{
    int rc = sf_check_encoding(file->path, file->text, length, err);
    if (rc < 0)
        return rc;
    uint32_t mark = sf_byte_order_mark_bytes(file->text, length);
    struct sf_text rest = { length ? file->text + mark : NULL, (uint32_t)length - mark };
    while (rest.at) {
        struct sf_text line = sf_text_cut(&rest, '\n');
        line.length -= line.length && line.at[line.length - 1] == '\r';
        if (!sf_text_trimmed(line).length)
            continue;
        if (!file->line_count && *line.at == '#') {
            file->last_comment = (struct sf_text){ line.at + 1, line.length - 1 };
            continue;
        }
        if (!sf_grow(&sample->lines, &sample->line_capacity, sample->line_count + 1, sizeof line))
            return sf_fail_memory(err);
        sample->lines[sample->line_count++] = line;
        file->line_count++;
    }
    return 0;
}

struct unpacked_start {
    char *text;
    size_t length;
    size_t budget;
};

static int keep_start(void *context, const void *bytes, size_t count, struct sf_error *err)
{
    struct unpacked_start *start = context;
    size_t kept = sf_min(count, start->budget - start->length);
    memcpy(start->text + start->length, bytes, kept);
    start->length += kept;
    return kept < count ? -EFBIG : 0;
}

/* Only its start, because reaching the rest means unpacking it all. */
static int sample_archive(struct sf_sample *sample, struct sf_sampled_file *out, int fd,
                          uint64_t budget, struct sf_error *err)
{
    out->text = malloc(budget + SF_TEXT_PADDING);
    if (!out->text)
        return sf_fail_memory(err);
    struct unpacked_start start = { out->text, 0, budget };
    int rc = sf_archive_unpack(fd, out->path, (struct sf_sink){ keep_start, &start }, err);
    if (rc == -EFBIG) {
        const char *last_end = memrchr(start.text, '\n', start.length);
        start.length = last_end ? (size_t)(last_end - start.text) : 0;
        sample->is_whole = false;
    } else if (rc < 0) {
        return rc;
    }
    memset(start.text + start.length, '\n', SF_TEXT_PADDING);
    return find_lines(sample, out, start.length, err);
}

static int sample_file(struct sf_sample *sample, struct sf_sampled_file *out, uint64_t budget,
                       struct sf_error *err)
{
    struct sf_file file = { .path = out->path };
    int fd;
    int rc = sf_file_first_open(&file, &fd, err);
    if (rc < 0)
        return rc;
    if (sf_archive_kind(fd) != SF_NO_ARCHIVE) {
        rc = sample_archive(sample, out, fd, budget, err);
        close(fd);
        return rc;
    }
    uint64_t pieces = file.size <= budget ? 1 : PIECES;
    uint64_t piece_bytes = sf_min(file.size, budget) / pieces;
    size_t length = 0;
    for (uint64_t i = 0; rc == 0 && i < pieces && length < 2 * budget; i++) {
        uint64_t from = i ? (file.size - piece_bytes) / (pieces - 1) * i : 0;
        rc = read_piece(&file, fd, from, from + piece_bytes, out, &length, err);
    }
    close(fd);
    sample->is_whole &= pieces == 1;
    return rc < 0 ? rc : find_lines(sample, out, length, err);
}

int sf_sample_take(const struct sf_file_list *files, struct sf_sample *out, struct sf_error *err)
{
    size_t count = sf_min(files->count, MOST_FILES);
    *out = (struct sf_sample){ .files = calloc(count + 1, sizeof *out->files),
                               .unsampled_files = files->count - count,
                               .is_whole = count == files->count };
    if (!out->files)
        return sf_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct sf_sampled_file *file = &out->files[out->file_count++];
        *file = (struct sf_sampled_file){ .path = files->paths[i * files->count / count] };
        int rc = sample_file(out, file, SAMPLE_BYTES / count, err);
        if (rc < 0)
            return rc;
        if (file->line_count == 0) {
            free(file->text);
            out->file_count--;
        }
    }
    for (size_t i = 0, first = 0; i < out->file_count; first += out->files[i++].line_count)
        out->files[i].lines = out->lines + first;
    return out->line_count ? 0 : sf_fail(err, -ENODATA, "the files hold no records to guess from");
}

void sf_sample_free(struct sf_sample *sample)
{
    for (size_t i = 0; i < sample->file_count; i++)
        free(sample->files[i].text);
    free(sample->lines);
    free(sample->files);
}
