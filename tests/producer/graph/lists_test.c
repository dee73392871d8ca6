/* Lists of nodes and of edges, as seeds are given. */
#include "producer/graph/lists.h"

#include <string.h>

#include "producer/config/graph_types.h"
#include "tests/support/backend.h"
#include "tests/support/graph.h"
#include "tests/support/npy.h"

static struct graph_copy copy;

static int open_list(const char *value, bool has_edges, bool may_take_long,
                     struct sf_graph_list *list, struct sf_error *err)
{
    const struct sf_ini ini = { .folder = (char *)scratch_folder() };
    const struct sf_setting setting = { .text = value, .ini = &ini };
    struct sf_index_means means = graph_means();
    struct sf_graph_files files;
    means.may_take_long = may_take_long;
    int rc = (has_edges ? sf_graph_edge_files_read
                        : sf_graph_node_files_read)(&setting, "seeds", graph_config(), &files, err);
    if (rc == 0)
        rc = (has_edges ? sf_edge_list_open : sf_node_list_open)(
            copy.graph, graph_config(), &files, files.entries->type, &means, list, err);
    sf_graph_files_free(&files);
    return rc;
}

/* As in "7 3 " or "7>3*1 ", or the message with which it is refused. */
static const char *list_text(const char *value, bool has_edges)
{
    struct sf_graph_list list = { 0 };
    struct sf_error err;
    if (open_list(value, has_edges, true, &list, &err) < 0)
        return scratch_format("%s", err.message);
    const uint32_t *nodes = graph_fetch(list.nodes, 4 * list.count << has_edges);
    const float *labels = graph_fetch(list.labels, 4 * list.count);
    struct buffer text = { 0 };
    buffer_add_text(&text, "");
    for (size_t i = 0; i < list.count; i++) {
        buffer_add_text(&text, copy.ids[*nodes++]);
        if (has_edges)
            buffer_printf(&text, ">%s", copy.ids[*nodes++]);
        if (labels)
            buffer_printf(&text, "*%g", labels[i]);
        buffer_add_char(&text, ' ');
    }
    sf_graph_list_close(&list);
    return text.bytes;
}

static const char *text_of(const char *content, bool has_edges)
{
    static unsigned count;
    const char *name = scratch_format("%u/s", count++);
    describe_case("%s", content);
    scratch_write(name, "%s", content);
    return list_text(name, has_edges);
}

static void open_numbers(const char *more_keys)
{
    scratch_write("e", "1 3 0.5\n3 7 2\n7 20 1\n1 3 4\n");
    copy = graph_open("edges = e\n%s", more_keys);
}

static void nodes_keep_their_order_and_repeats(void **state)
{
    static const char *const files[] = {
        "7\n1\n7\n",
        "\357\273\2777\r\n\r\n 1 \r\n7",
        "# seeds\nid\n7\n1 # x\n7\n",
        ",0\n0,7\n1,1\n2,7\n",
        "7.0e+00\n1.0e+00\n7.0e+00\n",
        "\"7\"\n\"1\"\n\"7\"\n",
        "split,node_id\na,7\na,1\na,7\n",
        "\"x\"\n\"1\" 7\n\"2\" 1\n\"3\" 7\n",
        "7,\n1,\n7,\n",
    };
    open_numbers("");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        check_contains(scratch_format("<%s>", text_of(files[i], false)), "<7 1 7 >");
    assert_string_equal(text_of("", false), "");
    check_contains(text_of("7\n\n8\n", false), "s:3: the node 8 is not in the graph");
    check_contains(text_of("7\n-1\n", false), "s:2: the node -1 is not");
    check_contains(text_of("7\nx\n", false), "s:2: found \"x\", expected a node's id");
    check_contains(text_of("x\n", false), "s:1: found \"x\", expected a node's id");
    check_contains(text_of("7 1 3\n", false), "s:1: found \"1 3\" after the id");
    check_contains(text_of("7,1,3\n", false), "expected one id a line");
}

static void nodes_come_from_arrays_and_masks(void **state)
{
    open_numbers("");
    npy_write("ids.npy", ">i2", false, "(3,)", (int16_t[]){ 20, 1, 20 }, 3);
    npy_write("mask.npy", "|b1", false, "(8,)", "\0\1\0\0\0\0\0\1", 8);
    npy_write("reals.npy", "<f8", false, "(1, 1)", (double[]){ 3 }, 1);
    scratch_write("more", "3\n");
    assert_string_equal(list_text("ids.npy more mask.npy reals.npy", false), "20 1 20 3 1 7 3 ");
    npy_write("far.npy", "|b1", false, "(3,)", "\0\1\1", 3);
    check_contains(list_text("far.npy", false), "far.npy: row 2: the node 2 is not in the graph");
    npy_write("bits.npy", "|u1", false, "(8,)", "\0\1\0\0\0\0\0\1", 8);
    check_contains(list_text("bits.npy", false), "could be ids or a mask");
    npy_write("wide.npy", "|u1", false, "(1, 2)", "\1\3", 2);
    check_contains(list_text("wide.npy", false), "rows of 2 values");
}

static void strings_are_found(void **state)
{
    scratch_write("e", "New York,\"a \"\"b\"\"\"\nid,New York\n07,New York\n");
    copy = graph_open("edges = e\nheader = no");
    assert_string_equal(text_of("id\nNew York\n\"a \"\"b\"\"\"\n07\n", false),
                        "id New York a \"b\" 07 ");
    assert_string_equal(text_of("name\nNew York\n", false), "New York ");
    check_contains(text_of("07\n7\n", false), "s:2: the node 7 is not in the graph");
    assert_string_equal(text_of("07,id,1\nNew York,07,0\n", true), "07>id*1 New York>07*0 ");
    check_contains(text_of("07,id\nid,York\n", true), "s:2: the node York is not in the graph");
}

