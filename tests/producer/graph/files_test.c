/* Graph files as people save them: each reads as it should, or is refused with its cause. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/graph/id_steps.h"
#include "tests/support/backend.h"
#include "tests/support/graph.h"
#include "tests/support/process.h"

struct example {
    const char *text;
    const char *outcome; /* the graph, or a part of the message */
    const char *keys;
};

static const char *write_edges(const struct example *example)
{
    describe_case("%s", example->text);
    scratch_write("e", "%s", example->text);
    return scratch_format("edges = e\n%s", example->keys ? example->keys : "");
}

static void check_graphs(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = graph_text(graph_open("%s", write_edges(&examples[i])));
        check(strcmp(text, examples[i].outcome) == 0, "found <%s>", text);
    }
}

static void check_refusals(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_contains(graph_refusal("%s", write_edges(&examples[i])), examples[i].outcome);
}

#define PLAIN "0>7,10 7>0 10> "
#define WEIGHED "0>7*0.5,10*2 7>0*0 10> "

static void edge_lists_read_alike(void **state)
{
    static const struct example examples[] = {
        { "0\t10\n7\t0\n0\t7\n", PLAIN, NULL },
        { "\xef\xbb\xbf"
          "0 10\r\n7 0\r\n\r\n0 7",
          PLAIN, NULL },
        { "   0   10 \n   7\t0\n \t\n0 \t 7\t\n", PLAIN, NULL },
        { "0, 10\n7, 0\n0, 7\n,\n,\n", PLAIN, NULL },
        { "0;10;\n7;0;\n0;7;\n", PLAIN, NULL },
        { "# Nodes: 3\n#FromNodeId\tToNodeId\n0\t10\n#5\t6\n7\t0 # back\n% so\n0\t7\n#", PLAIN,
          NULL },
        { "a,b\n0,10\n7,0\n0,7\n", PLAIN, NULL },
        { "\"Target\",\"Source\"\n\"10\",\"0\"\n\"0\",\"7\"\n\"7\",\"0\"\n", PLAIN, NULL },
        { ",0,1\n0,0,10\n1,7,0\n#2,5,6\n2,0,7\n", PLAIN, NULL },
        { "\"from\" \"to\"\n\"1\" 0 10\n\"2\" 7 0\n\"3\" 0 7\n", PLAIN, NULL },
        { "sep=,\nLinks in May,,\n,,\nfrom,to,state\n0,10,ok\n7,0,ok\n0,7,old\n", PLAIN, NULL },
        { "0 10 {}\n7 0 {}\n0 7 {}\n", PLAIN, NULL },
        { "0 -> 10\n7 -> 0\n0 -> 7\n", PLAIN, NULL },
        { "0.000000000000000000e+00 1.000000000000000000e+01\n7.0 0.0\n0.0 7.0\n", PLAIN, NULL },
        { "# src dst time\n0 10 5\n7 0 6\n0 7 7\n", PLAIN, NULL },
        { "%%MatrixMarket matrix coordinate pattern general\n10 10 3\n0 10\n7 0\n0 7\n", PLAIN,
          NULL },
        { "x 10 0\ny 0 7\nz 7 0\n", PLAIN, "columns = skip target source" },
        { "0 10 7\n7,0 # back\n10\n", PLAIN, "format = adjacency" },
        { "node neighbours\n0: 10\n#1 2\n7:\t0\n0: 7\n", PLAIN, "format = adjacency" },
        { "0 10 2\n7 0 -0\n0 7 .5\n", WEIGHED, NULL },
        { "userId,movieId,rating,timestamp\n0,10,2,9\n7,0,0,9\n0,7,0.5,9\n", WEIGHED, NULL },
        { "0 7 0.25\n0 10 2\n7 0 0\n0 7 0.25\n", WEIGHED, "repeated_edges = merge" },
        { "0 7 0.5\n0 10 2\n7 0 0\n0 7 3\n", WEIGHED, "repeated_edges = first" },
        { "1 2\n1 2\n3 3\n3 4\n4 3\n", "1>2,2 2>1,1 3>3,4 4>3 ", "symmetric = yes" },
        { "18446744073709551615 0\n", "0> 18446744073709551615>0 ", NULL },
        { "5\n", "5> ", "format = adjacency" },
    };
    check_graphs(examples, COUNT_OF(examples));
}

