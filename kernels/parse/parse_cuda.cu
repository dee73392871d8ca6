/*
 * The GPU's parser. Work is divided by bytes and then by tokens, never by records, so one long
 * record spreads over the whole GPU. Only the chain of MultiSlot counts is followed in order.
 */
#include "kernels/parse/index.cuh"
#include "kernels/parse/keyed.cuh"
#include "kernels/parse/quotes.cuh"
#include "kernels/parse/sieve.cuh"
#include "kernels/parse/values.cuh"

/* Stores what `share` gives each chunk as running totals, and returns the sum. */
template <typename Share>
static uint32_t lay_out(const sf_parse_job *job, sf_start kind, Share share)
{
    uint32_t *starts = sf_starts(job->chunks, job->chunk_count, kind);
    uint32_t total = 0;
    for (uint32_t i = 0; i < job->chunk_count; i++) {
        starts[i] = total;
        total += share(job->chunks[i]);
    }
    return total;
}

static parse_work send_job(cudaStream_t stream, const sf_parse_job *job, void *scratch,
                           uint32_t *tiles)
{
    *tiles = lay_out(job, SF_START_TILE, tiles_of);
    uint32_t span_count = lay_out(job, SF_START_SPAN, spans_of);
    size_t table_bytes = sf_parse_table_bytes(job->chunk_count);
    fetch_table(stream, job->notes, job->chunks, table_bytes);
    sf_span_note *spans = (sf_span_note *)((char *)job->notes + table_bytes);
    return { job->text,
             job->columns,
             job->layout,
             job->sieve,
             job->chunk_count,
             (sf_chunk *)job->notes,
             seen_by_gpu(job->chunks),
             spans,
             (sf_counts *)(spans + span_count),
             (uint32_t *)scratch };
}

static void launch_warps(void (*kernel)(parse_work, uint32_t), cudaStream_t stream,
                         const parse_work &work, uint32_t warps)
{
    kernel<<<blocks_for(warps, BLOCK_WARPS), BLOCK_THREADS, 0, stream>>>(work, warps);
}

static void (*const keyed_kernels[])(parse_work, uint32_t) = {
    parse_keyed_records<SF_FORMAT_SLOT_VALUE>,
    parse_keyed_records<SF_FORMAT_VALUE_SLOT>,
    parse_keyed_records<SF_FORMAT_LIBSVM>,
    parse_keyed_records<SF_FORMAT_LIBFFM>,
};

int sf_parse_measure_cuda(sf_device *device, sf_stream *queue, const sf_parse_job *job,
                          sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    for (uint32_t i = 0; i < job->chunk_count; i++)
        job->chunks[i].quoting = 0;
    uint32_t tiles;
    parse_work work = send_job(stream, job, nullptr, &tiles);
    launch_warps(count_tiles, stream, work, tiles);
    if (job->chunks->dialect.format == SF_FORMAT_DELIMITED)
        launch_warps(apply_quotes, stream, work, job->chunk_count);
    launch_warps(sum_tiles, stream, work, job->chunk_count);
    return sf_cuda_check(cudaGetLastError(), "start measuring text on the GPU", err);
}

int sf_parse_fill_cuda(sf_device *device, sf_stream *queue, const sf_parse_job *job, void *scratch,
                       sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    bool has_plain = false;
    bool has_lists = false;
    for (sf_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
        chunk->malformed = chunk->kept = 0;
        if (chunk->block && chunk->counts.groups)
            (sf_tokens_are_cells(chunk) ? has_plain : has_lists) = true;
    }
    uint32_t records = lay_out(job, SF_START_RECORD, [](const sf_chunk &chunk) {
        return chunk.block && chunk.dialect.format != SF_FORMAT_DELIMITED ? chunk.counts.groups : 0;
    });
    lay_out(job, SF_START_SCRATCH, [](const sf_chunk &chunk) {
        return chunk.block ? sf_lay_out_scratch(&chunk).words : 0;
    });
    if (!has_plain && !has_lists)
        return 0;

    uint32_t tiles;
    parse_work work = send_job(stream, job, scratch, &tiles);
    if (job->chunks->dialect.format >= SF_FORMAT_SLOT_VALUE) {
        launch_warps(index_tiles<false>, stream, work, tiles);
        launch_warps(keyed_kernels[job->chunks->dialect.format - SF_FORMAT_SLOT_VALUE], stream,
                     work, records);
    } else if (records) {
        launch_warps(index_tiles<true>, stream, work, tiles);
        walk_records<<<blocks_for(records, WARP), WARP, 0, stream>>>(work, records);
        launch_warps(parse_tiles<SF_FORMAT_MULTISLOT, false>, stream, work, tiles);
    } else if (has_lists) {
        launch_warps(index_tiles<false>, stream, work, tiles);
        launch_warps(parse_tiles<SF_FORMAT_DELIMITED, false>, stream, work, tiles);
    }
    if (has_plain)
        launch_warps(parse_tiles<SF_FORMAT_DELIMITED, true>, stream, work, tiles);
    if (job->sieve.to)
        launch_warps(sift_chunks, stream, work, job->chunk_count);
    return sf_cuda_check(cudaGetLastError(), "start parsing on the GPU", err);
}
