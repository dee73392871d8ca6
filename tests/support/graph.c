#include "tests/support/graph.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memfd.h"
#include "tests/support/backend.h"

const char *graph_cache;
bool graph_is_incoming;
static struct sf_graph *open_graph;
static struct sf_config config;

const struct sf_graph_config *graph_config(void)
{
    return config.graphs;
}

struct sf_index_means graph_means(void)
{
    static const atomic_bool never;
    return (struct sf_index_means){ graph_cache, 3, &never, .may_take_long = true };
}

void graph_close(void)
{
    sf_graph_release(open_graph);
    open_graph = NULL;
    sf_graph_close_unused();
    sf_config_free(&config);
    config = (struct sf_config){ 0 };
}

static int try_open(const char *keys, struct sf_error *err)
{
    const struct sf_index_means means = graph_means();
    graph_close();
    sf_log_set_level(SF_LOG_WARNING);
    const char *path =
        scratch_write("graph.ini", "[pipeline.p]\nkind = walks\n[graph.g]\n%s\n", keys);
    check(sf_config_load(path, &config, err) == 0, "%s", err->message);
    return (graph_is_incoming ? sf_graph_open_incoming : sf_graph_open)(
        config.graphs, backend_device_id(), &means, &open_graph, err);
}

const void *graph_fetch(const void *memory, size_t bytes)
{
    struct sf_error err;
    void *copy = memory ? scratch_allocate(bytes + 1) : NULL;
    check(!memory || sf_device_download(&open_graph->device, copy, memory, bytes, &err) == 0, "%s",
          err.message);
    return copy;
}

static const char **fetch_ids(uint32_t count)
{
    struct sf_error err;
    int fd;
    uint64_t *sealed;
    size_t bytes;
    check(sf_graph_seal_ids(open_graph, &fd, &err) == 0 &&
              sf_memfd_map(fd, false, (void **)&sealed, &bytes, &err) == 0,
          "%s", err.message);
    const char **ids = scratch_allocate(count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++)
        ids[i] = open_graph->has_string_ids
                     ? scratch_format("%.*s", (int)(sealed[i + 1] - sealed[i]),
                                      (const char *)(sealed + count + 1) + sealed[i])
                     : scratch_format("%" PRIu64, sealed[i]);
    munmap(sealed, bytes);
    close(fd);
    return ids;
}

struct sf_graph *graph_open_uncopied(const char *keys)
{
    struct sf_error err;
    check(try_open(keys, &err) == 0, "%s", err.message);
    return open_graph;
}

struct graph_copy graph_open(const char *keys, ...)
{
    va_list arguments;
    va_start(arguments, keys);
    keys = scratch_format_list(keys, arguments);
    va_end(arguments);
    struct sf_topology own = graph_open_uncopied(keys)->topology;
    size_t cells = (size_t)own.node_count * own.feature_slot_count;
    own.node_types = graph_fetch(own.node_types, own.node_type_count * sizeof *own.node_types);
    own.row_starts = graph_fetch(own.row_starts, 8 * ((size_t)own.row_count + 1));
    own.targets = graph_fetch(own.targets, 4 * own.edge_count);
    own.weights = graph_fetch(own.weights, 4 * own.edge_count);
    own.edge_ids = graph_fetch(own.edge_ids, 4 * own.edge_count);
    own.ids = graph_fetch(own.ids, 8 * (size_t)own.node_count);
    own.feature_starts = graph_fetch(own.feature_starts, 8 * (cells + 1));
    own.feature_values = graph_fetch(own.feature_values, cells ? 8 * own.feature_starts[cells] : 0);
    return (struct graph_copy){ open_graph, own, fetch_ids(own.node_count) };
}

const char *graph_refusal(const char *keys, ...)
{
    va_list arguments;
    va_start(arguments, keys);
    keys = scratch_format_list(keys, arguments);
    va_end(arguments);
    struct sf_error err;
    int rc = try_open(keys, &err);
    check(rc < 0, "accepted: %s", keys);
    assert_int_equal(rc, err.code);
    return scratch_format("%s", err.message);
}

static void add_row(struct buffer *text, struct graph_copy copy, uint32_t node, uint32_t type)
{
    const struct sf_topology *own = &copy.topology;
    struct sf_edge_type edges = copy.graph->edge_types[type];
    uint32_t row = sf_first_row_of(own->node_types[edges.source], node) + edges.rank;
    if (strcmp(copy.graph->edge_type_names[type], SF_PLAIN_EDGE_TYPE) != 0)
        buffer_printf(text, "%s:", copy.graph->edge_type_names[type]);
    buffer_printf(text, "%s>", copy.ids[node]);
    for (uint64_t i = own->row_starts[row]; i < own->row_starts[row + 1]; i++) {
        assert_int_equal(sf_type_of_node(own, own->targets[i]), edges.target);
        buffer_printf(text, "%s%s", i > own->row_starts[row] ? "," : "", copy.ids[own->targets[i]]);
        if (own->weights)
            buffer_printf(text, "*%.9g", own->weights[i]);
    }
    buffer_add_char(text, ' ');
}

const char *graph_text(struct graph_copy copy)
{
    struct buffer text = { 0 };
    buffer_add_text(&text, "");
    for (uint32_t node = 0; node < copy.topology.node_count; node++)
        for (uint32_t type = 0; type < copy.graph->edge_type_count; type++)
            if (copy.graph->edge_types[type].source == sf_type_of_node(&copy.topology, node))
                add_row(&text, copy, node, type);
    return text.bytes;
}
