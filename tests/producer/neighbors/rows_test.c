/* Each sampled node comes with its own features and label, wherever those are kept. */
#include "tests/support/backend.h"
#include "tests/support/npy.h"
#include "tests/support/ranks.h"
#include "tests/support/samples.h"

enum { WIDTH = 25 };

static const char *const placements[] = { "features_in = device", "features_in = host",
                                          "features_in = host\nfeature_cache = 16KiB",
                                          "features_in = file\nfeature_cache = 16KiB" };

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    const struct shop *shop = shop_create();
    static float features[SHOP_NODES * WIDTH];
    static int64_t labels[SHOP_NODES];
    for (size_t i = 0; i < COUNT_OF(features); i++)
        features[i] = (float)i;
    for (int64_t node = 0; node < SHOP_NODES; node++)
        labels[node] = node % 7;
    npy_write("x.npy", "<f4", false, scratch_format("(%d, %d)", SHOP_NODES, WIDTH), features,
              COUNT_OF(features));
    npy_write("y.npy", "<i8", false, scratch_format("(%d,)", SHOP_NODES), labels, SHOP_NODES);
    const char *x = scratch_path("x.npy");
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        buffer_printf(&service->ini, "[graph.g%zu]\n%s\nfeatures = u:%s i:%s\nlabels = i:%s\n%s\n",
                      i, shop->keys, x, x, scratch_path("y.npy"), placements[i]);
        service_add(service, scratch_format("p%zu", i),
                    "kind = neighbors\ngraph = g%zu\nfanouts = 4 3\nbatch_size = 16\n", i);
    }
    service_start(service);
    return 0;
}

static void check_features(const struct sample *sample, const char *type)
{
    struct sampled_tensor nodes = sample_tensor(sample, "n_id", type);
    struct sampled_tensor x = sample_tensor(sample, "x", type);
    assert_int_equal(x.count, nodes.count * WIDTH);
    for (size_t i = 0; i < x.count; i++) {
        int64_t expected = nodes.values[i / WIDTH] * WIDTH + (int64_t)(i % WIDTH);
        assert_true(((const float *)x.bytes)[i] == (float)expected);
    }
}

static void rows_follow_their_nodes(void **state)
{
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        struct samples epoch =
            samples_read(trainer_options(*state, scratch_format("p%zu", i)), ALL_STEPS);
        assert_int_equal(epoch.count, SHOP_NODES / 16);
        for (const struct sample *sample = epoch.batches; sample < epoch.batches + epoch.count;
             sample++) {
            check_features(sample, "u");
            check_features(sample, "i");
            struct sampled_tensor items = sample_tensor(sample, "n_id", "i");
            struct sampled_tensor y = sample_tensor(sample, "y", "i");
            assert_int_equal(y.count, items.count);
            for (size_t k = 0; k < y.count; k++)
                assert_int_equal(y.values[k], items.values[k] % 7);
        }
    }
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_follow_their_nodes),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