static void strings_are_kept(void **state)
{
    static const struct example examples[] = {
        { "b a\n# a note\na ab\n", "a>ab ab> b>a ", NULL },
        { "source,target\nb,\"a,\"\"x\"\nNA,b\n", "NA>b a,\"x> b>a,\"x ", NULL },
        { "#source\ttarget\nNew York\tParis\nParis\tRome\n", "New York>Paris Paris>Rome Rome> ",
          NULL },
        { "who what\nann 1\nbob 01\n", "01> 1> ann>1 bob>01 ", NULL },
        { "0,1\nb,a\na,c\nc,a\n", "a>c b>a c>a ", NULL },
        { "from;to\nb, jr;a\nb, jr;c\n", "a> b, jr>a,c c> ", NULL },
        { "#make.py\n# GMT Sat Jan  2 13:00:00 2027\n# \na b\nb\n", "a>b b> ",
          "format = adjacency" },
        { "u1 i1\nu2 i2\n", "i1> i2> u1>i1 u2>i2 ", NULL },
        { "ann bob\ncy di\n", "ann>bob bob> cy>di di> ", "header = no" },
        { "#a #b\n#b %c\n", "#a>#b #b>%c %c> ", "comments = no" },
        { "#a b\nb c\nc b\n", "b>c c>b ", "comments = yes" },
        { "1 01\n01 x\n", "01>x 1>01 x> ", "id_type = text" },
        { "a b c\nb #c\nd\n", "#c> a>b,c b>#c c> d> ", "format = adjacency" },
    };
    check_graphs(examples, COUNT_OF(examples));
}

static void doubts_and_faults_are_named(void **state)
{
    static const struct example examples[] = {
        { "1 2\n# c\n\n3 x\n", "e:4: found \"x\" in \"3 x\", expected a whole number", NULL },
        { "x 2\n1 2\n3 4\n", "e:1: found \"x\"", NULL },
        { "1 2\n3\n4 5\n", "e:2: found \"3\", expected 2 columns, not 1", NULL },
        { "1 2\n3 4 5\n4 5\n", "e:2: found \"3 4 5\", expected 2 columns", NULL },
        { "1,2\n3,\n4,5\n", "e:2:", NULL },
        { "1 18446744073709551616\n", "e:1:", NULL },
        { "1 2.5\n", "e:1:", NULL },
        { "1 2\n2 3.000\n3 4\n", "e:2:", NULL },
        { "#N/A 2\n2 3\n3 4\n", "e:1: found \"#N/A\"", NULL },
        { "PAR1\x15\n", "is a Parquet file; save a graph as text", NULL },
        { "1 2 1\n# c\n2 3 -1\n3 4 x\n", "e:3: found \"2 3 -1\", expected a weight", NULL },
        { "1 2 1\n2 3 nan\n", "e:2:", NULL },
        { "1 2 1\n2 3 1e39\n", "e:2:", NULL },
        { "1 2 3 4\n2 1 3 4\n", "format = adjacency", NULL },
        { "0,5,6\n1,5,7\n2,6,5\n3,6,8\n4,7,5\n5,8,6\n6,8,9\n7,9,8\n", "could count the rows",
          NULL },
        { "source target\n1 2 5\n1 3 4\n",
          "e:1: found \"source target\", expected a name for each of 3", NULL },
        { "1 2 1217567877\n", "could be a time", NULL },
        { "1 2 {'weight': 4}\n", "write_weighted_edgelist", NULL },
        { "%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 1\n", "symmetric = yes",
          NULL },
        { "1 2\n3 4\n\n5 6 x7\n", "e:4: found \"5 6 x7\"", "format = adjacency" },
        { "1 1\n2 {}\n2 0\n", "e:2: found \"2 {}\", expected a node and", "format = adjacency" },
        { "who whom\nann bob\n", "e:1: found \"who whom\", which could be a header", NULL },
        { "#a #b\n#b #c\n", "e:1: found \"#a #b\", which could be a comment", NULL },
        { "#a b\nb c\nc b\n", "e:1: found \"#a b\", which could be a comment", NULL },
        { "a b\nb c\n%c b\n", "e:3: found \"%c b\", which could be a comment", NULL },
        { "a b\nb c\n", "its ids are strings", "node_ids = original" },
        { "# nothing\n", "hold no edge", NULL },
        { "", "hold no edge", NULL },
        { "1 2\r3 4\r", "CR alone", NULL },
    };
    check_refusals(examples, COUNT_OF(examples));
    check_contains(graph_refusal("edges = absent"), "graph.ini:4: edges: ");
    scratch_write("stray/1", "1 2\n");
    scratch_write("stray/README", "about this\nthis graph\n");
    check_contains(graph_refusal("edges = stray"), "README has words for ids");
}

