/* Walks with fanouts list the nodes that they would without, and sample around those. */
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/samples.h"
#include "tests/support/scratch.h"

static const struct style {
    const char *name;
    const char *keys;
    const char *items;
    const char *places;
    bool has_negatives;
    bool is_weighted;
} styles[] = {
    { "pairs", "negatives = 2\npair_labels = u2i:3", "pairs", "pair_index", true, true },
    { "even", "weighted = no\nmeta_path = u2buy2i-i2click2u", "pairs", "pair_index", false, false },
    { "sparse", "exclude_pairs = u2i i2u i2i\nbatch_size = 1", "pairs", "pair_index", false, true },
    { "walks", "output = walks", "walks", "walk_index", false, true },
    { "nodes", "output = nodes\nbatch_size = 250", "nodes", "node_index", false, true },
};

enum { MOST_BATCHES = 12 };

static const struct shop *shop;

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    shop = shop_create();
    buffer_printf(&service->ini, "[graph.shop]\n%s\n", shop->keys);
    service_add(service, "base",
                "kind = walks\nwalk_len = 4\nwindow = 2\nbatch_size = 40\nshuffle = yes\n");
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++) {
        service_add(service, scratch_format("bare-%s", style->name), "extends = base\n%s\n",
                    style->keys);
        service_add(
            service, style->name,
            "extends = bare-%s\nfanouts = 3 2 i2buy2u:0 -1\ndegrees = yes\nshow_clk = yes\n",
            style->name);
    }
    service_add(service, "whole", "extends = nodes\nshuffle = no\nbatch_size = 1000\n");
    service_add(service, "deeper", "extends = pairs\nfanouts = 3 3\n");
    service_add(service, "lean", "extends = pairs\nslot_features = no\n");
    service_add(service, "huge", "extends = pairs\nfanouts = 5000\n");
    service_start(service);
    return 0;
}

/* Each place leads to its node, among those of all types. */
static void check_places(const struct sample *sample, const char *name, struct sampled_tensor nodes)
{
    struct sampled_tensor places = sample_tensor(sample, name, NULL);
    struct sampled_tensor users = sample_tensor(sample, "n_id", "u");
    struct sampled_tensor items = sample_tensor(sample, "n_id", "i");
    assert_int_equal(places.count, nodes.count);
    for (size_t i = 0; i < places.count; i++) {
        size_t at = (size_t)places.values[i];
        assert_true(at < users.count + items.count);
        assert_int_equal(at < users.count ? users.values[at] : items.values[at - users.count],
                         nodes.values[i]);
    }
}

static void check_ones(const struct sample *sample, const char *name)
{
    struct sampled_tensor ones = sample_tensor(sample, name, NULL);
    assert_int_equal(ones.count, sample_tensor(sample, "n_id", "u").count +
                                     sample_tensor(sample, "n_id", "i").count);
    for (size_t i = 0; i < ones.count; i++)
        assert_int_equal(ones.values[i], 1);
}

/* Gives how many nodes it lists. */
static size_t check_against(const struct sample *sample, const struct sample *bare,
                            const struct style *style)
{
    const struct expectation expected = {
        shop, 2, { { 3, 2 }, { 0, ALL }, { 3, 2 }, { 3, 2 }, { 3, 2 } }, style->is_weighted, NULL
    };
    const char *const lists[][2] = { { style->items, style->places },
                                     { "negatives", "negative_index" } };
    struct buffer seeds = { 0 };
    assert_int_equal(sample->rows, bare->rows);
    for (size_t i = 0; i <= style->has_negatives; i++) {
        struct sampled_tensor own = sample_tensor(sample, lists[i][0], NULL);
        assert_true(sampled_tensors_are_equal(own, sample_tensor(bare, lists[i][0], NULL)));
        check_places(sample, lists[i][1], own);
        if (own.size)
            buffer_add(&seeds, own.bytes, own.size);
    }
    if (style->has_negatives)
        assert_true(sampled_tensors_are_equal(sample_tensor(sample, "pair_label", NULL),
                                              sample_tensor(bare, "pair_label", NULL)));
    struct sampled_tensor numbers = sample_tensor(sample, "seed_index", NULL);
    assert_int_equal(numbers.size, seeds.size);
    sample_check(sample, &expected, (const uint64_t *)seeds.bytes, numbers.values, numbers.count);
    check_ones(sample, "show");
    check_ones(sample, "clk");
    return numbers.count;
}

