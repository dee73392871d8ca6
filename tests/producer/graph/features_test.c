/* Features and labels, as text and as arrays, wherever they are kept. */
#include "producer/graph/features.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/backend.h"
#include "tests/support/graph.h"
#include "tests/support/npy.h"
#include "tests/support/random.h"

static struct graph_copy copy;
static struct sf_error err;

static int open_rows(enum sf_node_data data, uint32_t type, struct sf_node_rows **rows)
{
    const struct sf_index_means means = graph_means();
    return sf_node_rows_open(copy.graph, graph_config(), data, type, &means, rows, &err);
}

static struct sf_node_rows *rows_of(enum sf_node_data data, uint32_t type)
{
    struct sf_node_rows *rows = NULL;
    check(open_rows(data, type, &rows) == 0, "%s", err.message);
    return rows;
}

/* With room for more nodes than it is given. NULL if the rows could not be fetched. */
static const uint8_t *gather(struct sf_node_rows *rows, const uint32_t *nodes, uint32_t count)
{
    struct sf_device *device = &copy.graph->device;
    uint32_t capacity = count + 5;
    const size_t bytes[] = { 4UL * capacity, 4, capacity * rows->row_bytes,
                             sf_node_rows_scratch_bytes(rows, capacity) + 1 };
    void *memory[COUNT_OF(bytes)];
    struct sf_stream *stream;
    assert_int_equal(sf_stream_create(device, &stream, &err), 0);
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        assert_int_equal(sf_device_alloc(device, bytes[i], &memory[i], &err), 0);
    assert_int_equal(sf_stream_copy(device, stream, memory[0], nodes, 4UL * count, &err), 0);
    assert_int_equal(sf_stream_copy(device, stream, memory[1], &count, 4, &err), 0);
    const struct sf_node_gather call = { memory[0], memory[1], capacity, memory[2], memory[3] };
    int rc = sf_node_rows_gather(rows, device, stream, &call, &err);
    check(sf_stream_wait(device, stream, &err) == 0, "%s", err.message);
    const uint8_t *out = rc < 0 || sf_node_rows_check(rows, &err) < 0
                             ? NULL
                             : graph_fetch(memory[2], count * rows->row_bytes);
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        sf_device_free(device, memory[i], bytes[i]);
    sf_stream_destroy(device, stream);
    return out;
}

static const uint8_t *gather_all(struct sf_node_rows *rows, uint32_t type)
{
    struct sf_node_type own = copy.graph->node_types[type];
    uint32_t *nodes = scratch_allocate(4UL * own.node_count);
    for (uint32_t i = 0; i < own.node_count; i++)
        nodes[i] = own.first_node + i;
    const uint8_t *out = gather(rows, nodes, own.node_count);
    check(out, "%s", err.message);
    return out;
}

/* As in "int64[] 1=0 2=1 of 2: a b", or the message with which they are refused. */
static const char *rows_text(enum sf_node_data data, uint32_t type)
{
    struct sf_node_rows *rows;
    if (open_rows(data, type, &rows) < 0)
        return scratch_format("%s", err.message);
    const struct sf_dtype_info *dtype = sf_dtype_info(rows->dtype);
    const uint8_t *element = gather_all(rows, type);
    struct sf_node_type own = copy.graph->node_types[type];
    struct buffer text = { 0 };
    buffer_printf(&text, "%s[%s]", dtype->name,
                  rows->ndim == 2 ? scratch_format("%u", rows->width) : "");
    for (uint32_t node = own.first_node; node < own.first_node + own.node_count; node++) {
        buffer_printf(&text, " %s", copy.ids[node]);
        for (uint32_t i = 0; i < rows->width; i++, element += dtype->bytes) {
            double value = sf_element_as_real(element, rows->dtype);
            buffer_printf(&text, "%c%g", i ? ',' : '=', isnan(value) ? NAN : value);
        }
    }
    if (rows->class_count)
        buffer_printf(&text, " of %d", (int)rows->class_count);
    for (size_t at = 0; at < rows->class_name_bytes; at += strlen(rows->class_names + at) + 1)
        buffer_printf(&text, "|%s", rows->class_names + at);
    sf_node_rows_release(rows);
    return text.bytes;
}

