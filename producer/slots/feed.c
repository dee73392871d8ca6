#include "producer/slots/feed.h"

#include <math.h>
#include <stdlib.h>

#include "producer/slots/line_finder.h"

struct sf_feed {
    struct sf_workspace *workspace;
    struct sf_source *source;
    struct sf_outlet *outlet;
    int doorbell;
    struct sf_cursor cursor;
    struct sf_line_finder *line_finder;
    uint64_t batch_index;
    uint64_t batches_to_skip;
    uint64_t burst_limit; /* in batches; small at first, so that the first one comes quickly */
    uint64_t useful_places;

    struct sf_gather_job job; /* in the current turn, if it has rows */
    struct sf_survey survey;  /* that the job was planned from */
    void *tables;
    size_t table_capacity;
};

static struct sf_cursor_settings settings_for(const struct sf_workspace *workspace,
                                              const struct sf_source *source,
                                              const struct sf_hello *hello, uint32_t batch_size)
{
    const struct sf_pipeline_config *pipeline = source->pipeline;
    bool shuffles = hello->flags & SF_HELLO_SHUFFLE_ON ||
                    (pipeline->shuffle && !(hello->flags & SF_HELLO_SHUFFLE_OFF));
    uint64_t seed = hello->flags & SF_HELLO_HAS_SEED ? hello->seed : pipeline->seed;
    double chunk_text = (double)sf_divide_up(source->bytes + 1, sf_max(source->chunk_count, 1));
    /* A batch cannot outgrow the data, so a huge batch_size costs small files no memory. */
    batch_size = (uint32_t)sf_min(batch_size, source->most_rows + 1);
    return (struct sf_cursor_settings){
        .source = source->id,
        .order = sf_order_of(source->chunk_count, shuffles, pipeline->shuffle_window, seed),
        .first_epoch = hello->epoch,
        .epochs = hello->epochs,
        .batch_size = batch_size,
        .chunk_block_bytes = (uint64_t)ceil(chunk_text * source->estimate.block_per_byte),
        .batch_chunks =
            (uint64_t)ceil(batch_size / (chunk_text * source->estimate.rows_per_byte)) + 1,
        .burst_chunks = sf_divide_up(workspace->burst_bytes, (uint64_t)chunk_text),
    };
}

static int start_arena(struct sf_feed *feed, uint64_t place_bytes, uint64_t keep_spare,
                       struct sf_error *err)
{
    feed->job.place.bytes = sf_round_up(place_bytes, SF_TENSOR_ALIGNMENT);
    return sf_outlet_new_arena(feed->outlet, feed->job.place.bytes, feed->useful_places, keep_spare,
                               err);
}

/* Lists make batches vary, and the more so the fewer rows they have. */
static uint64_t guess_place_bytes(const struct sf_feed *feed)
{
    const struct sf_source_estimate *estimate = &feed->source->estimate;
    double all_rows = ceil((double)feed->source->bytes * estimate->rows_per_byte) + 1;
    double rows = fmin(feed->job.batch_size, 2 * all_rows);
    double margin = estimate->has_lists ? 1.05 + 1 / sqrt(rows) : 1;
    return feed->job.place.ids_at + 8 * (uint64_t)ceil(rows * estimate->values_per_row * margin) +
           SF_TENSOR_ALIGNMENT;
}

int sf_feed_create(struct sf_workspace *workspace, struct sf_source *source,
                   const struct sf_hello *hello, struct sf_outlet *outlet, int doorbell,
                   struct sf_welcome *welcome, struct sf_feed **out, struct sf_error *err)
{
    uint32_t batch_size = hello->batch_size ? hello->batch_size : source->pipeline->batch_size;
    struct sf_cursor_settings settings = settings_for(workspace, source, hello, batch_size);
    if (settings.order.shuffles && settings.order.windows > UINT32_MAX)
        return sf_fail(err, -EINVAL,
                       "too many chunks to shuffle; raise chunk_size or shuffle_window");
    struct sf_feed *feed = malloc(sizeof *feed);
    if (!feed)
        return sf_fail_memory(err);
    const struct sf_schema *schema = &source->schema;
    double epoch_batches =
        (double)source->bytes * source->estimate.rows_per_byte / settings.batch_size;
    *feed = (struct sf_feed){
        .workspace = workspace,
        .source = sf_source_retain(source),
        .outlet = outlet,
        .doorbell = doorbell,
        .batches_to_skip = hello->skip,
        .useful_places = 2 * (uint64_t)ceil(epoch_batches),
        .job = { .layout = schema->layout,
                 .sparse_cells = schema->sparse_cells,
                 .id_cells = schema->id_cells,
                 .matrix_count = schema->matrix_count,
                 .batch_size = settings.batch_size,
                 .place = sf_schema_place(schema, settings.batch_size) },
    };
    uint64_t window = sf_pool_reservation_cost(sf_cursor_first_reservation(&settings));
    int rc = start_arena(feed, guess_place_bytes(feed), window, err);
    if (rc < 0) {
        sf_feed_destroy(feed);
        return rc;
    }
    sf_cursor_init(&feed->cursor, workspace->pool, &settings);
    feed->burst_limit = sf_divide_up(workspace->burst_bytes / 16, feed->job.place.bytes);
    *welcome = (struct sf_welcome){ workspace->device.id, batch_size, source->bytes };
    *out = feed;
    return 0;
}

