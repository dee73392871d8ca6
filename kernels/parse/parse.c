#include "kernels/parse/parse.h"

#include "base/threads.h"
#include "kernels/parse/backends.h"
#include "kernels/parse/sieve.h"

size_t sf_parse_table_bytes(uint32_t chunk_count)
{
    return sf_round_up(chunk_count * (sizeof(struct sf_chunk) + SF_START_KINDS * sizeof(uint32_t)),
                       256);
}

size_t sf_parse_notes_bytes(const struct sf_device *device, uint64_t text_bytes,
                            uint32_t chunk_count)
{
    /* A chunk's two ends may each lie in a span that another chunk counts too. */
    uint64_t spans = text_bytes / SF_SPAN_BYTES + 2 * (uint64_t)chunk_count;
    uint64_t tiles = text_bytes / SF_TILE_BYTES + 2 * (uint64_t)chunk_count;
    return device->gpu ? sf_parse_table_bytes(chunk_count) + spans * sizeof(struct sf_span_note) +
                             tiles * sizeof(struct sf_counts)
                       : 0;
}

size_t sf_parse_scratch_bytes(const struct sf_device *device, const struct sf_chunk *chunk)
{
    return device->gpu ? sf_lay_out_scratch(chunk).words * sizeof(uint32_t) : 0;
}

SF_FOR_EACH_PROCESSOR void sf_parse_measure_on_host(const uint8_t *text, struct sf_chunk *chunk)
{
    struct sf_counts counts = { 0, 0 };
    const struct sf_chunk own = *chunk;
    for (uint32_t base = own.begin & -SF_SPAN_BYTES; base < own.end; base += SF_SPAN_BYTES) {
        struct sf_marks marks = sf_find_marks(text, base, own.begin, own.end, own.dialect);
        counts.tokens += sf_count_bits(marks.tokens);
        counts.groups += sf_count_bits(marks.groups);
    }
    chunk->counts = counts;
}

SF_FOR_EACH_PROCESSOR uint32_t sf_parse_count_records(const uint8_t *text,
                                                      const struct sf_chunk *chunk,
                                                      struct sf_sieve sieve, uint32_t *list)
{
    struct sf_chunk own = *chunk;
    own.dialect.format =
        SF_FORMAT_DELIMITED; /* lines end alike in every format, and this one is quickest */
    own.dialect.list_separator = 0;
    uint32_t rows = 0;
    uint32_t kept_rows = 0;
    for (uint32_t base = own.begin & -SF_SPAN_BYTES; base < own.end; base += SF_SPAN_BYTES) {
        uint64_t lines = sf_find_marks(text, base, own.begin, own.end, own.dialect).lines;
        uint64_t kept = sieve.to ? sf_sift(sieve, &own, base, lines) : lines;
        if (list)
            sf_list_kept(list + kept_rows, kept, lines, rows);
        rows += sf_count_bits(lines);
        kept_rows += sf_count_bits(kept);
    }
    return kept_rows;
}

static void measure_chunk(void *context, size_t index)
{
    const struct sf_parse_job *job = context;
    struct sf_chunk *chunk = &job->chunks[index];
    sf_parse_measure_on_host(job->text, chunk);
    if (job->sieve.to)
        chunk->kept = sf_parse_count_records(job->text, chunk, job->sieve, NULL);
}

static void fill_chunk(void *context, size_t index)
{
    const struct sf_parse_job *job = context;
    struct sf_chunk *chunk = &job->chunks[index];
    if (chunk->block)
        chunk->malformed =
            !(sf_tokens_are_cells(chunk) ? sf_fill_table(job, chunk) : sf_fill_records(job, chunk));
    if (chunk->block && job->sieve.to)
        sf_parse_count_records(job->text, chunk, job->sieve, sf_kept_rows(chunk, job->layout));
}

int sf_parse_measure(struct sf_device *device, struct sf_stream *stream,
                     const struct sf_parse_job *job, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_parse_measure_cuda(device, stream, job, err);
#endif
    sf_threads_run(device->threads, job->chunk_count, measure_chunk, (void *)job);
    return 0;
}

int sf_parse_fill(struct sf_device *device, struct sf_stream *stream,
                  const struct sf_parse_job *job, void *scratch, struct sf_error *err)
{
#if SF_WITH_CUDA
    if (device->gpu)
        return sf_parse_fill_cuda(device, stream, job, scratch, err);
#endif
    sf_threads_run(device->threads, job->chunk_count, fill_chunk, (void *)job);
    return 0;
}
