#include "producer/io/archive.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { BUFFER_BYTES = 128 << 10, GZIP_ONLY = 16 };

enum sf_archive_kind sf_archive_kind(int fd)
{
    uint8_t head[4];
    if (pread(fd, head, sizeof head, 0) != sizeof head)
        return SF_NO_ARCHIVE;
    bool is_skippable = (head[0] & 0xf0) == 0x50 && memcmp(head + 1, "\x2a\x4d\x18", 3) == 0;
    if (memcmp(head, "\x28\xb5\x2f\xfd", 4) == 0 || is_skippable)
        return SF_ZSTD;
    return memcmp(head, "\x1f\x8b\x08", 3) == 0 ? SF_GZIP : SF_NO_ARCHIVE;
}

/* Either library, fed a buffer at a time. Both go on to the next member or frame by themselves. */
struct decoder {
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool at_boundary; /* between members, where a whole archive ends */
};

/* Returns NULL, or what is wrong with the archive. */
static const char *decode(struct decoder *decoder, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    if (decoder->zstd) {
        size_t status = ZSTD_decompressStream(decoder->zstd, out, in);
        decoder->at_boundary = status == 0;
        return ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL;
    }
    /* Zeros may pad a gzip file to a whole block. */
    if (decoder->at_boundary && !((const uint8_t *)in->src)[in->pos]) {
        in->pos++;
        return NULL;
    }
    z_stream *gzip = &decoder->gzip;
    gzip->next_in = (uint8_t *)in->src + in->pos;
    gzip->avail_in = (unsigned)(in->size - in->pos);
    gzip->next_out = out->dst;
    gzip->avail_out = (unsigned)out->size;
    int status = inflate(gzip, Z_NO_FLUSH);
    in->pos = in->size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    decoder->at_boundary = status == Z_STREAM_END;
    if (decoder->at_boundary)
        status = inflateReset(gzip);
    return status == Z_OK || status == Z_BUF_ERROR ? NULL : gzip->msg ? gzip->msg : zError(status);
}

static int pump(struct decoder *decoder, int fd, const char *path, struct sf_sink sink,
                struct sf_error *err)
{
    uint8_t packed[BUFFER_BYTES];
    uint8_t text[BUFFER_BYTES];
    for (ssize_t got; (got = read(fd, packed, sizeof packed)) != 0;) {
        if (got < 0)
            return sf_fail_errno(err, "cannot read %s", path);
        ZSTD_inBuffer in = { packed, (size_t)got, 0 };
        ZSTD_outBuffer out;
        do {
            out = (ZSTD_outBuffer){ text, sizeof text, 0 };
            const char *damage = decode(decoder, &in, &out);
            int rc = damage ? sf_fail(err, -EBADMSG, "%s cannot be unpacked: %s", path, damage)
                            : sink.write(sink.context, text, out.pos, err);
            if (rc < 0)
                return rc;
        } while (in.pos < in.size || (out.pos == out.size && !decoder->at_boundary));
    }
    return decoder->at_boundary
               ? 0
               : sf_fail(err, -EBADMSG, "%s is cut short: the archive ends before its data does",
                         path);
}

int sf_archive_unpack(int fd, const char *path, struct sf_sink sink, struct sf_error *err)
{
    struct decoder decoder = { .zstd = NULL };
    bool is_zstd = sf_archive_kind(fd) == SF_ZSTD;
    if (is_zstd ? !(decoder.zstd = ZSTD_createDCtx())
                : inflateInit2(&decoder.gzip, MAX_WBITS + GZIP_ONLY) != Z_OK)
        return sf_fail_memory(err);
    int rc = pump(&decoder, fd, path, sink, err);
    if (is_zstd)
        ZSTD_freeDCtx(decoder.zstd);
    else
        inflateEnd(&decoder.gzip);
    return rc;
}
