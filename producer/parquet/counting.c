#include "producer/parquet/counting.h"

#include <stdlib.h>

#include "kernels/parse/sieve.h"
#include "producer/parquet/decoding.h"

enum { STEP_BYTES = 32 << 20 };

struct count {
    struct sf_source *source;
    const atomic_bool *cancelled;
    uint32_t *chunk_rows;
};

static void count_by_place(void *context, size_t chunk)
{
    const struct count *count = context;
    const struct sf_sieve *sieve = &count->source->sieve;
    struct sf_rows rows = sf_dataset_chunk(count->source->parquet, chunk);
    uint32_t kept = (uint32_t)(rows.end - rows.begin);
    for (uint64_t row = rows.begin; sieve->to && row < rows.end && !*count->cancelled; row++)
        kept -= !sf_sieve_keeps(sieve, sf_row_place(rows.group, row), NULL, 0);
    count->chunk_rows[chunk] = kept;
}

/* A chunk with a bad row keeps its full count, so that some rank comes to it and is told. */
static int count_decoded(struct sf_decoding *decoding, struct sf_threads *threads,
                         uint32_t *chunk_rows, struct sf_error *err)
{
    sf_threads_run(threads, sf_decoding_tasks(decoding), sf_decoding_run_task, decoding);
    uint8_t *blocks = malloc(sf_decoding_size(decoding) + 1);
    if (!blocks)
        return sf_fail_memory(err);
    sf_decoding_fill(decoding, threads, blocks, false);
    free(blocks);
    for (uint32_t i = 0; i < decoding->slice_count; i++) {
        const struct sf_slice *slice = &decoding->slices[i];
        if (slice->is_cut && !slice->bytes)
            return slice->fault ? sf_fail(err, slice->fault->code, "%s", slice->fault->message)
                                : sf_fail_memory(err);
        chunk_rows[i] =
            slice->is_cut ? (uint32_t)(slice->rows.end - slice->rows.begin) : slice->kept;
    }
    return 0;
}

static int count_by_values(const struct count *count, struct sf_threads *threads,
                           struct sf_error *err)
{
    struct sf_decoding *decoding = calloc(1, sizeof *decoding);
    if (!decoding)
        return sf_fail_memory(err);
    struct sf_track *track = NULL;
    decoding->source = count->source;
    int rc = 0;
    for (uint64_t chunk = 0; rc == 0 && chunk < count->source->chunk_count && !*count->cancelled;) {
        uint64_t first = chunk;
        while (chunk < count->source->chunk_count &&
               sf_decoding_add(decoding, chunk, &track, STEP_BYTES))
            chunk++;
        rc = chunk > first ? count_decoded(decoding, threads, count->chunk_rows + first, err)
                           : sf_fail_memory(err);
        sf_decoding_reset(decoding, 4 * STEP_BYTES);
    }
    sf_decoding_reset(decoding, 0);
    sf_track_release(track);
    free(decoding);
    return rc;
}

int sf_parquet_count(struct sf_source *source, struct sf_threads *threads,
                     const atomic_bool *cancelled, uint32_t *chunk_rows, struct sf_error *err)
{
    struct count count = { source, cancelled, chunk_rows };
    int rc = 0;
    if (source->skips_bad_records ||
        (source->sieve.to && source->sieve.negative_rate <= UINT32_MAX))
        rc = count_by_values(&count, threads, err);
    else
        sf_threads_run(threads, source->chunk_count, count_by_place, &count);
    return *cancelled ? sf_fail(err, -EPIPE, "the producer is stopping") : rc;
}