void sf_feed_destroy(struct sf_feed *feed)
{
    if (!feed)
        return;
    sf_line_finder_destroy(feed->line_finder);
    sf_cursor_free(&feed->cursor);
    sf_pinned_free(&feed->workspace->device, feed->tables, feed->table_capacity);
    sf_source_release(feed->source);
    free(feed);
}

/* The rows of up to `batches` next batches that can be made now. */
static uint64_t ready_rows(struct sf_feed *feed, uint64_t batches)
{
    uint64_t batch_size = feed->job.batch_size;
    uint64_t most = sf_min(batches, INT32_MAX / batch_size) * batch_size;
    feed->survey = sf_cursor_survey(&feed->cursor, most);
    uint64_t rows = sf_min(feed->survey.rows, most);
    bool ends_short = feed->survey.ends_epoch && !feed->source->pipeline->drop_last;
    return ends_short ? rows : rows - rows % batch_size;
}

static int stop_at_fault(struct sf_feed *feed, const struct sf_block *block, struct sf_error *err)
{
    if (!block->fault->at_line)
        return sf_fail(err, block->fault->code, "%s", block->fault->message);
    const struct sf_file *file = &sf_source_chunk(feed->source, block->chunk).file->file;
    int rc = sf_line_finder_start(file, block->fault, feed->doorbell, &feed->line_finder, err);
    sf_cursor_free(&feed->cursor);
    return rc < 0 ? rc : SF_FEED_WAITS;
}

int sf_feed_advance(struct sf_feed *feed, struct sf_error *err)
{
    if (feed->line_finder) {
        const struct sf_error *result = sf_line_finder_result(feed->line_finder);
        return result ? sf_fail(err, result->code, "%s", result->message) : SF_FEED_WAITS;
    }
    for (;;) {
        int rc = sf_cursor_look_ahead(&feed->cursor, err);
        if (rc < 0)
            return rc;
        uint64_t rows = ready_rows(feed, sf_max(feed->batches_to_skip, 1));
        if (rows > 0 && feed->batches_to_skip > 0) {
            uint64_t batches = sf_divide_up(rows, feed->job.batch_size);
            feed->batches_to_skip -= batches;
            feed->batch_index += batches;
            sf_cursor_take(&feed->cursor, &feed->survey, rows);
            continue;
        }
        if (rows == 0 && feed->survey.faulty)
            return stop_at_fault(feed, feed->survey.faulty, err);
        if (rows > 0 || !feed->survey.ends_epoch) {
            bool is_wanted = sf_outlet_demand(feed->outlet) > 0;
            return !is_wanted ? SF_FEED_WAITS : rows ? SF_FEED_CAN_GATHER : SF_FEED_NEEDS_BLOCKS;
        }
        if (!sf_outlet_can_mark(feed->outlet))
            return SF_FEED_WAITS;

        bool goes_on = sf_cursor_end_epoch(&feed->cursor, &feed->survey);
        feed->batch_index = feed->batches_to_skip = 0;
        sf_outlet_mark(feed->outlet, SF_ENTRY_EPOCH_END);
        if (!goes_on)
            sf_outlet_mark(feed->outlet, SF_ENTRY_FINISHED);
        sf_outlet_publish(feed->outlet);
        if (!goes_on)
            return SF_FEED_FINISHED;
    }
}

bool sf_feed_request(struct sf_feed *feed, struct sf_loader *loader)
{
    return sf_loader_request(loader, feed->source, &feed->cursor);
}

/* Sizes the job for the surveyed windows, with as many of `rows` as the usual scratch takes. */
static uint64_t size_job(struct sf_feed *feed, uint64_t rows)
{
    struct sf_gather_job *job = &feed->job;
    const struct sf_cursor *cursor = &feed->cursor;
    job->first_row = (uint32_t)cursor->rows_taken;
    job->window_count = cursor->settings.order.shuffles ? (uint32_t)feed->survey.windows : 0;
    job->block_count = 0;
    for (size_t i = 0; i < feed->survey.windows; i++)
        job->block_count += cursor->windows[i].block_count;
    for (job->rows = (uint32_t)rows;; job->rows = sf_gather_batches(job) / 2 * job->batch_size) {
        uint64_t scratch = sf_gather_scratch_bytes(&feed->workspace->device, job);
        if (scratch <= sf_workspace_usual_scratch(feed->workspace) || job->rows <= job->batch_size)
            return scratch;
    }
}

