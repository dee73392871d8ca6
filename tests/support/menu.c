#include "tests/support/menu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "tests/support/backend.h"
#include "tests/support/generate.h"
#include "tests/support/npy.h"
#include "tests/support/packing.h"

enum { ROWS = 24000, NODES = 1200, DEGREE = 6, WIDTH = 16 };

static struct dish dishes[MENU_DISHES] = {
    { .pipeline = "ordered" },
    { .pipeline = "pairs" },
    { .pipeline = "shuffled", .rank = 1, .world = 2 },
    { .pipeline = "sampled" },
    { .pipeline = "unpacked" },
    { .pipeline = "around" },
    { .pipeline = "stored" },
    { .pipeline = "walks" },
};

static struct feed *plain, *gzip, *zstd;

static void write_graphs(void)
{
    struct random random = random_for_case(0);
    struct buffer edges = { 0 }, nodes = { 0 };
    float *features = scratch_allocate(sizeof(float) * NODES * WIDTH);
    for (size_t node = 0; node < NODES; node++) {
        for (size_t i = 0; i < DEGREE; i++)
            buffer_printf(&edges, "%zu %zu\n", node % (NODES / 2),
                          (size_t)random_between(&random, NODES / 2, NODES - 1));
        buffer_printf(&nodes, "%s %zu 1:7,%zu\n", node < NODES / 2 ? "u" : "i", node, node);
        for (size_t i = 0; i < WIDTH; i++)
            features[node * WIDTH + i] = (float)(node + i);
    }
    scratch_write_bytes("edges.txt", edges.bytes, edges.size);
    scratch_write_bytes("nodes.txt", nodes.bytes, nodes.size);
    npy_write("features.npy", "<f4", false, scratch_format("(%d, %d)", NODES, WIDTH), features,
              (size_t)NODES * WIDTH);
}

struct service *menu_service(const char *settings)
{
    struct service *service = service_create("threads = 2\n%s", settings);
    service_add_feed(service, plain);
    service_add(service, "shuffled",
                "extends = ordered\nshuffle = yes\nshuffle_window = 8\ntransforms = "
                "s1:mod(1000)\ndedup = yes");
    service_add_feed(service, gzip);
    service_add_feed(service, zstd);
    buffer_add_text(
        &service->ini,
        "[graph.typed]\nedges = u2i:edges.txt\nsymmetric = yes\nnodes = nodes.txt\n"
        "node_slots = 1\nnode_ids = original\n"
        "[graph.featured]\nedges = edges.txt\nsymmetric = yes\nfeatures = features.npy\n"
        "features_in = host\nfeature_cache = 32KiB\n");
    service_add(service, "pairs",
                "kind = walks\ngraph = typed\nwalk_len = 6\nwindow = 2\nnegatives = 2\n"
                "negatives_by = degree\npair_labels = u2i:1\nbatch_size = 50\nshuffle = yes");
    service_add(service, "around", "extends = pairs\nwalk_len = 3\nfanouts = 2\ndedup = yes");
    service_add(service, "walks", "extends = pairs\noutput = walks\nwalk_len = 60\ndedup = yes");
    service_add(
        service, "sampled",
        "kind = neighbors\ngraph = featured\nfanouts = 4 3\nbatch_size = 25\nshuffle = yes");
    return service;
}

static int next_batch(struct slotfeed_reader *reader, struct slotfeed_batch **out,
                      struct slotfeed_error *err)
{
    int code = slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, out, err);
    return code == -ENODATA ? slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, out, err) : code;
}

static void taste(const struct service *service, struct dish *dish)
{
    struct slotfeed_reader *reader = trainer_open(dish_options(dish, service->socket));
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    while (next_batch(reader, &batch, &err) == 0) {
        assert_true(dish->batches < MENU_MOST_BATCHES);
        dish->digests[dish->batches] = batch_digest(reader, batch);
        assert_true(dish->digests[dish->batches++] != 0);
        trainer_release(batch);
    }
    check_ended_with(&err, -ENODATA);
    assert_true(dish->batches > 0);
    slotfeed_reader_close(reader);
}

