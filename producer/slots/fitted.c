#include "producer/slots/fitted.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "producer/io/stamp.h"
#include "producer/slots/fingerprint.h"

/* A file is this, the entries and the words, in the machine's byte order. */
struct header {
    struct sf_stamp stamp;
    uint64_t checksum;
    uint64_t entry_count;
    uint64_t word_count;
};

static const struct sf_stamp stamp = { "slotfeed fit 1\n" };

static uint64_t fold_chain(uint64_t hash, const struct sf_transform *transforms, size_t count)
{
    for (const struct sf_transform *own = transforms; count > 0; own++, count--) {
        hash = sf_fingerprint_number(hash, (uint64_t)own->kind << 32 | own->argument_count);
        for (uint32_t i = 0; i < own->argument_count; i++)
            hash = sf_fingerprint_number(hash, own->arguments[i]);
    }
    return hash;
}

uint64_t sf_fitted_key(const struct sf_slot_config *slot, const struct sf_chain *chain)
{
    const struct sf_transform *fitted = sf_chain_fitted(chain);
    uint64_t hash = sf_fingerprint_text(0, slot->name);
    hash = sf_fingerprint_number(hash, (uint64_t)slot->width << 32 | slot->type << 2 |
                                           slot->is_text_list << 1 |
                                           (sf_chain_find(chain, SF_TRANSFORM_FILL) != NULL));
    return fold_chain(hash, chain->transforms, (size_t)(fitted + 1 - chain->transforms));
}

static uint64_t checksum_of(const struct sf_fitted *fitted)
{
    uint64_t hash = XXH3_64bits(fitted->entries, fitted->entry_count * sizeof *fitted->entries);
    return XXH3_64bits_withSeed(fitted->words, fitted->word_count * sizeof *fitted->words, hash);
}

static bool write_all(FILE *file, const struct sf_fitted *fitted)
{
    struct header header = { stamp, checksum_of(fitted), fitted->entry_count, fitted->word_count };
    fwrite(&header, sizeof header, 1, file);
    fwrite(fitted->entries, sizeof *fitted->entries, fitted->entry_count, file);
    if (fitted->word_count)
        fwrite(fitted->words, sizeof *fitted->words, fitted->word_count, file);
    bool is_written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    return fclose(file) == 0 && is_written;
}

int sf_fitted_save(const char *path, const struct sf_fitted *fitted, struct sf_error *err)
{
    /* Not mkstemp, whose mode would keep out a service that runs as another user. */
    uint64_t tag;
    char *draft;
    if (getentropy(&tag, sizeof tag) < 0 || asprintf(&draft, "%s.%" PRIx64, path, tag) < 0)
        return sf_fail_errno(err, "cannot write %s", path);
    FILE *file = fopen(draft, "wbxe");
    int rc = 0;
    if (!file || !write_all(file, fitted) || rename(draft, path) < 0) {
        rc = sf_fail(err, sf_errno(), "cannot write %s: %m; set `fitted` to another path", path);
        unlink(draft);
    }
    free(draft);
    return rc;
}

static int read_header(FILE *file, const char *path, struct header *header, struct sf_error *err)
{
    return fread(header, sizeof *header, 1, file) == 1
               ? sf_stamp_check(&header->stamp, &stamp, path, err)
               : sf_fail_damaged(path, err);
}

static int read_all(FILE *file, const char *path, struct sf_fitted *out, struct sf_error *err)
{
    struct header header;
    struct stat status;
    int rc = read_header(file, path, &header, err);
    if (rc < 0 || fstat(fileno(file), &status) < 0)
        return rc < 0 ? rc : sf_fail_damaged(path, err);
    uint64_t size = (uint64_t)status.st_size;
    if (header.entry_count > size || header.word_count > size ||
        size != sizeof header + header.entry_count * sizeof *out->entries + 8 * header.word_count)
        return sf_fail_damaged(path, err);
    *out = (struct sf_fitted){ calloc(header.entry_count + 1, sizeof *out->entries),
                               calloc(header.word_count + 1, sizeof *out->words),
                               header.entry_count, header.word_count };
    if (!out->entries || !out->words)
        return sf_fail_memory(err);
    bool is_whole =
        fread(out->entries, sizeof *out->entries, out->entry_count, file) == out->entry_count &&
        fread(out->words, sizeof *out->words, out->word_count, file) == out->word_count &&
        checksum_of(out) == header.checksum;
    for (uint64_t i = 0; is_whole && i < out->entry_count; i++)
        is_whole = out->entries[i].first_word <= out->word_count &&
                   out->entries[i].word_count <= out->word_count - out->entries[i].first_word;
    return is_whole ? 0 : sf_fail_damaged(path, err);
}

int sf_fitted_load(const char *path, struct sf_fitted *out, struct sf_error *err)
{
    *out = (struct sf_fitted){ 0 };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return sf_fail(err, sf_errno(),
                       "vocab and standardize need %s: %m; run `slotfeed fit` on the pipeline that "
                       "you train with",
                       path);
    int rc = read_all(file, path, out, err);
    fclose(file);
    /* Only its owner knows what data it was fitted on, so it cannot be made again here. */
    return rc == 0 || rc == -ENOMEM
               ? rc
               : sf_fail(err, -EINVAL, "%s; run `slotfeed fit` again", err->message);
}

void sf_fitted_free(struct sf_fitted *fitted)
{
    free(fitted->entries);
    free(fitted->words);
    *fitted = (struct sf_fitted){ 0 };
}

uint64_t sf_fingerprint_transforms(uint64_t hash, const struct sf_transforms *transforms)
{
    if (!transforms)
        return hash;
    for (uint32_t i = 0; i < transforms->slot_count; i++)
        hash = fold_chain(sf_fingerprint_number(hash, transforms->chains[i].count),
                          transforms->chains[i].transforms, transforms->chains[i].count);
    /* Loading it will say what is wrong with a file that cannot be read. */
    FILE *file = transforms->fitted_path ? fopen(transforms->fitted_path, "rbe") : NULL;
    struct header header;
    struct sf_error ignored;
    if (file && read_header(file, "", &header, &ignored) == 0)
        hash = sf_fingerprint_number(hash, header.checksum);
    if (file)
        fclose(file);
    return hash;
}
