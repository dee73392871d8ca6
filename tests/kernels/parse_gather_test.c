/*
 * The parser and the gather in this process, each buffer in an allocation of its exact size.
 * These are the tests that compute-sanitizer runs.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "producer/epoch/order.h"
#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/load.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

static struct parser_rig rig;

struct parsed {
    struct sf_config config;
    struct sf_source *source;
    struct load load;
    struct allocation *blocks;
    uint32_t rows;
};

static void *download(const void *memory, size_t bytes)
{
    char *room = scratch_allocate(bytes + 64 + SF_TEXT_PADDING);
    char *aligned = room + (64 - (uintptr_t)room % 64);
    rig_check(&rig, sf_device_download(&rig.device, aligned, memory, bytes, &rig.err));
    return aligned;
}

static void open_feed(struct parsed *parsed, struct feed *feed)
{
    feed->chunk_size = (uint32_t)sf_max(feed->chunk_size, feed->bytes / 12 + 1);
    const char *path = scratch_write("kernels.ini", "[pipeline.p]\n%s", feed_settings(feed));
    rig_check(&rig, sf_config_load(path, &parsed->config, &rig.err));
    rig_check(&rig,
              sf_source_open(parsed->config.pipelines, &rig_means, &parsed->source, &rig.err));
    parsed->load = load_chunks(&rig, parsed->source, 0, (uint32_t)parsed->source->chunk_count);
    parsed->blocks = scratch_allocate(parsed->source->chunk_count * sizeof *parsed->blocks);
}

static void parse(struct parsed *parsed)
{
    struct sf_parse_job *job = &parsed->load.job;
    rig_check(&rig, sf_parse_measure(&rig.device, rig.stream, job, &rig.err));
    rig_wait(&rig);
    size_t scratch_bytes = 0;
    for (uint32_t i = 0; i < job->chunk_count; i++) {
        struct sf_block_size size;
        if (!sf_size_block(&job->chunks[i], job->layout, &size))
            continue;
        parsed->blocks[i] = rig_allocate(&rig, size.bytes);
        parsed->rows += size.rows;
        job->chunks[i].block = parsed->blocks[i].memory;
        scratch_bytes += sf_parse_scratch_bytes(&rig.device, &job->chunks[i]);
    }
    struct allocation scratch = rig_allocate(&rig, scratch_bytes);
    rig_check(&rig, sf_parse_fill(&rig.device, rig.stream, job, scratch.memory, &rig.err));
    rig_wait(&rig);
    rig_free(&rig, scratch);
}

static void close_feed(struct parsed *parsed)
{
    for (uint32_t i = 0; i < parsed->load.job.chunk_count; i++)
        rig_free(&rig, parsed->blocks[i]);
    load_free(&rig, &parsed->load);
    sf_source_release(parsed->source);
    sf_config_free(&parsed->config);
}

static uint64_t element(const void *values, uint32_t dtype, size_t index)
{
    return dtype == SF_INT64 ? ((const uint64_t *)values)[index]
                             : ((const uint32_t *)values)[index];
}

static void add_batch(const struct sf_schema *schema, const struct sf_gather_job *job,
                      uint32_t batch, struct table *table)
{
    const struct sf_catalogue *catalogue = &schema->catalogue;
    struct sf_entry *entry =
        scratch_allocate(sf_entry_bytes(catalogue->tensor_count, catalogue->range_count));
    sf_schema_describe_batch(schema, job, batch, 0, entry);
    const void **tensors = scratch_allocate(catalogue->tensor_count * sizeof(void *));
    for (uint32_t i = 0; i < catalogue->tensor_count; i++) {
        const struct sf_tensor_entry *tensor = &entry->tensors[i];
        tensors[i] =
            download(job->tables.places[batch] + tensor->offset,
                     tensor->shape[0] * tensor->shape[1] * (tensor->dtype == SF_INT64 ? 8 : 4));
    }

    const struct sf_range *ranges = sf_entry_ranges(entry, catalogue->tensor_count);
    for (size_t row = 0; row < entry->batch.rows; row++) {
        for (const struct sf_field *field = catalogue->fields;
             field < catalogue->fields + catalogue->field_count; field++) {
            size_t first = row * entry->tensors[field->tensor].shape[1] + field->first;
            size_t count = field->width;
            if (field->flags & SF_FIELD_RAGGED) {
                const uint32_t *offsets = tensors[field->offsets_tensor];
                offsets += field->first * (entry->batch.rows + 1) + row;
                first = ranges[field->first].start + offsets[0];
                count = offsets[1] - offsets[0];
            }
            table_begin_cell(table, count, field->dtype == SF_FLOAT32);
            for (size_t i = 0; i < count; i++)
                table_add_value(table, element(tensors[field->tensor], field->dtype, first + i));
            if (!(field->flags & SF_FIELD_WEIGHTED))
                continue;
            first = first - ranges[field->first].start + ranges[field->weights_range].start;
            table_begin_cell(table, count, true);
            for (size_t i = 0; i < count; i++)
                table_add_value(table,
                                element(tensors[field->weights_tensor], SF_FLOAT32, first + i));
        }
        table_end_row(table);
    }
}

/* Places of the given size, or of the largest batch's exact size once that is known. */
static uint64_t gather(const struct parsed *parsed, uint32_t batch_size, bool shuffles,
                       uint64_t place_bytes, struct table *table)
{
    const struct sf_schema *schema = &parsed->source->schema;
    struct sf_gather_job job = { .layout = schema->layout,
                                 .cells = schema->layout.cells,
                                 .sparse_cells = schema->sparse_cells,
                                 .id_cells = schema->id_cells,
                                 .place = sf_schema_place(schema, batch_size),
                                 .block_count = parsed->load.job.chunk_count,
                                 .window_count = shuffles,
                                 .matrix_count = schema->matrix_count,
                                 .rows = parsed->rows,
                                 .batch_size = batch_size };
    job.place.bytes = sf_max(job.place.bytes, place_bytes);
    void *tables = NULL;
    rig_check(&rig, sf_pinned_alloc(&rig.device, sf_gather_tables_in(&job, NULL).bytes, &tables,
                                    &rig.err));
    job.tables = sf_gather_tables_in(&job, tables);
    for (uint32_t i = 0, start = 0; i < job.block_count; i++) {
        struct sf_block_size size;
        sf_size_block(&parsed->load.job.chunks[i], job.layout, &size);
        job.tables.blocks[i].rows = parsed->blocks[i].memory;
        job.tables.block_starts[i] = start;
        start += size.rows;
    }
    if (shuffles)
        job.tables.windows[0].order =
            sf_order_rows(&(struct sf_order){ .seed = 7 }, 0, 0, job.rows);
    for (uint32_t batch = 0; batch < sf_gather_batches(&job); batch++)
        job.tables.places[batch] = rig_allocate(&rig, job.place.bytes).memory;
    sf_schema_describe_matrices(schema, &job);

    struct allocation scratch = rig_allocate(&rig, sf_gather_scratch_bytes(&rig.device, &job));
    rig_check(&rig, sf_gather(&rig.device, rig.stream, &job, scratch.memory, &rig.err));
    rig_wait(&rig);
    rig_free(&rig, scratch);

    uint64_t largest = 0;
    for (uint32_t batch = 0; batch < sf_gather_batches(&job); batch++) {
        const uint64_t *starts = sf_value_starts(&job, batch);
        largest = sf_max(
            largest, sf_place_needed(job.place, starts[job.id_cells], starts[job.layout.cells]));
        if (table)
            add_batch(schema, &job, batch, table);
        rig_free(&rig, (struct allocation){ job.tables.places[batch], job.place.bytes });
    }
    sf_pinned_free(&rig.device, tables, job.tables.bytes);
    return largest;
}

