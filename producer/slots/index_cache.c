#include "producer/slots/index_cache.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/sink.h"
#include "producer/io/cache_folder.h"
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

bool sf_index_cache_load(const char *folder, const struct sf_source *source, uint32_t *chunk_rows)
{
    FILE *file = fopen(sf_cache_path(folder, name_of(source), "index").text, "rbe");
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

void sf_index_cache_store(const char *folder, const struct sf_source *source,
                          const uint32_t *chunk_rows)
{
    struct header header = { .checksum = checksum_of(source, chunk_rows) };
    memcpy(header.magic, magic, sizeof magic);
    struct sf_cache_path path = sf_cache_path(folder, name_of(source), "index");
    struct sf_error ignored; /* errno says as much */
    int draft = sf_cache_draft(folder);
    if (draft < 0 || sf_sink_write_fd(&draft, &header, sizeof header, &ignored) < 0 ||
        sf_sink_write_fd(&draft, chunk_rows, source->chunk_count * sizeof *chunk_rows, &ignored) <
            0 ||
        sf_cache_publish(draft, &path) < 0)
        sf_log(SF_LOG_WARNING, "cannot keep the index in %s (%m); set [service] cache", folder);
    if (draft >= 0)
        close(draft);
}
