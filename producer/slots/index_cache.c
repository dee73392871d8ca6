#include "producer/slots/index_cache.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/sink.h"
#include "producer/io/cache_folder.h"
#include "producer/io/stamp.h"
#include "producer/slots/fingerprint.h"

/* A file is this, then the counts, in the machine's byte order. */
struct header {
    struct sf_stamp stamp;
    uint64_t state;    /* a hash of the files' */
    uint64_t checksum; /* of that and the counts */
};

static const struct sf_stamp stamp = { "slotfeed idx 2\n" };
static struct sf_cache_kind indexes = { .ending = "index" };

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

static uint64_t state_of(const struct sf_source *source)
{
    uint64_t hash = name_of(source);
    for (const struct sf_source_file *own = source->files;
         own < source->files + source->paths.count; own++) {
        const uint64_t state[] = { own->file.size, own->content, (uint64_t)own->file.modified_ns,
                                   (uint64_t)own->file.touched_ns };
        hash = XXH3_64bits_withSeed(state, sizeof state, hash);
    }
    return hash;
}

static uint64_t checksum_of(const struct sf_source *source, const uint32_t *chunk_rows,
                            uint64_t state)
{
    return XXH3_64bits_withSeed(chunk_rows, source->chunk_count * sizeof *chunk_rows, state);
}

/* -ESTALE, with no message, if it is of other files. */
static int read_counts(FILE *file, const char *path, const struct sf_source *source,
                       uint32_t *chunk_rows, struct sf_error *err)
{
    struct header header;
    int rc = fread(&header, sizeof header, 1, file) == 1
                 ? sf_stamp_check(&header.stamp, &stamp, path, err)
                 : sf_fail_damaged(path, err);
    if (rc < 0 || header.state != state_of(source))
        return rc < 0 ? rc : -ESTALE;
    bool is_whole =
        fread(chunk_rows, sizeof *chunk_rows, source->chunk_count, file) == source->chunk_count &&
        header.checksum == checksum_of(source, chunk_rows, header.state);
    return is_whole ? 0 : sf_fail_damaged(path, err);
}

bool sf_index_cache_load(const char *folder, const struct sf_source *source, uint32_t *chunk_rows)
{
    struct sf_cache_path path = sf_cache_path(folder, name_of(source), indexes.ending);
    FILE *file = fopen(path.text, "rbe");
    if (!file)
        return false;
    struct sf_error err;
    int rc = read_counts(file, path.text, source, chunk_rows, &err);
    futimens(fileno(file), NULL); /* against sweeping */
    fclose(file);
    if (rc < 0 && rc != -ESTALE)
        sf_warn_of_rebuilding(&err);
    return rc == 0;
}

void sf_index_cache_store(const char *folder, const struct sf_source *source,
                          const uint32_t *chunk_rows)
{
    uint64_t state = state_of(source);
    struct header header = { stamp, state, checksum_of(source, chunk_rows, state) };
    struct sf_cache_path path = sf_cache_path(folder, name_of(source), indexes.ending);
    struct sf_error ignored; /* errno says as much */
    /* Each new file makes another index, of all the files. */
    sf_cache_sweep(folder, &indexes);
    int draft = sf_cache_draft(folder);
    if (draft < 0 || sf_sink_write_fd(&draft, &header, sizeof header, &ignored) < 0 ||
        sf_sink_write_fd(&draft, chunk_rows, source->chunk_count * sizeof *chunk_rows, &ignored) <
            0 ||
        sf_cache_publish(draft, &path) < 0)
        sf_log(SF_LOG_WARNING, "cannot keep the index in %s (%m); set [service] cache", folder);
    if (draft >= 0)
        close(draft);
}
