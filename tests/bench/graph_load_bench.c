/*
 * graph_load_bench INI cpu|cuda: the time from the files, or from the cache, to a graph that
 * kernels can walk, with its links. As in a service, the GPU is open already.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "producer/walks/walker.h"

static int measure(const char *path, bool uses_gpu, struct sf_error *err)
{
    static const atomic_bool never;
    struct sf_config config;
    struct sf_device_id id = { 0 };
    struct sf_device device;
    struct sf_walker *walker = NULL;
    int rc = sf_config_load(path, &config, err);
    if (rc < 0)
        return rc;
    sf_device_load_kernels_early();
    if (uses_gpu)
        rc = sf_device_find_gpu(0, &id, err);
    if (rc == 0)
        rc = sf_device_open(&device, &id, NULL, err);
    const struct sf_index_means means = { config.cache, config.threads, &never,
                                          .may_take_long = true };
    double start = sf_now();
    if (rc == 0)
        rc = sf_walker_open(config.pipelines, &id, &means, &walker, err);
    if (rc == 0)
        printf("{\"seconds\":%.6f,\"nodes\":%" PRIu32 ",\"edges\":%" PRIu64 ",\"cached\":%d}\n",
               sf_now() - start, walker->rules.graph.node_count, walker->rules.graph.edge_count,
               walker->graph->is_from_cache);
    sf_walker_close(walker);
    sf_graph_close_unused();
    sf_config_free(&config);
    return rc;
}

int main(int argc, char **argv)
{
    struct sf_error err;
    int rc = argc == 3 ? measure(argv[1], strcmp(argv[2], "cuda") == 0, &err)
                       : sf_fail(&err, -EINVAL, "usage: graph_load_bench INI cpu|cuda");
    if (rc < 0)
        fprintf(stderr, "%s\n", err.message);
    return rc < 0;
}
