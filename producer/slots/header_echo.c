#include "producer/slots/header_echo.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/utf8.h"
#include "producer/io/backlog.h"

enum { STEP_BYTES = 128 << 10, MARK_BYTES = 3 };

int sf_header_echo_learn(struct sf_header_echo *echo, const struct sf_file *file,
                         struct sf_error *err)
{
    size_t head = file->data_begin;
    char *text = malloc(2 * head + STEP_BYTES);
    int rc = text ? sf_file_read(file, -1, text, head, 0, err) : sf_fail_memory(err);
    if (rc < 0) {
        free(text);
        return rc;
    }
    const char *newline = memrchr(text, '\n', head - 1);
    size_t start = newline ? (size_t)(newline + 1 - text) : sf_byte_order_mark_bytes(text, head);
    *echo =
        (struct sf_header_echo){ memmove(text, text + start, head - start), head - start, head };
    return 0;
}

/* If the header's text at `at` is all of its line, but for a byte order mark. */
static int erase_line(const struct sf_header_echo *echo, const struct sf_file *file, uint64_t at,
                      struct sf_error *err)
{
    char before[1 + MARK_BYTES] = { 0 };
    uint64_t lines;
    size_t bytes = sf_min(sizeof before, at - sf_backlog_start(file->backlog, &lines));
    int rc = sf_file_read(file, -1, before + sizeof before - bytes, bytes, at - bytes, err);
    size_t mark = sf_byte_order_mark_bytes(before + 1, MARK_BYTES);
    if (rc == 0 && before[MARK_BYTES - mark] == '\n')
        sf_backlog_fill(file->backlog, '\r', mark + echo->length - 1, at - mark);
    return rc;
}

int sf_header_echo_erase(struct sf_header_echo *echo, const struct sf_file *file, uint64_t end,
                         struct sf_error *err)
{
    int rc = 0;
    while (rc == 0 && echo->line && echo->searched < end) {
        char *text = echo->line + echo->length;
        size_t bytes = sf_min(STEP_BYTES + echo->length - 1, end - echo->searched);
        rc = sf_file_read(file, -1, text, bytes, echo->searched, err);
        for (const char *at = text;
             rc == 0 && (at = memmem(at, bytes - (size_t)(at - text), echo->line, echo->length));
             at += echo->length)
            rc = erase_line(echo, file, echo->searched + (uint64_t)(at - text), err);
        echo->searched += sf_min(STEP_BYTES, bytes);
    }
    return rc;
}

void sf_header_echo_forget(struct sf_header_echo *echo)
{
    free(echo->line);
    echo->line = NULL;
}