static void check_feed(struct feed *feed)
{
    struct table expected = oracle_read(feed);
    struct parsed parsed = { 0 };
    open_feed(&parsed, feed);
    parse(&parsed);
    for (uint32_t i = 0; i < parsed.load.job.chunk_count; i++)
        check(parsed.load.job.chunks[i].block && !parsed.load.job.chunks[i].malformed,
              "chunk %u was rejected", i);
    assert_int_equal(parsed.rows, expected.rows);

    uint32_t batch_size =
        (uint32_t)sf_clamp(feed->batch_size, expected.rows / 8 + 1, expected.rows + 40);
    struct table found = { 0 };
    uint64_t place_bytes = gather(&parsed, batch_size, feed->shuffle, 0, NULL);
    gather(&parsed, batch_size, feed->shuffle, place_bytes, &found);
    if (feed->shuffle)
        check_permutation_of(&found, &expected);
    else
        check_same_rows(&found, &expected);
    close_feed(&parsed);
}

static struct feed *random_feed(unsigned number, struct random *random)
{
    *random = random_for_case(number);
    struct feed *feed = generate_feed(random, scratch_format("case%u", number));
    describe_case("SLOTFEED_TEST_SEED=%" PRIu64 ", case %u:\n%s", random_seed(), number,
                  feed_settings(feed));
    return feed;
}

