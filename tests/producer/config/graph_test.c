#include "producer/config/graph_config.h"
#include "tests/producer/config/loading.h"

#define WALKS "[pipeline.p]\nkind = walks\n"
/* Its next line is the fourth. */
#define BEFORE_GRAPH_KEYS WALKS "[graph.g]\n"

static const struct sf_graph_config *load_graph(const char *keys)
{
    return load_pipeline(scratch_format(BEFORE_GRAPH_KEYS "%s", keys))->graph;
}

static const char *describe_types(const struct sf_graph_config *graph)
{
    const char *text = "";
    for (const struct sf_edge_type_config *type = graph->edge_types;
         type < graph->edge_types + graph->edge_type_count; type++)
        text = scratch_format("%s%s(%s>%s,%d) ", text, type->name,
                              graph->node_type_names[type->source],
                              graph->node_type_names[type->target], (int)type->reverse);
    return text;
}

static void plain_files_make_one_type(void **state)
{
    const struct sf_graph_config *graph = load_graph("edges = a.txt, ./b:c.txt parts/\n");
    assert_false(graph->has_types || graph->is_symmetric || graph->gives_original_ids);
    assert_int_equal(graph->edges.count, 3);
    assert_string_equal(graph->edges.entries[1].pattern, "./b:c.txt");
    assert_string_equal(describe_types(graph), "node2node(node>node,-1) ");
}

static void types_repeat_and_gain_their_reverses(void **state)
{
    const struct sf_graph_config *graph =
        load_graph("edges = u2click2i:a b i2i:c u2click2i:d u2t:e t2u:f\nsymmetric = yes\n"
                   "nodes = all.txt shop:shops.txt\nnode_slots = 1..3 age\n");
    assert_string_equal(describe_types(graph), "u2click2i(u>i,4) i2i(i>i,1) u2t(u>t,3) "
                                               "t2u(t>u,2) i2click2u(i>u,0) ");
    static const uint32_t types[] = { 0, 0, 1, 0, 2, 3 };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        assert_int_equal(graph->edges.entries[i].type, types[i]);
    assert_int_equal(graph->nodes.entries[0].type, SF_NO_TYPE);
    assert_string_equal(graph->node_type_names[graph->nodes.entries[1].type], "shop");
    assert_int_equal(graph->node_slot_count, 4);
}

static void mistakes_name_their_line(void **state)
{
    check_refused(BEFORE_GRAPH_KEYS "symmetric = yes\n", 3, "lacks the key \"edges\"");
    check_refused(BEFORE_GRAPH_KEYS "edges = clicks:a\n", 4, "expected src2dst");
    check_refused(BEFORE_GRAPH_KEYS "edges = a2b2c2d:a\n", 4, "expected src2dst");
    check_refused(BEFORE_GRAPH_KEYS "edges = a u2i:b\n", 4, "a has no type");
    check_refused(BEFORE_GRAPH_KEYS "edges = u2i: a\n", 4, "no blank after TYPE:");
    check_refused(BEFORE_GRAPH_KEYS "edges = a\nnodes = u:b\n", 5, "names no types");
    check_refused(BEFORE_GRAPH_KEYS "edges = a\nnode_slots = 1\n", 5, "name those in `nodes`");
    check_refused(BEFORE_GRAPH_KEYS "edges = a\ncolumns = source skip\n", 5, "source and target");
    check_refused(BEFORE_GRAPH_KEYS "edges = a\nsymetric = yes\n", 5, "did you mean \"symmetric\"");
    check_refused(WALKS "[grpah.g]\n", 3, "did you mean [graph.g]");
    check_refused(WALKS, 1, "add a section [graph.NAME]");
    check_refused(WALKS "[graph.a]\nedges = a\n[graph.b]\nedges = b\n", 1, "one of: a, b");
    check_refused(WALKS "graph = c\n[graph.a]\nedges = a\n", 3, "none is called \"c\"");
    check_refused(WALKS "files = c\n[graph.a]\nedges = a\n", 3, "unknown key \"files\"");
    check_refused("[pipeline.p]\ngraph = a\n[graph.a]\nedges = a\n", 2, "set kind = walks");
}

static void pipelines_share_a_graph(void **state)
{
    const struct sf_config *config =
        load(WALKS "graph = B\nbatch_size = 7\n[pipeline.q]\nextends = p\nseed = 3\n"
                   "[graph.a]\nedges = a\n[graph.b]\nedges = b\n");
    const struct sf_pipeline_config *second = &config->pipelines[1];
    assert_int_equal(second->kind, SF_KIND_WALKS);
    assert_ptr_equal(second->graph, &config->graphs[1]);
    assert_ptr_equal(config->pipelines[0].graph, second->graph);
    assert_int_equal(second->batch_size, 7);
    assert_int_equal(second->seed, 3);
}

static void settings_make_a_graph_or_go_over_one(void **state)
{
    const char *settings[] = { "symmetric=true", "header=no", "kind=walks", "edges=x.txt" };
    struct sf_recipe recipe = { .settings = settings, .setting_count = 4 };
    struct sf_config config;
    struct sf_error err;
    check(sf_config_load_recipe(&recipe, "", &config, &err) == 0, "%s", err.message);
    assert_true(config.pipelines->graph->is_symmetric);
    assert_string_equal(config.pipelines->graph->edges.entries->pattern, "x.txt");
    sf_config_free(&config);

    recipe.setting_count = 3;
    assert_true(sf_config_load_recipe(&recipe, "", &config, &err) < 0);
    check_contains(err.message, "\"edges\" is missing");

    recipe.path = scratch_write(INI_NAME, BEFORE_GRAPH_KEYS "edges = y.txt\nsymmetric = no\n");
    check(sf_config_load_recipe(&recipe, "", &config, &err) == 0, "%s", err.message);
    assert_true(config.pipelines->graph->is_symmetric);
    assert_int_equal(config.pipelines->graph->header, SF_HEADER_NO);
    assert_string_equal(config.pipelines->graph->edges.entries->pattern, "y.txt");
    sf_config_free(&config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_files_make_one_type),
        cmocka_unit_test(types_repeat_and_gain_their_reverses),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(pipelines_share_a_graph),
        cmocka_unit_test(settings_make_a_graph_or_go_over_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
