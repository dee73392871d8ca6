/* The graphs that are open in this process, so that all who name one share it. */
#include "producer/graph/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "producer/graph/cache.h"

/* Where the current graph for some patterns and settings is kept, on one device. */
struct shelf {
    uint64_t name;
    uint64_t device_memory;
    struct sf_device_id device;
    bool is_incoming; /* which its name tells too */
    bool is_busy;     /* one thread is opening it */
    struct sf_stored_graph *stored;
    struct shelf *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t shelf_left = PTHREAD_COND_INITIALIZER;
static struct shelf *shelves;

static struct shelf *find_shelf(const struct shelf *wanted)
{
    struct shelf *shelf = shelves;
    while (shelf && (shelf->name != wanted->name || shelf->device_memory != wanted->device_memory ||
                     memcmp(&shelf->device, &wanted->device, sizeof shelf->device) != 0))
        shelf = shelf->next;
    return shelf;
}

/* Called with the lock held. */
static int enter_shelf(const struct shelf *wanted, const struct sf_index_means *means,
                       struct shelf **out, struct sf_error *err)
{
    struct shelf *shelf;
    while ((shelf = find_shelf(wanted)) && shelf->is_busy) {
        if (!means->may_take_long)
            return sf_fail(err, -EINPROGRESS, "its graph is being loaded");
        pthread_cond_wait(&shelf_left, &lock);
    }
    if (!shelf && (shelf = malloc(sizeof *shelf))) {
        *shelf = *wanted;
        shelf->next = shelves;
        shelves = shelf;
    }
    *out = shelf;
    return shelf ? 0 : sf_fail_memory(err);
}

static int load(const struct sf_graph_config *config, const struct sf_graph_listing *listing,
                const struct sf_index_means *means, struct sf_stored_graph *stored,
                struct sf_error *err)
{
    double began = sf_now();
    struct sf_threads *threads = NULL;
    struct sf_device device;
    int rc = sf_threads_create(means->threads, &threads, err);
    if (rc == 0)
        rc = sf_device_open(&device, &stored->graph.device.id, threads, err);
    /* Nothing tells of all changes to a command's program. */
    const char *cache = config->pipe_command ? NULL : means->cache;
    stored->state = listing->state;
    bool is_cached = rc == 0 && cache && sf_graph_cache_load(cache, listing->name, stored, &device);
    if (rc == 0 && !is_cached)
        rc = sf_graph_build(stored, config, listing, &device, means, err);
    sf_threads_destroy(threads);
    if (rc < 0)
        return rc;
    sf_stored_finish(stored);
    stored->graph.is_from_cache = is_cached;
    sf_log(SF_LOG_INFO, "graph %s: %" PRIu32 " nodes and %" PRIu64 " edges, %s in %.2f s",
           config->name, stored->facts.node_count, stored->facts.edge_count,
           is_cached ? "read from the cache" : "built", sf_now() - began);
    if (cache && !is_cached)
        sf_graph_cache_store(cache, listing->name, stored);
    return 0;
}

/* Drops the lock meanwhile. Trainers that have an older graph keep it. */
static int refill(struct shelf *shelf, const struct sf_graph_config *config,
                  const struct sf_graph_listing *listing, const struct sf_index_means *means,
                  struct sf_error *err)
{
    if (!means->may_take_long)
        return sf_fail(err, -EINPROGRESS, "its graph has yet to be loaded");
    struct sf_stored_graph *stored = shelf->stored;
    shelf->stored = NULL;
    shelf->is_busy = true;
    pthread_mutex_unlock(&lock);
    sf_graph_release(stored ? &stored->graph : NULL);
    int rc = sf_stored_create(config, &shelf->device, &stored, err);
    if (rc == 0)
        stored->graph.is_incoming = shelf->is_incoming;
    if (rc == 0 && (rc = load(config, listing, means, stored, err)) < 0)
        sf_graph_release(&stored->graph);
    pthread_mutex_lock(&lock);
    shelf->stored = rc == 0 ? stored : NULL;
    shelf->is_busy = false;
    pthread_cond_broadcast(&shelf_left);
    return rc;
}

static int check_node_ids(const struct sf_graph_config *config, const struct sf_graph *graph,
                          struct sf_error *err)
{
    if (!config->gives_original_ids || !(graph->has_string_ids || graph->has_colliding_ids))
        return 0;
    return sf_fail(err, -EINVAL,
                   "graph %s: node_ids = original cannot be used, because %s; set node_ids = "
                   "index, and map the nodes back with the loader's ids",
                   config->name,
                   graph->has_string_ids ? "its ids are strings"
                                         : "nodes of different types have the same id");
}

static int open_graph(const struct sf_graph_config *config, bool is_incoming,
                      const struct sf_device_id *device, const struct sf_index_means *means,
                      struct sf_graph **out, struct sf_error *err)
{
    struct sf_graph_listing listing;
    struct shelf *shelf = NULL;
    int rc = sf_graph_list(config, &listing, err);
    listing.name += is_incoming;
    listing.state += is_incoming;
    const struct shelf wanted = { listing.name, config->device_memory, *device,
                                  .is_incoming = is_incoming };
    pthread_mutex_lock(&lock);
    if (rc == 0)
        rc = enter_shelf(&wanted, means, &shelf, err);
    if (rc == 0 && (!shelf->stored || shelf->stored->state != listing.state))
        rc = refill(shelf, config, &listing, means, err);
    if (rc == 0 && (rc = check_node_ids(config, &shelf->stored->graph, err)) == 0)
        *out = sf_graph_retain(&shelf->stored->graph);
    pthread_mutex_unlock(&lock);
    sf_graph_listing_free(&listing);
    return rc;
}

int sf_graph_open(const struct sf_graph_config *config, const struct sf_device_id *device,
                  const struct sf_index_means *means, struct sf_graph **out, struct sf_error *err)
{
    return open_graph(config, false, device, means, out, err);
}

int sf_graph_open_incoming(const struct sf_graph_config *config, const struct sf_device_id *device,
                           const struct sf_index_means *means, struct sf_graph **out,
                           struct sf_error *err)
{
    return open_graph(config, true, device, means, out, err);
}

void sf_graph_close_unused(void)
{
    sf_graph_cache_wait();
    pthread_mutex_lock(&lock);
    for (struct shelf **link = &shelves; *link;) {
        struct shelf *shelf = *link;
        if (shelf->is_busy || (shelf->stored && shelf->stored->references > 1)) {
            link = &shelf->next;
            continue;
        }
        *link = shelf->next;
        sf_graph_release(shelf->stored ? &shelf->stored->graph : NULL);
        free(shelf);
    }
    pthread_mutex_unlock(&lock);
}

/* Moves the shelves of one graph, or the busy ones if `config` is NULL, to another list. */
static void move_shelves(const struct sf_graph_config *config, uint64_t name, struct shelf **to)
{
    for (struct shelf **link = &shelves; *link;) {
        struct shelf *shelf = *link;
        if (config ? shelf->name - shelf->is_incoming != name ||
                         shelf->device_memory != config->device_memory
                   : !shelf->is_busy) {
            link = &shelf->next;
            continue;
        }
        *link = shelf->next;
        shelf->next = *to;
        *to = shelf;
    }
}

void sf_graph_keep_only(const struct sf_config *config)
{
    uint64_t *names = calloc(config->graph_count + 1, sizeof *names);
    if (!names)
        return;
    for (size_t i = 0; i < config->graph_count; i++) {
        struct sf_graph_listing listing;
        struct sf_error ignored; /* then it cannot be opened either */
        sf_graph_list(&config->graphs[i], &listing, &ignored);
        names[i] = listing.name;
        sf_graph_listing_free(&listing);
    }
    struct shelf *kept = NULL;
    pthread_mutex_lock(&lock);
    move_shelves(NULL, 0, &kept);
    for (size_t i = 0; i < config->graph_count; i++)
        move_shelves(&config->graphs[i], names[i], &kept);
    struct shelf *dropped = shelves;
    shelves = kept;
    pthread_mutex_unlock(&lock);
    for (struct shelf *next; dropped; dropped = next) {
        next = dropped->next;
        sf_graph_release(dropped->stored ? &dropped->stored->graph : NULL);
        free(dropped);
    }
    free(names);
}