static const char *text_as(enum sf_node_data data, const char *content, const char *more_keys)
{
    describe_case("%s", content);
    scratch_write("e", "1 2\n2 3\n");
    scratch_write("f", "%s", content);
    copy = graph_open("edges = e\n%s = f\n%s", data == SF_NODE_LABELS ? "labels" : "features",
                      more_keys);
    return rows_text(data, 0);
}

#define check_features(content, expected)                                                          \
    check_contains(text_as(SF_NODE_FEATURES, content, ""), expected)
#define check_labels(content, expected)                                                            \
    check_contains(text_as(SF_NODE_LABELS, content, ""), expected)

static void dense_text_is_read_as_people_save_it(void **state)
{
    static const char *const files[] = {
        "3 5 6\n1 0.5 -2\n2 3 4\n",
        "\357\273\277id,a,b\r\n3,5,6\r\n\r\n1,0.5,-2\r\n2,3,4",
        "# made\n3\t5\t6\t\n1\t0.5\t-2\t\n2\t3\t4\t\n",
        ",0,1\n3,5,6\n1,0.5,-2\n2,3,4\n",
        ",id,a,b\n0,3,5,6\n1,1,0.5,-2\n2,2,3,4\n",
        "id,x\n3,\"[5, 6]\"\n1,\"[0.5, -2]\"\n2,\"[3, 4]\"\n",
        "3\t5,6\n1\t0.5,-2\n2\t3,4\n",
        "Made today\n,,\nid,a,b\n3,5,6\n,,\n1,0.5,-2\n2,3,4\n,,\n",
        "a node_id b\n5 3 6\n0.5  1 -2\n3 2 4\n",
        "3,5 6\n1,0.5 -2\n2,3 4\n",
        "3 2\n3 5.0 6.0\n1 0.5 -2\n2 3 4\n",
        "3.0e+00 5 6\n1.0e+00 0.5 -2\n2.0e+00 3 4\n",
        "\"3\";\"5\";\"6\"\n\"1\";\"0.5\";\"-2\"\n\"2\";\"3\";\"4\"\n",
        "3\t5\t6\tA b\n1\t0.5\t-2\tC\n2\t3\t4\t\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_string_equal(text_as(SF_NODE_FEATURES, files[i], ""),
                            "float32[2] 1=0.5,-2 2=3,4 3=5,6");
    check_features("1 7\n2 nan\n3 true\n", "float32[1] 1=7 2=nan 3=1");
    check_features("1 1 1\n3 0 0\n", "f has no features for the node 2; give it a line");
    check_features("1 1 1\n2 0\n3 0 0\n", "f:2: found 1 values, expected 2");
    check_features("1 1 1\n2 0 0\n3 x 0\n", "f:3: found \"x\", expected a number");
    check_features("1,1,1\n2,,0\n3,0,0\n", "f:2: found \"\", expected a number");
    check_features("1;0,5;1\n2;0,5;1\n3;0,5;1\n", "f:1: found \"0,5\", expected a number");
    check_features("1 1\n2 0\n3 0\n2 1\n", "f:4: the node 2 has another line too");
    check_features("1 a\n2 b\n3 c\n", "has no numbers after its ids");
    scratch_write("f", "0.5 0.25\n0.75 0\n");
    check_contains(graph_refusal("edges = e\nfeatures = f"),
                   "f:1: found \"0.5\", expected a node's id");
}

