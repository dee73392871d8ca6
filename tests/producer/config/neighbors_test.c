#include "producer/config/neighbors_config.h"
#include "tests/producer/config/loading.h"

/* Its next line is the fifth. */
#define SAMPLING "[graph.g]\nedges = u2i:a i2u:b\n[pipeline.p]\nkind = neighbors\n"
#define WALKS "[graph.g]\nedges = u2i:a i2u:b\n[pipeline.p]\nkind = walks\n"
#define LINKS SAMPLING "fanouts = 5\nseed_edges = u2i:all\n"

static void a_type_has_its_own_fanouts_or_else_the_first(void **state)
{
    const struct sf_neighbors_config *config =
        load_pipeline(SAMPLING "fanouts = 15, 10 i2u:-1 0\n")->neighbors;
    assert_int_equal(config->hops, 2);
    assert_memory_equal(config->fanouts, ((uint32_t[]){ 15, SF_ALL_NEIGHBORS, 10, 0 }), 16);
    config = load_pipeline(SAMPLING "fanouts = u2i: [4, 3]\n")->neighbors;
    assert_memory_equal(config->fanouts, ((uint32_t[]){ 4, 0, 3, 0 }), 16);
}

static void the_graph_keeps_the_first_part_or_those_before(void **state)
{
    assert_int_equal(load_pipeline(LINKS "split = 0:0.8\n")->neighbors->graph_split_to, 800000000);
    assert_int_equal(load_pipeline(LINKS "split = 0.9:1\n")->neighbors->graph_split_to, 900000000);
    assert_int_equal(
        load_pipeline(SAMPLING "fanouts = 5\nsplit = 0.1:1\n")->neighbors->graph_split_to,
        SF_SPLIT_WHOLE);
    check_refused(LINKS "split = 0.1:1\n", 3, "set graph_split");
    assert_int_equal(
        load_pipeline(LINKS "split = 0.1:1\ngraph_split = 0.1:1\n")->neighbors->graph_split_from,
        100000000);
}

static void mistakes_name_their_line(void **state)
{
    check_refused(SAMPLING, 3, "lacks the key \"fanouts\"");
    check_refused(SAMPLING "fanouts = 5 -2\n", 5, "or -1 for all");
    check_refused(SAMPLING "fanouts = 5000\nweighted = yes\n", 5, "4096");
    check_refused(SAMPLING "fanouts = []\n", 5, "a number for each hop");
    check_refused(SAMPLING "fanouts = 5 5 u2i:3\n", 5, "only 1 for u2i");
    check_refused(SAMPLING "fanouts = u2i:3 u2i:4\n", 5, "named twice");
    check_refused(SAMPLING "fanouts = u2x:3\n", 5, "it has u2i, i2u");
    check_refused(SAMPLING "fanouts = 5\nseeds = train.txt\n", 6, "has no type");
    check_refused(SAMPLING "fanouts = 5\nseeds = u:a i:b\n", 6, "two types");
    check_refused(SAMPLING "fanouts = 5\nseeds = u:all b\n", 6, "./all");
    check_refused(SAMPLING "fanouts = 5\nnegatives = 1\n", 6, "applies only to seed_edges");
    check_refused(LINKS "seeds = u:a\n", 6, "keep one");
    check_refused(WALKS "degrees = yes\n", 5, "applies only to fanouts");
    check_refused(WALKS "fanouts = 5000\nweighted = yes\n", 5, "4096");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_has_its_own_fanouts_or_else_the_first),
        cmocka_unit_test(the_graph_keeps_the_first_part_or_those_before),
        cmocka_unit_test(mistakes_name_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
