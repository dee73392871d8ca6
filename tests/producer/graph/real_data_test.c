/* Public graphs in $SLOTFEED_TEST_DATA, against the counts and sums that its README gives. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/backend.h"
#include "tests/support/graph.h"

struct figures {
    uint64_t edges, distinct, largest_degree, sources, self_loops, source_sum, target_sum;
    uint64_t weight_hundredths;
};

static struct figures figures_of(struct graph_copy copy, uint32_t index)
{
    const struct sf_topology *own = &copy.topology;
    struct sf_node_type type = own->node_types[copy.graph->edge_types[index].source];
    struct figures found = { 0 };
    for (uint32_t node = type.first_node; node < type.first_node + type.node_count; node++) {
        const uint64_t *row =
            own->row_starts + sf_first_row_of(type, node) + copy.graph->edge_types[index].rank;
        found.largest_degree = sf_max(found.largest_degree, row[1] - row[0]);
        found.sources += row[1] > row[0];
        for (uint64_t i = row[0]; i < row[1]; i++, found.edges++) {
            found.distinct += i == row[0] || own->targets[i - 1] != own->targets[i];
            found.self_loops += own->targets[i] == node;
            found.source_sum += own->ids[node];
            found.target_sum += own->ids[own->targets[i]];
            found.weight_hundredths += own->weights ? (uint64_t)lroundf(100 * own->weights[i]) : 0;
        }
    }
    return found;
}

#define check_figures(copy, index, ...)                                                            \
    do {                                                                                           \
        const struct figures found = figures_of(copy, index);                                      \
        const struct figures expected = { __VA_ARGS__ };                                           \
        assert_memory_equal(&found, &expected, sizeof found);                                      \
    } while (0)

static void plain_graphs(void **state)
{
    struct graph_copy copy = graph_open("edges = data/cora/cora.cites");
    check_figures(copy, 0, 5429, 5429, 166, 2708 - 1143, 0, 624386332, 3042823459, 0);
    assert_int_equal(copy.topology.node_count, 2708);
    assert_string_equal(copy.ids[2707], "1155073");
    copy = graph_open("edges = data/cora/cora.cites\nnodes = data/cora/cora.content.gz");
    assert_int_equal(copy.topology.node_count, 2708);

    copy = graph_open("edges = data/wiki/Wiki_edgelist.txt\nnodes = data/wiki/wiki_labels.txt");
    check_figures(copy, 0, 17981, 16523, 55, 2405 - 19, 1996, 21181644, 19813987, 0);
    assert_int_equal(copy.topology.node_count, 2405);

    copy = graph_open("edges = data/snap-gnutella");
    check_figures(copy, 0, 39994, 39994, 100, 10876 - 5941, 0, 206295949, 156223282, 0);
    assert_int_equal(copy.topology.node_count, 10876);

    copy = graph_open("edges = data/karate\nformat = adjacency\nsymmetric = yes");
    check_figures(copy, 0, 156, 156, 17, 34, 0, 2691, 2691, 0);
    check_contains(graph_refusal("edges = data/karate"), "format = adjacency");
}

static void acm_types_count_from_zero(void **state)
{
    struct graph_copy copy =
        graph_open("edges = p2a:data/hetero-acm/pa.txt p2s:data/hetero-acm/ps.txt");
    check_figures(copy, 0, 13407, 13407, 21, 4019, 0, 26714888, 44828558, 0);
    check_figures(copy, 1, 4019, 4019, 1, 4019, 0, 8074171, 119939, 0);
    assert_int_equal(copy.topology.node_types[1].node_count, 7167);
    assert_int_equal(copy.topology.node_types[2].node_count, 60);
    assert_true(copy.graph->has_colliding_ids);
}

#define SHOP "data/hetero-graph4rec/"

static void graph4rec_has_weights_and_slots(void **state)
{
    struct graph_copy copy = graph_open("edges = u2buy2i:" SHOP "u2buy2i.txt u2click2i:" SHOP
                                        "u2click2i.txt\nnodes = " SHOP "node_types.txt");
    check_figures(copy, 0, 790, 779, 12, 144, 0, 1159012, 1984102, 0);
    check_figures(copy, 1, 888, 870, 16, 144, 0, 1306705, 2251609, 0);
    assert_int_equal(copy.topology.node_types[1].node_count, 155);

    copy = graph_open("edges = u2buy2i:" SHOP "u2buy2i_with_weight.txt u2click2i:" SHOP
                      "u2click2i_with_weight.txt\nnodes = " SHOP "node_types_with_features.txt\n"
                      "node_slots = 1 2\nnode_ids = original");
    check_figures(copy, 0, 790, 778, 11, 143, 0, 1162990, 2006714, 38552);
    check_figures(copy, 1, 888, 873, 12, 144, 0, 1321500, 2238284, 43599);
    assert_int_equal(copy.topology.node_count, 299);
    assert_int_equal(copy.topology.feature_starts[598], 598);
    uint64_t sums[2] = { 0, 0 };
    for (size_t i = 0; i < 598; i++) {
        sums[0] += i < 299 ? copy.topology.ids[i] : 0;
        sums[1] += copy.topology.feature_values[i];
    }
    assert_int_equal(sums[0], 604903);
    assert_int_equal(sums[1], 335491);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const char *setting = getenv("SLOTFEED_TEST_DATA");
    char *folder = setting ? realpath(setting, NULL) : NULL;
    if (!folder || symlink(folder, scratch_path("data")) < 0)
        skip_program("SLOTFEED_TEST_DATA does not name a folder of sample data");
    free(folder);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_graphs),
        cmocka_unit_test(acm_types_count_from_zero),
        cmocka_unit_test(graph4rec_has_weights_and_slots),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