static void positions_become_dense(void **state)
{
    const char *ones = "float32[4] 1=1,0,0,1 2=0,0,0,0 3=0,1,0,0";
    check_features("1 3 0\n2\n3 1\n", ones);
    check_features("1,\"[3, 0]\"\n2,[]\n3,[1]\n", ones);
    check_features("1,3,0\n2,,\n3,1,\n", ones);
    check_features("1\t3 0\ta\n2\t\tb\n3\t1\tc\n", ones);
    check_features("1 2:0.5 0:3\n2 1:1 1:2\n3 0:-1 2:1\n", "float32[3] 1=3,0,0.5 2=0,3,0 3=-1,0,1");
    check_features("1 0:1\n2 99999999999:1\n3\n",
                   "f:2: found \"99999999999:1\", expected a position");
    check_contains(text_as(SF_NODE_FEATURES, "1 0\n2 1\n3 1\n", "feature_format = positions"),
                   "float32[2] 1=1,0 2=0,1 3=0,1");
}

static void labels_are_numbers_or_names(void **state)
{
    check_labels("3 4\n1 0\n", "int64[] 1=0 2=-1 3=4 of 5");
    check_labels("node,class\n3,4\n1,0\n2,\n", "int64[] 1=0 2=-1 3=4 of 5");
    check_labels("id,label,split\n3,4,train\n1,0,test\n2,NA,test\n", "int64[] 1=0 2=-1 3=4 of 5");
    assert_string_equal(text_as(SF_NODE_LABELS, "3 4\n1 0.5\n", ""), "float32[] 1=0.5 2=nan 3=4");
    check_labels("3 New York\n1 Zug\n2 #ai\n", "int64[] 1=2 2=0 3=1 of 3|#ai|New York|Zug");
    check_labels("3,\"a, \"\"b\"\"\"\n1,b\n2,\n", "int64[] 1=1 2=-1 3=0 of 2|a, \"b\"|b");
    check_labels("1\t0\t1\tb\n2\t1\t1\t\n3\t0\t0\ta\n", "int64[] 1=1 2=-1 3=0 of 2|a|b");
    check_labels("1 0 1\n3 1 1\n", "float32[2] 1=0,1 2=nan,nan 3=1,1 of 2");
    check_labels("1 0 2\n2 1\n3 2\n", "float32[3] 1=1,0,1 2=0,1,0 3=0,0,1 of 3");
    check_labels("id,label\n", "f has no labels");
    check_labels("label,id\n4,3\n,2\n0,1\n", "int64[] 1=0 2=-1 3=4 of 5");
    check_labels("1 10\n2 9\n3 other\n",
                 "f:3: found \"other\", expected a number as on other lines");
    check_contains(text_as(SF_NODE_LABELS, "1 10\n2 9\n3 other\n", "label_format = names"),
                   "1=0 2=1 3=2 of 3|10|9|other");
    scratch_write("f", "0\n1\n1\n");
    check_contains(graph_refusal("edges = e\nlabels = f"),
                   "expected a node's id and then its label");

    scratch_write("f", "l1 0\n2 1\n");
    check_contains(graph_refusal("edges = e\nlabels = f"),
                   "f:1: found \"l1\", expected a node's id");
    struct buffer names = { 0 };
    for (int name = 'a'; name <= 'z'; name++)
        buffer_printf(&names, "%c,%s\n", name, name % 2 ? "odd" : "even");
    scratch_write("f", "doi,field\n%s", names.bytes);
    check_contains(graph_refusal("edges = e\nid_type = text\nlabels = f"), "could be a header");

    check_contains(text_as(SF_NODE_LABELS, "1 5 6 0\n2 7 8 1\n3 9 9 0\n", "features = ./f"),
                   "int64[] 1=0 2=1 3=0 of 2");
    assert_string_equal(rows_text(SF_NODE_FEATURES, 0), "float32[2] 1=5,6 2=7,8 3=9,9");
}

