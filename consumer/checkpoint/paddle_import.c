/* Reads Paddle's text a buffer at a time, and parses its lines on all threads. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/threads.h"
#include "base/utf8.h"
#include "consumer/checkpoint/format.h"
#include "consumer/checkpoint/intake.h"
#include "consumer/checkpoint/paddle_files.h"
#include "consumer/checkpoint/paddle_line.h"
#include "kernels/parse/bytes.h"

enum { TEXT_BYTES = 4 << 20, TASKS = 64 };

struct importing {
    const char *path;
    struct sf_team *team;
    struct sf_paddle_files files;
    struct sf_row_form form;
    struct sf_piece piece;
    struct sf_threads *threads;
    uint8_t *text;
    struct sf_line *lines; /* one for each row of the piece */
    atomic_bool has_fault;
};

struct input {
    const char *path;
    int fd;
    struct sf_unpacker *unpacker; /* NULL for plain text */
    bool stores;
    size_t held; /* bytes of text */
    bool has_ended;
    uint64_t lines_done;
};

static int parse_line(struct importing *importing, size_t row, struct sf_error *err)
{
    const struct slotfeed_ranks *ranks = &importing->team->ranks;
    return sf_paddle_parse(importing->lines[row], ranks->rank, ranks->world, &importing->piece, row,
                           err);
}

static void parse_share(void *context, size_t task)
{
    struct importing *importing = context;
    size_t count = importing->piece.rows.count;
    struct sf_error ignored;
    for (size_t row = count * task / TASKS; row < count * (task + 1) / TASKS; row++)
        if (parse_line(importing, row, &ignored) < 0) {
            importing->has_fault = true;
            return;
        }
}

static int take_lines(struct importing *importing, struct input *input, size_t count,
                      struct sf_error *err)
{
    sf_piece_resize(&importing->piece, count);
    sf_threads_run(importing->threads, TASKS, parse_share, importing);
    for (size_t row = 0; importing->has_fault && row < count; row++)
        if (parse_line(importing, row, err) < 0)
            return sf_fail(err, err->code, "%s:%" PRIu64 ": %s", input->path,
                           input->lines_done + row + 1, err->message);
    input->lines_done += count;
    return input->stores ? sf_table_call(err, slotfeed_table_set_rows, importing->team->table,
                                         &importing->piece.rows)
                         : 0;
}

static int fill(uint8_t *text, struct input *input, struct sf_error *err)
{
    while (input->held < TEXT_BYTES && !input->has_ended) {
        size_t room = TEXT_BYTES - input->held, got;
        if (input->unpacker) {
            int rc = sf_unpacker_read(input->unpacker, text + input->held, room, &got, err);
            if (rc < 0)
                return rc;
        } else if ((got = (size_t)read(input->fd, text + input->held, room)) == SIZE_MAX) {
            return sf_fail_errno(err, "cannot read %s", input->path);
        }
        input->held += got;
        input->has_ended = got == 0;
    }
    return 0;
}

/* Leaves an unfinished last line at the start of the buffer. */
static int take_text(struct importing *importing, struct input *input, struct sf_error *err)
{
    const uint8_t *at = importing->text, *end = at + input->held;
    if (input->lines_done == 0 && input->held >= SF_MAGIC_BYTES &&
        sf_starts_checkpoint(at, input->held))
        return sf_fail(err, -EINVAL, "%s is a checkpoint, not Paddle's text; load it instead",
                       input->path);
    size_t count = 0;
    int rc = 0;
    while (rc == 0 && at < end) {
        const uint8_t *newline = memchr(at, '\n', (size_t)(end - at));
        if (!newline && !input->has_ended)
            break;
        struct sf_line line = { at, newline ? newline : end };
        line.at += sf_byte_order_mark_bytes((const char *)at, (size_t)(line.end - at));
        importing->lines[count++] = line;
        at = newline ? newline + 1 : end;
        if (count == importing->form.piece_rows) {
            rc = take_lines(importing, input, count, err);
            count = 0;
        }
    }
    if (rc == 0 && count > 0)
        rc = take_lines(importing, input, count, err);
    input->held = (size_t)(end - at);
    if (input->held == TEXT_BYTES)
        return sf_fail(err, -EBADMSG, "%s:%" PRIu64 ": no row is this long (4 MiB); is it text?",
                       input->path, input->lines_done + 1);
    memmove(importing->text, at, input->held);
    return rc;
}

static int read_file(struct importing *importing, const char *path, bool stores,
                     struct sf_error *err)
{
    struct input input = { path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), .stores = stores };
    if (input.fd < 0)
        return sf_fail_errno(err, "cannot read %s", path);
    struct stat about;
    int rc = 0;
    if (fstat(input.fd, &about) < 0 || !S_ISREG(about.st_mode))
        rc = sf_fail(err, -EINVAL, "%s is not a plain file", path);
    else if (sf_archive_kind(input.fd) != SF_NO_ARCHIVE)
        rc = sf_unpacker_create(input.fd, path, &input.unpacker, err);
    while (rc == 0 && !input.has_ended) {
        rc = fill(importing->text, &input, err);
        rc = rc < 0 ? rc : take_text(importing, &input, err);
    }
    sf_unpacker_destroy(input.unpacker);
    close(input.fd);
    return rc;
}

static int read_files(void *context, bool stores, struct sf_error *err)
{
    struct importing *importing = context;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < importing->files.count; i++)
        rc = read_file(importing, importing->files.paths[i], stores, err);
    return rc;
}

static int set_up(struct importing *importing, struct sf_error *err)
{
    sf_row_form_init(&importing->form, slotfeed_table_get_rules(importing->team->table));
    importing->text = calloc(1, TEXT_BYTES + SF_TEXT_PADDING);
    importing->lines = malloc(importing->form.piece_rows * sizeof *importing->lines);
    int rc = importing->text && importing->lines ? 0 : sf_fail_memory(err);
    rc = rc < 0 ? rc : sf_paddle_files_find(importing->path, &importing->files, err);
    rc = rc < 0 ? rc : sf_piece_init(&importing->piece, &importing->form, err);
    return rc < 0
               ? rc
               : sf_threads_create(sf_usable_cpus(SF_MOST_TEXT_THREADS), &importing->threads, err);
}

static int import(struct sf_team *team, void *context, struct sf_error *err)
{
    struct importing *importing = context;
    importing->team = team;
    struct sf_intake intake = { .read = read_files, .keeps_rules = true, .context = importing };
    int rc = sf_team_agree(team, set_up(importing, err), err);
    return rc < 0 ? rc : sf_intake_run(team, &intake, err);
}

int slotfeed_table_import_paddle(struct slotfeed_table *table, const char *path,
                                 const struct slotfeed_ranks *ranks, struct slotfeed_error *err)
{
    struct importing importing = { .path = path };
    int rc = sf_team_run(table, ranks, import, &importing, err);
    sf_threads_destroy(importing.threads);
    sf_piece_free(&importing.piece);
    sf_paddle_files_free(&importing.files);
    free(importing.lines);
    free(importing.text);
    return rc;
}
