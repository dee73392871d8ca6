#include "cli/survey/graph_survey.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/printable.h"
#include "cli/survey/feature_survey.h"
#include "producer/graph/graph.h"

enum { WINDOW_BYTES = 4 << 20 };

/* An array of the device's, read from front to back. */
struct window {
    struct sf_graph *graph;
    const void *array;
    uint64_t bytes;
    uint64_t begin;
    uint64_t end;
    struct sf_error *err; /* its code is set on failure */
    uint8_t *copy;
};

static const void *look_at(struct window *window, uint64_t offset)
{
    if (offset >= window->end || offset < window->begin) {
        window->begin = offset;
        window->end = sf_min(offset + WINDOW_BYTES, window->bytes);
        sf_device_download(&window->graph->device, window->copy,
                           (const uint8_t *)window->array + offset, window->end - offset,
                           window->err);
    }
    return window->copy + (offset - window->begin);
}

#define item_at(window, type, index) (*(const type *)look_at(window, (index) * sizeof(type)))

struct survey {
    struct sf_graph *graph;
    struct window row_starts, targets, weights, ids, slot_starts;
    bool *is_linked;   /* by node */
    uint64_t *degrees; /* of one edge type */
};

struct edge_figures {
    uint64_t repeats, self_loops, sinks;
    float lightest, heaviest;
};

static void add_row(struct survey *survey, uint32_t node, uint64_t begin, uint64_t end,
                    struct edge_figures *figures)
{
    figures->sinks += begin == end;
    survey->is_linked[node] |= begin < end;
    for (uint64_t i = begin, before = UINT64_MAX; i < end && !survey->targets.err->code; i++) {
        uint32_t target = item_at(&survey->targets, uint32_t, i);
        float weight = survey->weights.array ? item_at(&survey->weights, float, i) : 1;
        survey->is_linked[target] = true;
        figures->repeats += target == before;
        figures->self_loops += target == node;
        figures->lightest = weight < figures->lightest ? weight : figures->lightest;
        figures->heaviest = weight > figures->heaviest ? weight : figures->heaviest;
        before = target;
    }
}

