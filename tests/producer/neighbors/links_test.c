/* No batch shows the edges that it is to predict, nor those that are held out. */
#include <string.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/samples.h"
#include "tests/support/scratch.h"

enum { HELD_OUT = 300, NEGATIVES = 2, BATCH_SIZE = 64, MOST_LINKS = 2400 };

static const struct shop *shop;
static bool is_absent[SHOP_RELATIONS][SHOP_NODES][SHOP_NODES]; /* from the pipeline's graph */
static bool is_hidden[SHOP_RELATIONS][SHOP_NODES][SHOP_NODES]; /* in one batch */

static int start_service(void **state)
{
    struct service *service = *state = service_create("cache = none");
    shop = shop_create();
    struct buffer text = { 0 };
    for (int i = 0; i < HELD_OUT; i++)
        buffer_printf(&text, "%d,%d,%d\n", (int)shop->edges[BUYS][i].source,
                      (int)shop->edges[BUYS][i].target, i % 5);
    const char *held_out = scratch_write_bytes("valid", text.bytes, text.size);
    buffer_printf(&service->ini, "[graph.shop]\n%s\n", shop->keys);
    service_add(service, "buys",
                "kind = neighbors\nfanouts = 3 2\nseed_edges = u2buy2i:all\nnegatives = %d\n"
                "batch_size = %d\nshuffle = yes\ndegrees = yes\n",
                NEGATIVES, BATCH_SIZE);
    service_add(service, "wide", "extends = buys\nfanouts = -1 -1\n");
    service_add(service, "many", "extends = buys\nfanouts = 200 1\n");
    service_add(service, "weighted", "extends = buys\nweighted = yes\n");
    service_add(service, "follows", "extends = wide\nseed_edges = u2follow2u:all\n");
    service_add(service, "named", "extends = wide\nreverse_types = i2click2u\n");
    service_add(service, "first", "extends = follows\nsplit = 0:0.6\nsplit_by = random\n");
    service_add(service, "second", "extends = first\nsplit = 0.6:0.8\n");
    service_add(service, "third", "extends = first\nsplit = 0.8:1\n");
    service_add(service, "strict", "extends = third\ngraph_split = 0:0.6\n");
    service_add(service, "train", "extends = wide\nheld_out = u2buy2i:%s\n", held_out);
    service_add(service, "valid",
                "extends = train\nseed_edges = u2buy2i:%s\nfixed_negatives = yes\n", held_out);
    service_start(service);
    return 0;
}

struct task {
    const char *pipeline;
    enum shop_relation relation;
    int fanouts[2];
    bool is_weighted;
    bool hides_clicks;
};

struct link {
    uint64_t source;
    uint64_t target;
    int64_t place;
    float label;
    uint64_t negatives[NEGATIVES];
};

struct links {
    struct link *items;
    size_t count;
};

static void hide(bool (*set)[SHOP_NODES][SHOP_NODES], const struct task *task, uint64_t source,
                 uint64_t target)
{
    set[task->relation][source][target] = true;
    set[task->relation == BUYS ? BOUGHT_BY : FOLLOWS][target][source] = true;
    if (task->hides_clicks)
        set[CLICKED_BY][target][source] = true;
}

static bool is_edge(enum shop_relation relation, uint64_t source, uint64_t target)
{
    for (size_t i = 0; i < shop->edge_counts[relation]; i++)
        if (shop->edges[relation][i].source == source && shop->edges[relation][i].target == target)
            return true;
    return false;
}

static void add_links(const struct sample *sample, const struct task *task, uint64_t *ends,
                      struct links *links)
{
    const char *name = shop_relation_names[task->relation];
    struct sampled_tensor numbers = sample_tensor(sample, "edge_label_index", name);
    const float *labels = sample_tensor(sample, "edge_label", name).bytes;
    size_t pairs = sample->rows * (1 + NEGATIVES);
    assert_int_equal(numbers.count, 2 * pairs);
    for (size_t i = 0; i < numbers.count; i++) {
        struct sampled_tensor nodes =
            sample_tensor(sample, "n_id", i >= pairs && task->relation == BUYS ? "i" : "u");
        assert_in_range(numbers.values[i], 0, nodes.count - 1);
        ends[i] = (uint64_t)nodes.values[numbers.values[i]];
    }
    for (size_t row = 0; row < sample->rows; row++) {
        struct link *link = &links->items[links->count++];
        *link = (struct link){ .source = ends[row],
                               .target = ends[pairs + row],
                               .place = sample_tensor(sample, "input_id", name).values[row],
                               .label = labels[row] };
        for (size_t k = 0, at = sample->rows + row * NEGATIVES; k < NEGATIVES; k++, at++) {
            link->negatives[k] = ends[pairs + at];
            assert_true(ends[at] == link->source && labels[at] == 0);
            assert_true(link->negatives[k] != link->source);
            assert_false(is_edge(task->relation, link->source, link->negatives[k]));
        }
    }
}

