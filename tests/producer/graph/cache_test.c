/* One graph for all who name it, in memory and from one process to the next. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/backend.h"
#include "tests/support/graph.h"

#define KEYS "edges = u2i:e\nnodes = n\nnode_slots = 7\nsymmetric = yes\n"

static void write_files(void)
{
    scratch_write("e", "ann 1 0.5\nbob 1 2\n");
    scratch_write("n", "u ann 7:1,2\nu bob\ni 1 7:3\nshop x\n");
}

static const char *cache_file(void)
{
    glob_t found;
    graph_close();
    assert_int_equal(glob(scratch_format("%s/*.graph", graph_cache), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = scratch_format("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void check_opening(bool is_from_cache, const char *more_keys)
{
    struct graph_copy copy = graph_open(KEYS "%s", more_keys);
    assert_int_equal(copy.graph->is_from_cache, is_from_cache);
    assert_string_equal(graph_text(copy), "u2i:ann>1*0.5 u2i:bob>1*2 i2u:1>ann*0.5,bob*2 ");
    assert_string_equal(copy.graph->node_type_names[2], "shop");
    assert_memory_equal(copy.topology.feature_starts, ((uint64_t[]){ 0, 2, 2, 3, 3 }), 40);
    assert_memory_equal(copy.topology.feature_values, ((uint64_t[]){ 1, 2, 3 }), 24);
    assert_int_equal(copy.graph->edge_counts[1], 2);
    assert_int_equal(copy.graph->is_in_host_memory, *more_keys && backend_is_cuda());
}

static void a_damaged_or_stale_cache_is_replaced(void **state)
{
    graph_cache = scratch_path("cache");
    write_files();
    check_opening(false, "");
    check_opening(true, "");
    check_opening(true, "device_memory = 16");
    size_t size;
    scratch_read(cache_file(), &size);
    const size_t places[] = { 0, 20, 40, size / 2, size - 150, size - 10, size - 1 };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *bytes = (char *)scratch_read(cache_file(), NULL);
        bytes[places[i]] ^= 1;
        scratch_write_bytes(cache_file() + strlen(scratch_folder()) + 1, bytes, size);
        check_opening(false, "");
        assert_int_equal(truncate(cache_file(), (off_t)places[i]), 0);
        check_opening(false, i % 2 ? "device_memory = 16" : "");
    }
    check_opening(true, "");
    scratch_write("e", "ann 1 0.5\nbob 1 3.\n");
    check_contains(graph_text(graph_open(KEYS)), "bob>1*3");
    cache_file();
    assert_false(graph_open(KEYS "repeated_edges = merge").graph->is_from_cache);
}

static void the_fingerprint_follows_content_and_settings(void **state)
{
    graph_cache = NULL;
    scratch_write("here/e", "1 2\n");
    scratch_write("there/copy", "1 2\n");
    scratch_write("other", "1 3\n");
    uint64_t fingerprint = graph_open("edges = here").graph->fingerprint;
    assert_int_equal(graph_open("edges = there\ndevice_memory = 1GiB").graph->fingerprint,
                     fingerprint);
    assert_int_not_equal(graph_open("edges = other").graph->fingerprint, fingerprint);
    assert_int_not_equal(graph_open("edges = here\nsymmetric = yes").graph->fingerprint,
                         fingerprint);
}

struct opening {
    const struct sf_graph_config *config;
    bool may_take_long;
    struct sf_graph *graph;
    int rc;
};

static void *open_graph(void *context)
{
    static const atomic_bool never;
    struct opening *opening = context;
    const struct sf_index_means means = { NULL, 2, &never,
                                          .may_take_long = opening->may_take_long };
    struct sf_error err;
    opening->rc =
        sf_graph_open(opening->config, backend_device_id(), &means, &opening->graph, &err);
    return NULL;
}

static void users_share_a_graph_until_its_files_change(void **state)
{
    write_files();
    struct sf_config config;
    struct sf_error err;
    assert_int_equal(
        sf_config_load(scratch_write("g.ini", "[pipeline.p]\nkind = walks\n[graph.g]\n" KEYS),
                       &config, &err),
        0);
    struct opening quick = { .config = config.graphs };
    open_graph(&quick);
    assert_int_equal(quick.rc, -EINPROGRESS);

    struct opening slow[4];
    pthread_t threads[COUNT_OF(slow)];
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        slow[i] = (struct opening){ .config = config.graphs, .may_take_long = true };
        assert_int_equal(pthread_create(&threads[i], NULL, open_graph, &slow[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        pthread_join(threads[i], NULL);
    open_graph(&quick);
    assert_int_equal(quick.rc, 0);
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        assert_ptr_equal(slow[i].graph, quick.graph);
        sf_graph_release(slow[i].graph);
    }

    scratch_write("e", "ann 1\n");
    open_graph(slow);
    assert_int_equal(slow->graph->topology.edge_count, 2);
    assert_int_equal(quick.graph->topology.edge_count, 4);
    sf_graph_release(slow->graph);
    sf_graph_release(quick.graph);
    sf_config_free(&config);
}

static void tables_keep_to_the_budget(void **state)
{
    write_files();
    struct sf_graph *graph = graph_open(KEYS "device_memory = 1MiB").graph;
    struct sf_graph_table tables[2];
    struct sf_error err;
    assert_int_equal(sf_graph_table_alloc(graph, 600000, false, &tables[0], &err), 0);
    assert_int_equal(sf_graph_table_alloc(graph, 600000, false, &tables[1], &err), -ENOMEM);
    assert_int_equal(sf_graph_table_alloc(graph, 600000, true, &tables[1], &err), 0);
    assert_true(tables[1].is_in_host_memory && !tables[0].is_in_host_memory);
    sf_graph_table_free(graph, &tables[0]);
    sf_graph_table_free(graph, &tables[1]);
    assert_int_equal(sf_graph_table_alloc(graph, 600000, false, &tables[0], &err), 0);
    sf_graph_table_free(graph, &tables[0]);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_or_stale_cache_is_replaced),
        cmocka_unit_test(the_fingerprint_follows_content_and_settings),
        cmocka_unit_test(users_share_a_graph_until_its_files_change),
        cmocka_unit_test(tables_keep_to_the_budget),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