static void types_may_share_ids(void **state)
{
    scratch_write("clicks", "1 1\n2 1\n");
    scratch_write("parts/part-10", "1 2 3\n");
    scratch_write("parts/part-9", "1 2 2\n");
    scratch_write("parts/part-0", "%s", "");
    const char *keys = "edges = u2click2i:clicks u2i:parts u2click2i:clicks\nsymmetric = yes";
    struct graph_copy copy = graph_open("%s", keys);
    assert_string_equal(graph_text(copy),
                        "u2click2i:1>1*1,1*1 u2i:1>2*2,2*3 u2click2i:2>1*1,1*1 u2i:2> "
                        "i2click2u:1>1*1,1*1,2*1,2*1 i2u:1> i2click2u:2> i2u:2>1*2,1*3 ");
    assert_true(copy.graph->has_colliding_ids);
    check_contains(graph_refusal("%s\nnode_ids = original", keys), "have the same id");
}

static const char *slots_text(struct graph_copy copy)
{
    const struct sf_topology *own = &copy.topology;
    struct buffer text = { 0 };
    for (uint64_t node = 0, cell = 0; node < own->node_count; node++) {
        buffer_printf(&text, "%s%s", copy.graph->node_type_names[sf_type_of_node(own, node)],
                      copy.ids[node]);
        for (uint32_t slot = 0; slot < own->feature_slot_count; slot++, cell++) {
            buffer_add_char(&text, '|');
            for (uint64_t i = own->feature_starts[cell]; i < own->feature_starts[cell + 1]; i++)
                buffer_printf(&text, "%llu.", (unsigned long long)own->feature_values[i]);
        }
        buffer_add_char(&text, ' ');
    }
    return text.bytes;
}

static void node_files_give_types_and_slots(void **state)
{
    static const struct example examples[] = {
        { "u\t2\ni\t1\nshop\t1\nu\t1\nu\t1\n", "u1 u2 i1 shop1 ", "" },
        { "id,age,type\n2,7,u\n1,7,i\n1,8,u\n", "u1 u2 i1 ", "" },
        { "u\t2\t7:1,2\tx\ni\t1\n# so\nu\t1\t8:3\n", "u1 u2 i1 ", "" },
        { "u\t2\t7:1,0,2\t9:5,6\t8:4\ni\t1\nu\t1\t8:3\n", "u1||3. u2|1.0.2.|4. i1|| ",
          "node_slots = 7 8" },
        { "u\t2\ts 7:1,8:4,7:2\ni\t1\ts 9:1\nu\t1\ts 8:3\n", "u1||3. u2|1.2.|4. i1|| ",
          "node_slots = 7 8" },
        { "type id slots\nu 1 7:1,2\ni 1 7:3,4\n", "u1|1.2. i1|3.4. ", "node_slots = 7" },
    };
    scratch_write("e", "1 1\n");
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        describe_case("%s", examples[i].text);
        scratch_write("n", "%s", examples[i].text);
        assert_string_equal(
            slots_text(graph_open("edges = u2i:e\nnodes = n\n%s", examples[i].keys)),
            examples[i].outcome);
    }
    struct buffer values = { 0 };
    struct buffer expected = { 0 };
    for (int i = 0; i < 300; i++) {
        buffer_printf(&values, ",%d", i);
        buffer_printf(&expected, "%d.", i);
    }
    scratch_write("n", "1 8:1 7:%s 8:2,3\n", values.bytes + 1);
    assert_string_equal(slots_text(graph_open("edges = e\nnodes = n\nnode_slots = 7 8")),
                        scratch_format("node1|%s|1.2.3. ", expected.bytes));

    scratch_write("n", "user_id\n1\n3\n");
    assert_string_equal(graph_text(graph_open("edges = e\nnodes = n")), "1>1 3> ");
    assert_string_equal(slots_text(graph_open("edges = u2i:e\nnodes = u:n i:n")), "u1 u3 i1 i3 ");
    scratch_write("e", "a b\nb a\n");
    scratch_write("n", "name\tage\nb\t4\na\t4\nc d\t5\n");
    assert_string_equal(graph_text(graph_open("edges = e\nnodes = n")), "a>b b>a c d> ");
}

