#include "kernels/parse/parse.h"

#include "base/threads.h"
#include "kernels/parse/backends.h"
#include "kernels/parse/quotes.h"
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

enum { PLAIN_BYTES = 64 * SF_SPAN_BYTES, PLAIN_LANES = 32 };

/*
 * The cells that end in PLAIN_BYTES of delimited text, without marking them. Gives -1 if there may
 * be a quote, a list or a blank line. Reads the two bytes before too.
 */
SF_SHARED int32_t count_plain_cells(const uint8_t *text, struct sf_dialect dialect)
{
    uint8_t ends[PLAIN_LANES] = { 0 }, doubts[PLAIN_LANES] = { 0 };
    for (const uint8_t *at = text; at < text + PLAIN_BYTES; at += PLAIN_LANES) {
#pragma GCC unroll 1
        for (ptrdiff_t i = 0; i < PLAIN_LANES; i++) {
            uint8_t byte = at[i], before = at[i - 1], earlier = at[i - 2];
            uint8_t last = before == '\r' ? earlier : before;
            bool ends_line = byte == '\n';
            ends[i] += ends_line | (byte == dialect.separator);
            doubts[i] |= (byte == '"') | (byte == dialect.list_separator) |
                         (ends_line & (last <= ' ') & (last != dialect.separator));
        }
    }
    int32_t cells = 0, doubt = 0;
    for (size_t i = 0; i < PLAIN_LANES; i++) {
        cells += ends[i];
        doubt |= doubts[i];
    }
    return doubt ? -1 : cells;
}

/* Counts the text from `base` on for as long as it is plain, and gives where it stopped. */
SF_SHARED uint32_t count_plain_text(const uint8_t *text, uint32_t base, uint32_t end,
                                    struct sf_dialect dialect, struct sf_counts *counts)
{
    for (int32_t cells;
         base + PLAIN_BYTES <= end && (cells = count_plain_cells(text + base, dialect)) >= 0;
         base += PLAIN_BYTES) {
        counts->tokens += (uint32_t)cells;
        counts->groups += (uint32_t)cells;
    }
    return base;
}

SF_SHARED void measure(const uint8_t *text, struct sf_chunk *chunk, struct sf_dialect dialect)
{
    struct sf_counts counts = { 0, 0 };
    const struct sf_chunk own = *chunk;
    uint32_t quoting = 0;
    uint32_t quote_state = SF_UNQUOTED;
    const bool may_be_plain =
        dialect.format == SF_FORMAT_DELIMITED && dialect.separator != SF_BLANK_RUNS;
    const uint32_t first = own.begin & -SF_SPAN_BYTES;
    for (uint32_t base = first; base < own.end; base += SF_SPAN_BYTES) {
        if (may_be_plain && base == first + 2 * SF_SPAN_BYTES && !quoting)
            base = count_plain_text(text, base, own.end - 1, dialect, &counts);
        struct sf_marks marks = sf_find_marks(text, base, own.begin, own.end, dialect);
        if (marks.quotes || quoting)
            quoting |= SF_HAS_QUOTES |
                       (sf_apply_quotes(text, base, own.begin, dialect, &marks, &quote_state)
                            ? SF_HAS_OPEN_QUOTE
                            : 0);
        counts.tokens += sf_count_bits(marks.tokens);
        counts.groups += sf_count_bits(marks.groups);
    }
    chunk->counts = counts;
    chunk->quoting = quoting;
}

/* MultiSlot has no options, so its loop lacks the code for them. */
SF_FOR_EACH_PROCESSOR void sf_parse_measure_on_host(const uint8_t *text, struct sf_chunk *chunk)
{
    const struct sf_dialect own = chunk->dialect;
    if (own.format == SF_FORMAT_MULTISLOT)
        measure(text, chunk, (struct sf_dialect){ .format = SF_FORMAT_MULTISLOT });
    else
        measure(text, chunk, own);
}

SF_FOR_EACH_PROCESSOR static uint32_t sift_records(const uint8_t *text,
                                                   const struct sf_chunk *chunk,
                                                   const struct sf_sieve *sieve, uint32_t row_bytes,
                                                   uint32_t *list)
{
    /* Lines end alike in every format, and this dialect is the quickest to mark. */
    const struct sf_dialect dialect = { .format = SF_FORMAT_DELIMITED,
                                        .separator = chunk->dialect.separator };
    uint32_t rows = 0;
    uint32_t kept_rows = 0;
    for (uint32_t base = chunk->begin & -SF_SPAN_BYTES; base < chunk->end; base += SF_SPAN_BYTES) {
        uint64_t lines = sf_find_marks(text, base, chunk->begin, chunk->end, dialect).lines;
        uint64_t kept = sieve->to ? sf_sift(sieve, chunk, row_bytes, base, lines, rows) : lines;
        if (list)
            sf_list_kept(list + kept_rows, kept, lines, rows);
        rows += sf_count_bits(lines);
        kept_rows += sf_count_bits(kept);
    }
    return kept_rows;
}

uint32_t sf_parse_count_records(const uint8_t *text, const struct sf_chunk *chunk,
                                const struct sf_sieve *sieve)
{
    return sift_records(text, chunk, sieve, 0, NULL);
}

void sf_parse_fill_on_host(const struct sf_parse_job *job, struct sf_chunk *chunk)
{
    if (chunk->dialect.format == SF_FORMAT_MULTISLOT)
        chunk->malformed = !sf_fill_multislot(job, chunk);
    else if (sf_tokens_are_cells(chunk))
        chunk->malformed = !sf_fill_table(job, chunk);
    else
        chunk->malformed = !sf_fill_records(job, chunk);
    if (!chunk->malformed && job->sieve.to)
        chunk->kept = sift_records(job->text, chunk, &job->sieve, job->layout.bytes,
                                   sf_parts_of(chunk, job->layout).kept_rows);
}

static void measure_chunk(void *context, size_t index)
{
    const struct sf_parse_job *job = context;
    sf_parse_measure_on_host(job->text, &job->chunks[index]);
}

static void fill_chunk(void *context, size_t index)
{
    const struct sf_parse_job *job = context;
    if (job->chunks[index].block)
        sf_parse_fill_on_host(job, &job->chunks[index]);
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
