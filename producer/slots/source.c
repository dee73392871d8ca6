#include "producer/slots/source.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "producer/slots/header.h"

enum { SAMPLES = 8, SAMPLE_BYTES = 32 << 10, LONGEST_SAMPLE = 4 << 20, MOST_SLACK = 128 << 10 };

/* The threads that read the files' first lines share this. */
struct survey {
    struct sf_source *source;
    struct sf_slot_names names;
    pthread_mutex_t lock;
    size_t column_capacity;
    uint32_t *map_starts; /* of the distinct column maps, and of the next */
    size_t map_count;
    size_t first_failed;
    struct sf_error error;
};

static bool keep_columns(struct survey *survey, struct sf_header *header)
{
    struct sf_source *source = survey->source;
    uint32_t count = header->dialect.column_count;
    size_t bytes = count * sizeof *header->columns;
    for (size_t map = survey->map_count; map-- > 0;) {
        uint32_t first = header->dialect.first_column = survey->map_starts[map];
        if (survey->map_starts[map + 1] - first == count &&
            memcmp(source->columns + first, header->columns, bytes) == 0)
            return true;
    }
    if (!sf_grow(&source->columns, &survey->column_capacity, source->column_count + count,
                 sizeof *source->columns))
        return false;
    header->dialect.first_column = source->column_count;
    memcpy(source->columns + source->column_count, header->columns, bytes);
    source->column_count += count;
    survey->map_starts[++survey->map_count] = source->column_count;
    return true;
}

static void survey_file(void *context, size_t index)
{
    struct survey *survey = context;
    struct sf_source_file *own = &survey->source->files[index];
    struct sf_header header = { 0 };
    struct sf_error err;
    int fd;
    own->file.path = survey->source->paths.paths[index];
    int rc = sf_file_first_open(&own->file, &fd, &err);
    if (rc == 0) {
        rc = sf_header_read(&own->file, fd, &survey->names, &survey->source->schema, &header, &err);
        close(fd);
    }

    pthread_mutex_lock(&survey->lock);
    if (rc == 0 && !keep_columns(survey, &header))
        rc = sf_fail_memory(&err);
    if (rc < 0 && index < survey->first_failed) {
        survey->first_failed = index;
        survey->error = err;
    }
    pthread_mutex_unlock(&survey->lock);
    own->dialect = header.dialect;
    own->has_header = header.has_names;
    free(header.columns);
}

static int survey_files(struct sf_source *source, struct sf_threads *threads, struct sf_error *err)
{
    size_t count = source->paths.count;
    struct survey survey = { .source = source,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .map_starts = calloc(count + 1, sizeof *survey.map_starts),
                             .first_failed = count };
    source->files = calloc(count, sizeof *source->files);
    int rc = source->files && survey.map_starts
                 ? sf_slot_names_init(&survey.names, source->pipeline, err)
                 : sf_fail_memory(err);
    if (rc == 0)
        sf_threads_run(threads, count, survey_file, &survey);
    if (survey.first_failed < count) {
        *err = survey.error;
        rc = err->code;
    }
    sf_slot_names_free(&survey.names);
    free(survey.map_starts);
    return rc;
}

/* The later parts of a file that was split have the first part's columns, not the declared order.
 */
static int check_headers_agree(const struct sf_source *source, struct sf_error *err)
{
    const struct sf_source_file *named = NULL;
    const struct sf_source_file *bare = NULL;
    for (size_t i = 0; i < source->paths.count; i++)
        if (!source->files[i].has_header &&
            source->files[i].file.data_begin < source->files[i].file.size)
            bare = bare ? bare : &source->files[i];
    for (size_t i = 0; bare && !named && i < source->paths.count; i++)
        if (source->files[i].has_header &&
            source->files[i].dialect.first_column != bare->dialect.first_column)
            named = &source->files[i];
    if (!named)
        return 0;
    return sf_fail(err, -EBADMSG,
                   "%s has no header, while %s has one that differs from the order of `slots`; "
                   "give each file a header, or list the slots in the files' order",
                   bare->file.path, named->file.path);
}

