/* Batches around seed nodes are what their fanouts ask for, in any order, rank or resumed run. */
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/samples.h"
#include "tests/support/scratch.h"

#define EVERY(...)                                                                                 \
    {                                                                                              \
        { __VA_ARGS__ }, { __VA_ARGS__ }, { __VA_ARGS__ }, { __VA_ARGS__ },                        \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const struct style {
    const char *name;
    const char *keys;
    struct expectation expected;
} styles[] = {
    { "all", "fanouts = -1 -1 -1", { .hops = 3, .fanouts = EVERY(ALL, ALL, ALL) } },
    { "few", "fanouts = [3, 2, 1, 2]", { .hops = 4, .fanouts = EVERY(3, 2, 1, 2) } },
    { "many", "fanouts = \"2;200\"", { .hops = 2, .fanouts = EVERY(2, 200) } },
    { "stopped", "fanouts = 0 5", { .hops = 2, .fanouts = EVERY(0, 5) } },
    { "weighted",
      "fanouts = 2 200 -1\nweighted = yes",
      { .hops = 3, .fanouts = EVERY(2, 200, ALL), .is_weighted = true } },
    { "by-type",
      "fanouts = 2 2 i2buy2u:-1 0 u2click2i:0 7",
      { .hops = 2, .fanouts = { { 2, 2 }, { ALL, 0 }, { 0, 7 }, { 2, 2 }, { 2, 2 } } } },
    { "one-type", "fanouts = u2follow2u:4 4", { .hops = 2, .fanouts = { [FOLLOWS] = { 4, 4 } } } },
};

enum { SEEDS = 150 };

static const struct shop *shop;
static uint64_t seeds[SEEDS];

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    shop = shop_create();
    /* They repeat, and the first batch is of one user who has no edges. */
    struct buffer text = { 0 };
    for (size_t i = 0; i < SEEDS; i++) {
        seeds[i] = i < 20 ? SHOP_USERS - 1 : shop->edges[i % 2 ? BUYS : FOLLOWS][i % 100].source;
        buffer_printf(&text, "%d\n", (int)seeds[i]);
    }
    buffer_printf(&service->ini, "[graph.shop]\n%s\n[graph.cramped]\n%s\ndevice_memory = 1\n",
                  shop->keys, shop->keys);
    service_add(service, "base",
                "kind = neighbors\ngraph = shop\nfanouts = 3 3\nseeds = u:%s\nbatch_size = 20\n"
                "degrees = yes\n",
                scratch_write_bytes("seeds", text.bytes, text.size));
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++)
        service_add(service, style->name, "extends = base\n%s\n", style->keys);
    service_add(service, "cramped", "extends = weighted\ngraph = cramped\n");
    service_add(service, "shuffled", "extends = few\nshuffle = yes\n");
    service_add(service, "every", "extends = few\nseeds =\nbatch_size = 300\n");
    service_add(service, "items", "extends = few\nseeds = i:all\nbatch_size = 300\n");
    service_add(service, "early", "extends = base\nsplit = 0:0.75\n");
    service_add(service, "late", "extends = base\nsplit = 0.75:1\n");
    service_add(service, "some", "extends = early\nsplit_by = random\n");
    service_add(service, "rest", "extends = late\nsplit_by = random\n");
    service_add(service, "stranger", "extends = base\nseeds = u:%s\n",
                scratch_write("strangers", "%d\n987654\n", SHOP_USERS - 1));
    service_add(service, "nobody", "extends = base\nseeds = u:%s\n",
                scratch_write("nobody", "id\n"));
    service_start(service);
    return 0;
}

/* Counts each place in the list. */
static void check_batches(struct samples epoch, const struct expectation *expected, int *uses)
{
    for (const struct sample *sample = epoch.batches; sample < epoch.batches + epoch.count;
         sample++) {
        struct sampled_tensor places = sample_tensor(sample, "input_id", "u");
        uint64_t own[SEEDS];
        assert_int_equal(places.count, sample->rows);
        for (size_t i = 0; i < places.count; i++) {
            assert_in_range(places.values[i], 0, SEEDS - 1);
            own[i] = seeds[places.values[i]];
            uses[places.values[i]]++;
        }
        sample_check(sample, expected, own, sample_tensor(sample, "seed_index", "u").values,
                     places.count);
    }
}

static void check_used_once(const int *uses)
{
    for (size_t i = 0; i < SEEDS; i++)
        assert_int_equal(uses[i], 1);
}

static void every_batch_can_be_retraced(void **state)
{
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++) {
        struct expectation expected = style->expected;
        expected.shop = shop;
        int uses[SEEDS] = { 0 };
        check_batches(samples_read(trainer_options(*state, style->name), ALL_STEPS), &expected,
                      uses);
        check_used_once(uses);
    }
}

