#include "producer/epoch/dedups.h"

#include <string.h>

#include "kernels/arrays/layout.h"
#include "kernels/graph/topology.h"

struct keys {
    struct sf_place_keys job;
    uint64_t most_distinct;
    uint32_t added_runs; /* for the next arena */
    struct sf_key_run runs[SF_MAX_NODE_TYPES];
    struct sf_key_counts counts[SF_MAX_PLACES];
};

/* It lies in pinned memory, where kernels read and write its tables. */
struct sf_dedups {
    struct sf_workspace *workspace;
    uint32_t plain_tensors;
    uint32_t ranges;
    uint32_t kinds;
    uint64_t batch_scratch;
    struct sf_buffer scratch; /* if one batch needs more than the workspace's */
    struct keys keys[SF_KEY_KINDS];
    uint8_t *places[SF_MAX_PLACES];
};

int sf_dedups_create(struct sf_workspace *workspace, const struct sf_catalogue *plain,
                     uint32_t kinds, struct sf_dedups **out, struct sf_error *err)
{
    int rc = sf_pinned_alloc(&workspace->device, sizeof **out, (void **)out, err);
    if (rc == 0)
        **out = (struct sf_dedups){ .workspace = workspace,
                                    .plain_tensors = plain->tensor_count,
                                    .ranges = plain->range_count,
                                    .kinds = kinds };
    return rc;
}

void sf_dedups_destroy(struct sf_dedups *dedups)
{
    if (!dedups)
        return;
    sf_buffer_free(dedups->workspace->pool, &dedups->scratch);
    sf_pinned_free(&dedups->workspace->device, dedups, sizeof *dedups);
}

void sf_dedups_add_run(struct sf_dedups *dedups, enum sf_key_kind kind, struct sf_key_run run)
{
    if (dedups && run.room)
        dedups->keys[kind].runs[dedups->keys[kind].added_runs++] = run;
}

void sf_dedups_bound(struct sf_dedups *dedups, enum sf_key_kind kind, uint64_t most_distinct)
{
    if (dedups)
        dedups->keys[kind].most_distinct = most_distinct;
}

/* The distinct keys come last, so that a copy of the batch leaves out their unused room. */
static void place_results(struct keys *keys, uint8_t *const *places, uint64_t *used)
{
    struct sf_place_keys *job = &keys->job;
    *job = (struct sf_place_keys){
        .run_count = keys->added_runs, .runs = keys->runs, .places = places, .counts = keys->counts
    };
    keys->added_runs = 0;
    for (uint32_t i = 0; i < job->run_count; i++)
        job->room += job->runs[i].room;
    job->most_distinct = keys->most_distinct ? sf_min(keys->most_distinct, job->room) : job->room;
    job->inverse_at = sf_set_aside(used, job->room * sizeof(int32_t));
    job->distinct_at = sf_set_aside(used, job->most_distinct * sizeof(int64_t));
}

int sf_dedups_lay_out(struct sf_dedups *dedups, uint64_t *used, struct sf_error *err)
{
    if (!dedups)
        return 0;
    struct sf_workspace *workspace = dedups->workspace;
    for (struct keys *keys = dedups->keys; keys < dedups->keys + dedups->kinds; keys++) {
        place_results(keys, dedups->places, used);
        if (keys->job.room > SF_DEDUP_MOST_KEYS)
            return sf_fail(err, -E2BIG, "dedup takes up to 2^30 keys a batch; lower batch_size");
        dedups->batch_scratch = sf_max(
            dedups->batch_scratch, sf_dedup_places_scratch_bytes(&workspace->device, &keys->job));
    }
    if (dedups->batch_scratch <=
        sf_max(sf_workspace_usual_scratch(workspace), dedups->scratch.bytes))
        return 0;
    return sf_buffer_resize(workspace->pool, &dedups->scratch, dedups->batch_scratch,
                            "deduplicating a batch", err);
}

uint64_t sf_dedups_most_batches(const struct sf_dedups *dedups)
{
    return dedups ? sf_max(sf_workspace_usual_scratch(dedups->workspace) / dedups->batch_scratch, 1)
                  : UINT64_MAX;
}

int sf_dedups_submit(struct sf_dedups *dedups, const struct sf_outlet *outlet, uint32_t batches,
                     const struct sf_job_totals *totals, struct sf_error *err)
{
    if (!dedups)
        return 0;
    struct sf_workspace *workspace = dedups->workspace;
    for (uint32_t batch = 0; batch < batches; batch++)
        dedups->places[batch] = sf_outlet_place(outlet, batch);
    int rc = sf_workspace_need_scratch(workspace, 0, err);
    void *scratch = dedups->scratch.bytes ? dedups->scratch.memory : workspace->scratch.memory;
    for (uint32_t kind = 0; rc == 0 && kind < dedups->kinds; kind++) {
        struct sf_place_keys *job = &dedups->keys[kind].job;
        job->batch_count = batches;
        job->totals = totals[kind].totals;
        job->totals_per_batch = totals[kind].per_batch;
        if (job->room)
            rc = sf_dedup_places(&workspace->device, workspace->stream, job, scratch, err);
    }
    return rc;
}

void sf_dedups_describe(const struct sf_dedups *dedups, uint32_t batch, uint64_t place_at,
                        struct sf_entry *entry)
{
    if (!dedups)
        return;
    uint32_t tensor = dedups->plain_tensors;
    memmove(sf_entry_ranges(entry, tensor + 2 * dedups->kinds), sf_entry_ranges(entry, tensor),
            dedups->ranges * sizeof(struct sf_range));
    for (const struct keys *keys = dedups->keys; keys < dedups->keys + dedups->kinds; keys++) {
        struct sf_key_counts counts = keys->counts[batch];
        entry->tensors[tensor++] = (struct sf_tensor_entry){
            SF_INT64, 1, { counts.distinct, 1 }, place_at + keys->job.distinct_at
        };
        entry->tensors[tensor++] = (struct sf_tensor_entry){
            SF_INT32, 1, { counts.keys, 1 }, place_at + keys->job.inverse_at
        };
    }
}
