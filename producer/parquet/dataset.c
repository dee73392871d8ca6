#include "producer/parquet/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/parse/token.h"
#include "producer/slots/estimate.h"

/* Batches depend on these. */
enum { FEWEST_LANES = 4, BYTES_FOR_LANES = 1 << 30 };

#define MOST_GROUP_ROWS ((uint64_t)1 << 40)

int sf_dataset_create(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                      struct sf_error *err)
{
    struct sf_dataset *dataset = source->parquet = calloc(1, sizeof *dataset);
    if (!dataset || !(dataset->files = calloc(source->paths.count, sizeof *dataset->files)))
        return sf_fail_memory(err);
    dataset->file_count = source->paths.count;
    dataset->rules = (struct sf_input_rules){
        &source->schema, (uint8_t)(pipeline->list_separator ? pipeline->list_separator : '|'),
        pipeline->time_scale
    };
    return 0;
}

static int open_footer(struct sf_parquet_file *file, struct sf_error *err)
{
    int fd;
    int rc = sf_file_open(&file->source->file, &fd, err);
    return rc < 0 ? rc : sf_footer_open(&file->footer, file->source->file.path, fd, err);
}

static void close_file(const struct sf_dataset *dataset, struct sf_parquet_file *file)
{
    sf_inputs_free(&dataset->rules, file->inputs);
    file->inputs = NULL;
    sf_footer_close(&file->footer);
}

int sf_parquet_file_open(const struct sf_dataset *dataset, struct sf_parquet_file *file,
                         struct sf_error *err)
{
    const char *path = file->source->file.path;
    int rc = 0;
    pthread_mutex_lock(&file->lock);
    if (!file->inputs) {
        rc = open_footer(file, err);
        if (rc == 0)
            rc = sf_inputs_find(&dataset->rules, &file->footer, path, &file->inputs, err);
        if (rc < 0)
            close_file(dataset, file);
    }
    pthread_mutex_unlock(&file->lock);
    return rc;
}

void sf_parquet_file_release(const struct sf_dataset *dataset, struct sf_parquet_file *file)
{
    if (--file->users > 0)
        return;
    pthread_mutex_lock(&file->lock);
    if (file->users == 0)
        close_file(dataset, file);
    pthread_mutex_unlock(&file->lock);
}

static int add_input(const struct sf_footer *footer, const struct sf_input *input,
                     struct sf_row_group *group, struct sf_error *err)
{
    const struct sf_binding *binding = &input->binding;
    struct sf_leaf_size size = { .levels = group->end };
    int rc = input->partition
                 ? 0
                 : footer->arrow->leaf_size(footer->file, group->number, input->leaf, &size, err);
    if (rc < 0)
        return rc;
    uint64_t most_levels = binding->leaf.item_level ? INT64_MAX : group->end;
    if (group->end > MOST_GROUP_ROWS || size.levels < group->end || size.levels > most_levels)
        return sf_fail(err, -EBADMSG, "its counts of rows and of values disagree");
    bool is_split = binding->column.type == SF_SLOT_TEXT && binding->list_separator;
    double values = sf_is_string(binding->column) || is_split
                        ? 1 + (double)size.bytes / 8 / (double)group->end
                        : (double)size.levels / (double)group->end;
    group->reader_bytes += size.reader_bytes;
    if (!sf_is_dense(binding->column)) {
        group->values_per_row += values;
        group->row_bytes += values > 1 ? 8 * values : 0;
    }
    return 0;
}

/* A file without rows needs no columns. */
static int list_groups(const struct sf_dataset *dataset, struct sf_parquet_file *file,
                       struct sf_error *err)
{
    const struct sf_footer *footer = &file->footer;
    const struct sf_schema *schema = dataset->rules.schema;
    const char *path = file->source->file.path;
    uint32_t count = footer->arrow->group_count(footer->file);
    file->groups = calloc(count + 1, sizeof *file->groups);
    int rc = file->groups ? 0 : sf_fail_memory(err);
    uint64_t first_row = 0;
    for (uint32_t number = 0; rc == 0 && number < count; number++) {
        struct sf_row_group group = { .file = file,
                                      .number = number,
                                      .first_row = first_row,
                                      .end = footer->arrow->group_rows(footer->file, number),
                                      .row_bytes = schema->layout.bytes };
        if (group.end == 0)
            continue;
        if (!file->inputs)
            rc = sf_inputs_find(&dataset->rules, footer, path, &file->inputs, err);
        for (uint32_t i = 0; rc == 0 && i < schema->used_slots; i++)
            if ((rc = add_input(footer, &file->inputs[i], &group, err)) < 0)
                sf_error_set(err, rc, "%s: row group %" PRIu32 " cannot be read: %s", path, number,
                             sf_excerpt(err->message, strlen(err->message)).text);
        file->groups[file->group_count++] = group;
        first_row += group.end;
    }
    return rc;
}

int sf_dataset_survey_file(struct sf_source *source, size_t index, struct sf_error *err)
{
    struct sf_source_file *own = &source->files[index];
    struct sf_parquet_file *file = &source->parquet->files[index];
    *file = (struct sf_parquet_file){ .source = own, .lock = PTHREAD_MUTEX_INITIALIZER };
    own->key = own->content; /* many files open alike, with a constant column */
    if (own->file.size == 0)
        return 0;
    int rc = open_footer(file, err);
    if (rc == 0)
        rc = list_groups(source->parquet, file, err);
    close_file(source->parquet, file);
    return rc;
}