static void a_graph_in_host_memory_gives_the_same_batches(void **state)
{
    struct samples roomy = samples_read(trainer_options(*state, "weighted"), ALL_STEPS);
    struct samples cramped = samples_read(trainer_options(*state, "cramped"), ALL_STEPS);
    assert_int_equal(roomy.count, cramped.count);
    assert_true(samples_are_equal(roomy.batches, cramped.batches, roomy.count));
}

static void all_nodes_are_seeds_unless_some_are_named(void **state)
{
    const struct sample *items = samples_read(trainer_options(*state, "items"), 1).batches;
    assert_int_equal(items->rows, SHOP_ITEMS);
    for (int64_t i = 0; i < SHOP_ITEMS; i++)
        assert_int_equal(sample_tensor(items, "n_id", "i").values[i], SHOP_USERS + i);

    uint64_t nodes[SHOP_NODES];
    size_t taken = 0;
    for (uint64_t node = 0; node < SHOP_NODES; node++)
        nodes[node] = node;
    struct expectation expected = styles[1].expected;
    expected.shop = shop;
    struct samples epoch = samples_read(trainer_options(*state, "every"), ALL_STEPS);
    for (const struct sample *sample = epoch.batches; sample < epoch.batches + epoch.count;
         sample++) {
        sample_check(sample, &expected, nodes + taken,
                     sample_tensor(sample, "seed_index", NULL).values, sample->rows);
        taken += sample->rows;
    }
    assert_int_equal(taken, SHOP_NODES);
}

static void ranks_share_the_seeds_and_epochs_differ(void **state)
{
    struct expectation expected = styles[1].expected;
    expected.shop = shop;
    struct slotfeed_options options = trainer_options(*state, "shuffled");
    int uses[SEEDS] = { 0 };
    options.world = 4;
    for (options.rank = 0; options.rank < options.world; options.rank++)
        check_batches(samples_read(options, ALL_STEPS), &expected, uses);
    check_used_once(uses);

    options = trainer_options(*state, "few");
    struct samples first = samples_read(options, ALL_STEPS);
    options.epoch = 1;
    assert_false(samples_are_equal(first.batches + 1, samples_read(options, 2).batches + 1, 1));
}

static void a_resumed_run_goes_on_as_it_would_have(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "shuffled");
    struct samples whole = samples_read(options, ALL_STEPS);
    options.position = whole.batches[2].after.text;
    struct samples rest = samples_read(options, ALL_STEPS);
    assert_int_equal(rest.count, whole.count - 3);
    assert_true(samples_are_equal(whole.batches + 3, rest.batches, rest.count));

    options = trainer_options(*state, "base");
    options.position = samples_read(options, 1).batches->after.text;
    options.pipeline = "few";
    check_refused_naming(options, "fanouts");
    options.pipeline = "early";
    check_refused_naming(options, "split");
}

static void parts_have_their_share_of_the_distinct_seeds(void **state)
{
    static const char *const names[][2] = { { "early", "late" }, { "some", "rest" } };
    const struct expectation expected = { shop, 2, EVERY(3, 3), false, NULL };
    for (size_t way = 0; way < COUNT_OF(names); way++) {
        int uses[2][SEEDS] = { 0 };
        for (size_t part = 0; part < 2; part++)
            check_batches(samples_read(trainer_options(*state, names[way][part]), ALL_STEPS),
                          &expected, uses[part]);
        int parts[SHOP_NODES] = { 0 };
        size_t distinct = 0, in_first = 0;
        bool is_in_order = true;
        for (size_t i = 0; i < SEEDS; i++) {
            assert_int_equal(uses[0][i] + uses[1][i], 1);
            if (!parts[seeds[i]]) {
                parts[seeds[i]] = 1 + uses[1][i];
                is_in_order &= uses[1][i] || in_first == distinct;
                distinct++;
                in_first += (size_t)uses[0][i];
            }
            assert_int_equal(parts[seeds[i]], 1 + uses[1][i]);
        }
        assert_int_equal(in_first, distinct * 3 / 4);
        assert_int_equal(is_in_order, way == 0);
    }
}

static void a_seed_outside_the_graph_is_named(void **state)
{
    struct slotfeed_error err = trainer_first_failure(trainer_options(*state, "stranger"));
    check(strstr(err.message, "strangers:2") && strstr(err.message, "987654"), "%s", err.message);
}

static void a_file_with_no_seeds_gives_no_batches(void **state)
{
    assert_int_equal(samples_read(trainer_options(*state, "nobody"), ALL_STEPS).count, 0);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_batch_can_be_retraced),
        cmocka_unit_test(a_graph_in_host_memory_gives_the_same_batches),
        cmocka_unit_test(all_nodes_are_seeds_unless_some_are_named),
        cmocka_unit_test(ranks_share_the_seeds_and_epochs_differ),
        cmocka_unit_test(a_resumed_run_goes_on_as_it_would_have),
        cmocka_unit_test(parts_have_their_share_of_the_distinct_seeds),
        cmocka_unit_test(a_seed_outside_the_graph_is_named),
        cmocka_unit_test(a_file_with_no_seeds_gives_no_batches),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
