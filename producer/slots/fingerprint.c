#include "producer/slots/fingerprint.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

#include "producer/slots/fitted.h"

enum { SAMPLE_BYTES = 4096, ALL_SAMPLES = 64, FEWEST_SAMPLES = 2 };

uint64_t sf_fingerprint_number(uint64_t hash, uint64_t number)
{
    uint64_t bytes = htole64(number);
    return XXH3_64bits_withSeed(&bytes, sizeof bytes, hash);
}

uint64_t sf_fingerprint_text(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t fold_numbers(uint64_t hash, const uint64_t numbers[4])
{
    for (size_t i = 0; i < 4; i++)
        hash = sf_fingerprint_number(hash, numbers[i]);
    return hash;
}

struct sf_identity sf_fingerprint_settings(const struct sf_pipeline_config *pipeline)
{
    struct sf_identity identity = { 0 };
    for (const struct sf_slot_config *slot = pipeline->slots;
         slot < pipeline->slots + pipeline->slot_count; slot++)
        identity.slots =
            fold_numbers(sf_fingerprint_text(identity.slots, slot->name),
                         (uint64_t[]){ slot->type, slot->width, slot->role, slot->is_text_list });
    identity.slots = sf_fingerprint_transforms(identity.slots, pipeline->transforms);
    identity.format =
        fold_numbers(0, (uint64_t[]){ pipeline->format, (uint8_t)pipeline->separator,
                                      (uint8_t)pipeline->list_separator, pipeline->header });
    if (pipeline->split_to - pipeline->split_from < SF_SPLIT_WHOLE)
        identity.split = fold_numbers(
            0, (uint64_t[]){ pipeline->split_from, pipeline->split_to, pipeline->splits_at_random,
                             pipeline->splits_at_random ? pipeline->split_seed : 0 });
    /* These count only where they are set, so a position without them keeps its hashes. */
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        if (pipeline->slots[i].leading)
            identity.format = sf_fingerprint_number(identity.format,
                                                    (uint64_t)i << 32 | pipeline->slots[i].leading);
    if (pipeline->format == SF_FORMAT_PARQUET)
        identity.format = sf_fingerprint_number(identity.format, pipeline->time_scale);
    if (pipeline->pipe_command)
        identity.format = sf_fingerprint_text(identity.format, pipeline->pipe_command);
    bool lacks_quotes = pipeline->format == SF_FORMAT_DELIMITED && !pipeline->has_quotes;
    if (lacks_quotes || pipeline->skips_bad_records)
        identity.format = sf_fingerprint_number(identity.format, (uint64_t)lacks_quotes << 1 |
                                                                     pipeline->skips_bad_records);
    if (pipeline->has_backslashes || pipeline->skip_lines)
        identity.format = fold_numbers(
            identity.format, (uint64_t[]){ pipeline->has_backslashes, pipeline->skip_lines, 0, 0 });
    if (pipeline->sample_rate < SF_SPLIT_WHOLE || pipeline->negative_rate < SF_SPLIT_WHOLE)
        identity.split = fold_numbers(identity.split,
                                      (uint64_t[]){ pipeline->sample_rate, pipeline->negative_rate,
                                                    pipeline->sample_seed, 0 });
    return identity;
}

int sf_fingerprint_key(struct sf_source_file *file, int fd, struct sf_error *err)
{
    uint8_t sample[SF_KEY_BYTES];
    uint64_t bytes = sf_min(sizeof sample, file->file.size - file->file.data_begin);
    int rc = sf_file_read(&file->file, fd, sample, bytes, file->file.data_begin, err);
    file->key = rc == 0 ? XXH3_64bits(sample, bytes) : 0;
    return rc;
}

int sf_fingerprint_content(struct sf_source_file *file, int fd, size_t file_count,
                           struct sf_error *err)
{
    const struct sf_file stored = { .path = file->file.path,
                                    .head = file->file.head,
                                    .stored_size = file->file.stored_size };
    uint8_t sample[SAMPLE_BYTES];
    uint64_t size = file->file.stored_size;
    int rc = 0;
    /* Evenly spread from its first byte to its last, so a small file is read whole. */
    uint64_t samples =
        sf_min(sf_max(ALL_SAMPLES / file_count, FEWEST_SAMPLES), sf_divide_up(size, SAMPLE_BYTES));
    uint64_t bytes = sf_min(SAMPLE_BYTES, size);
    file->content = size;
    for (uint64_t i = 0; rc == 0 && i < samples; i++) {
        rc = sf_file_read(&stored, fd, sample, bytes, i ? (size - bytes) * i / (samples - 1) : 0,
                          err);
        file->content = rc == 0 ? XXH3_64bits_withSeed(sample, bytes, file->content) : 0;
    }
    return rc;
}

uint64_t sf_fingerprint_files(const struct sf_source *source)
{
    char *const *paths = source->paths.paths;
    size_t shared = strlen(paths[0]);
    for (size_t i = 0; i < source->paths.count; i++)
        while (shared > 0 &&
               (paths[0][shared - 1] != '/' || strncmp(paths[0], paths[i], shared) != 0))
            shared--;
    uint64_t hash = 0;
    for (size_t i = 0; i < source->paths.count; i++)
        hash = sf_fingerprint_number(sf_fingerprint_text(hash, paths[i] + shared),
                                     source->files[i].content);
    return hash;
}
