/* A run of an epoch's walks to the tensors of several batches, in a fixed number of launches. */
#ifndef SF_KERNELS_WALK_WALK_H
#define SF_KERNELS_WALK_WALK_H

#include "kernels/device/device.h"
#include "kernels/gather/permutation.h"
#include "kernels/graph/node_slots.h"
#include "kernels/walk/rules.h"
#include "kernels/walk/runs.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Positions store these numbers. */
enum sf_walk_output { SF_OUTPUT_PAIRS, SF_OUTPUT_WALKS, SF_OUTPUT_NODES };

#define SF_EXCLUDED_PAIR INT64_MIN

/*
 * What a batch holds. Its items are its pairs, or else its walks' nodes. It lists the nodes of its
 * items and then its negatives, and has the features of each node that it lists.
 */
struct sf_walk_contents {
    enum sf_walk_output output;
    uint32_t window;
    uint32_t negatives; /* for each pair */
    uint32_t feature_slots;
    const int64_t *pair_labels;   /* by the centre's type, then the context's; may be NULL */
    const uint64_t *lottery_sums; /* NULL for uniform negatives */
    const uint32_t *lottery_guide;
    bool shrinks_window;
    bool excludes_pairs;
    bool has_labels;
    bool has_show_clk;
    bool has_original_ids;
};

SF_SHARED uint32_t sf_nodes_per_item(const struct sf_walk_contents *contents)
{
    return contents->output == SF_OUTPUT_PAIRS ? 2 : 1;
}

SF_SHARED uint64_t sf_listed_nodes(const struct sf_walk_contents *contents, uint64_t items)
{
    return items * (sf_nodes_per_item(contents) + contents->negatives);
}

/* Where a batch's tensors lie in its place. The items' nodes come first. Offsets are int32. */
struct sf_walk_place {
    uint64_t most_items;
    uint64_t walk_offsets_at;
    uint64_t negatives_at;
    uint64_t labels_at;
    uint64_t shows_at;
    uint64_t clicks_at;
    struct sf_slots_place slots;
    uint64_t bytes;
};

struct sf_walk_place sf_walk_place_for(const struct sf_walk_contents *contents, uint32_t walks,
                                       uint64_t most_items, uint64_t most_values);

struct sf_walk_job {
    struct sf_walk_rules rules;
    struct sf_walk_contents contents;
    struct sf_walk_place place;
    uint64_t key;
    struct sf_permutation order; /* from positions to walks; zeroed, they are the same */
    uint32_t walks;
    uint32_t batch_size;
    uint32_t run_count;
    /* NULL, or without feature slots device memory for each batch's listed nodes, padded. */
    uint32_t *listed;
    int32_t *offsets; /* NULL, or where a lone batch's walk offsets go instead of its place */
    /* For a lone batch from position 0, instead of `runs` and `places`, which are slow to read. */
    uint8_t *lone_place;
    /* In pinned memory: */
    const struct sf_job_run *runs;
    uint8_t *const *places;
    /*
     * The result, for each batch: its items, then how many values come before each feature slot's,
     * and all of them. A batch that does not fit is measured as far as it can be, but not written.
     */
    uint64_t *totals;
};

SF_SHARED uint32_t sf_walk_batches(const struct sf_walk_job *job)
{
    return (job->walks - 1) / job->batch_size + 1;
}

SF_SHARED uint32_t sf_walks_in_batch(const struct sf_walk_job *job, uint32_t batch)
{
    return (uint32_t)sf_min(job->batch_size, job->walks - batch * job->batch_size);
}

SF_SHARED uint32_t sf_totals_per_batch(const struct sf_walk_contents *contents)
{
    return contents->feature_slots + 2;
}

/* Sets the job's `key` and `order`. */
void sf_walk_choose_epoch(struct sf_walk_job *job, uint64_t seed, uint64_t epoch, bool shuffles,
                          uint64_t epoch_walks);

size_t sf_walk_scratch_bytes(const struct sf_device *device, const struct sf_walk_job *job);

/* The tensors and totals are complete once the stream has finished. */
int sf_make_walks(struct sf_device *device, struct sf_stream *stream, const struct sf_walk_job *job,
                  void *scratch, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