static void check_random_feeds(unsigned first, unsigned count)
{
    struct random random;
    for (unsigned number = first; number < first + count; number++)
        check_feed(random_feed(number, &random));
}

static void random_feeds_match_the_oracle(void **state)
{
    random_run_in_groups(40, 1, check_random_feeds);
}

static void long_lists_are_copied_whole(void **state)
{
    static const unsigned lengths[] = { 254, 255, 256, 0, 511, 512, 1, 1024, 1025, 5000, 2 };
    for (enum format format = MULTISLOT; format <= DELIMITED; format++) {
        struct feed *feed = feed_create(format == MULTISLOT ? "groups" : "cells", format);
        feed_add_slot(feed, SLOT_ID);
        feed_add_slot(feed, SLOT_FLOATS);
        struct buffer text = { 0 };
        for (size_t cell = 0; cell < 2 * COUNT_OF(lengths); cell++) {
            unsigned length = lengths[cell % COUNT_OF(lengths)];
            if (format == MULTISLOT)
                buffer_printf(&text, "%u", length);
            for (unsigned i = 0; i < length; i++)
                buffer_printf(&text, "%s%zu", format == MULTISLOT ? " " : i ? "|" : "", i + cell);
            buffer_add_char(&text, cell % 2 ? '\n' : '\t');
        }
        feed_add_file(feed, &text);
        check_feed(feed);
    }
}

/* Overwrites a few bytes, but never a chunk's last newline. Returns the text as it then is. */
static const uint8_t *damage(struct parsed *parsed, struct random *random)
{
    static const char bytes[] = "\n\n\t ,|\r\"0129-.xn\xff";
    const struct load *load = &parsed->load;
    uint8_t *text = download(load->text.memory, load->text.bytes);
    for (const struct sf_chunk *chunk = load->job.chunks;
         chunk < load->job.chunks + load->job.chunk_count; chunk++)
        for (uint64_t left = random_below(random, 3); left > 0 && chunk->end - chunk->begin > 1;
             left--)
            text[random_between(random, chunk->begin, chunk->end - 2)] =
                (uint8_t)random_pick(random, bytes);
    rig_check(&rig, sf_stream_copy(&rig.device, rig.stream, load->text.memory, text,
                                   load->text.bytes, &rig.err));
    return text;
}

static void check_damaged_feeds(unsigned first, unsigned count)
{
    for (unsigned number = first; number < first + count; number++) {
        struct random random;
        struct parsed parsed = { 0 };
        open_feed(&parsed, random_feed(number, &random));
        const uint8_t *text = damage(&parsed, &random);
        parse(&parsed);
        for (uint32_t i = 0; i < parsed.load.job.chunk_count; i++) {
            const struct sf_chunk *chunk = &parsed.load.job.chunks[i];
            struct sf_fault fault;
            rig_check(&rig, sf_parse_diagnose(text, chunk, parsed.source->columns,
                                              parsed.load.job.layout, &fault, &rig.err));
            bool rejected = !chunk->block || chunk->malformed;
            check(rejected == (fault.kind != SF_FAULT_NONE),
                  "chunk %u: rejected is %d, but the fault is %d", i, rejected, fault.kind);
        }
        close_feed(&parsed);
    }
}

static void a_chunk_is_rejected_exactly_when_a_fault_can_be_named(void **state)
{
    random_run_in_groups(60, 1, check_damaged_feeds);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    rig_start(&rig, backend_device_id(), 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_feeds_match_the_oracle),
        cmocka_unit_test(long_lists_are_copied_whole),
        cmocka_unit_test(a_chunk_is_rejected_exactly_when_a_fault_can_be_named),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rig_stop(&rig);
    return failed;
}
