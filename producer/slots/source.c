#include "producer/slots/source.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/parse/token.h"
#include "producer/slots/estimate.h"
#include "producer/slots/fingerprint.h"
#include "producer/slots/header.h"

enum { MOST_SLACK = 128 << 10 };

/* The threads that read the files' first lines share this. */
struct survey {
    struct sf_source *source;
    const struct sf_spool_means *spooling;
    struct sf_slot_names names;
    pthread_mutex_t lock;
    size_t column_capacity;
    uint32_t *map_starts; /* of the distinct column maps, and of the next */
    size_t map_count;
    atomic_size_t first_failed;
    struct sf_error error;
};

static bool keep_columns(struct survey *survey, struct sf_header *header)
{
    struct sf_source *source = survey->source;
    uint32_t count = header->entries;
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
    if (index > survey->first_failed)
        return;
    own->file.path = survey->source->paths.paths[index];
    int rc = sf_file_first_open(&own->file, &fd, &err);
    if (rc == 0) {
        rc = sf_spool(&own->file, fd, survey->spooling, &err);
        if (rc == 0)
            rc = sf_header_read(&own->file, fd, &survey->names, &survey->source->schema, &header,
                                &err);
        if (rc == 0)
            rc = sf_fingerprint_content(own, fd, survey->source->paths.count, &err);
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

static int survey_files(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                        struct sf_threads *threads, const struct sf_spool_means *spooling,
                        struct sf_error *err)
{
    size_t count = source->paths.count;
    struct survey survey = { .source = source,
                             .spooling = spooling,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .map_starts = calloc(count + 1, sizeof *survey.map_starts),
                             .first_failed = count };
    source->files = calloc(count, sizeof *source->files);
    int rc = source->files && survey.map_starts ? sf_slot_names_init(&survey.names, pipeline, err)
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
        source->chunk_count += sf_divide_up(bytes, source->chunk_size);
        source->data_bytes += bytes;
        source->bytes += own->file.size;
        source->most_rows +=
            (bytes + 1) /
            (own->dialect.format >= SF_FORMAT_SLOT_VALUE ? 1 : own->dialect.column_count);
    }
}

static uint64_t in_32_bits(uint32_t parts)
{
    return ((uint64_t)parts << 32) / SF_SPLIT_WHOLE;
}

static struct sf_sieve sieve_of(const struct sf_pipeline_config *pipeline,
                                const struct sf_schema *schema)
{
    bool splits =
        pipeline->splits_at_random && pipeline->split_to - pipeline->split_from < SF_SPLIT_WHOLE;
    if (!splits && pipeline->sample_rate == SF_SPLIT_WHOLE &&
        pipeline->negative_rate == SF_SPLIT_WHOLE)
        return (struct sf_sieve){ 0 };
    struct sf_sieve sieve = { .seed = pipeline->split_seed,
                              .from = splits ? in_32_bits(pipeline->split_from) : 0,
                              .to = in_32_bits(splits ? pipeline->split_to : SF_SPLIT_WHOLE),
                              .sample_seed = pipeline->sample_seed,
                              .sample_rate = in_32_bits(pipeline->sample_rate),
                              .negative_rate = in_32_bits(pipeline->negative_rate) };
    for (uint32_t i = 0; i < pipeline->slot_count; i++) {
        struct sf_column column = schema->columns[i];
        if (pipeline->slots[i].role != SF_ROLE_LABEL)
            continue;
        sieve.label_at = sf_is_dense(column) ? column.at : 8 * column.at;
        sieve.label_is_float = column.type == SF_SLOT_FLOAT || column.type == SF_SLOT_FLOATS;
    }
    return sieve;
}

int sf_source_open(const struct sf_pipeline_config *pipeline, struct sf_threads *threads,
                   struct sf_source **out, struct sf_error *err)
{
    static const atomic_bool never;
    struct sf_spool_means spooling = { .command.cancelled = &never, .may_take_long = true };
    return sf_source_open_with(pipeline, threads, spooling, out, err);
}

int sf_source_open_with(const struct sf_pipeline_config *pipeline, struct sf_threads *threads,
                        struct sf_spool_means spooling, struct sf_source **out,
                        struct sf_error *err)
{
    static atomic_ullong last_id;
    struct sf_source *source = calloc(1, sizeof *source);
    if (!source)
        return sf_fail_memory(err);
    source->references = 1;
    source->id = ++last_id;
    source->chunk_size = pipeline->chunk_size;
    source->to = (struct sf_source_cut){ SIZE_MAX, 0 };
    pthread_mutex_init(&source->index_lock, NULL);
    spooling.command.line = pipeline->pipe_command;
    spooling.command.folder = pipeline->folder;
    source->command_stamp = spooling.command.stamp =
        sf_filter_command_stamp(pipeline->pipe_command, pipeline->folder);
    source->skips_bad_records = pipeline->skips_bad_records;

    int rc = sf_schema_init(&source->schema, pipeline, err);
    if (rc == 0)
        rc = sf_file_list_expand(pipeline, &source->paths, err);
    if (rc == 0)
        rc = survey_files(source, pipeline, threads, &spooling, err);
    if (rc == 0)
        rc = check_headers_agree(source, err);
    if (rc < 0) {
        sf_source_release(source);
        return rc;
    }
    source->sieve = sieve_of(pipeline, &source->schema);
    number_chunks(source);
    sf_source_estimate(source);
    if (pipeline->format >= SF_FORMAT_SLOT_VALUE &&
        (rc = sf_source_check_keys(source, pipeline->name, err)) < 0) {
        sf_source_release(source);
        return rc;
    }
    source->identity = sf_fingerprint_settings(pipeline);
    source->identity.files = sf_fingerprint_files(source);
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
    for (size_t i = 0; source->files && i < source->paths.count; i++)
        sf_spool_release(&source->files[i].file);
    sf_schema_free(&source->schema);
    sf_file_list_free(&source->paths);
    free(source->files);
    free(source->columns);
    free(source->chunk_rows);
    free(source);
}

bool sf_source_is_current(const struct sf_source *source, const struct sf_pipeline_config *pipeline)
{
    struct sf_file_list now;
    struct sf_error ignored; /* opening it afresh will say why */
    if (sf_file_list_expand(pipeline, &now, &ignored) < 0)
        return false;
    bool same =
        now.count == source->paths.count &&
        source->command_stamp == sf_filter_command_stamp(pipeline->pipe_command, pipeline->folder);
    for (size_t i = 0; same && i < now.count; i++)
        same = strcmp(now.paths[i], source->paths.paths[i]) == 0 &&
               sf_file_is_unchanged(&source->files[i].file);
    sf_file_list_free(&now);
    return same;
}

struct sf_chunk_range sf_source_chunk(const struct sf_source *source, uint64_t chunk)
{
    /* The last file to start at or before it, since an empty one shares its successor's start. */
    chunk += source->chunks_before;
    size_t number = 0;
    for (size_t count = source->paths.count; count > 1; count -= count / 2)
        number += source->files[number + count / 2].first_chunk <= chunk ? count / 2 : 0;
    const struct sf_source_file *file = &source->files[number];
    uint64_t begin = file->file.data_begin + (chunk - file->first_chunk) * source->chunk_size;
    uint64_t end = sf_min(begin + source->chunk_size, file->file.size);
    return (struct sf_chunk_range){
        file, number == source->from.file ? sf_max(begin, source->from.offset) : begin,
        number == source->to.file ? sf_min(end, source->to.offset) : end
    };
}

void sf_source_note_overhang(struct sf_source *source, uint64_t longest)
{
    uint64_t faded = source->slack - source->slack / 8;
    source->slack = (unsigned)sf_min(sf_max(longest + longest / 8 + 64, faded), MOST_SLACK);
}
