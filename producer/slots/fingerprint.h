/*
 * The hashes in a position that tell whether its files and settings are still the same. Users store
 * them, so what goes into them is fixed. Copies of the data on other machines give the same ones.
 */
#ifndef SF_PRODUCER_SLOTS_FINGERPRINT_H
#define SF_PRODUCER_SLOTS_FINGERPRINT_H

#include "producer/slots/source.h"

/* Fold a value into a running hash. */
uint64_t sf_fingerprint_number(uint64_t hash, uint64_t number);
uint64_t sf_fingerprint_text(uint64_t hash, const char *text);

/* An identity with its `slots`, `format` and `split`. */
struct sf_identity sf_fingerprint_settings(const struct sf_pipeline_config *pipeline);

enum { SF_KEY_BYTES = 256 };

/* Sets a file's `key`, from that much of its records. */
int sf_fingerprint_key(struct sf_source_file *file, int fd, struct sf_error *err);
/* Sets its `content`, from its bytes as stored. The more files there are, the less of each is read.
 */
int sf_fingerprint_content(struct sf_source_file *file, int fd, size_t file_count,
                           struct sf_error *err);

/* Of the files' sizes and contents, and their names below the folder that holds them all. */
uint64_t sf_fingerprint_files(const struct sf_source *source);

#endif