static void labels_in_arrays_keep_their_type(void **state)
{
    scratch_write("e", "0 1\n1 2\n");
    npy_write("y.npy", ">f2", false, "(2,)", (uint16_t[]){ 0x4000, 0 }, 2);
    copy = graph_open("edges = e\nlabels = y.npy");
    assert_string_equal(rows_text(SF_NODE_LABELS, 0), "float16[] 0=2 1=0 2=nan of 3");
    assert_null(rows_of(SF_NODE_FEATURES, 0));
    npy_write("y.npy", "|u1", false, "(2, 1)", "\xff\1", 2);
    assert_string_equal(rows_text(SF_NODE_LABELS, 0), "int64[1] 0=255 1=1 2=-1 of 256");
    npy_write("y.npy", "|b1", false, "(3,)", "\0\1\1", 3);
    assert_string_equal(rows_text(SF_NODE_LABELS, 0), "bool[] 0=0 1=1 2=1 of 2");
    npy_write("y.npy", "<V2", false, "(2,)", (uint16_t[]){ 0xbfc0, 0 }, 2);
    assert_string_equal(rows_text(SF_NODE_LABELS, 0), "bfloat16[] 0=-1.5 1=0 2=nan");
    copy = graph_open("edges = e\nfeatures = y.npy");
    check_contains(rows_text(SF_NODE_FEATURES, 0),
                   "y.npy has no features for the node 2; give it a row");
    npy_write("y.npy", "<c8", false, "(1,)", (double[]){ 0 }, 1);
    check_contains(graph_refusal("edges = e\nlabels = y.npy"), "holds the type <c8");
    npy_write("y.npy", "<f4", false, "(4611686018427387904, 4)", "", 0);
    check_contains(graph_refusal("edges = e\nlabels = y.npy"), "do not fill exactly");
}

static void their_ids_are_nodes_unless_those_are_listed(void **state)
{
    scratch_write("e", "b x\nc x\n");
    scratch_write("f", "name,v\na,1\nb,2\nc,3\n");
    scratch_write("y", "x good\nw bad\n");
    scratch_write("n", "u b\nu c\ni x\n");
    const char *keys = "edges = u2i:e\nheader = no\nfeatures = u:f\nlabels = i:y\n";
    for (int turn = 0; turn < 2; turn++) {
        graph_is_incoming = turn;
        copy = graph_open("%s", keys);
        assert_int_equal(copy.topology.node_count, 5);
        assert_string_equal(rows_text(SF_NODE_FEATURES, 0), "float32[1] a=1 b=2 c=3");
        assert_string_equal(rows_text(SF_NODE_LABELS, 1), "int64[] w=0 x=1 of 2|bad|good");
        assert_null(rows_of(SF_NODE_LABELS, 0));
    }
    copy = graph_open("%snodes = n", keys);
    assert_string_equal(rows_text(SF_NODE_FEATURES, 0), "float32[1] b=2 c=3");

    graph_cache = scratch_path("cache");
    scratch_write("e", "1 2\n");
    for (int rows = 4; rows < 6; rows++) {
        npy_write("x.npy", "|u1", false, scratch_format("(%d,)", rows), "abcde", (size_t)rows);
        assert_int_equal(graph_open("edges = e\nfeatures = x.npy").topology.node_count, rows);
    }
    graph_cache = NULL;
}

static uint8_t byte_at(uint64_t id, uint64_t element, uint64_t byte)
{
    return (uint8_t)((id * 2654435761U + element * 40503 + byte * 97) >> 7);
}

/* Of the shape (count, 2, width / 2), or (count,). */
static void write_part(const char *name, const char *type, bool is_fortran, uint64_t first,
                       uint64_t count, uint64_t width)
{
    uint64_t size = (uint64_t)(type[2] - '0');
    uint8_t *bytes = scratch_allocate(count * width * size + 1);
    for (uint64_t row = 0; row < count; row++) {
        for (uint64_t column = 0; column < width; column++) {
            uint64_t turned = width == 1 ? 0 : column / (width / 2) + 2 * (column % (width / 2));
            uint64_t at = is_fortran ? row + count * turned : row * width + column;
            for (uint64_t k = 0; k < size; k++)
                bytes[at * size + k] = byte_at(first + row, column, k);
        }
    }
    npy_write(name, type, is_fortran,
              width == 1 ? scratch_format("(%d,)", (int)count)
                         : scratch_format("(%d, 2, %d)", (int)count, (int)width / 2),
              bytes, count * width);
}

