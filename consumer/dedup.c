/* The public face of kernels/dedup: checks and scratch. */
#include "kernels/dedup/dedup.h"

#include "consumer/operation.h"
#include "consumer/reader.h"
#include "slotfeed_dedup.h"

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

static int reach_arrays(struct sf_operation *operation, struct sf_dedup *job, struct sf_error *err)
{
    uint64_t count = job->keys.count.most;
    int rc;
    if ((rc = sf_reach_argument(operation, "keys", &job->keys.values, count, 8, err)) < 0 ||
        (rc = sf_reach_argument(operation, "distinct", &job->distinct, count, 8, err)) < 0 ||
        (rc = sf_reach_argument(operation, "inverse", &job->inverse, count, 4, err)) < 0 ||
        (rc = sf_reach_argument(operation, "distinct_count", &job->distinct_count, 1, 4, err)) < 0)
        return rc;
    if (overlap(job->keys.values, 8 * count, job->distinct, 8 * count) ||
        overlap(job->keys.values, 8 * count, job->inverse, 4 * count) ||
        overlap(job->distinct, 8 * count, job->inverse, 4 * count))
        return sf_fail(err, -EINVAL, "keys, distinct and inverse must not overlap");
    return 0;
}

static int dedup(const struct slotfeed_dedup_call *call, struct sf_error *err)
{
    if (call->size != sizeof *call)
        return sf_fail(err, -EINVAL, "start from SLOTFEED_DEDUP_CALL_INIT");
    int rc = sf_check_key_count(call->count, SF_DEDUP_MOST_KEYS, err);
    if (rc < 0)
        return rc;
    struct sf_dedup job = { .keys = { call->keys, .count.most = call->count },
                            .distinct = (uint64_t *)call->distinct,
                            .distinct_count = (uint32_t *)call->distinct_count,
                            .inverse = (uint32_t *)call->inverse };
    struct sf_operation *operation;
    rc = sf_operation_share(call->device, call->device_index, call->threads, &operation, err);
    if (rc < 0 || (rc = reach_arrays(operation, &job, err)) < 0)
        return rc;
    struct sf_device *device = &operation->device;
    size_t bytes = sf_dedup_scratch_bytes(device, call->count);
    void *scratch = NULL;
    rc = sf_scratch_for_keys(operation, call->stream, call->count, bytes, &scratch, err);
    if (rc == 0)
        rc = sf_dedup(device, call->stream, &job, scratch, err);
    sf_stream_free(device, call->stream, scratch);
    return rc;
}

int slotfeed_dedup(const struct slotfeed_dedup_call *call, struct slotfeed_error *err)
{
    struct sf_error failure;
    return sf_report(dedup(call, &failure), &failure, err);
}
