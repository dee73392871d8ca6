#include "producer/config/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/utf8.h"

/* Bounds the damage when a data file is named by mistake. */
#define MAX_TEXT_BYTES (64 * SF_MIB)
#define READ_BYTES (64 * SF_KIB)

/* Leaves room for a terminator. The caller frees *bytes whatever the outcome. */
static int read_all(FILE *file, const char *path, char **bytes, size_t *length,
                    struct sf_error *err)
{
    size_t capacity = 0;
    do {
        if (!sf_grow(bytes, &capacity, *length + READ_BYTES + 1, 1))
            return sf_fail_memory(err);
        *length += fread(*bytes + *length, 1, READ_BYTES, file);
        if (ferror(file))
            return sf_fail_errno(err, "cannot read %s", path);
        if (*length > MAX_TEXT_BYTES)
            return sf_fail(err, -EFBIG, "%s is over %s, too large for a configuration or a list",
                           path, sf_size_text(MAX_TEXT_BYTES).text);
    } while (!feof(file));
    return 0;
}

static int check_encoding(const char *path, const char *bytes, size_t length, struct sf_error *err)
{
    bool has_utf16_mark =
        length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    if (has_utf16_mark)
        return sf_fail(err, -EINVAL, "%s:1: the file is in UTF-16; save it as UTF-8", path);
    if (memchr(bytes, 0, length))
        return sf_fail(err, -EINVAL,
                       "%s holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text",
                       path);
    return 0;
}

static void normalise(char *bytes, size_t length)
{
    bytes[length] = '\0';
    const char *from = bytes + sf_byte_order_mark_bytes(bytes, length);
    char *to = bytes;
    for (; *from; from++) {
        /* Text pasted from a web page has no-break spaces, which no editor shows. */
        if (strncmp(from, "\xc2\xa0", 2) == 0) {
            *to++ = ' ';
            from++;
        } else if (*from != '\r') {
            *to++ = *from;
        } else if (from[1] != '\n') {
            *to++ = '\n';
        }
    }
    *to = '\0';
}

int sf_text_read(const char *path, char **out, struct sf_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return sf_fail_errno(err, "cannot open %s", path);
    char *bytes = NULL;
    size_t length = 0;
    int rc = read_all(file, path, &bytes, &length, err);
    fclose(file);
    if (rc == 0)
        rc = check_encoding(path, bytes, length, err);
    if (rc < 0) {
        free(bytes);
        return rc;
    }
    normalise(bytes, length);
    *out = bytes;
    return 0;
}

char *sf_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

struct sf_excerpt sf_text_shown(const char *text)
{
    return sf_excerpt(text, strlen(text));
}

char *sf_text_place(const char *path, unsigned line)
{
    if (!path)
        return strdup("settings");
    char *place;
    return asprintf(&place, "%s:%u", path, line) < 0 ? NULL : place;
}

int sf_text_blame(const char *path, unsigned line, struct sf_error *err)
{
    int code = err->code;
    char *place = sf_text_place(path, line);
    if (place)
        sf_error_set(err, code, "%s: %s", place, err->message);
    free(place);
    return code;
}

char *sf_path_from(const char *folder, const char *path)
{
    if (path[0] == '/')
        return strdup(path);
    char *joined;
    return asprintf(&joined, "%s/%s", strcmp(folder, "/") ? folder : "", path) < 0 ? NULL : joined;
}