static int fill_tables(struct sf_feed *feed, struct sf_error *err)
{
    struct sf_gather_job *job = &feed->job;
    struct sf_device *device = &feed->workspace->device;
    size_t bytes = sf_gather_tables_in(job, NULL).bytes;
    if (bytes > feed->table_capacity) {
        sf_pinned_free(device, feed->tables, feed->table_capacity);
        feed->tables = NULL;
        feed->table_capacity = sf_round_up(2 * bytes, 256 * SF_KIB);
        int rc = sf_pinned_alloc(device, feed->table_capacity, &feed->tables, err);
        if (rc < 0)
            return rc;
    }
    job->tables = sf_gather_tables_in(job, feed->tables);

    const struct sf_cursor *cursor = &feed->cursor;
    uint32_t start = 0;
    for (uint32_t i = 0; i < job->block_count; i++) {
        job->tables.blocks[i] = cursor->blocks[i]->memory;
        job->tables.block_starts[i] = start;
        start += cursor->blocks[i]->rows;
    }
    start = 0;
    for (uint32_t i = 0; i < job->window_count; i++) {
        const struct sf_window *window = &cursor->windows[i];
        job->tables.window_starts[i] = start;
        job->tables.window_orders[i] = sf_order_rows(&cursor->settings.order, window->id.epoch,
                                                     window->id.window, (uint32_t)window->rows);
        start += (uint32_t)window->rows;
    }
    for (uint32_t batch = 0; batch < sf_gather_batches(job); batch++)
        job->tables.places[batch] = sf_outlet_place(feed->outlet, batch);
    sf_schema_describe_matrices(&feed->source->schema, job);
    return 0;
}

int sf_feed_submit(struct sf_feed *feed, struct sf_error *err)
{
    struct sf_workspace *workspace = feed->workspace;
    uint64_t batches = sf_min(sf_outlet_demand(feed->outlet), feed->burst_limit);
    /* Making room for more scratch memory may cost the job its blocks, so it is planned again. */
    for (;;) {
        uint64_t rows = ready_rows(feed, batches);
        feed->job.rows = 0;
        if (rows == 0)
            return 0;
        uint64_t scratch = size_job(feed, rows);
        if (scratch <= workspace->scratch.bytes)
            break;
        int rc = sf_workspace_need_scratch(workspace, scratch, err);
        if (rc < 0) {
            feed->job.rows = 0;
            return sf_pool_is_being_written(workspace->pool) ? 0 : rc;
        }
    }
    int rc = fill_tables(feed, err);
    return rc < 0 ? rc
                  : sf_gather(&workspace->device, workspace->stream, &feed->job,
                              workspace->scratch.memory, err);
}

/* Starts an arena that takes the largest of the job's batches, and somewhat larger ones. */
static int enlarge_arena(struct sf_feed *feed, uint32_t first_unfit, struct sf_error *err)
{
    const struct sf_gather_job *job = &feed->job;
    uint64_t needed = 0;
    for (uint32_t batch = first_unfit; batch < sf_gather_batches(job); batch++) {
        const uint64_t *starts = sf_value_starts(job, batch);
        uint64_t values = starts[job->layout.cells];
        if (values > INT32_MAX && batch == first_unfit)
            return sf_fail(err, -E2BIG, "a batch holds more than 2^31 values; lower batch_size");
        if (values <= INT32_MAX)
            needed = sf_max(needed, sf_place_needed(job->place, starts[job->id_cells], values));
    }
    return start_arena(feed, needed + (needed - job->place.ids_at) / 4, 0, err);
}

int sf_feed_finish(struct sf_feed *feed, struct sf_error *err)
{
    struct sf_gather_job *job = &feed->job;
    if (job->rows == 0)
        return 0;
    uint32_t batch = 0;
    uint64_t rows = 0;
    for (; batch < sf_gather_batches(job); batch++) {
        const uint64_t *starts = sf_value_starts(job, batch);
        if (!sf_batch_fits(job->place, starts[job->id_cells], starts[job->layout.cells]))
            break;
        uint64_t place_at;
        struct sf_entry *entry = sf_outlet_lend(feed->outlet, &place_at);
        entry->batch.epoch = feed->cursor.epoch;
        entry->batch.index = feed->batch_index++;
        sf_schema_describe_batch(&feed->source->schema, job, batch, place_at, entry);
        rows += sf_batch_rows(job, batch);
    }
    sf_outlet_publish(feed->outlet);
    sf_cursor_take(&feed->cursor, &feed->survey, rows);
    feed->burst_limit = sf_min(4 * feed->burst_limit, SF_MAX_PLACES);
    int rc = rows < job->rows ? enlarge_arena(feed, batch, err) : 0;
    job->rows = 0;
    return rc;
}
