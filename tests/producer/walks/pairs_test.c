/* Pairs and all that comes with them, judged by the walks of a pipeline with the same seed. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"
#include "tests/support/walks.h"

enum { WINDOW = 3, NEGATIVES = 3, RING = 1000 };

static const struct toy *toy;

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    struct buffer ring = { 0 };
    for (int node = 0; node < RING; node++)
        buffer_printf(&ring, "%d %d\n", node, (node + 1) % RING);
    toy = toy_create();
    buffer_printf(&service->ini, "[graph.toy]\n%s\n[graph.ring]\nedges = %s\n", toy->keys,
                  scratch_write_bytes("ring", ring.bytes, ring.size));
    service_add(service, "walks",
                "kind = walks\ngraph = toy\noutput = walks\nwalk_len = 7\nwalks_per_node = 100\n"
                "batch_size = 333\nshuffle = yes\nwindow = %d\nshrink_window = no\n",
                WINDOW);
    service_add(service, "pairs", "extends = walks\noutput = pairs\nslot_features = no\n");
    service_add(service, "typed",
                "extends = pairs\nexclude_pairs = i2u u2u\npair_labels = u2i:5 t2u:6 u2t:7\n"
                "show_clk = yes\n");
    service_add(service, "uniform", "extends = pairs\nnegatives = %d\n", NEGATIVES);
    service_add(service, "by-degree", "extends = uniform\nnegatives_by = degree\n");
    service_add(service, "featured", "extends = uniform\nslot_features = yes\nbatch_size = 5\n");
    service_add(service, "nodes",
                "extends = walks\noutput = nodes\nshuffle = no\nbatch_size = 4\n");
    service_add(service, "items", "extends = nodes\nstart_types = t i\n");
    service_add(service, "lonely", "extends = featured\nstart_types = t\n");
    service_add(service, "shrinking",
                "kind = walks\ngraph = ring\nwalks_per_node = 10\nbatch_size = 10000\n");
    service_start(service);
    return 0;
}

static struct walk_epoch read_all(void **state, const char *pipeline)
{
    return walks_read(trainer_options(*state, pipeline), ALL_STEPS);
}

static bool always(uint64_t centre, uint64_t context)
{
    return true;
}

static void check_pairs_of_walks(void **state, const char *pipeline,
                                 bool (*is_kept)(uint64_t centre, uint64_t context))
{
    struct walk_epoch of_walks = read_all(state, "walks");
    struct walk_epoch of_pairs = read_all(state, pipeline);
    assert_int_equal(of_pairs.count, of_walks.count);
    for (size_t batch = 0; batch < of_walks.count; batch++) {
        struct column walks = walks_column(&of_walks.batches[batch], "walks");
        struct column pairs = walks_column(&of_pairs.batches[batch], "pairs");
        int surplus[TOY_NODES][TOY_NODES] = { { 0 } };
        const int none[TOY_NODES][TOY_NODES] = { { 0 } };
        assert_int_equal(of_pairs.batches[batch].walks, walks.rows);
        assert_int_equal(pairs.width, 2);
        for (size_t i = 0; i < pairs.count; i += 2)
            surplus[pairs.values[i]][pairs.values[i + 1]]++;
        for (const int32_t *cut = walks.offsets; cut < walks.offsets + walks.rows; cut++)
            for (int32_t centre = cut[0]; centre < cut[1]; centre++)
                for (int32_t context = cut[0]; context < cut[1]; context++)
                    surplus[walks.values[centre]][walks.values[context]] -=
                        centre != context && abs(centre - context) <= WINDOW &&
                        is_kept(walks.values[centre], walks.values[context]);
        assert_memory_equal(surplus, none, sizeof none);
    }
}

static void a_whole_window_gives_every_pair_of_the_walks(void **state)
{
    check_pairs_of_walks(state, "pairs", always);
}

static bool is_not_excluded(uint64_t centre, uint64_t context)
{
    return toy_type_of(context) != USER || toy_type_of(centre) == TAG;
}

static void types_exclude_and_label_pairs(void **state)
{
    static const uint64_t labels[3][3] = { [USER] = { 0, 5, 7 }, [TAG] = { 6, 0, 0 } };
    check_pairs_of_walks(state, "typed", is_not_excluded);
    const struct walk_batch *batch = read_all(state, "typed").batches;
    struct column pairs = walks_column(batch, "pairs");
    struct column found = walks_column(batch, "pair_label");
    assert_int_equal(found.count, pairs.rows);
    for (size_t i = 0; i < found.count; i++)
        assert_int_equal(
            found.values[i],
            labels[toy_type_of(pairs.values[2 * i])][toy_type_of(pairs.values[2 * i + 1])]);
    for (int which = 0; which < 2; which++) {
        struct column ones = walks_column(batch, which ? "show" : "clk");
        assert_int_equal(ones.count, pairs.count);
        for (size_t i = 0; i < ones.count; i++)
            assert_int_equal(ones.values[i], 1);
    }
}

/* On a ring, a pair tells its distance. */
static void the_window_shrinks_and_pairs_are_shuffled(void **state)
{
    enum { LENGTH = 20, REACH = 5, PARTS = 50 };
    struct column pairs = walks_column(read_all(state, "shrinking").batches, "pairs");
    double counts[2 * REACH + 1] = { 0 }, chances[2 * REACH + 1];
    for (size_t i = 0; i < pairs.count; i += 2) {
        uint64_t place = (pairs.values[i + 1] + RING + REACH - pairs.values[i]) % RING;
        assert_true(place < COUNT_OF(counts));
        counts[place]++;
    }
    double mean = 0;
    for (int at = 0; at <= 2 * REACH; at++) {
        int distance = abs(at - REACH);
        mean += chances[at] = distance ? (LENGTH - distance) * (REACH - distance + 1.0) / REACH : 0;
    }
    check_fits(counts, chances, COUNT_OF(counts));
    assert_true(fabs((double)pairs.rows / (10 * RING) - mean) < 1);

    double steps[PARTS] = { 0 }, even[PARTS];
    for (size_t i = 2; i < pairs.count; i += 2)
        steps[(pairs.values[i] + RING - pairs.values[i - 2]) % RING / (RING / PARTS)]++;
    for (int i = 0; i < PARTS; i++)
        even[i] = 1;
    check_fits(steps, even, PARTS);
}

