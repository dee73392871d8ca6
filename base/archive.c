#include "base/archive.h"

#include <isa-l/igzip_lib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/clock.h"

enum { BUFFER_BYTES = 128 << 10 };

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

struct sf_unpacker {
    int fd;
    const char *path;
    bool at_boundary; /* between members or frames, where a whole archive ends */
    bool in_gzip_header;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    ZSTD_inBuffer in;
    struct sf_unpacker_use use;
    struct isal_gzip_header gzip_header;
    struct inflate_state gzip;
    uint8_t packed[BUFFER_BYTES];
};

int sf_unpacker_create(int fd, const char *path, struct sf_unpacker **out, struct sf_error *err)
{
    struct sf_unpacker *unpacker = malloc(sizeof *unpacker);
    bool is_zstd = sf_archive_kind(fd) == SF_ZSTD;
    if (!unpacker || !(unpacker->zstd = is_zstd ? ZSTD_createDCtx() : NULL) == is_zstd) {
        free(unpacker);
        return sf_fail_memory(err);
    }
    unpacker->fd = fd;
    unpacker->path = path;
    unpacker->at_boundary = true;
    unpacker->use = (struct sf_unpacker_use){ 0 };
    unpacker->gzip.total_out = 0;
    unpacker->in = (ZSTD_inBuffer){ unpacker->packed, 0, 0 };
    if (is_zstd) /* as `zstd --long=31` needs */
        ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    *out = unpacker;
    return 0;
}

void sf_unpacker_destroy(struct sf_unpacker *unpacker)
{
    if (unpacker)
        ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}

/* These two return NULL, or what is wrong with the archive. */
static const char *decode_zstd(struct sf_unpacker *unpacker, ZSTD_outBuffer *out)
{
    size_t status = ZSTD_decompressStream(unpacker->zstd, out, &unpacker->in);
    unpacker->at_boundary = status == 0;
    return ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL;
}

static const char *decode_gzip(struct sf_unpacker *unpacker, ZSTD_outBuffer *out)
{
    ZSTD_inBuffer *in = &unpacker->in;
    struct inflate_state *gzip = &unpacker->gzip;
    if (unpacker->at_boundary && !unpacker->packed[in->pos]) { /* zeros may pad it to a block */
        in->pos++;
        return NULL;
    }
    if (unpacker->at_boundary) {
        isal_inflate_init(gzip);
        isal_gzip_header_init(&unpacker->gzip_header);
        gzip->crc_flag = ISAL_GZIP_NO_HDR_VER;
        unpacker->in_gzip_header = true;
    }
    gzip->next_in = unpacker->packed + in->pos;
    gzip->avail_in = (uint32_t)(in->size - in->pos);
    gzip->next_out = out->dst;
    gzip->avail_out = (uint32_t)out->size;
    /* isal_inflate() can read headers too, but forgets one that two buffers share. */
    int status = unpacker->in_gzip_header ? isal_read_gzip_header(gzip, &unpacker->gzip_header) : 0;
    unpacker->in_gzip_header = status != ISAL_DECOMP_OK;
    if (status == ISAL_DECOMP_OK)
        status = isal_inflate(gzip);
    in->pos = in->size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    unpacker->at_boundary = gzip->block_state == ISAL_BLOCK_FINISH;
    return status >= 0                         ? NULL
           : status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
           : unpacker->in_gzip_header          ? "a gzip header is damaged, or other data follows"
                                               : "its data is damaged";
}

/* bgzip writes a member at a time, and an empty one to show that it has finished. */
static bool is_whole(const struct sf_unpacker *unpacker)
{
    enum { BGZIP_EXTRA_AT = 12, BGZIP_EXTRA_BYTES = 6 };
    char id[2];
    return unpacker->at_boundary &&
           (unpacker->zstd || unpacker->gzip.total_out == 0 ||
            unpacker->gzip_header.extra_len != BGZIP_EXTRA_BYTES ||
            pread(unpacker->fd, id, sizeof id, BGZIP_EXTRA_AT) != sizeof id ||
            memcmp(id, "BC", sizeof id) != 0);
}

int sf_unpacker_read(struct sf_unpacker *unpacker, void *to, size_t room, size_t *got,
                     struct sf_error *err)
{
    ZSTD_inBuffer *in = &unpacker->in;
    ZSTD_outBuffer out = { to, room, 0 };
    for (*got = 0;;) {
        /* Either library may hold text back after it has taken all of its input. */
        if (in->pos < in->size || !unpacker->at_boundary) {
            const char *damage = (unpacker->zstd ? decode_zstd : decode_gzip)(unpacker, &out);
            if (damage)
                return sf_fail(err, -EBADMSG, "%s cannot be unpacked: %s", unpacker->path, damage);
        }
        *got = out.pos;
        if (out.pos > 0)
            return 0;
        if (in->pos < in->size)
            continue;
        double began = sf_now();
        ssize_t bytes = read(unpacker->fd, unpacker->packed, sizeof unpacker->packed);
        unpacker->use.read_seconds += sf_now() - began;
        if (bytes < 0)
            return sf_fail_errno(err, "cannot read %s", unpacker->path);
        if (bytes == 0 && !is_whole(unpacker))
            return sf_fail(err, -EBADMSG, "%s is cut short: the archive ends before its data does",
                           unpacker->path);
        if (bytes == 0)
            return 0;
        unpacker->use.bytes += (uint64_t)bytes;
        *in = (ZSTD_inBuffer){ unpacker->packed, (size_t)bytes, 0 };
    }
}

struct sf_unpacker_use sf_unpacker_use(const struct sf_unpacker *unpacker)
{
    struct sf_unpacker_use use = unpacker->use;
    use.bytes -= unpacker->in.size - unpacker->in.pos;
    return use;
}

int sf_archive_unpack(int fd, const char *path, struct sf_sink sink, struct sf_error *err)
{
    struct sf_unpacker *unpacker = NULL;
    uint8_t text[BUFFER_BYTES];
    int rc = sf_unpacker_create(fd, path, &unpacker, err);
    for (size_t got = 1; rc == 0 && got > 0;) {
        rc = sf_unpacker_read(unpacker, text, sizeof text, &got, err);
        rc = rc < 0 ? rc : sink.write(sink.context, text, got, err);
    }
    sf_unpacker_destroy(unpacker);
    return rc;
}
