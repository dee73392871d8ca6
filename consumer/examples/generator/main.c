/* slotfeed-generate: synthetic training data, and the INI file that reads it. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "consumer/examples/generator/graphs.h"
#include "consumer/examples/generator/shapes.h"

/* Writers of one file take turns on its lock, so each thread gets files of its own. */
enum { PART_BYTES = 128000000, FLUSH_BYTES = 1 << 19 };

struct request {
    const char *name;
    const struct shape *shape; /* NULL for a graph */
    struct graph graph;
    const char *folder;
    const char *socket;
    uint64_t bytes, seed, threads, parts;
};

static _Noreturn void usage(void)
{
    fputs("usage: slotfeed-generate SHAPE FOLDER [--megabytes N] [--files N] [--seed N]"
          " [--threads N] [--socket PATH]\n"
          "       slotfeed-generate GRAPH FOLDER [--nodes N] [--npy] ...\n"
          "Writes FOLDER/SHAPE.N.txt (100 MB in all, by default) and FOLDER/SHAPE.ini.\n"
          "The number of threads does not change the data. Shapes:\n",
          stderr);
    for (size_t i = 0; i < shape_count; i++)
        fprintf(stderr, "  %-10s %s\n", shapes[i].name, shapes[i].summary);
    fputs("Graphs (200,000 nodes by default; --npy has no weights):\n", stderr);
    for (size_t i = 0; i < graph_shape_count; i++)
        fprintf(stderr, "  %-14s %s\n", graph_shapes[i].name, graph_shapes[i].summary);
    exit(2);
}

static _Noreturn void fail(const char *action, const char *path)
{
    fprintf(stderr, "slotfeed-generate: cannot %s %s: %m\n", action, path);
    _exit(1);
}

static uint64_t parse_number(const char *text, uint64_t low, uint64_t high)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < low || value > high)
        usage();
    return value;
}

static struct request parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        { "megabytes", required_argument, NULL, 'm' }, { "files", required_argument, NULL, 'f' },
        { "nodes", required_argument, NULL, 'n' },     { "npy", no_argument, NULL, 'y' },
        { "seed", required_argument, NULL, 's' },      { "threads", required_argument, NULL, 't' },
        { "socket", required_argument, NULL, 'k' },    { 0 }
    };
    struct request request = { .bytes = 100000000,
                               .graph.nodes = 200000,
                               .threads = sysconf(_SC_NPROCESSORS_ONLN) };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'm')
            request.bytes = parse_number(optarg, 1, UINT32_MAX) * 1000000;
        else if (option == 'f')
            request.parts = parse_number(optarg, 1, UINT32_MAX);
        else if (option == 'n')
            request.graph.nodes = parse_number(optarg, 2, INT32_MAX);
        else if (option == 'y')
            request.graph.is_npy = true;
        else if (option == 's')
            request.seed = parse_number(optarg, 0, UINT64_MAX);
        else if (option == 't')
            request.threads = parse_number(optarg, 1, 1024);
        else if (option == 'k')
            request.socket = optarg;
        else
            usage();
    }
    if (argc - optind != 2 || !argv[optind + 1][0])
        usage();
    for (size_t i = 0; i < shape_count; i++)
        if (strcmp(argv[optind], shapes[i].name) == 0)
            request.shape = &shapes[i];
    for (size_t i = 0; i < graph_shape_count; i++)
        if (strcmp(argv[optind], graph_shapes[i].name) == 0)
            request.graph.shape = &graph_shapes[i];
    const struct graph_shape *graph = request.graph.shape;
    if (request.graph.is_npy ? !graph || graph->has_weights : !graph && !request.shape)
        usage();
    if (graph && request.parts)
        usage();
    request.name = argv[optind];
    request.graph.seed = request.seed;
    request.folder = argv[optind + 1];
    if (!request.parts)
        request.parts =
            graph ? graph_part_count(&request.graph) : sf_divide_up(request.bytes, PART_BYTES);
    return request;
}

struct file_name {
    char text[NAME_MAX];
};

static struct file_name part_name(const struct request *request, size_t part)
{
    struct file_name name;
    if (request->shape)
        snprintf(name.text, sizeof name.text, "%s.%zu.txt", request->name, part);
    else
        graph_part_name(&request->graph, part, name.text, sizeof name.text);
    return name;
}

static bool write_records(const struct request *request, size_t part, FILE *file)
{
    char *buffer = malloc(FLUSH_BYTES + MAX_RECORD_BYTES);
    bool is_written = buffer;
    uint64_t random = scramble(scramble(request->seed + 1) + part);
    for (uint64_t left = sf_divide_up(request->bytes, request->parts); is_written && left > 0;) {
        size_t filled = 0;
        while (filled < sf_min(left, FLUSH_BYTES))
            filled = request->shape->write_record(buffer + filled, &random) - buffer;
        is_written = fwrite(buffer, 1, filled, file) == filled;
        left = sf_excess(left, filled);
    }
    free(buffer);
    return is_written;
}

static void write_part(void *context, size_t part)
{
    const struct request *request = context;
    struct file_name name = part_name(request, part);
    FILE *file = fopen(name.text, "w");
    if (!file)
        fail("create", name.text);
    bool is_written = request->shape ? write_records(request, part, file)
                                     : graph_write_part(&request->graph, part, file);
    if (!is_written || fclose(file) != 0)
        fail("write", name.text);
}

/* An earlier, larger run would otherwise leave files that the INI file's pattern matches. */
static void remove_surplus_parts(const struct request *request)
{
    size_t part = request->parts;
    while (unlink(part_name(request, part).text) == 0)
        part++;
}

static void write_settings(const struct request *request, const char *path)
{
    const struct shape *shape = request->shape;
    FILE *file = fopen(path, "w");
    if (!file)
        fail("create", path);
    if (request->socket)
        fprintf(file, "[service]\nsocket = %s\n\n", request->socket);
    if (shape)
        fprintf(file, "[pipeline.%s]\nfiles = %s.*.txt\n%s", shape->name, shape->name,
                shape->settings);
    else
        graph_write_settings(&request->graph, file);
    if (fclose(file) != 0)
        fail("write", path);
}

/* Makes it first, with any missing parents. */
static void enter_folder(const char *folder)
{
    char *names = strdup(folder);
    if (!names || (folder[0] == '/' && chdir("/") != 0))
        fail("use the folder", folder);
    for (char *rest, *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
        if ((mkdir(name, 0777) != 0 && errno != EEXIST) || chdir(name) != 0)
            fail("use the folder", folder);
    free(names);
}

int main(int argc, char **argv)
{
    struct request request = parse_arguments(argc, argv);
    enter_folder(request.folder);

    /* The INI file is written last, so that its presence means the data is whole. */
    struct file_name settings;
    snprintf(settings.text, sizeof settings.text, "%s.ini", request.name);
    unlink(settings.text);
    remove_surplus_parts(&request);

    struct sf_threads *threads;
    struct sf_error err;
    if (sf_threads_create(request.threads, &threads, &err) < 0) {
        fprintf(stderr, "slotfeed-generate: %s\n", err.message);
        return 1;
    }
    sf_threads_run(threads, request.parts, write_part, &request);
    sf_threads_destroy(threads);
    write_settings(&request, settings.text);
    return 0;
}
