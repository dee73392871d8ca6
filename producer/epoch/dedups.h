/* The part of a feed that adds distinct keys and their inverse to its batches, of any kind. */
#ifndef SF_PRODUCER_EPOCH_DEDUPS_H
#define SF_PRODUCER_EPOCH_DEDUPS_H

#include "kernels/dedup/places.h"
#include "producer/epoch/outlet.h"

/* A batch has the first of these, or both. Each adds two tensors to its last: distinct, inverse. */
enum sf_key_kind { SF_SLOT_KEYS, SF_NODE_KEYS, SF_KEY_KINDS };

struct sf_dedups;

/* `plain` is the catalogue without those tensors. */
int sf_dedups_create(struct sf_workspace *workspace, const struct sf_catalogue *plain,
                     uint32_t kinds, struct sf_dedups **out, struct sf_error *err);

/* All that follow may be given NULL, and then change nothing. */
void sf_dedups_destroy(struct sf_dedups *dedups);

/* Before each arena: says where the next keys of a kind lie. There are up to 256 runs of each. */
void sf_dedups_add_run(struct sf_dedups *dedups, enum sf_key_kind kind, struct sf_key_run run);
/* At any time before that: no batch has more distinct keys of the kind. */
void sf_dedups_bound(struct sf_dedups *dedups, enum sf_key_kind kind, uint64_t most_distinct);
/* Puts the results for those runs in a place, from *used on, and adds their bytes to that. */
int sf_dedups_lay_out(struct sf_dedups *dedups, uint64_t *used, struct sf_error *err);

/* How many batches a job may have. */
uint64_t sf_dedups_most_batches(const struct sf_dedups *dedups);

struct sf_job_totals {
    const uint64_t *totals; /* pinned; the runs tell their lengths by them */
    uint32_t per_batch;
};

/* After the job's own work, whose scratch it reuses. `totals` has an entry for each kind. */
int sf_dedups_submit(struct sf_dedups *dedups, const struct sf_outlet *outlet, uint32_t batches,
                     const struct sf_job_totals *totals, struct sf_error *err);

/* Completes an entry that has been filled in by the plain catalogue. */
void sf_dedups_describe(const struct sf_dedups *dedups, uint32_t batch, uint64_t place_at,
                        struct sf_entry *entry);

#endif
