/*
 * Text to blocks, in two steps. Measuring counts what each chunk holds, which gives its block's
 * size; filling writes the blocks. Either takes the same few launches for any number of chunks.
 */
#ifndef SF_KERNELS_PARSE_H
#define SF_KERNELS_PARSE_H

#include "kernels/device/device.h"
#include "kernels/parse/block.h"
#include "kernels/parse/bytes.h"
#include "kernels/parse/types.h"

#ifdef __cplusplus
extern "C" {
#endif

enum sf_column_flags {
    SF_COLUMN_LIST = 1, /* a delimited cell is split at the list separator */
    SF_COLUMN_WEIGHTED = 4,
    SF_COLUMN_REQUIRED = 2, /* a record without a value is malformed */
};

/* What to do with one column of a delimited file, or one group of a MultiSlot record. */
struct __attribute__((aligned(16))) sf_column {
    uint16_t type;
    uint8_t flags;
    uint8_t string_rank; /* how many string columns come before it in a line */
    uint32_t width; /* dense: its values; weighted: its weights' cell; logkey: its ints' offset */
    uint32_t at;    /* ragged: its cell; dense: its byte offset in a row */
    uint32_t slot;  /* the caller's, for messages */
};

/* How one file is written. */
struct sf_dialect {
    uint32_t first_column; /* in the job's `columns` */
    uint32_t column_count;
    uint8_t format;
    uint8_t separator;
    uint8_t list_separator; /* 0: none */
};

/*
 * A token is the text of one value, or of a MultiSlot count. A group is the tokens of a delimited
 * cell, or of a MultiSlot record.
 */
struct sf_counts {
    uint32_t tokens;
    uint32_t groups;
};

/* Whole lines: text[end - 1] is a newline, unless the chunk is empty. */
struct sf_chunk {
    uint32_t begin;
    uint32_t end;
    struct sf_dialect dialect;
    struct sf_counts counts; /* set by measuring, as is the next under a sieve */
    uint32_t kept;
    uint32_t malformed; /* set by filling; the block is then unusable */
    uint64_t origin;    /* for a sieve: the offset of `begin` in its file, plus the file's key */
    uint8_t *block;     /* device memory to fill, or NULL to leave the chunk out */
};

/* Keeps the records whose draw of 32 bits lies in [from, to). Zeroed, there is no sieve. */
struct sf_sieve {
    uint64_t seed;
    uint64_t from;
    uint64_t to;
};

struct sf_parse_job {
    const uint8_t *text;             /* device memory, followed by SF_TEXT_PADDING bytes */
    const struct sf_column *columns; /* device memory */
    struct sf_row_layout layout;
    struct sf_sieve sieve;
    struct sf_chunk *chunks; /* pinned, sf_parse_table_bytes() long */
    uint32_t chunk_count;
    void *notes; /* device memory of sf_parse_notes_bytes(), kept from measuring to filling */
};

struct sf_block_size {
    uint32_t rows;
    uint64_t list_words;
    uint64_t bytes;
};

/* False when the counts alone show a malformed record. Such a chunk must not be filled. */
SF_SHARED bool sf_size_block(const struct sf_chunk *chunk, struct sf_row_layout layout,
                             struct sf_block_size *size)
{
    uint64_t tokens = chunk->counts.tokens;
    uint64_t groups = chunk->counts.groups;
    uint32_t columns = chunk->dialect.column_count;
    bool delimited = chunk->dialect.format == SF_FORMAT_DELIMITED;
    size->rows = delimited ? chunk->counts.groups / columns : chunk->counts.groups;
    uint64_t cells = (uint64_t)size->rows * columns;
    /* A delimited list of n values has n - 1 separators, and n <= 2 (n - 1). */
    size->list_words = delimited ? sf_min(tokens, 2 * (tokens - groups)) : sf_excess(tokens, cells);
    size->bytes = (uint64_t)size->rows * layout.bytes + 8 * size->list_words;
    return delimited ? cells == groups : cells <= tokens;
}

/* Under a sieve, a block is followed by the numbers of its `kept` rows. */
SF_SHARED uint32_t *sf_kept_rows(const struct sf_chunk *chunk, struct sf_row_layout layout)
{
    struct sf_block_size size;
    sf_size_block(chunk, layout, &size);
    return (uint32_t *)(chunk->block + size.bytes);
}

size_t sf_parse_table_bytes(uint32_t chunk_count);
size_t sf_parse_notes_bytes(const struct sf_device *device, uint64_t text_bytes,
                            uint32_t chunk_count);
/* Filling needs the sum of this over the chunks that it fills. */
size_t sf_parse_scratch_bytes(const struct sf_device *device, const struct sf_chunk *chunk);

/* Results appear in job->chunks once the stream has finished. */
int sf_parse_measure(struct sf_device *device, struct sf_stream *stream,
                     const struct sf_parse_job *job, struct sf_error *err);
int sf_parse_fill(struct sf_device *device, struct sf_stream *stream,
                  const struct sf_parse_job *job, void *scratch, struct sf_error *err);

enum sf_fault_kind {
    SF_FAULT_NONE,
    SF_FAULT_VALUE,        /* not of the slot's type */
    SF_FAULT_WIDTH,        /* a dense slot with `found` values */
    SF_FAULT_MISSING,      /* a required slot with none */
    SF_FAULT_QUOTED,       /* a delimited cell in quotes */
    SF_FAULT_COLUMNS,      /* a delimited line of `found` columns */
    SF_FAULT_COUNT,        /* MultiSlot: no count where one is due */
    SF_FAULT_SHORT_GROUP,  /* MultiSlot: the line ends after `found` of `expected` values */
    SF_FAULT_TRAILING_TEXT /* MultiSlot: text after the last group */
};

/* Positions are offsets in the text. */
struct sf_fault {
    enum sf_fault_kind kind;
    uint32_t column;
    uint32_t line_begin;
    uint32_t text_begin;
    uint32_t text_end;
    uint64_t found;
    uint64_t expected;
};

/* These work on host memory, on the calling thread. `text` is aligned to 64 bytes. */
void sf_parse_measure_on_host(const uint8_t *text, struct sf_chunk *chunk);
/* How many of a chunk's records the sieve keeps, or all without one. Lists their rows in `list`, if
 * given. */
uint32_t sf_parse_count_records(const uint8_t *text, const struct sf_chunk *chunk,
                                struct sf_sieve sieve, uint32_t *list);
/* Finds a measured chunk's first malformed record, whichever back end noticed that it has one. */
int sf_parse_diagnose(const uint8_t *text, const struct sf_chunk *chunk,
                      const struct sf_column *columns, struct sf_row_layout layout,
                      struct sf_fault *fault, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