void menu_prepare_epochs(uint32_t epochs)
{
    plain = generate_numbered("ordered", ROWS);
    plain->batch_size = 400;
    plain->chunk_size = 4096;
    gzip = packed_copy(plain, "unpacked", append_gzip, 0);
    gzip->chunk_size = 1024; /* so that it is large enough to be read as it is unpacked */
    zstd = packed_copy(plain, "stored", append_zstd, 0);
    zstd->shuffle = true;
    write_graphs();

    struct service *service = menu_service("memory = 256MiB");
    service_start(service);
    for (size_t i = 0; i < MENU_DISHES; i++) {
        dishes[i].epochs = epochs;
        taste(service, &dishes[i]);
    }
    service_stop(service);
}

const struct dish *menu_dish(size_t number)
{
    return &dishes[number % MENU_DISHES];
}

void menu_check(const struct service *service, const struct dish *dish)
{
    struct slotfeed_reader *reader = trainer_open(dish_options(dish, service->socket));
    struct slotfeed_error err;
    check(dish_read(dish, reader, 0, dish->batches, &err), "%s", err.message);
    slotfeed_reader_close(reader);
}

struct slotfeed_options dish_options(const struct dish *dish, const char *socket)
{
    struct slotfeed_options options =
        trainer_options(&(struct service){ .socket = socket }, dish->pipeline);
    options.rank = dish->rank;
    options.world = dish->world;
    options.epochs = dish->epochs;
    return options;
}

static bool add_tensor(const struct slotfeed_batch *batch, const struct slotfeed_tensor *tensor,
                       uint64_t *digest)
{
    *digest = XXH3_64bits_withSeed(tensor->shape, sizeof tensor->shape, *digest);
    if (!tensor->data)
        return true;
    size_t count = (size_t)(tensor->shape[0] * (tensor->ndim == 2 ? tensor->shape[1] : 1));
    uint64_t *host = calloc(count, sizeof *host); /* no element is larger */
    bool is_read = host && slotfeed_batch_download(batch, tensor, host, NULL) == 0;
    *digest = XXH3_64bits_withSeed(host, is_read ? count * sizeof *host : 0, *digest);
    free(host);
    return is_read;
}

uint64_t batch_digest(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch)
{
    const struct slotfeed_batch_info *info = slotfeed_batch_info(batch);
    uint64_t digest = XXH3_64bits(info, sizeof *info);
    for (size_t slot = 0; slot < slotfeed_reader_info(reader)->slot_count; slot++) {
        struct slotfeed_tensor values, offsets;
        if (slotfeed_batch_slot(batch, slot, &values, &offsets) < 0 ||
            !add_tensor(batch, &values, &digest) || !add_tensor(batch, &offsets, &digest))
            return 0;
    }
    return digest;
}

struct slotfeed_batch *dish_take(const struct dish *dish, struct slotfeed_reader *reader,
                                 size_t number, struct slotfeed_error *err)
{
    struct slotfeed_batch *batch;
    if (next_batch(reader, &batch, err) < 0)
        return NULL;
    if (batch_digest(reader, batch) == dish->digests[number])
        return batch;
    err->code = 0;
    snprintf(err->message, sizeof err->message,
             "%s: batch %zu (given as %zu of epoch %zu) differs from an undisturbed run's",
             dish->pipeline, number, (size_t)slotfeed_batch_info(batch)->index,
             (size_t)slotfeed_batch_info(batch)->epoch);
    return NULL;
}

bool dish_read(const struct dish *dish, struct slotfeed_reader *reader, size_t first, size_t end,
               struct slotfeed_error *err)
{
    for (size_t number = first; number < end; number++) {
        struct slotfeed_batch *batch = dish_take(dish, reader, number, err);
        if (!batch || slotfeed_batch_release(batch, NULL, err) < 0)
            return false;
    }
    return true;
}
