#include "producer/slots/index_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "producer/slots/fingerprint.h"

/* A file is this, then the counts, in the machine's byte order. */
struct header {
    char magic[16];    /* with the format's version */
    uint64_t checksum; /* of the files' state and the counts */
};

static const char magic[16] = "slotfeed idx 1\n";

static uint64_t name_of(const struct sf_source *source)
{
    uint64_t hash = sf_fingerprint_number(0, source->chunk_size);
    hash = XXH3_64bits_withSeed(&source->sieve, sizeof source->sieve, hash);
    if (source->sieve.to || source->skips_bad_records) {
        const uint64_t filter[] = { source->identity.slots, source->identity.format,
                                    source->identity.split };
        hash = XXH3_64bits_withSeed(filter, sizeof filter, hash);
    }
    for (const struct sf_source_file *own = source->files;
         own < source->files + source->paths.count; own++) {
        hash = sf_fingerprint_text(hash, own->file.path);
        hash = sf_fingerprint_number(hash, own->file.data_begin << 8 | own->dialect.separator);
    }
    return hash;
}

static uint64_t checksum_of(const struct sf_source *source, const uint32_t *chunk_rows)
{
    uint64_t hash = name_of(source);
    for (const struct sf_source_file *own = source->files;
         own < source->files + source->paths.count; own++) {
        const uint64_t state[] = { own->file.size, own->content, (uint64_t)own->file.modified_ns,
                                   (uint64_t)own->file.touched_ns };
        hash = XXH3_64bits_withSeed(state, sizeof state, hash);
    }
    return XXH3_64bits_withSeed(chunk_rows, source->chunk_count * sizeof *chunk_rows, hash);
}

static void path_of(const char *folder, const struct sf_source *source, const char *ending,
                    char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".%s", folder, name_of(source), ending);
}

bool sf_index_cache_load(const char *folder, const struct sf_source *source, uint32_t *chunk_rows)
{
    char path[PATH_MAX];
    path_of(folder, source, "index", path);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    struct header header;
    bool whole =
        fread(&header, sizeof header, 1, file) == 1 &&
        memcmp(header.magic, magic, sizeof magic) == 0 &&
        fread(chunk_rows, sizeof *chunk_rows, source->chunk_count, file) == source->chunk_count;
    fclose(file);
    return whole && header.checksum == checksum_of(source, chunk_rows);
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

void sf_index_cache_store(const char *folder, const struct sf_source *source,
                          const uint32_t *chunk_rows)
{
    char path[PATH_MAX];
    char draft[PATH_MAX];
    path_of(folder, source, "index", path);
    path_of(folder, source, "XXXXXX", draft);
    make_folders(draft);

    struct header header = { .checksum = checksum_of(source, chunk_rows) };
    memcpy(header.magic, magic, sizeof magic);
    int fd = mkostemp(draft, O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "wb");
    bool stored =
        file && fwrite(&header, sizeof header, 1, file) == 1 &&
        fwrite(chunk_rows, sizeof *chunk_rows, source->chunk_count, file) == source->chunk_count;
    stored &= file ? fclose(file) == 0 : fd >= 0 && close(fd) == 0;
    /* Renamed into place, because the producers of several ranks may store it at once. */
    if (stored && rename(draft, path) == 0)
        return;
    sf_log(SF_LOG_WARNING, "cannot keep the index in %s (%m); set [service] cache", folder);
    if (fd >= 0)
        unlink(draft);
}
