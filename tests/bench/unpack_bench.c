/* ISA-L's or zstd's own speed: with `gzip|zstd THREADS FILE...`, the files are unpacked into a
 * small buffer and dropped. */
#include <isa-l/igzip_lib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/threads.h"

enum { BUFFER_BYTES = 128 << 10 };

static bool is_gzip;
static atomic_ullong text_bytes;

static void require(bool holds, const char *path)
{
    if (holds)
        return;
    fprintf(stderr, "cannot unpack %s\n", path);
    _Exit(1);
}

static bool unpack_gzip(FILE *file, uint8_t *packed, uint8_t *text)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
    while (state.block_state != ISAL_BLOCK_FINISH) {
        if (state.avail_in == 0) {
            state.next_in = packed;
            state.avail_in = (uint32_t)fread(packed, 1, BUFFER_BYTES, file);
        }
        state.next_out = text;
        state.avail_out = BUFFER_BYTES;
        bool has_input = state.avail_in > 0;
        if (isal_inflate(&state) != ISAL_DECOMP_OK || (!has_input && state.next_out == text))
            return false;
        text_bytes += BUFFER_BYTES - state.avail_out;
    }
    return true;
}

static bool unpack_zstd(FILE *file, uint8_t *packed, void *text)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    size_t status = 0;
    for (size_t got; !ZSTD_isError(status) && (got = fread(packed, 1, BUFFER_BYTES, file));) {
        for (ZSTD_inBuffer in = { packed, got, 0 }; !ZSTD_isError(status) && in.pos < in.size;) {
            ZSTD_outBuffer out = { text, BUFFER_BYTES, 0 };
            status = ZSTD_decompressStream(context, &out, &in);
            text_bytes += out.pos;
        }
    }
    ZSTD_freeDCtx(context);
    return status == 0;
}

static void unpack(void *paths, size_t index)
{
    const char *path = ((char **)paths)[index];
    uint8_t packed[BUFFER_BYTES];
    uint8_t text[BUFFER_BYTES];
    FILE *file = fopen(path, "rbe");
    require(file, path);
    setvbuf(file, NULL, _IONBF, 0);
    require(is_gzip ? unpack_gzip(file, packed, text) : unpack_zstd(file, packed, text), path);
    fclose(file);
}

int main(int argc, char **argv)
{
    struct sf_threads *threads = NULL;
    struct sf_error err;
    require(argc > 3 &&
                sf_threads_create((unsigned)strtoul(argv[2], NULL, 10), &threads, &err) == 0,
            "anything");
    is_gzip = strcmp(argv[1], "gzip") == 0;
    double start = sf_now();
    sf_threads_run(threads, (size_t)argc - 3, unpack, argv + 3);
    printf("{\"seconds\":%.6f,\"bytes\":%llu}\n", sf_now() - start, atomic_load(&text_bytes));
    sf_threads_destroy(threads);
    return 0;
}