/* Unless it only reads them, it also checks each batch against `is_absent`. */
static struct links read_links(struct slotfeed_options options, const struct task *task,
                               bool only_reads)
{
    struct expectation expected = { shop, 2, { { 0 } }, task->is_weighted, is_hidden };
    for (size_t relation = 0; relation < SHOP_RELATIONS; relation++)
        memcpy(expected.fanouts[relation], task->fanouts, sizeof task->fanouts);
    options.pipeline = task->pipeline;
    struct samples epoch = samples_read(options, ALL_STEPS);
    struct links links = { scratch_allocate(MOST_LINKS * sizeof *links.items), 0 };
    for (size_t batch = 0; batch < epoch.count; batch++) {
        const struct sample *sample = &epoch.batches[batch];
        uint64_t ends[2 * BATCH_SIZE * (1 + NEGATIVES)];
        add_links(sample, task, ends, &links);
        if (only_reads || (batch > 3 && batch + 1 < epoch.count))
            continue;
        memcpy(is_hidden, is_absent, sizeof is_hidden);
        for (size_t i = links.count - sample->rows; i < links.count; i++)
            hide(is_hidden, task, links.items[i].source, links.items[i].target);
        struct sampled_tensor numbers =
            sample_tensor(sample, "seed_index", shop_relation_names[task->relation]);
        sample_check(sample, &expected, ends, numbers.values, numbers.count);
    }
    return links;
}

static void a_batch_hides_its_own_links_and_no_others(void **state)
{
    static const struct task tasks[] = {
        { "buys", BUYS, { 3, 2 }, false, false },
        { "wide", BUYS, { ALL, ALL }, false, false },
        { "many", BUYS, { 200, 1 }, false, false },
        { "weighted", BUYS, { 3, 2 }, true, false },
        { "follows", FOLLOWS, { ALL, ALL }, false, false },
        { "named", BUYS, { ALL, ALL }, false, true },
    };
    memset(is_absent, 0, sizeof is_absent);
    for (const struct task *task = tasks; task < tasks + COUNT_OF(tasks); task++) {
        struct links links = read_links(trainer_options(*state, ""), task, false);
        assert_int_equal(links.count, shop->edge_counts[task->relation]);
        bool is_met[MOST_LINKS] = { 0 };
        for (const struct link *link = links.items; link < links.items + links.count; link++) {
            assert_in_range(link->place, 0, links.count - 1);
            struct shop_edge edge = shop->edges[task->relation][link->place];
            assert_true(link->source == edge.source && link->target == edge.target);
            assert_true(link->label == 1 && !is_met[link->place]);
            is_met[link->place] = true;
        }
    }
}

static void take_out(const struct task *task, struct links links)
{
    for (size_t i = 0; i < links.count; i++)
        hide(is_absent, task, links.items[i].source, links.items[i].target);
}

static void check_none_is_absent(const struct task *task, struct links links)
{
    for (size_t i = 0; i < links.count; i++)
        assert_false(is_absent[task->relation][links.items[i].source][links.items[i].target]);
}

static void a_part_sees_no_later_part(void **state)
{
    const struct slotfeed_options options = trainer_options(*state, "");
    struct task task = { "third", FOLLOWS, { ALL, ALL }, false, false };
    memset(is_absent, 0, sizeof is_absent);
    take_out(&task, read_links(options, &task, true));
    size_t count = read_links(options, &task, false).count;

    task.pipeline = "second";
    struct links links = read_links(options, &task, true);
    check_none_is_absent(&task, links);
    take_out(&task, links);
    count += read_links(options, &task, false).count;
    task.pipeline = "strict";
    read_links(options, &task, false);

    task.pipeline = "first";
    links = read_links(options, &task, false);
    check_none_is_absent(&task, links);
    assert_int_equal(count + links.count, shop->edge_counts[FOLLOWS]);
}

static void held_out_links_are_neither_seen_nor_trained_on(void **state)
{
    struct task task = { "valid", BUYS, { ALL, ALL }, false, false };
    memset(is_absent, 0, sizeof is_absent);
    for (size_t i = 0; i < HELD_OUT; i++)
        hide(is_absent, &task, shop->edges[BUYS][i].source, shop->edges[BUYS][i].target);
    struct links links = read_links(trainer_options(*state, ""), &task, false);
    assert_int_equal(links.count, HELD_OUT);
    for (const struct link *link = links.items; link < links.items + links.count; link++)
        assert_true(link->label == (float)(link->place % 5) &&
                    link->source == shop->edges[BUYS][link->place].source);

    task.pipeline = "train";
    links = read_links(trainer_options(*state, ""), &task, false);
    check_none_is_absent(&task, links);
    size_t left = 0;
    for (size_t i = 0; i < shop->edge_counts[BUYS]; i++)
        left += !is_absent[BUYS][shop->edges[BUYS][i].source][shop->edges[BUYS][i].target];
    assert_int_equal(links.count, left);
}

/* Whether another epoch, in other batches, gives each link the same. */
static bool negatives_stay(const struct service *service, const struct task *task)
{
    struct slotfeed_options options = trainer_options(service, "");
    const struct link *by_place[MOST_LINKS];
    struct links links = read_links(options, task, true);
    for (size_t i = 0; i < links.count; i++)
        by_place[links.items[i].place] = &links.items[i];
    options.epoch = 3;
    options.batch_size = 41;
    links = read_links(options, task, true);
    bool same = true;
    for (const struct link *link = links.items; link < links.items + links.count; link++)
        same &= !memcmp(link->negatives, by_place[link->place]->negatives, sizeof link->negatives);
    return same;
}

static void negatives_can_be_fixed(void **state)
{
    assert_true(negatives_stay(*state, &(struct task){ .pipeline = "valid", .relation = BUYS }));
    assert_false(negatives_stay(*state, &(struct task){ .pipeline = "buys", .relation = BUYS }));
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_hides_its_own_links_and_no_others),
        cmocka_unit_test(a_part_sees_no_later_part),
        cmocka_unit_test(held_out_links_are_neither_seen_nor_trained_on),
        cmocka_unit_test(negatives_can_be_fixed),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
