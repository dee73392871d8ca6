/* Each subset of a node's edges is drawn as often as it should be. */
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/samples.h"
#include "tests/support/scratch.h"
#include "tests/support/walks.h"

/* Each centre has an edge from each source, which come first among the nodes. */
enum { SOURCES = 7, CENTRES = 20000, PICKS = 3, SUBSETS = 1 << SOURCES, LINKED = 2 };
enum { LEAVES = 300000, GROUPS = 100 };

static const double weights[SOURCES] = { 1, 0.25, 3, 0, 9, 1, 2 };

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    struct buffer edges = { 0 }, links = { 0 }, star = { 0 };
    for (int centre = SOURCES; centre < SOURCES + CENTRES; centre++) {
        for (int source = 0; source < SOURCES; source++)
            buffer_printf(&edges, "%d %d %g\n", source, centre, weights[source]);
        buffer_printf(&links, "%d %d\n", LINKED, centre);
    }
    for (int leaf = 1; leaf <= LEAVES; leaf++)
        buffer_printf(&star, "%d 0 %d\n", leaf, 1 + (leaf - 1) / (LEAVES / GROUPS));
    buffer_printf(
        &service->ini,
        "[graph.fans]\nedges = %s\n[graph.star]\ncolumns = source target weight\nedges = %s\n",
        scratch_write_bytes("fans", edges.bytes, edges.size),
        scratch_write_bytes("star", star.bytes, star.size));
    service_add(service, "uniform", "kind = neighbors\ngraph = fans\nfanouts = %d\n", PICKS);
    service_add(service, "weighted", "extends = uniform\nweighted = yes\n");
    service_add(service, "uniform-links", "extends = uniform\nseed_edges = %s\n",
                scratch_write_bytes("links", links.bytes, links.size));
    service_add(service, "weighted-links", "extends = uniform-links\nweighted = yes\n");
    service_add(service, "hub", "kind = neighbors\ngraph = star\nfanouts = -1\nbatch_size = 1\n");
    service_add(service, "hub-many", "extends = hub\nfanouts = 20000\n");
    service_add(service, "hub-weighted", "extends = hub\nfanouts = 1000\nweighted = yes\n");
    service_start(service);
    return 0;
}

/* Of drawing one after another, each by its weight among those that are left. */
static void work_out_chances(const double *own, double *chances)
{
    memset(chances, 0, SUBSETS * sizeof *chances);
    chances[0] = 1;
    for (unsigned taken = 0; taken < SUBSETS; taken++) {
        if (__builtin_popcount(taken) >= PICKS)
            continue;
        double left = 0;
        for (unsigned source = 0; source < SOURCES; source++)
            left += taken >> source & 1 ? 0 : own[source];
        for (unsigned source = 0; source < SOURCES; source++)
            if (!(taken >> source & 1))
                chances[taken | 1U << source] += chances[taken] * own[source] / left;
        chances[taken] = 0;
    }
}

static void check_subsets(struct slotfeed_options options, bool is_weighted, bool has_links)
{
    double own[SOURCES], chances[SUBSETS], counts[SUBSETS] = { 0 };
    for (size_t source = 0; source < SOURCES; source++)
        own[source] = has_links && source == LINKED ? 0 : is_weighted ? weights[source] : 1;
    work_out_chances(own, chances);
    struct samples epoch = samples_read(options, ALL_STEPS);
    size_t centres = 0;
    for (size_t batch = 0; batch < epoch.count; batch++) {
        struct sampled_tensor ids = sample_tensor(&epoch.batches[batch], "e_id", NULL);
        for (size_t first = 0; first < ids.count; first += PICKS, centres++) {
            unsigned taken = 0;
            for (size_t i = first; i < first + PICKS; i++)
                taken |= 1U << ids.values[i] % SOURCES;
            counts[taken]++;
        }
    }
    assert_int_equal(centres, CENTRES);
    check_fits(counts, chances, SUBSETS);
}

static void subsets_have_their_chances(void **state)
{
    check_subsets(trainer_options(*state, "uniform"), false, false);
    check_subsets(trainer_options(*state, "weighted"), true, false);
}

static void others_share_the_chance_of_a_hidden_edge(void **state)
{
    check_subsets(trainer_options(*state, "uniform-links"), false, true);
    check_subsets(trainer_options(*state, "weighted-links"), true, true);
}

static void check_hub(struct slotfeed_options options, size_t picks, bool is_weighted)
{
    double counts[GROUPS] = { 0 }, chances[GROUPS];
    for (size_t group = 0; group < GROUPS; group++)
        chances[group] = is_weighted ? (double)group + 1 : 1;
    for (options.epoch = 0; options.epoch * picks < 10000; options.epoch++) {
        const struct sample *sample = samples_read(options, 1).batches;
        struct sampled_tensor ids = sample_tensor(sample, "e_id", NULL);
        assert_int_equal(ids.count, picks);
        assert_int_equal(sample_tensor(sample, "n_id", NULL).count, 1 + picks);
        for (size_t i = 0; i < ids.count; i++)
            counts[ids.values[i] / (LEAVES / GROUPS)]++;
    }
    check_fits(counts, chances, GROUPS);
}

static void a_hub_gives_each_edge_its_chance_and_none_twice(void **state)
{
    check_hub(trainer_options(*state, "hub"), LEAVES, false);
    check_hub(trainer_options(*state, "hub-many"), 20000, false);
    check_hub(trainer_options(*state, "hub-weighted"), 1000, true);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subsets_have_their_chances),
        cmocka_unit_test(others_share_the_chance_of_a_hidden_edge),
        cmocka_unit_test(a_hub_gives_each_edge_its_chance_and_none_twice),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
