/*
 * Parsing alone, with all its checks: text on the device to blocks. As in the service, each turn
 * fills one burst and measures the next, and the host sizes the blocks in between. The bursts
 * together are several times the device's cache.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tests/support/load.h"

enum { MOST_BURSTS = 8, PASSES = 9 };

struct bench {
    struct parser_rig rig;
    struct load loads[MOST_BURSTS];
    size_t load_count;
    struct allocation blocks[2];
    struct allocation scratch;
};

static void ensure(struct parser_rig *rig, struct allocation *allocation, size_t bytes)
{
    if (bytes <= allocation->bytes && allocation->memory)
        return;
    rig_free(rig, *allocation);
    *allocation = rig_allocate(rig, bytes + bytes / 8);
}

static void fill(struct bench *bench, struct sf_parse_job *job, struct allocation *blocks)
{
    struct parser_rig *rig = &bench->rig;
    size_t starts[job->chunk_count + 1];
    size_t scratch_bytes = 0;
    const uint32_t count = job->chunk_count;
    starts[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct sf_block_size size;
        job->chunks[i].malformed |= !sf_size_block(&job->chunks[i], job->layout, &size);
        if (job->chunks[i].malformed)
            rig_check(rig, sf_fail(&rig->err, -EBADMSG, "the data is malformed"));
        starts[i + 1] = starts[i] + sf_round_up(size.bytes, 32);
        scratch_bytes += sf_parse_scratch_bytes(&rig->device, &job->chunks[i]);
    }
    ensure(rig, blocks, starts[count]);
    ensure(rig, &bench->scratch, scratch_bytes);
    for (uint32_t i = 0; i < count; i++)
        job->chunks[i].block = blocks->memory + starts[i];
    rig_check(rig, sf_parse_fill(&rig->device, rig->stream, job, bench->scratch.memory, &rig->err));
}

static double time_pass(struct bench *bench)
{
    struct parser_rig *rig = &bench->rig;
    double start = sf_now();
    for (size_t turn = 0; turn <= bench->load_count; turn++) {
        if (turn < bench->load_count)
            rig_check(rig, sf_parse_measure(&rig->device, rig->stream, &bench->loads[turn].job,
                                            &rig->err));
        if (turn > 0)
            fill(bench, &bench->loads[turn - 1].job, &bench->blocks[turn % 2]);
        rig_wait(rig);
    }
    return sf_now() - start;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc != 4 || strcmp(argv[2], "--device") != 0) {
        fputs("usage: parse_bench INI --device cpu|cuda\n", stderr);
        return 2;
    }
    static struct bench bench;
    struct parser_rig *rig = &bench.rig;
    struct sf_config config;
    struct sf_device_id device = { SF_DEVICE_CPU, { 0 } };
    struct sf_source *source = NULL;
    rig_check(rig, sf_config_load(argv[1], &config, &rig->err));
    if (strcmp(argv[3], "cuda") == 0)
        rig_check(rig, sf_device_find_gpu(0, &device, &rig->err));
    rig_start(rig, &device, config.threads);
    rig_check(rig, sf_source_open(config.pipelines, &rig_means, &source, &rig->err));

    uint64_t burst_chunks =
        sf_clamp(rig->device.burst_bytes / config.pipelines->chunk_size, 1, 8192);
    uint64_t bytes = 0;
    for (uint64_t first = 0; first < source->chunk_count && bench.load_count < MOST_BURSTS;
         first += burst_chunks) {
        uint32_t count = (uint32_t)sf_min(burst_chunks, source->chunk_count - first);
        bench.loads[bench.load_count] = load_chunks(rig, source, first, count);
        bytes += bench.loads[bench.load_count++].text_bytes;
    }

    double seconds[PASSES];
    time_pass(&bench);
    for (size_t pass = 0; pass < PASSES; pass++)
        seconds[pass] = time_pass(&bench);
    qsort(seconds, PASSES, sizeof seconds[0], compare_doubles);
    printf("{\"bytes\":%llu,\"seconds\":%.9f,\"bytes_per_second\":%.0f}\n",
           (unsigned long long)bytes, seconds[PASSES / 2], (double)bytes / seconds[PASSES / 2]);

    for (size_t i = 0; i < bench.load_count; i++)
        load_free(rig, &bench.loads[i]);
    rig_free(rig, bench.blocks[0]);
    rig_free(rig, bench.blocks[1]);
    rig_free(rig, bench.scratch);
    sf_source_release(source);
    sf_config_free(&config);
    rig_stop(rig);
    return 0;
}