static double degree_of(uint64_t node)
{
    double degree = 0;
    for (int relation = 0; relation < TOY_RELATIONS; relation++)
        for (uint64_t other = 0; other < TOY_NODES; other++)
            degree += toy->edges[relation][node][other] + toy->edges[relation][other][node];
    return degree;
}

static void negatives_are_drawn_from_the_contexts_type(void **state)
{
    for (int by_degree = 0; by_degree < 2; by_degree++) {
        struct walk_epoch epoch = read_all(state, by_degree ? "by-degree" : "uniform");
        double counts[3][TOY_NODES] = { { 0 } }, chances[3][TOY_NODES] = { { 0 } };
        for (size_t batch = 0; batch < epoch.count; batch++) {
            struct column pairs = walks_column(&epoch.batches[batch], "pairs");
            struct column negatives = walks_column(&epoch.batches[batch], "negatives");
            assert_int_equal(negatives.count, NEGATIVES * pairs.rows);
            for (size_t i = 0; i < negatives.count; i++) {
                toy_type_of(negatives.values[i]);
                counts[toy_type_of(pairs.values[i / NEGATIVES * 2 + 1])][negatives.values[i]]++;
            }
        }
        for (uint64_t node = 0; node < TOY_NODES; node++)
            chances[toy_type_of(node)][node] = by_degree ? pow(degree_of(node), 0.75) : 1;
        for (int type = USER; type <= TAG; type++)
            check_fits(counts[type], chances[type], TOY_NODES);
    }
}

static void check_row(struct column column, size_t row, uint64_t node, size_t slot)
{
    assert_int_equal(column.offsets[row + 1] - column.offsets[row], toy_feature_count(node, slot));
    for (size_t i = 0; i < toy_feature_count(node, slot); i++)
        assert_int_equal(column.values[(size_t)column.offsets[row] + i],
                         toy_feature(node, slot, i));
}

static void check_features(struct walk_epoch epoch, const char *first, const char *second)
{
    for (const struct walk_batch *batch = epoch.batches; batch < epoch.batches + epoch.count;
         batch++) {
        struct column own = walks_column(batch, first);
        struct column more = second ? walks_column(batch, second) : (struct column){ 0 };
        size_t listed = own.count + more.count;
        assert_int_equal(batch->sparse.rows, 2 * listed);
        for (size_t slot = 0; slot < 2; slot++) {
            struct column features = walks_column(batch, slot ? "b" : "a");
            assert_int_equal(features.rows, listed);
            for (size_t row = 0; row < listed; row++) {
                uint64_t node = row < own.count ? own.values[row] : more.values[row - own.count];
                check_row(features, row, node, slot);
                check_row(batch->sparse, slot * listed + row, node, slot);
            }
        }
    }
}

static void every_listed_node_has_its_features(void **state)
{
    check_features(walks_read(trainer_options(*state, "featured"), 60), "pairs", "negatives");
    check_features(read_all(state, "walks"), "walks", NULL);
    check_features(read_all(state, "nodes"), "nodes", NULL);
}

static void walks_that_go_nowhere_give_a_batch_without_pairs(void **state)
{
    struct walk_epoch epoch = walks_read(trainer_options(*state, "lonely"), 3);
    assert_int_equal(epoch.batches->walks, 5);
    assert_int_equal(walks_column(epoch.batches, "pairs").count, 0);
    check_features(epoch, "pairs", "negatives");
}

static void inference_lists_each_node_once(void **state)
{
    for (uint64_t first = 0; first <= TOY_USERS; first += TOY_USERS) {
        struct walk_epoch epoch = read_all(state, first ? "items" : "nodes");
        uint64_t next = first;
        for (size_t batch = 0; batch < epoch.count; batch++) {
            struct column nodes = walks_column(&epoch.batches[batch], "nodes");
            assert_int_equal(nodes.count, epoch.batches[batch].walks);
            for (size_t i = 0; i < nodes.count; i++)
                assert_int_equal(nodes.values[i], next++);
        }
        assert_int_equal(next, TOY_NODES);
    }
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_window_gives_every_pair_of_the_walks),
        cmocka_unit_test(types_exclude_and_label_pairs),
        cmocka_unit_test(the_window_shrinks_and_pairs_are_shuffled),
        cmocka_unit_test(negatives_are_drawn_from_the_contexts_type),
        cmocka_unit_test(every_listed_node_has_its_features),
        cmocka_unit_test(walks_that_go_nowhere_give_a_batch_without_pairs),
        cmocka_unit_test(inference_lists_each_node_once),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