static void nodes_must_be_known_and_clear(void **state)
{
    scratch_write("e", "# c\n1 2\n\n# c\n2 2\n1 9\n");
    scratch_write("n", "u 1\ni 2\n");
    check_contains(graph_refusal("edges = u2i:e\nnodes = n"), "e:5: the node 2 of type u is in no");
    check_contains(graph_refusal("edges = e\nnodes = n"), "e:6: the node 9 is in no");
    check_contains(graph_refusal("edges = e\nnodes = n\nformat = adjacency"), "e:6: the node 9");
    scratch_write("n", "1\n2\n");
    check_contains(graph_refusal("edges = u2i:e\nnodes = n"),
                   "n:1: found \"1\", expected a node's type");
    scratch_write("n", "1 7:1\n2 7:x\n");
    check_contains(graph_refusal("edges = e\nnodes = n\nnode_slots = 7"), "n:2: found \"x\"");
    scratch_write("n", "1 7:1\n2 7;1\n");
    check_contains(graph_refusal("edges = e\nnodes = n\nnode_slots = 7"), "n:2: found \"7;1\"");
    scratch_write("n", "1,7:1\n2,\"7:1,2\"\n");
    check_contains(graph_refusal("edges = e\nnodes = n\nnode_slots = 7"), "without quotes");
    scratch_write("n", "1 7:1\n9\n2\n");
    scratch_write("more", "id\n3\n# c\n9 7:2\n9\n");
    check_contains(graph_refusal("edges = e\nnodes = n more\nnode_slots = 7"),
                   "more:4: the node 9 has an earlier line");
    scratch_write("e", "a b\nb stranger\n");
    scratch_write("n", "a\nb\n");
    check_contains(graph_refusal("edges = e\nnodes = n"), "e:2: the node stranger is in no");
}

static void a_header_never_becomes_a_node(void **state)
{
    static const char *const clear[] = { "ann\nbob\ncy\n", "id\ncy\nann\nbob\n",
                                         "0\ncy\nann\nbob\n", "age,name\n3,cy\n4,ann\n5,bob\n",
                                         "sep=,\nPeople,\nname,age\ncy,3\nann,4\nbob,5\n" };
    scratch_write("e", "ann bob\nbob ann\n");
    for (size_t i = 0; i < COUNT_OF(clear); i++) {
        scratch_write("n", "%s", clear[i]);
        assert_string_equal(graph_text(graph_open("edges = e\nnodes = n")), "ann>bob bob>ann cy> ");
    }
    scratch_write("n", "# c\nperson,age\nann,3\nbob,4\n");
    check_contains(graph_refusal("edges = e\nnodes = n"), "n:2: this could be a header");
    scratch_write("first", "ann\nbob\n");
    check_contains(graph_refusal("edges = u2i:e\nnodes = u:first i:n"),
                   "n:2: this could be a header");
    assert_int_equal(graph_open("edges = e\nnodes = n\nheader = no").topology.node_count, 3);
}

static void write_array(const char *name, const char *type, const char *order, const char *shape,
                        const int *values, size_t count)
{
    struct buffer file = { 0 };
    buffer_add(&file, "\x93NUMPY\1\0\x76\0", 10);
    buffer_printf(
        &file, "%-117s\n",
        scratch_format("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", type, order, shape));
    for (size_t i = 0; i < count; i++)
        for (int k = 0, width = type[2] - '0'; k < width; k++)
            buffer_add_char(&file,
                            (char)((int64_t)values[i] >> 8 * (*type == '>' ? width - 1 - k : k)));
    scratch_write_bytes(name, file.bytes, file.size);
}

static void arrays_of_any_integers_are_read(void **state)
{
    static const char *const types[] = { "|u1", "<i2", ">u4", "<i8", ">i8" };
    static const int pairs[] = { 0, 10, 7, 0, 0, 7 };
    static const int halves[] = { 0, 7, 0, 10, 0, 7 };
    for (size_t i = 0; i < 4 * COUNT_OF(types); i++) {
        write_array("a.npy", types[i / 4], i % 2 ? "True" : "False",
                    i / 2 % 2 ? "(2, 3)" : "(3, 2)", i % 2 == i / 2 % 2 ? pairs : halves, 6);
        assert_string_equal(graph_text(graph_open("edges = a.npy")), PLAIN);
    }
    write_array("b.npy", "<i4", "False", "(2, 2)", (int[]){ 1, 2, -1, 4 }, 4);
    check_contains(graph_refusal("edges = b.npy"), "could be rows or columns");
    assert_string_equal(graph_text(graph_open("edges = b.npy\ncolumns = target source")),
                        "1> 2>1 4>18446744073709551615 18446744073709551615> ");
    check_contains(graph_text(graph_open("edges = a.npy b.npy")), "1>18446744073709551615 2>4 ");
    scratch_write("n", "0\n10\n");
    check_contains(graph_refusal("edges = a.npy\nnodes = n"), "a.npy: edge 1: the node 7");
    write_array("b.npy", "<f8", "False", "(3, 2)", pairs, 6);
    check_contains(graph_refusal("edges = b.npy"), "expected integers");
    write_array("b.npy", "<i8", "False", "(6,)", pairs, 6);
    check_contains(graph_refusal("edges = b.npy"), "the shape (6,), expected");
    write_array("b.npy", "<i8", "False", "(3, 2)", pairs, 5);
    check_contains(graph_refusal("edges = b.npy"), "do not fill");
}

