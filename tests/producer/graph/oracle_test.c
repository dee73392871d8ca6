/* Random graphs, against one that is built from the same edges with qsort. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/graph.h"
#include "tests/support/random.h"

static const struct {
    const char *name;
    int source;
    int target;
    int reverse;
} types[] = { { "a2b", 0, 1, 3 },
              { "b2b", 1, 1, 1 },
              { "a2x2c", 0, 2, 4 },
              { "b2a", 1, 0, 0 },
              { "c2x2a", 2, 0, 2 } };
enum { WRITTEN_TYPES = 4 };

struct edge {
    int type;
    const char *ends[2];
    float weight;
    size_t order;
    uint32_t id;
};

struct plan {
    struct random random;
    bool has_strings;
    bool has_weights;
    bool is_adjacency;
    bool is_symmetric;
    bool merges;
    struct edge *edges;
    size_t count;
    uint32_t written[WRITTEN_TYPES];
};

static bool compares_as_text;

static int compare_ids(const char *a, const char *b)
{
    return !compares_as_text && strlen(a) != strlen(b) ? (int)strlen(a) - (int)strlen(b)
                                                       : strcmp(a, b);
}

/* The end whose row holds an edge, or the other. */
static const char *end_of(const struct edge *edge, bool is_other)
{
    return edge->ends[is_other != graph_is_incoming];
}

static int type_at(const struct edge *edge, bool is_other)
{
    return is_other != graph_is_incoming ? types[edge->type].target : types[edge->type].source;
}

static int compare_ends(const void *one, const void *other)
{
    const struct edge *a = one;
    const struct edge *b = other;
    int order = type_at(a, false) - type_at(b, false);
    order = order ? order : compare_ids(end_of(a, false), end_of(b, false));
    order = order ? order : a->type - b->type;
    return order ? order : compare_ids(end_of(a, true), end_of(b, true));
}

static int compare_edges(const void *a, const void *b)
{
    int order = compare_ends(a, b);
    return order                                                               ? order
           : ((const struct edge *)a)->order < ((const struct edge *)b)->order ? -1
                                                                               : 1;
}

static const char **make_ids(struct plan *plan, size_t count)
{
    const char **ids = scratch_allocate(count * sizeof *ids);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = random_bits(&plan->random) >> random_below(&plan->random, 64);
        ids[i] = scratch_format("%s%" PRIu64, plan->has_strings ? "some_name" + id % 9 : "",
                                i == 1 ? UINT64_MAX : id);
    }
    return ids;
}

static void write_file(struct plan *plan, const char *name, int type, size_t count,
                       const char **ids, size_t id_count)
{
    static const char *const gaps[] = { "\t", " ", ",", "  \t " };
    struct random *random = &plan->random;
    const char *gap = random_pick(random, gaps);
    const char *line_end = random_one_in(random, 3) ? "\r\n" : "\n";
    bool has_weights = plan->has_weights && (type == 0 || random_one_in(random, 2));
    struct buffer text = { 0 };
    buffer_printf(&text, "# made up%s", line_end);
    for (size_t i = 0; i < count; i++) {
        struct edge *edge = &plan->edges[plan->count];
        bool continues = plan->is_adjacency && i > 0 && !random_one_in(random, 20);
        *edge =
            (struct edge){ type,
                           { continues ? edge[-1].ends[0] : ids[random_size(random, id_count) - 1],
                             ids[random_size(random, id_count) - 1] },
                           has_weights ? (float)random_below(random, 1000) / 7 : 1,
                           plan->count++,
                           plan->written[type]++ };
        if (!continues)
            buffer_printf(&text, "%s%s%s", line_end, random_one_in(random, 5000) ? "% a b\n" : "",
                          edge->ends[0]);
        buffer_printf(&text, "%s%s", gap, edge->ends[1]);
        if (has_weights)
            buffer_printf(&text, "%s%.9g", gap, edge->weight);
    }
    scratch_write_bytes(name, text.bytes, text.size);
}

static void merge(struct plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0, end; i < plan->count; i = end) {
        double sum = 0;
        for (end = i; end < plan->count && !compare_ends(&plan->edges[i], &plan->edges[end]); end++)
            sum += plan->edges[end].weight;
        plan->edges[kept] = plan->edges[i];
        plan->edges[kept++].weight = (float)sum;
    }
    plan->count = kept;
}

