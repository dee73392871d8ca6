#include "producer/graph/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sizes.h"

/* NumPy pads an ordinary array's header to 128 bytes. */
enum { HEAD_BYTES = 4096 };

static const char magic[] = "\x93NUMPY";

/* What follows a key of the header's dictionary. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static int read_type(const char *path, const char *type, struct sf_npy *out, struct sf_error *err)
{
    size_t length = strcspn(type, "'\"");
    if (length != 3 || !strchr("<>|", type[0]) || !strchr("iu", type[1]) ||
        !strchr("1248", type[2]))
        return sf_fail(err, -EBADMSG,
                       "%s holds the type %s, expected integers; save it with astype(\"int64\")",
                       path, sf_excerpt(type, length).text);
    out->is_big_endian = type[0] == '>';
    out->is_signed = type[1] == 'i';
    out->width = (uint32_t)(type[2] - '0');
    return 0;
}

static int read_shape(const char *path, const char *shape, struct sf_npy *out, struct sf_error *err)
{
    char *at = (char *)shape;
    size_t count = 0;
    for (; count < 2 && *at && strchr("(,", *at) && at[1] != ')'; count++) {
        out->shape[count] = strtoull(at + 1, &at, 10);
        at += *at == 'L';
    }
    if (count == 2 && at[strspn(at, ", ")] == ')' && (out->shape[0] == 2 || out->shape[1] == 2))
        return 0;
    return sf_fail(err, -EBADMSG, "%s has the shape %s), expected (E, 2) or (2, E)", path,
                   sf_excerpt(shape, strcspn(shape, ")")).text);
}

static int read_head(const struct sf_file *file, char *head, struct sf_npy *out,
                     struct sf_error *err)
{
    const uint8_t *bytes = (const uint8_t *)head;
    size_t text_at = bytes[6] == 1 ? 10 : 12;
    out->data_begin = text_at + bytes[8] + 256UL * bytes[9];
    if (bytes[6] < 1 || bytes[6] > 3 || (text_at == 12 && (bytes[10] || bytes[11])) ||
        out->data_begin > sf_min(HEAD_BYTES, file->size))
        return sf_fail(err, -EBADMSG, "%s has a damaged .npy header; save it again", file->path);
    head[out->data_begin] = '\0';
    const char *header = head + text_at;
    out->is_fortran = *value_of(header, "fortran_order") == 'T';
    int rc = read_type(file->path, value_of(header, "descr"), out, err);
    if (rc == 0)
        rc = read_shape(file->path, value_of(header, "shape"), out, err);
    uint64_t edges = out->shape[out->shape[0] == 2];
    uint64_t size = file->size - out->data_begin;
    if (rc == 0 && (edges > size || 2 * edges * out->width != size))
        return sf_fail(err, -EBADMSG,
                       "%s has %" PRIu64 " bytes of data, which its header's %" PRIu64
                       " edges do not fill exactly; save it again",
                       file->path, size, edges);
    return rc;
}

int sf_npy_read_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err)
{
    char head[HEAD_BYTES + 1] = { 0 };
    *out = (struct sf_npy){ 0 };
    int fd;
    int rc = sf_file_open(file, &fd, err);
    if (rc < 0)
        return rc;
    rc = sf_file_read(file, fd, head, sf_min(HEAD_BYTES, file->size), 0, err);
    close(fd);
    return rc < 0 || memcmp(head, magic, sizeof magic - 1) != 0 ? rc
                                                                : read_head(file, head, out, err);
}
