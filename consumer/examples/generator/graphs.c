#include "consumer/examples/generator/graphs.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>

#include "base/sizes.h"
#include "consumer/examples/generator/shapes.h"

enum { PAIRS_PER_NODE = 16, PART_PAIRS = 4000000, FLUSH_BYTES = 1 << 18 };

const struct graph_shape graph_shapes[] = {
    { "graph", "a power law of 32 edges a node", false, false, POWER_LAW },
    { "graph-weighted", "the same, with weights from 0.01 to 0.99", true, false, POWER_LAW },
    { "graph-typed", "the same, of users and items joined by u2i and i2u", false, true, POWER_LAW },
    { "star", "one hub, joined to every other node", false, false, STAR },
    { "chain", "each node joined to the next", false, false, CHAIN },
    { "dense", "each node joined to every other", false, false, COMPLETE },
};
const size_t graph_shape_count = SF_COUNT_OF(graph_shapes);

/* With two types, a pair of parts holds the same edges, one way each. */
static size_t ways(const struct graph *graph)
{
    return graph->shape->has_two_types ? 2 : 1;
}

static uint64_t pair_count(const struct graph *graph)
{
    if (graph->shape->form == POWER_LAW)
        return graph->nodes * PAIRS_PER_NODE;
    return graph->shape->form == COMPLETE ? graph->nodes * (graph->nodes - 1) / 2
                                          : graph->nodes - 1;
}

size_t graph_part_count(const struct graph *graph)
{
    return ways(graph) * sf_divide_up(pair_count(graph), PART_PAIRS);
}

static const char *ending(const struct graph *graph)
{
    return graph->is_npy ? "npy" : "txt";
}

void graph_part_name(const struct graph *graph, size_t part, char *name, size_t room)
{
    const char *type = ways(graph) == 1 ? "" : part % 2 ? ".i2u" : ".u2i";
    snprintf(name, room, "%s%s.%zu.%s", graph->shape->name, type, part / ways(graph),
             ending(graph));
}

void graph_write_settings(const struct graph *graph, FILE *file)
{
    const char *name = graph->shape->name;
    fprintf(file, "[graph.%s]\n", name);
    if (graph->shape->has_two_types)
        fprintf(file, "edges = u2i:%s.u2i.*.%s i2u:%s.i2u.*.%s\n", name, ending(graph), name,
                ending(graph));
    else
        fprintf(file, "edges = %s.*.%s\n", name, ending(graph));
    fprintf(file, "\n[pipeline.%s]\nkind = walks\n", name);
}

struct population {
    uint64_t count;
    uint32_t bits;
    double span; /* of the square roots of ranks */
};

static struct population population_of(uint64_t count)
{
    return (struct population){ count, 64 - (uint32_t)__builtin_clzll(count),
                                sqrt((double)count + 0.5) - M_SQRT1_2 };
}

static uint64_t draw_rank(const struct population *nodes, uint64_t *random)
{
    /* The inverse of the integral of rank^-0.5, where rank r stands for r - 0.5 to r + 0.5. */
    double root = M_SQRT1_2 + (double)(draw(random) >> 11) * 0x1p-53 * nodes->span;
    return sf_min((uint64_t)(root * root - 0.5), nodes->count - 1);
}

struct ranks {
    uint64_t from, to;
};

static struct ranks ranks_of_pair(enum graph_form form, const struct population *nodes,
                                  uint64_t pair, uint64_t *random)
{
    if (form == STAR || form == CHAIN)
        return (struct ranks){ form == STAR ? 0 : pair, pair + 1 };
    uint64_t from = form == COMPLETE ? pair % nodes->count : draw_rank(nodes, random);
    if (form == COMPLETE) /* around a circle, by ever longer steps */
        return (struct ranks){ from, (from + 1 + pair / nodes->count) % nodes->count };
    return (struct ranks){ from, draw_rank(nodes, random) };
}

static uint32_t id_of_rank(const struct population *nodes, uint64_t rank)
{
    uint64_t id = rank;
    /* Each step is one-to-one on so many bits, so walking on to a number in range is too. */
    do {
        for (int round = 0; round < 2; round++) {
            id = (id * 0x9e3779b1 + 0x7f4a7c15) & ((1ULL << nodes->bits) - 1);
            id ^= id >> (nodes->bits + 1) / 2;
        }
    } while (id >= nodes->count);
    return (uint32_t)id;
}

static char *put_edge(const struct graph *graph, char *out, uint32_t from, uint32_t to,
                      uint32_t hundredths)
{
    if (graph->is_npy)
        return mempcpy(out, (uint32_t[]){ htole32(from), htole32(to) }, 2 * sizeof from);
    out = put_decimal(put_decimal(out, from, '\t'), to, hundredths ? '\t' : '\n');
    const char weight[] = { '0', '.', (char)('0' + hundredths / 10), (char)('0' + hundredths % 10),
                            '\n' };
    return hundredths ? mempcpy(out, weight, sizeof weight) : out;
}

static void write_npy_header(FILE *file, uint64_t edges)
{
    char text[128];
    snprintf(text, sizeof text,
             "{'descr': '<i4', 'fortran_order': False, 'shape': (%" PRIu64 ", 2), }", edges);
    fwrite("\x93NUMPY\1\0\x76\0", 1, 10, file);
    fprintf(file, "%-117s\n", text);
}

bool graph_write_part(const struct graph *graph, size_t part, FILE *file)
{
    bool has_types = graph->shape->has_two_types;
    uint64_t number = part / ways(graph);
    uint64_t pairs = sf_min(PART_PAIRS, pair_count(graph) - number * PART_PAIRS);
    uint64_t random = scramble(scramble(graph->seed + 1) + number);
    const struct population nodes = population_of(graph->nodes / ways(graph));
    if (graph->is_npy)
        write_npy_header(file, 2 * pairs / ways(graph));

    char buffer[FLUSH_BYTES + 256];
    char *out = buffer;
    for (uint64_t pair = number * PART_PAIRS; pairs > 0 && !ferror(file); pair++, pairs--) {
        struct ranks ranks = ranks_of_pair(graph->shape->form, &nodes, pair, &random);
        uint32_t from = id_of_rank(&nodes, ranks.from);
        uint32_t to = id_of_rank(&nodes, ranks.to) + (has_types ? (uint32_t)nodes.count : 0);
        uint32_t weight = graph->shape->has_weights ? 1 + (uint32_t)(scramble(random + 1) % 99) : 0;
        if (!has_types || part % 2 == 0)
            out = put_edge(graph, out, from, to, weight);
        if (!has_types || part % 2 == 1)
            out = put_edge(graph, out, to, from, weight);
        if (out - buffer >= FLUSH_BYTES || pairs == 1) {
            fwrite(buffer, 1, (size_t)(out - buffer), file);
            out = buffer;
        }
    }
    return !ferror(file);
}