/* The file is one hole but for its last edge. */
static void edges_may_pass_2_to_the_32(void **state)
{
    const uint64_t half = (1ULL << 31) + 8;
    struct sf_device device;
    struct sf_error err;
    assert_int_equal(sf_device_open(&device, backend_device_id(), NULL, &err), 0);
    if (!backend_is_cuda() || !getenv("SLOTFEED_TEST_LARGE")) {
        print_message("needs SLOTFEED_TEST_LARGE, and 66 GiB on a GPU\n");
        skip();
    }
    write_array("h.npy", "|u1", "False", scratch_format("(%" PRIu64 ", 2)", half), NULL, 0);
    int fd = open(scratch_path("h.npy"), O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "\7\11", 2, (off_t)(128 + 2 * half - 2)), 2);
    close(fd);

    struct sf_graph *graph = graph_open_uncopied("edges = a2b:h.npy b2a:h.npy");
    uint64_t starts[7];
    uint32_t targets[2];
    assert_int_equal(graph->topology.row_count, 6);
    assert_int_equal(
        sf_device_download(&device, starts, graph->topology.row_starts, sizeof starts, &err), 0);
    assert_int_equal(sf_device_download(&device, targets, graph->topology.targets + 2 * half - 2,
                                        sizeof targets, &err),
                     0);
    const uint64_t expected[] = { 0, half - 1, half, half, 2 * half - 1, 2 * half, 2 * half };
    assert_memory_equal(starts, expected, sizeof starts);
    assert_memory_equal(targets, ((uint32_t[]){ 0, 2 }), sizeof targets);
    assert_int_equal(graph->edge_counts[1], half);
}

static void archives_are_unpacked(void **state)
{
    const char *path = scratch_write("z", "# c\n0 10\n7 0\n0 7\n");
    output_of(process_run((const char *[]){ "/bin/sh", "-c", "gzip -k \"$0\"", path, NULL }));
    assert_string_equal(graph_text(graph_open("edges = z.gz")), PLAIN);
    assert_string_equal(graph_text(graph_open("edges = z\npipe_command = tr 7 8")),
                        "0>8,10 8>0 10> ");
}

/* The second half of a string can undo what its first half did to the hash. */
static void strings_with_one_hash_stay_apart(void **state)
{
    char one[17] = "aaaaaaaaaaaaaaaa";
    char other[17] = "";
    for (uint64_t attempt = 0; strlen(other) < 16 || strpbrk(other, "\t\r\n\", ;|"); attempt++) {
        uint64_t words[2] = { 0x6262626262626262 + attempt % 16 + (attempt / 16 << 8) };
        const uint64_t first = 0x6161616161616161;
        words[1] =
            sf_scramble(sf_scramble(16) ^ first) ^ first ^ sf_scramble(sf_scramble(16) ^ words[0]);
        memcpy(other, words, sizeof words);
    }
    assert_int_equal(sf_hash_id((struct sf_id_text){ (uint8_t *)one, 16 }, 0),
                     sf_hash_id((struct sf_id_text){ (uint8_t *)other, 16 }, 0));
    scratch_write("e", "%s %s\n", one, other);
    assert_string_equal(graph_text(graph_open("edges = e\nheader = no")),
                        scratch_format("%s>%s %s> ", one, other, other));
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edge_lists_read_alike),
        cmocka_unit_test(strings_are_kept),
        cmocka_unit_test(doubts_and_faults_are_named),
        cmocka_unit_test(types_may_share_ids),
        cmocka_unit_test(node_files_give_types_and_slots),
        cmocka_unit_test(nodes_must_be_known_and_clear),
        cmocka_unit_test(a_header_never_becomes_a_node),
        cmocka_unit_test(arrays_of_any_integers_are_read),
        cmocka_unit_test(edges_may_pass_2_to_the_32),
        cmocka_unit_test(archives_are_unpacked),
        cmocka_unit_test(strings_with_one_hash_stay_apart),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
