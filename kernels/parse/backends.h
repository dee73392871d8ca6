/* The two back ends behind parse.h. */
#ifndef SF_KERNELS_PARSE_BACKENDS_H
#define SF_KERNELS_PARSE_BACKENDS_H

#include "kernels/parse/marks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* On a GPU, a warp works on a tile. */
enum { SF_TILE_BYTES = 32 * SF_SPAN_BYTES };

/* A span's marks, as measuring on a GPU leaves them for filling. */
struct __attribute__((aligned(16))) sf_span_note {
    uint64_t tokens;
    uint64_t groups;
};

/* Per chunk, where its share of each launch starts. These follow the chunks in a job's table. */
enum sf_start {
    SF_START_TILE,
    SF_START_SPAN,

    SF_START_RECORD,
    SF_START_SCRATCH, /* in 4-byte words */
    SF_START_KINDS
};

SF_SHARED uint32_t *sf_starts(struct sf_chunk *chunks, uint32_t chunk_count, enum sf_start kind)
{
    return (uint32_t *)(chunks + chunk_count) + (size_t)kind * chunk_count;
}

/* A chunk's part of the scratch memory, in 4-byte words from its start, where token ends lie. */
struct sf_scratch_layout {
    uint32_t group_firsts_at; /* each group's first token, and one entry more */
    uint32_t cell_firsts_at;  /* the same for cells, which in delimited text are the groups */
    uint32_t hints_at;        /* MultiSlot: a byte per token */
    uint32_t words;
};

/* In keyed formats a cell has these instead of a first token: its length, its list, its progress.
 */
enum { SF_KEYED_CELL_WORDS = 3 };
/* Up to so many cells of a record lie in shared memory, and need no scratch. */
enum { SF_KEYED_SHARED_CELLS = 128 };

/* Whether token i is cell i, so that no table need say so. */
SF_SHARED bool sf_tokens_are_cells(const struct sf_chunk *chunk)
{
    return chunk->dialect.format == SF_FORMAT_DELIMITED &&
           chunk->counts.tokens == chunk->counts.groups;
}

SF_SHARED struct sf_scratch_layout sf_lay_out_scratch(const struct sf_chunk *chunk)
{
    struct sf_counts counts = chunk->counts;
    struct sf_scratch_layout at;
    at.group_firsts_at = at.cell_firsts_at = at.hints_at = counts.tokens;
    at.words = sf_tokens_are_cells(chunk) ? 0 : counts.tokens + counts.groups + 1;
    if (chunk->dialect.format == SF_FORMAT_MULTISLOT) {
        at.cell_firsts_at = at.words;
        at.hints_at = (at.cell_firsts_at + counts.groups * chunk->dialect.column_count + 4) & ~3U;
        at.words = at.hints_at + counts.tokens / 4 + 5; /* they are fetched 16 at a time */
    }
    if (chunk->dialect.format >= SF_FORMAT_SLOT_VALUE &&
        chunk->dialect.column_count > SF_KEYED_SHARED_CELLS) {
        at.cell_firsts_at = at.words;
        at.words += SF_KEYED_CELL_WORDS * counts.groups * chunk->dialect.column_count;
    }
    at.words = (at.words + 31) & ~31U;
    return at;
}

int sf_parse_measure_cuda(struct sf_device *device, struct sf_stream *stream,
                          const struct sf_parse_job *job, struct sf_error *err);
int sf_parse_fill_cuda(struct sf_device *device, struct sf_stream *stream,
                       const struct sf_parse_job *job, void *scratch, struct sf_error *err);

/* One chunk on one core. They return false when it is malformed. */
bool sf_fill_records(const struct sf_parse_job *job, const struct sf_chunk *chunk);
/* Faster, for a chunk whose tokens are its cells. */
bool sf_fill_table(const struct sf_parse_job *job, const struct sf_chunk *chunk);
/* Faster, for MultiSlot text. */
bool sf_fill_multislot(const struct sf_parse_job *job, const struct sf_chunk *chunk);

#ifdef __cplusplus
}
#endif
#endif