static void add_reverses(struct plan *plan)
{
    for (size_t i = 0, count = plan->count; i < count; i++) {
        struct edge own = plan->edges[i];
        struct edge reverse = {
            types[own.type].reverse, { own.ends[1], own.ends[0] }, own.weight, own.order, own.id
        };
        if (!bsearch(&reverse, plan->edges, count, sizeof own, compare_ends))
            plan->edges[plan->count++] = reverse;
    }
    qsort(plan->edges, plan->count, sizeof *plan->edges, compare_edges);
}

static void compare(const struct plan *plan, struct graph_copy copy)
{
    const struct sf_topology *own = &copy.topology;
    bool *is_used = scratch_allocate(own->node_count);
    uint64_t counts[COUNT_OF(types)] = { 0 };
    assert_int_equal(own->edge_count, plan->count);
    assert_int_equal(own->row_starts[own->row_count], plan->count);
    assert_int_equal(own->weights != NULL, plan->has_weights);
    uint32_t node = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const struct edge *edge = &plan->edges[i];
        while (sf_type_of_node(own, node) != (uint32_t)type_at(edge, false) ||
               strcmp(copy.ids[node], end_of(edge, false)) != 0)
            assert_true(++node < own->node_count);
        uint32_t row = sf_first_row_of(own->node_types[type_at(edge, false)], node) +
                       copy.graph->edge_types[edge->type].rank;
        assert_in_range(i + 1, own->row_starts[row] + 1, own->row_starts[row + 1]);
        assert_string_equal(copy.ids[own->targets[i]], end_of(edge, true));
        assert_int_equal(sf_type_of_node(own, own->targets[i]), type_at(edge, true));
        assert_int_equal(copy.graph->edge_types[edge->type].source, types[edge->type].source);
        assert_true(!graph_is_incoming || own->edge_ids[i] == edge->id);
        assert_true(!own->weights || own->weights[i] == edge->weight);
        is_used[node] = is_used[own->targets[i]] = true;
        counts[edge->type]++;
    }
    assert_memory_equal(counts, copy.graph->edge_counts, copy.graph->edge_type_count * 8UL);
    for (uint32_t i = 0; i < own->node_count; i++)
        assert_true(is_used[i] &&
                    (i == 0 || sf_type_of_node(own, i - 1) < sf_type_of_node(own, i) ||
                     compare_ids(copy.ids[i - 1], copy.ids[i]) < 0));
}

static void check_graph(unsigned number, size_t most_edges, const char *more_keys)
{
    struct plan plan = { .random = random_for_case(number) };
    struct random *random = &plan.random;
    describe_case("graph %u", number);
    compares_as_text = plan.has_strings = number % 3 == 2;
    graph_is_incoming = number % 2;
    plan.is_adjacency = number % 5 == 4;
    plan.has_weights = !plan.is_adjacency && random_one_in(random, 2);
    plan.is_symmetric = random_one_in(random, 2);
    plan.merges = random_one_in(random, 3);
    size_t id_count = number < 3 ? most_edges : random_size(random, most_edges);
    const char **ids = make_ids(&plan, id_count);
    size_t files = WRITTEN_TYPES + random_below(random, 3);
    plan.edges = scratch_allocate(2 * files * most_edges * sizeof *plan.edges);
    struct buffer keys = { 0 };
    for (size_t i = 0; i < files; i++) {
        int type = (int)(i < WRITTEN_TYPES ? i : random_below(random, WRITTEN_TYPES));
        size_t count = i == 0 ? most_edges : random_size(random, most_edges) - 1;
        write_file(&plan, scratch_format("f%zu", i), type, count, ids, id_count);
        buffer_printf(&keys, " %s:f%zu", types[type].name, i);
    }
    qsort(plan.edges, plan.count, sizeof *plan.edges, compare_edges);
    if (plan.merges)
        merge(&plan);
    if (plan.is_symmetric)
        add_reverses(&plan);
    compare(&plan, graph_open("edges = %s\nformat = %s\nsymmetric = %d\nrepeated_edges = %s\n%s",
                              keys.bytes, plan.is_adjacency ? "adjacency" : "edges",
                              plan.is_symmetric, plan.merges ? "merge" : "keep", more_keys));
}

static void check_graphs(unsigned first, unsigned count)
{
    for (unsigned number = first; number < first + count; number++)
        check_graph(number, number < 3 ? 200000 : 3000, "");
}

static void random_graphs_match_the_oracle(void **state)
{
    random_run_in_groups(30, 1, check_graphs);
}

static void a_graph_beyond_its_budget_is_the_same(void **state)
{
    for (unsigned number = 3; number < 6; number++)
        check_graph(number, 3000, "device_memory = 1KiB");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_match_the_oracle),
        cmocka_unit_test(a_graph_beyond_its_budget_is_the_same),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