static bool gather_groups(struct sf_dataset *dataset)
{
    size_t count = 0;
    for (size_t i = 0; i < dataset->file_count; i++)
        count += dataset->files[i].group_count;
    dataset->groups = calloc(count + 1, sizeof *dataset->groups);
    for (size_t i = 0; dataset->groups && i < dataset->file_count; i++) {
        struct sf_parquet_file *file = &dataset->files[i];
        for (size_t k = 0; k < file->group_count; k++)
            dataset->groups[dataset->group_count++] = file->groups[k];
        free(file->groups);
        file->groups = NULL;
    }
    return dataset->groups;
}

static void keep_share(struct sf_dataset *dataset, uint32_t from, uint32_t to)
{
    unsigned __int128 rows = 0;
    for (size_t i = 0; i < dataset->group_count; i++)
        rows += dataset->groups[i].end;
    uint64_t first = (uint64_t)(rows * from / SF_SPLIT_WHOLE);
    uint64_t end = (uint64_t)(rows * to / SF_SPLIT_WHOLE);
    size_t kept = 0;
    for (uint64_t i = 0, before = 0; i < dataset->group_count; i++) {
        struct sf_row_group group = dataset->groups[i];
        uint64_t own_rows = group.end;
        group.begin = sf_excess(first, before);
        group.end = sf_min(sf_excess(end, before), own_rows);
        if (group.begin < group.end)
            dataset->groups[kept++] = group;
        before += own_rows;
    }
    dataset->group_count = kept;
}

static void number_chunks(struct sf_source *source)
{
    struct sf_dataset *dataset = source->parquet;
    double values = 0;
    double reader_bytes = 0;
    for (size_t i = 0; i < dataset->group_count; i++) {
        struct sf_row_group *group = &dataset->groups[i];
        uint64_t rows = group->end - group->begin;
        uint64_t most = (uint64_t)fmax(source->chunk_size / group->row_bytes, 1);
        group->chunk_rows = (uint32_t)sf_divide_up(rows, sf_divide_up(rows, most));
        group->first_chunk = source->chunk_count;
        source->chunk_count += sf_divide_up(rows, group->chunk_rows);
        source->most_rows += rows;
        source->data_bytes += (uint64_t)((double)rows * group->row_bytes);
        source->estimate.has_lists |= group->row_bytes > source->schema.layout.bytes;
        values += (double)rows * group->values_per_row;
        reader_bytes += (double)rows * (double)group->reader_bytes;
    }
    double rows = (double)sf_max(source->most_rows, 1);
    double row_bytes = fmax((double)source->data_bytes / rows, source->schema.layout.bytes);
    bool lists_rows = source->sieve.to || source->skips_bad_records;
    source->estimate.rows_per_byte = sf_source_kept_share(source) / row_bytes;
    source->estimate.block_per_byte = 1 + (lists_rows ? sizeof(uint32_t) / row_bytes : 0);
    source->estimate.values_per_row = values / rows;
    dataset->lanes = (uint32_t)sf_clamp((uint64_t)(BYTES_FOR_LANES / (reader_bytes / rows + 1)),
                                        FEWEST_LANES, SF_MOST_PARQUET_LANES);
}

int sf_dataset_finish(struct sf_source *source, const struct sf_pipeline_config *pipeline,
                      struct sf_error *err)
{
    struct sf_dataset *dataset = source->parquet;
    if (!gather_groups(dataset))
        return sf_fail_memory(err);
    double share = 1;
    if (!pipeline->splits_at_random) {
        keep_share(dataset, pipeline->split_from, pipeline->split_to);
        share = (double)(pipeline->split_to - pipeline->split_from) / SF_SPLIT_WHOLE;
    }
    for (size_t i = 0; i < source->paths.count; i++)
        source->bytes += (uint64_t)(share * (double)source->files[i].file.size);
    number_chunks(source);
    return 0;
}

void sf_dataset_free(struct sf_dataset *dataset)
{
    if (!dataset)
        return;
    for (size_t i = 0; i < dataset->file_count; i++)
        free(dataset->files[i].groups);
    free(dataset->files);
    free(dataset->groups);
    free(dataset);
}

struct sf_rows sf_dataset_chunk(const struct sf_dataset *dataset, uint64_t chunk)
{
    const struct sf_row_group *group = dataset->groups;
    for (size_t count = dataset->group_count; count > 1; count -= count / 2)
        group += group[count / 2].first_chunk <= chunk ? count / 2 : 0;
    uint64_t begin = group->begin + (chunk - group->first_chunk) * group->chunk_rows;
    return (struct sf_rows){ group, begin, sf_min(begin + group->chunk_rows, group->end) };
}

void sf_row_blame(const struct sf_row_group *group, uint64_t row, struct sf_error *err)
{
    sf_error_set(err, err->code, "%s, row %" PRIu64 " (from 0): %s", group->file->source->file.path,
                 group->first_row + row, err->message);
}
