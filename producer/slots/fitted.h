/* The file in which `slotfeed fit` keeps vocabularies, means and deviations. */
#ifndef SF_PRODUCER_SLOTS_FITTED_H
#define SF_PRODUCER_SLOTS_FITTED_H

#include "producer/config/transforms.h"

/* A vocabulary's ids in order of their index, or a mean and a deviation. Slots may share words. */
struct sf_fitted_entry {
    uint64_t key;
    uint64_t first_word;
    uint64_t word_count;
};

struct sf_fitted {
    struct sf_fitted_entry *entries;
    uint64_t *words;
    uint64_t entry_count;
    uint64_t word_count;
};

/* Stands for a slot and its chain up to its fitted transform: all that the result depends on. */
uint64_t sf_fitted_key(const struct sf_slot_config *slot, const struct sf_chain *chain);

/* Replaces the file in one step. */
int sf_fitted_save(const char *path, const struct sf_fitted *fitted, struct sf_error *err);
/* Even after a failure, the caller frees `out`. */
int sf_fitted_load(const char *path, struct sf_fitted *out, struct sf_error *err);
void sf_fitted_free(struct sf_fitted *fitted);

/* Folds in the transforms and the checksum of their fitted file. With none, it gives `hash`. */
uint64_t sf_fingerprint_transforms(uint64_t hash, const struct sf_transforms *transforms);

#endif
