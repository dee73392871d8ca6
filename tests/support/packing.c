#include "tests/support/packing.h"

#include <zlib.h>
#include <zstd.h>

#include "tests/support/scratch.h"

void append_gzip(struct buffer *archive, const char *text, size_t size)
{
    size_t room = compressBound(size) + 64;
    Bytef *packed = scratch_allocate(room);
    z_stream stream = { .next_in = (Bytef *)text,
                        .avail_in = (uInt)size,
                        .next_out = packed,
                        .avail_out = (uInt)room };
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_add(archive, packed, stream.total_out);
    deflateEnd(&stream);
}

void append_zstd(struct buffer *archive, const char *text, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    void *packed = scratch_allocate(room);
    size_t packed_size = ZSTD_compress(packed, room, text, size, 1);
    assert_false(ZSTD_isError(packed_size));
    buffer_add(archive, packed, packed_size);
}

struct feed *packed_copy(const struct feed *feed, const char *name, packer *pack, size_t missing)
{
    struct feed *copy = feed_copy(feed, name);
    for (size_t i = 0; i < feed->file_count; i++) {
        size_t size;
        const char *text = scratch_read(feed->files[i], &size);
        struct buffer archive = { 0 };
        pack(&archive, text, size / 3);
        pack(&archive, text + size / 3, size - size / 3);
        copy->files[i] = scratch_write_bytes(scratch_format("%s/$(false)%zu", name, i),
                                             archive.bytes, archive.size - missing);
    }
    return copy;
}