static void edges_have_labels_unless_they_are_the_graphs_own(void **state)
{
    open_numbers("symmetric = yes\nrepeated_edges = merge");
    assert_string_equal(list_text("./e", true), "1>3 3>7 7>20 1>3 ");
    assert_string_equal(text_of("20 1\n1 1\n", true), "20>1 1>1 ");
    assert_string_equal(text_of("20 1 -1\n1 1 0.5\n", true), "20>1*-1 1>1*0.5 ");
    assert_string_equal(text_of("label,dst,src\n0,1,20\n", true), "20>1*0 ");
    check_contains(text_of("20 1\n1 2\n", true), "s:2: the node 2 is not in the graph");
    npy_write("pairs.npy", "<i4", false, "(2, 3)", (int32_t[]){ 1, 3, 7, 20, 20, 1 }, 6);
    scratch_write("false", "3 3 0\n");
    assert_string_equal(list_text("pairs.npy false", true), "1>20*1 3>20*1 7>1*1 3>3*0 ");
    check_contains(list_text("e false", true), "false has labels");

    open_numbers("columns = target source skip");
    assert_string_equal(text_of("20 1\n", true), "1>20 ");
    open_numbers("columns = target source weight");
    check_contains(text_of("20 1 0\n1 3 x\n", true), "expected a number as the edge's label");
    scratch_write("e", "1 3\n");
    copy = graph_open("edges = e\ncolumns = target source");
    assert_string_equal(text_of("a b time\n1 3 9\n", true), "3>1 ");
    scratch_write("e", "1 3 7\n3 1\n");
    copy = graph_open("edges = e\nformat = adjacency");
    assert_string_equal(list_text("e", true), "1>3 1>7 3>1 ");
    assert_string_equal(text_of("1 3 7\n", true), "1>3*7 ");
}

static void a_list_is_of_one_type(void **state)
{
    scratch_write("e", "1 1\n2 5\n");
    scratch_write("s", "5\n1\n");
    copy = graph_open("edges = u2i:e\nsymmetric = yes");
    assert_string_equal(list_text("i:s u:e", false), "5 1 ");
    check_contains(list_text("u:s", false), "s:1: the node 5 of type u is not in the graph");
    check_contains(list_text("s", false), "write TYPE: before it, with one of: u, i");
    check_contains(list_text("x:s", false), "found the type \"x\", expected one of: u, i");
    assert_string_equal(list_text("e", true), "1>1 2>5 ");
    check_contains(list_text("i2u:e", true), "e:2: the node 2 of type i is not");
    check_contains(list_text("i:nothing", false), "seeds: ");
}

static void a_list_is_shared_until_its_file_changes(void **state)
{
    struct sf_graph_list lists[4] = { 0 };
    struct sf_error err;
    open_numbers("device_memory = 1");
    scratch_write("a", "1\n3\n");
    scratch_write("b", "1\n3\n");
    assert_int_equal(open_list("a", false, false, &lists[0], &err), -EINPROGRESS);
    assert_int_equal(open_list("a", false, true, &lists[0], &err), 0);
    assert_int_equal(open_list("a", false, false, &lists[1], &err), 0);
    assert_int_equal(open_list("b", false, true, &lists[2], &err), 0);
    scratch_write("a", "3\n1\n\n");
    assert_int_equal(open_list("a", false, true, &lists[3], &err), 0);
    assert_ptr_equal(lists[0].nodes, lists[1].nodes);
    assert_int_equal(lists[0].fingerprint, lists[2].fingerprint);
    assert_int_not_equal(lists[0].fingerprint, lists[3].fingerprint);
    assert_memory_equal(graph_fetch(lists[0].nodes, 8), ((uint32_t[]){ 0, 1 }), 8);
    assert_memory_equal(graph_fetch(lists[3].nodes, 8), ((uint32_t[]){ 1, 0 }), 8);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        sf_graph_list_close(&lists[i]);
}

static void long_lists_keep_their_order(void **state)
{
    struct buffer edges = { 0 }, nodes = { 0 }, expected[2] = { 0 };
    for (unsigned i = 0; i < 100000; i++) {
        unsigned id = i * 7919 % 100003 * 3;
        buffer_printf(&edges, "%u %u\n", id, i);
        buffer_printf(&nodes, "%u\n", id);
        buffer_printf(&expected[0], "%u ", id);
        buffer_printf(&expected[1], "%u>%u ", id, i);
    }
    scratch_write_bytes("e", edges.bytes, edges.size);
    scratch_write_bytes("s", nodes.bytes, nodes.size);
    copy = graph_open("edges = e");
    assert_true(strcmp(list_text("s", false), expected[0].bytes) == 0);
    assert_true(strcmp(list_text("e", true), expected[1].bytes) == 0);
    scratch_write("s", "%s100001\n", nodes.bytes);
    check_contains(list_text("s", false), "s:100001: the node 100001 is not");
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    graph_is_incoming = true;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_keep_their_order_and_repeats),
        cmocka_unit_test(nodes_come_from_arrays_and_masks),
        cmocka_unit_test(strings_are_found),
        cmocka_unit_test(edges_have_labels_unless_they_are_the_graphs_own),
        cmocka_unit_test(a_list_is_of_one_type),
        cmocka_unit_test(a_list_is_shared_until_its_file_changes),
        cmocka_unit_test(long_lists_keep_their_order),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