static void check_gathers(struct sf_node_rows *rows, struct random *random)
{
    struct sf_node_type own = copy.graph->node_types[1];
    uint64_t size = sf_dtype_info(rows->dtype)->bytes;
    for (uint32_t turn = 0; turn < 5; turn++) {
        uint32_t count = turn * 150;
        uint32_t *nodes = scratch_allocate(4UL * count + 1);
        for (uint32_t i = 0; i < count; i++)
            nodes[i] = own.first_node + (uint32_t)random_size(random, own.node_count) - 1;
        const uint8_t *out = gather(rows, nodes, count);
        check(out, "%s", err.message);
        for (uint32_t i = 0; i < count; i++)
            for (uint64_t k = 0; k < rows->row_bytes; k++)
                check(*out++ == byte_at(copy.topology.ids[nodes[i]], k / size, k % size),
                      "row %u differs", i);
    }
}

static void every_placement_gives_the_files_rows(void **state)
{
    static const char *const types[] = { "<f4", "|i1", ">f8", "<u2", ">i4", "<f2", "<i8" };
    static const struct {
        const char *keys;
        enum sf_placement place;
    } ways[] = { { "", SF_PLACE_DEVICE },
                 { "device_memory = 1KiB", SF_PLACE_HOST },
                 { "features_in = host\nfeature_cache = 16KiB", SF_PLACE_HOST },
                 { "features_in = host\nfeature_cache = 0", SF_PLACE_HOST },
                 { "features_in = file", SF_PLACE_FILE },
                 { "features_in = file\nfeature_cache = 16KiB", SF_PLACE_FILE },
                 { "features_in = file\nfeature_cache = 0", SF_PLACE_FILE } };
    enum { ROWS = 3000 };
    for (unsigned number = 0; number < COUNT_OF(types) * 3; number++) {
        struct random random = random_for_case(number);
        const char *type = types[number % COUNT_OF(types)];
        uint64_t width = number % 5 ? 2 * random_size(&random, 30) : 1;
        uint64_t cut = random_below(&random, ROWS);
        struct buffer nodes = { 0 };
        buffer_add_text(&nodes, "u 1\nu 2\nu 3\ni 0\n");
        for (uint64_t id = 1; id < ROWS; id += 1 + random_below(&random, number % 2 ? 1 : 200))
            buffer_printf(&nodes, "i %d\n", (int)id);
        scratch_write("n", "%s", nodes.bytes);
        scratch_write("e", "1 0\n");
        write_part("x/0.npy", type, random_one_in(&random, 2), 0, cut, width);
        write_part("x/1.npy", type, random_one_in(&random, 2), cut, ROWS - cut, width);
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            describe_case("array %u: %s", number, ways[way].keys);
            copy = graph_open("edges = u2i:e\nnodes = n\nfeatures = i:x\n%s", ways[way].keys);
            struct sf_node_rows *rows = rows_of(SF_NODE_FEATURES, 1);
            assert_int_equal(rows->width, width);
            assert_int_equal(rows->ndim, width == 1 ? 1 : 2);
            assert_true(rows->place == ways[way].place ||
                        copy.graph->node_types[1].node_count < 1024);
            check_gathers(rows, &random);
            sf_node_rows_release(rows);
        }
    }
    copy = graph_open("edges = u2i:e\nfeatures = i:x\nfeatures_in = device\ndevice_memory = 1KiB");
    check_contains(rows_text(SF_NODE_FEATURES, 1), "too much for features_in = device");
    check_contains(text_as(SF_NODE_FEATURES, "1 1\n2 1\n3 1\n", "features_in = file"),
                   "needs .npy files");
}