static int compare_degrees(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void print_edges(struct survey *survey, uint32_t index)
{
    const struct sf_graph *graph = survey->graph;
    const struct sf_node_type type = graph->node_types[graph->edge_types[index].source];
    struct edge_figures figures = { .lightest = INFINITY };
    uint64_t *degrees = survey->degrees;
    for (uint32_t i = 0; i < type.node_count; i++) {
        uint64_t row = sf_first_row_of(type, type.first_node + i) + graph->edge_types[index].rank;
        uint64_t begin = item_at(&survey->row_starts, uint64_t, row);
        degrees[i] = item_at(&survey->row_starts, uint64_t, row + 1) - begin;
        add_row(survey, type.first_node + i, begin, begin + degrees[i], &figures);
    }
    uint64_t count = graph->edge_counts[index];
    printf("  edge type %s: %" PRIu64 " edges, %" PRIu64 " repeated, %" PRIu64 " self-loops\n",
           sf_shown(graph->edge_type_names[index]).text, count, figures.repeats,
           figures.self_loops);
    if (count == 0)
        return;
    qsort(degrees, type.node_count, sizeof *degrees, compare_degrees);
    printf("    out-degree %" PRIu64 " to %" PRIu64 ", median %" PRIu64 ", mean %.1f; %" PRIu64
           " nodes have none\n",
           degrees[0], degrees[type.node_count - 1], degrees[type.node_count / 2],
           (double)count / type.node_count, figures.sinks);
    if (survey->weights.array)
        printf("    weights %.7g to %.7g\n", figures.lightest, figures.heaviest);
}

static void print_slots(struct survey *survey, struct sf_node_type type)
{
    uint64_t slots = survey->graph->topology.feature_slot_count;
    struct {
        uint64_t filled, values, longest;
    } figures[SF_MAX_NODE_SLOTS] = { 0 };
    for (uint64_t i = 0, first = type.first_node * slots; i < type.node_count * slots; i++) {
        uint64_t begin = item_at(&survey->slot_starts, uint64_t, first + i);
        uint64_t length = item_at(&survey->slot_starts, uint64_t, first + i + 1) - begin;
        figures[i % slots].filled += length > 0;
        figures[i % slots].values += length;
        figures[i % slots].longest = sf_max(figures[i % slots].longest, length);
    }
    for (uint64_t i = 0; i < slots; i++)
        printf("    slot %s: %" PRIu64 " values in %" PRIu64 " nodes, at most %" PRIu64 " in one\n",
               sf_shown(survey->graph->feature_slot_names[i]).text, figures[i].values,
               figures[i].filled, figures[i].longest);
}

static void print_nodes(struct survey *survey, uint32_t index)
{
    const struct sf_node_type type = survey->graph->node_types[index];
    const char *name = survey->graph->node_type_names[index];
    uint32_t isolated = 0;
    for (uint32_t i = 0; i < type.node_count; i++)
        isolated += !survey->is_linked[type.first_node + i];
    printf("  node type %s: %" PRIu32 " nodes, %" PRIu32 " isolated",
           sf_excerpt(name, strlen(name)).text, type.node_count, isolated);
    if (survey->ids.array && type.node_count) {
        printf(", ids %" PRIu64, item_at(&survey->ids, uint64_t, (uint64_t)type.first_node));
        printf(" to %" PRIu64,
               item_at(&survey->ids, uint64_t, type.first_node + type.node_count - 1UL));
    }
    putchar('\n');
    print_slots(survey, type);
}

static int print_graph(const struct sf_graph_config *config, struct sf_graph *graph,
                       const struct sf_index_means *means, struct sf_error *err)
{
    const struct sf_topology *own = &graph->topology;
    uint64_t nodes = own->node_count;
    struct survey survey = {
        graph,
        { .array = own->row_starts, .bytes = 8 * (own->row_count + 1UL) },
        { .array = own->targets, .bytes = 4 * own->edge_count },
        { .array = own->weights, .bytes = 4 * own->edge_count },
        { .array = own->ids, .bytes = 8 * nodes },
        { .array = own->feature_starts, .bytes = 8 * (nodes * own->feature_slot_count + 1) },
        calloc(nodes, sizeof(bool)),
        calloc(nodes, sizeof(uint64_t)),
    };
    struct window *windows[] = { &survey.row_starts, &survey.targets, &survey.weights, &survey.ids,
                                 &survey.slot_starts };
    uint8_t *copies = calloc(SF_COUNT_OF(windows), WINDOW_BYTES);
    err->code = copies && survey.is_linked && survey.degrees ? 0 : sf_fail_memory(err);
    for (size_t i = 0; !err->code && i < SF_COUNT_OF(windows); i++) {
        windows[i]->graph = graph;
        windows[i]->err = err;
        windows[i]->copy = copies + i * WINDOW_BYTES;
    }
    printf("graph %s: %" PRIu64 " nodes, %" PRIu64 " edges%s\n", sf_shown(config->name).text, nodes,
           own->edge_count,
           graph->has_string_ids      ? "; ids are strings"
           : graph->has_colliding_ids ? "; types share ids"
                                      : "");
    for (uint32_t i = 0; !err->code && i < graph->edge_type_count; i++)
        print_edges(&survey, i);
    for (uint32_t i = 0; !err->code && i < own->node_type_count; i++) {
        print_nodes(&survey, i);
        if (!err->code)
            err->code = sf_feature_survey(graph, config, i, means, err);
    }
    free(copies);
    free(survey.is_linked);
    free(survey.degrees);
    return err->code;
}

int sf_graph_survey(const struct sf_config *config, const struct sf_graph_config *graph,
                    const struct slotfeed_options *options, struct sf_error *err)
{
    static const atomic_bool never;
    const struct sf_index_means means = { config->cache, config->threads, &never,
                                          .may_take_long = true };
    struct sf_device_id device = { 0 };
    bool follows_file = options->device == SLOTFEED_DEVICE_AUTO;
    bool needs_gpu =
        follows_file ? config->device == SF_CHOOSE_CUDA : options->device == SLOTFEED_DEVICE_CUDA;
    if ((needs_gpu || (follows_file && config->device == SF_CHOOSE_AUTO)) &&
        sf_device_find_gpu(options->device_index, &device, err) < 0 && needs_gpu)
        return err->code;
    struct sf_graph *open = NULL;
    sf_log_set_level(SF_LOG_WARNING);
    int rc = sf_graph_open(graph, &device, &means, &open, err);
    if (rc == 0)
        rc = print_graph(graph, open, &means, err);
    sf_graph_release(open);
    sf_graph_close_unused();
    return rc;
}
