/*
 * A letter that picks one of the pipelines below, then a data file. Parsing must reject the text
 * exactly when the fault finder has a record to blame, and accept it once those are blanked.
 */
#include <string.h>

#include "producer/slots/source.h"
#include "tests/fuzz/fuzzing.h"

static const char pipelines[] =
    "[pipeline.a]\nfiles = data\nslots = label:float n:int a:id h:hex t:text f:floats d:float[2]\n"
    "[pipeline.b]\nfiles = data\nslots = key:string label:int t:text _:skip a:id\nlists = t\n"
    "separator = comma\nlist_separator = space\nheader = no\nnegative_rate = 0.5\n"
    "[pipeline.c]\nfiles = data\nslots = label:float n:int h:hex\nseparator = tab\nquotes = no\n"
    "[pipeline.d]\nfiles = data\nformat = multislot\nslots = a:id _:skip w:floats d:float[2]\n"
    "[pipeline.e]\nfiles = data\nformat = multislot\nprefixes = ins_id content logkey\n"
    "slots = click:id t:text\nsample_rate = 0.5\n"
    "[pipeline.f]\nfiles = data\nformat = slot:value\nslots = click:float d:float[2] 1..3:id "
    "t:text\n"
    "[pipeline.g]\nfiles = data\nformat = value:slot\nslots = key:string show:int 1:hex 2:floats\n"
    "leading = key show\n"
    "[pipeline.h]\nfiles = data\nformat = libsvm\nslots = label:float qid:int features:id\n"
    "[pipeline.i]\nfiles = data\nformat = libffm\nslots = label:float 0..2:id 3:skip\n"
    "[pipeline.j]\nfiles = data\nformat = libsvm\nslots = label:id features:id\nskip_lines = 1\n"
    "[pipeline.k]\nfiles = data\nslots = key:string t:text a:id\nlists = t\nlist_separator = "
    "space\nquotes = backslash\n";

static struct sf_config config;
static struct sf_threads *threads;
static struct sf_device device;

static void set_up(void)
{
    struct sf_error err;
    write_file("records.ini", pipelines, strlen(pipelines));
    require(sf_config_load("records.ini", &config, &err) == 0);
    require(sf_threads_create(1, &threads, &err) == 0);
    require(sf_device_open(&device, &(struct sf_device_id){ 0 }, threads, &err) == 0);
}

/* Its block is exactly as large as measuring said, so that the sanitizer sees any write beyond. */
static bool parses(const struct sf_source *source, const uint8_t *text, struct sf_chunk *chunk)
{
    struct sf_error err;
    struct sf_block_size size;
    const struct sf_parse_job job = { .text = text,
                                      .columns = source->columns,
                                      .layout = source->schema.layout,
                                      .sieve = source->sieve,
                                      .chunks = chunk,
                                      .chunk_count = 1 };
    require(sf_parse_measure(&device, NULL, &job, &err) == 0);
    if (!sf_size_block(chunk, job.layout, &size))
        return false;
    chunk->block = malloc(size.bytes + (job.sieve.to ? sizeof(uint32_t) * size.rows : 0));
    require(chunk->block);
    require(sf_parse_fill(&device, NULL, &job, NULL, &err) == 0);
    require(chunk->malformed || chunk->kept <= size.rows);
    free(chunk->block);
    chunk->block = NULL;
    return !chunk->malformed;
}

struct blanking {
    uint8_t *text;
    uint32_t end;
    uint32_t faults;
};

static bool blank(void *context, const struct sf_fault *fault)
{
    struct blanking *blanking = context;
    require(fault->text_begin <= fault->text_end);
    require(fault->text_begin == fault->text_end || fault->line_begin <= fault->text_begin);
    require(fault->text_end <= fault->line_end && fault->line_end < blanking->end);
    sf_blank_record(blanking->text, fault);
    blanking->faults++;
    return true;
}

static void check_records(const struct sf_source *source, const uint8_t *file, size_t size)
{
    uint8_t *text = aligned_alloc(64, sf_round_up(size + 1 + SF_TEXT_PADDING, 64));
    require(text);
    memcpy(text, file, size);
    memset(text + size, '\n', 1 + SF_TEXT_PADDING);
    const struct sf_chunk whole = { .begin = (uint32_t)sf_min(source->files->file.data_begin, size),
                                    .end = (uint32_t)size + 1,
                                    .dialect = source->files->dialect };
    struct sf_chunk chunk = whole;
    bool is_accepted = parses(source, text, &chunk);

    struct sf_error err;
    struct blanking blanking = { .text = text, .end = chunk.end };
    require(sf_parse_find_faults(text, &chunk, source->columns, source->schema.layout, blank,
                                 &blanking, &err) == 0);
    require(is_accepted == (blanking.faults == 0));
    chunk = whole;
    require(parses(source, text, &chunk));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    if (!threads)
        set_up();
    if (size == 0)
        return 0;
    write_file("data", input + 1, size - 1);
    struct sf_source *source;
    struct sf_error err;
    size_t pipeline = (uint8_t)(input[0] - 'a') % config.pipeline_count;
    static const atomic_bool never;
    const struct sf_index_means means = { .threads = 1,
                                          .cancelled = &never,
                                          .may_take_long = true };
    if (sf_source_open(&config.pipelines[pipeline], &means, &source, &err) < 0)
        return 0;
    check_records(source, input + 1, size - 1);
    sf_source_release(source);
    return 0;
}