static void number_chunks(struct sf_source *source)
{
    for (size_t i = 0; i < source->paths.count; i++) {
        struct sf_source_file *own = &source->files[i];
        uint64_t bytes = own->file.size - own->file.data_begin;
        own->first_chunk = source->chunk_count;
        source->chunk_count += sf_divide_up(bytes, source->pipeline->chunk_size);
        source->bytes += own->file.size;
        source->most_rows += (bytes + 1) / own->dialect.column_count;
    }
}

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

static void estimate(struct sf_source *source)
{
    struct sample_totals totals = { 0 };
    uint64_t samples = sf_min(SAMPLES, source->chunk_count);
    for (uint64_t i = 0; i < samples; i++)
        take_sample(source, sf_source_chunk(source, i * source->chunk_count / samples), &totals);
    if (totals.rows == 0)
        totals = (struct sample_totals){ .text = source->schema.layout.bytes,
                                         .rows = 1,
                                         .block = source->schema.layout.bytes };
    source->estimate = (struct sf_source_estimate){
        .rows_per_byte = (double)totals.rows / (double)totals.text,
        .block_per_byte = (double)totals.block / (double)totals.text,
        .values_per_row =
            source->schema.layout.cells ? (double)totals.values / (double)totals.rows : 0,
        .has_lists = totals.list_words > 0,
    };
    sf_source_note_overhang(source, totals.text / totals.rows * 3 / 2);
}

int sf_source_open(const struct sf_pipeline_config *pipeline, struct sf_threads *threads,
                   struct sf_source **out, struct sf_error *err)
{
    static atomic_ullong last_id;
    struct sf_source *source = calloc(1, sizeof *source);
    if (!source)
        return sf_fail_memory(err);
    source->references = 1;
    source->id = ++last_id;
    source->pipeline = pipeline;

    int rc = sf_schema_init(&source->schema, pipeline, err);
    if (rc == 0)
        rc = sf_file_list_expand(pipeline, &source->paths, err);
    if (rc == 0)
        rc = survey_files(source, threads, err);
    if (rc == 0)
        rc = check_headers_agree(source, err);
    if (rc < 0) {
        sf_source_release(source);
        return rc;
    }
    number_chunks(source);
    estimate(source);
    *out = source;
    return 0;
}

struct sf_source *sf_source_retain(struct sf_source *source)
{
    source->references++;
    return source;
}

void sf_source_release(struct sf_source *source)
{
    if (!source || --source->references > 0)
        return;
    sf_schema_free(&source->schema);
    sf_file_list_free(&source->paths);
    free(source->files);
    free(source->columns);
    free(source);
}

bool sf_source_is_current(const struct sf_source *source)
{
    struct sf_file_list now;
    struct sf_error ignored; /* opening it afresh will say why */
    if (sf_file_list_expand(source->pipeline, &now, &ignored) < 0)
        return false;
    bool same = now.count == source->paths.count;
    for (size_t i = 0; same && i < now.count; i++)
        same = strcmp(now.paths[i], source->paths.paths[i]) == 0 &&
               sf_file_is_unchanged(&source->files[i].file);
    sf_file_list_free(&now);
    return same;
}

struct sf_chunk_range sf_source_chunk(const struct sf_source *source, uint64_t chunk)
{
    /* The last file to start at or before it, since an empty one shares its successor's start. */
    const struct sf_source_file *file = source->files;
    for (size_t count = source->paths.count; count > 1; count -= count / 2)
        file += file[count / 2].first_chunk <= chunk ? count / 2 : 0;
    uint64_t size = source->pipeline->chunk_size;
    uint64_t begin = file->file.data_begin + (chunk - file->first_chunk) * size;
    return (struct sf_chunk_range){ file, begin, sf_min(begin + size, file->file.size) };
}

void sf_source_note_overhang(struct sf_source *source, uint64_t longest)
{
    uint64_t faded = source->slack - source->slack / 8;
    source->slack = (unsigned)sf_min(sf_max(longest + longest / 8 + 64, faded), MOST_SLACK);
}
