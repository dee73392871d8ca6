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

/* ml_dtypes, which JAX and TensorFlow use, saves bfloat16 as <V2. Plain bytes are |V2. */
static bool find_dtype(const char *type, size_t length, struct sf_npy *out)
{
    if (length != 3 || !strchr(type[1] == SF_KIND_BFLOAT ? "<" : "<>|", type[0]))
        return false;
    for (uint32_t dtype = 0; dtype < SF_DTYPES; dtype++) {
        const struct sf_dtype_info *info = sf_dtype_info(dtype);
        out->dtype = (enum sf_dtype)dtype;
        if ((char)info->kind == type[1] && (int)info->bytes == type[2] - '0')
            return true;
    }
    return false;
}

static int read_type(const char *path, const char *type, bool has_edges, struct sf_npy *out,
                     struct sf_error *err)
{
    size_t length = strcspn(type, "'\"");
    if (!find_dtype(type, length, out) || (has_edges && !strchr("iu", type[1])))
        return sf_fail(
            err, -EBADMSG, "%s holds the type %s, expected %s", path, sf_excerpt(type, length).text,
            has_edges ? "integers; save it with astype(\"int64\")"
                      : "plain numbers of up to 8 bytes; save it with astype(), or as text");
    out->is_big_endian = type[0] == '>';
    out->is_signed = type[1] == 'i';
    out->width = sf_dtype_info(out->dtype)->bytes;
    return 0;
}

static int read_shape(const char *path, const char *shape, bool has_edges, struct sf_npy *out,
                      struct sf_error *err)
{
    char *at = (char *)shape;
    bool overflows = false;
    out->shape[1] = 1;
    for (; out->ndim < SF_NPY_MOST_AXES && *at && strchr("(,", *at) && at[1] != ')'; out->ndim++) {
        out->sizes[out->ndim] = strtoull(at + 1, &at, 10);
        at += *at == 'L';
        overflows |= out->ndim &&
                     __builtin_mul_overflow(out->shape[1], out->sizes[out->ndim], &out->shape[1]);
    }
    out->shape[0] = out->sizes[0];
    bool has_pairs = out->ndim == 2 && (out->shape[0] == 2 || out->shape[1] == 2);
    if (out->ndim && !overflows && at[strspn(at, ", ")] == ')' && (has_pairs || !has_edges))
        return 0;
    return sf_fail(err, -EBADMSG, "%s has the shape %s), expected %s", path,
                   sf_excerpt(shape, strcspn(shape, ")")).text,
                   has_edges ? "(E, 2) or (2, E)" : "a row for each node");
}

static int check_size(const struct sf_file *file, const struct sf_npy *npy, bool has_edges,
                      struct sf_error *err)
{
    uint64_t size = file->size - npy->data_begin;
    uint64_t expected;
    if (!__builtin_mul_overflow(npy->shape[0], npy->shape[1], &expected) && expected <= size &&
        expected * npy->width == size)
        return 0;
    return sf_fail(err, -EBADMSG,
                   "%s has %" PRIu64 " bytes of data, which its header's %" PRIu64
                   " %s do not fill exactly; save it again",
                   file->path, size, npy->shape[has_edges && npy->shape[0] == 2],
                   has_edges ? "edges" : "rows");
}

static int read_head(const struct sf_file *file, char *head, bool has_edges, struct sf_npy *out,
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
    int rc = read_type(file->path, value_of(header, "descr"), has_edges, out, err);
    if (rc == 0)
        rc = read_shape(file->path, value_of(header, "shape"), has_edges, out, err);
    return rc < 0 ? rc : check_size(file, out, has_edges, err);
}

static int read_header(const struct sf_file *file, bool has_edges, struct sf_npy *out,
                       struct sf_error *err)
{
    char head[HEAD_BYTES + 1] = { 0 };
    *out = (struct sf_npy){ 0 };
    int fd;
    int rc = sf_file_open(file, &fd, err);
    if (rc < 0)
        return rc;
    rc = sf_file_read(file, fd, head, sf_min(HEAD_BYTES, file->size), 0, err);
    close(fd);
    return rc < 0 || memcmp(head, magic, sizeof magic - 1) != 0
               ? rc
               : read_head(file, head, has_edges, out, err);
}

int sf_npy_read_any_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err)
{
    return read_header(file, false, out, err);
}

int sf_npy_read_header(const struct sf_file *file, struct sf_npy *out, struct sf_error *err)
{
    return read_header(file, true, out, err);
}