static void saving_over_a_file_in_use_is_an_error(void **state)
{
    scratch_write("e", "0 1\n");
    npy_write("x.npy", "|u1", false, "(2, 2)", "abcd", 4);
    copy = graph_open("edges = e\nfeatures = x.npy\nfeatures_in = file");
    struct sf_node_rows *rows = rows_of(SF_NODE_FEATURES, 0);
    assert_ptr_equal(rows, rows_of(SF_NODE_FEATURES, 0));
    sf_node_rows_release(rows);
    npy_write("x.npy", "|u1", false, "(2,)", "\7\5", 2);
    assert_null(gather(rows, (uint32_t[]){ 1 }, 1));
    assert_int_equal(err.code, -ESTALE);
    check_contains(err.message, "x.npy");
    sf_node_rows_release(rows);
    assert_string_equal(rows_text(SF_NODE_FEATURES, 0), "uint8[] 0=7 1=5");
}

static void count_labels(const char *keys, const char *names, const int *counts, uint64_t classes,
                         double sum)
{
    copy = graph_open("%s", keys);
    struct sf_node_rows *rows = rows_of(SF_NODE_LABELS, 0);
    const uint8_t *labels = gather_all(rows, 0);
    int found[17] = { 0 };
    assert_int_equal(rows->class_count, classes);
    for (uint32_t i = 0; i < copy.graph->node_types->node_count; i++) {
        double label = sf_element_as_real(labels + 8UL * i, rows->dtype);
        assert_in_range((int64_t)label, 0, classes - 1);
        found[(int)label]++;
        sum -= label;
    }
    assert_true(sum == 0);
    assert_true(!counts || memcmp(found, counts, classes * sizeof *found) == 0);
    assert_true(names ? memcmp(rows->class_names, names, rows->class_name_bytes) == 0
                      : !rows->class_names);
    sf_node_rows_release(rows);
}

/* Against the figures in its README. */
static void public_data_has_its_sums(void **state)
{
    const char *setting = getenv("SLOTFEED_TEST_DATA");
    char *folder = setting ? realpath(setting, NULL) : NULL;
    bool is_there = folder && symlink(folder, scratch_path("data")) == 0;
    free(folder);
    if (!is_there) {
        print_message("SLOTFEED_TEST_DATA does not name a folder of sample data\n");
        skip();
    }
    graph_cache = scratch_path("cache");
    count_labels("edges = data/wiki/Wiki_edgelist.txt\nlabels = data/wiki/wiki_labels.txt", NULL,
                 NULL, 17, 16633);
    count_labels("edges = p2a:data/hetero-acm/pa.txt\nlabels = p:data/hetero-acm/labels.npy", NULL,
                 (int[]){ 1993, 965, 1061 }, 3, 965 + 2 * 1061);
    count_labels("edges = data/cora/cora.cites\nlabels = data/cora/cora.content.gz\nfeatures = "
                 "data/cora/cora.content.gz",
                 "Case_Based\0Genetic_Algorithms\0Neural_Networks\0Probabilistic_"
                 "Methods\0Reinforcement_Learning\0Rule_Learning\0Theory",
                 (int[]){ 298, 418, 818, 426, 217, 180, 351 }, 7,
                 418 + 2 * 818 + 3 * 426 + 4 * 217 + 5 * 180 + 6 * 351);
    struct sf_node_rows *rows = rows_of(SF_NODE_FEATURES, 0);
    assert_int_equal(copy.topology.node_count, 2708);
    assert_int_equal(rows->width, 1433);
    const float *values = (const float *)gather_all(rows, 0);
    double ones = 0, positions = 0;
    for (size_t i = 0; i < 2708UL * 1433; i++) {
        ones += values[i];
        positions += values[i] * (double)(i % 1433);
    }
    assert_true(ones == 49216 && positions == 39016843);
    sf_node_rows_release(rows);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dense_text_is_read_as_people_save_it),
        cmocka_unit_test(positions_become_dense),
        cmocka_unit_test(labels_are_numbers_or_names),
        cmocka_unit_test(labels_in_arrays_keep_their_type),
        cmocka_unit_test(their_ids_are_nodes_unless_those_are_listed),
        cmocka_unit_test(every_placement_gives_the_files_rows),
        cmocka_unit_test(saving_over_a_file_in_use_is_an_error),
        cmocka_unit_test(public_data_has_its_sums),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    graph_close();
    return failed;
}