/* Gives how many batches list no node. */
static size_t check_style(struct slotfeed_options options, const struct style *style)
{
    options.pipeline = style->name;
    struct samples sampled = samples_read(options, MOST_BATCHES);
    options.pipeline = scratch_format("bare-%s", style->name);
    struct samples bare = samples_read(options, MOST_BATCHES);
    assert_true(sampled.count == bare.count && bare.count > 1);
    size_t empty = 0;
    for (size_t i = 0; i < sampled.count; i++)
        empty += check_against(&sampled.batches[i], &bare.batches[i], style) == 0;
    assert_true(empty < sampled.count);
    return empty;
}

static void every_output_is_sampled_around(void **state)
{
    size_t empty = 0;
    for (const struct style *style = styles; style < styles + COUNT_OF(styles); style++)
        empty += check_style(trainer_options(*state, ""), style);
    assert_true(empty > 0);
}

static void ranks_have_the_walks_that_they_would_without(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "");
    options.world = 7;
    for (options.rank = 0; options.rank < options.world; options.rank += 6)
        check_style(options, &styles[0]);
}

static void a_resumed_run_goes_on_as_it_would_have(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "pairs");
    struct samples whole = samples_read(options, ALL_STEPS);
    options.position = whole.batches[6].after.text;
    struct samples rest = samples_read(options, ALL_STEPS);
    assert_int_equal(rest.count, whole.count - 7);
    assert_true(samples_are_equal(whole.batches + 7, rest.batches, rest.count));
    options.pipeline = "deeper";
    check_refused_naming(options, "fanouts");
    options.pipeline = "lean";
    check_refused_naming(options, "output settings");
}

static void epochs_draw_other_samples_of_the_same_nodes(void **state)
{
    struct slotfeed_options options = trainer_options(*state, "whole");
    const struct sample *first = samples_read(options, 1).batches;
    options.epoch = 1;
    const struct sample *second = samples_read(options, 1).batches;
    assert_true(sampled_tensors_are_equal(sample_tensor(first, "nodes", NULL),
                                          sample_tensor(second, "nodes", NULL)));
    assert_false(sampled_tensors_are_equal(sample_tensor(first, "e_id", "u2buy2i"),
                                           sample_tensor(second, "e_id", "u2buy2i")));
}

static void slot_features_can_be_left_out(void **state)
{
    const struct sample *full = samples_read(trainer_options(*state, "pairs"), 1).batches;
    const struct sample *lean = samples_read(trainer_options(*state, "lean"), 1).batches;
    assert_int_equal(lean->tensor_count, full->tensor_count - SHOP_SLOTS);
    assert_true(samples_are_equal(lean, full, 1));
}

static void weights_that_were_not_asked_for_limit_fanouts_too(void **state)
{
    struct slotfeed_error err = trainer_first_failure(trainer_options(*state, "huge"));
    check(strstr(err.message, "4096") && strstr(err.message, "weighted = no"), "%s", err.message);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_output_is_sampled_around),
        cmocka_unit_test(ranks_have_the_walks_that_they_would_without),
        cmocka_unit_test(a_resumed_run_goes_on_as_it_would_have),
        cmocka_unit_test(epochs_draw_other_samples_of_the_same_nodes),
        cmocka_unit_test(slot_features_can_be_left_out),
        cmocka_unit_test(weights_that_were_not_asked_for_limit_fanouts_too),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
