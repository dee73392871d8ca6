#include "producer/slots/estimate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLES = 8, SAMPLE_BYTES = 32 << 10, LONGEST_SAMPLE = 4 << 20 };

struct sample_totals {
    uint64_t text;
    uint64_t rows;
    uint64_t block;
    uint64_t values;
    uint64_t list_words;
};

/* Measures some whole lines from the start of a chunk. One that cannot be read is left out. */
static void take_sample(const struct sf_source *source, struct sf_chunk_range range,
                        struct sample_totals *totals)
{
    const struct sf_file *file = &range.file->file;
    struct sf_error ignored;
    int fd;
    if (sf_file_open(file, &fd, &ignored) < 0)
        return;
    uint64_t limit = sf_min(file->size, range.begin + LONGEST_SAMPLE);
    uint64_t begin = range.begin;
    uint64_t end = 0;
    bool found = (begin == file->data_begin ||
                  sf_file_next_line(file, fd, begin - 1, limit, &begin, &ignored) == 0) &&
                 sf_file_next_line(file, fd, sf_min(begin + SAMPLE_BYTES, limit), limit, &end,
                                   &ignored) == 0;
    uint64_t bytes = found ? end - begin : 0;
    uint8_t *text = aligned_alloc(64, sf_round_up(bytes + SF_TEXT_PADDING, 64));
    if (text && bytes && sf_file_read(file, fd, text, bytes, begin, &ignored) == 0) {
        struct sf_chunk chunk = { .end = (uint32_t)bytes + 1, .dialect = range.file->dialect };
        struct sf_block_size size;
        memset(text + bytes, '\n', SF_TEXT_PADDING);
        sf_parse_measure_on_host(text, &chunk);
        if (sf_size_block(&chunk, source->schema.layout, &size)) {
            bool delimited = chunk.dialect.format == SF_FORMAT_DELIMITED;
            totals->text += bytes;
            totals->rows += size.rows;
            totals->block += size.bytes;
            totals->list_words += size.list_words;
            totals->values += delimited ? (uint64_t)size.rows * source->schema.layout.cells +
                                              chunk.counts.tokens - chunk.counts.groups
                                        : size.list_words;
        }
    }
    free(text);
    close(fd);
}

void sf_source_estimate(struct sf_source *source)
{
    struct sample_totals totals = { 0 };
    uint64_t samples = sf_min(SAMPLES, source->chunk_count);
    for (uint64_t i = 0; i < samples; i++)
        take_sample(source, sf_source_chunk(source, i * source->chunk_count / samples), &totals);
    if (totals.rows == 0)
        totals = (struct sample_totals){ .text = source->schema.layout.bytes,
                                         .rows = 1,
                                         .block = source->schema.layout.bytes };
    double kept_share =
        source->sieve.to ? (double)(source->sieve.to - source->sieve.from) / 0x1p32 : 1;
    source->estimate = (struct sf_source_estimate){
        .rows_per_byte = kept_share * (double)totals.rows / (double)totals.text,
        .block_per_byte = (double)totals.block / (double)totals.text,
        .values_per_row =
            source->schema.layout.cells ? (double)totals.values / (double)totals.rows : 0,
        .has_lists = totals.list_words > 0,
    };
    sf_source_note_overhang(source, totals.text / totals.rows * 3 / 2);
}
