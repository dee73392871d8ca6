#include "producer/neighbors/tables.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "producer/neighbors/hidings.h"
#include "producer/slots/fingerprint.h"

struct making {
    struct sf_sampler *sampler;
    const struct sf_pipeline_config *pipeline;
    const struct sf_neighbors_config *config;
    const struct sf_topology *whole;
    struct sf_device device;
    struct sf_graph_list *held_out; /* for each edge type */
    bool holds_edges_out;
    struct sf_seed_list all_seeds; /* before the split */
    uint64_t key;                  /* of all that the tables so far depend on */
    uint64_t (*fill)(struct making *making, struct sf_work *work, void *table);
};

static void depend_on(struct making *making, uint64_t number)
{
    making->key = sf_fingerprint_number(making->key, number);
}

static int make(void *context, struct sf_derived *derived, struct sf_error *err)
{
    struct making *making = context;
    struct sf_work work;
    sf_work_start(&work, &making->device, UINT64_MAX, err);
    derived->finding = making->fill(making, &work, derived->table.memory);
    int rc = work.rc < 0 ? work.rc : sf_stream_wait(work.device, work.stream, err);
    sf_work_end(&work);
    return rc;
}

/* What `fill` gives is the table's finding. */
static int obtain(struct making *making, enum sf_sampler_table table, uint64_t bytes,
                  uint64_t (*fill)(struct making *, struct sf_work *, void *), struct sf_error *err)
{
    const struct sf_derivation derivation = {
        .key = sf_fingerprint_number(sf_fingerprint_number(making->key, table), bytes),
        .bytes = sf_max(bytes, 1),
        .is_essential = true,
        .make = make,
        .context = making,
    };
    making->fill = fill;
    return sf_derived_obtain(making->sampler->graph, &derivation, &making->sampler->tables[table],
                             err);
}

static struct sf_rows_of_type rows_of(const struct sf_graph *graph, uint32_t edge_type)
{
    struct sf_edge_type type = graph->edge_types[edge_type];
    return (struct sf_rows_of_type){ graph->node_types[type.target], type.rank };
}

static void unmark(const struct making *making, struct sf_work *work, uint32_t link_type,
                   const struct sf_seed_list *links, uint64_t *marks)
{
    struct sf_hiding hidings[2 * SF_MAX_EDGE_TYPES];
    uint32_t count = links->count ? sf_list_hidings(making->pipeline, link_type, hidings) : 0;
    for (uint32_t i = 0; i < count; i++)
        sf_unmark_links(work, making->whole, rows_of(making->sampler->graph, hidings[i].edge_type),
                        links, hidings[i].is_reverse, marks);
}

static uint64_t *mark_unless_held_out(const struct making *making, struct sf_work *work,
                                      bool only_weighty)
{
    uint64_t *marks = sf_mark_edges(work, making->whole, only_weighty);
    for (uint32_t type = 0; type < making->sampler->graph->edge_type_count; type++) {
        const struct sf_graph_list *list = &making->held_out[type];
        unmark(
            making, work, type,
            &(struct sf_seed_list){ .nodes = list->nodes, .count = list->count, .has_links = true },
            marks);
    }
    return marks;
}

static int open_held_out(struct making *making, const struct sf_index_means *means,
                         struct sf_error *err)
{
    struct sf_graph *graph = making->sampler->graph;
    int rc = 0;
    depend_on(making, making->config->guesses_no_reverses);
    for (uint32_t type = 0; rc == 0 && type < graph->edge_type_count; type++) {
        struct sf_graph_list *list = &making->held_out[type];
        rc = sf_edge_list_open(graph, making->pipeline->graph, &making->config->held_out, type,
                               means, list, err);
        making->holds_edges_out |= list->count > 0;
        depend_on(making, list->count ? list->fingerprint : 0);
        depend_on(making, making->config->is_named_reverse[type]);
    }
    if (rc == 0 && making->config->held_out.count && !making->holds_edges_out)
        return sf_fail(err, -EBADMSG,
                       "%s: held_out: the files list no edges, so the graph would keep them all; "
                       "save them again, or leave the key out",
                       making->config->held_out.origin);
    return rc;
}

static uint64_t fill_own_links(struct making *making, struct sf_work *work, void *table)
{
    return sf_list_marked(work, making->whole,
                          rows_of(making->sampler->graph, making->config->seed_type),
                          mark_unless_held_out(making, work, false), table);
}

static int list_own_links(struct making *making, struct sf_error *err)
{
    struct sf_sampler *sampler = making->sampler;
    if (making->whole->edge_count > UINT32_MAX)
        return sf_fail(err, -E2BIG,
                       "%s: the graph has over 2^32 edges; list the seed edges in files",
                       making->config->seeds.origin);
    uint64_t bytes = 2 * sizeof(uint32_t) * sampler->graph->edge_counts[making->config->seed_type];
    int rc = obtain(making, SF_OWN_LINKS, bytes, fill_own_links, err);
    if (rc == 0) {
        making->all_seeds.nodes = sampler->tables[SF_OWN_LINKS]->table.memory;
        making->all_seeds.count = sampler->tables[SF_OWN_LINKS]->finding;
    }
    return rc;
}

static int list_seeds(struct making *making, const struct sf_index_means *means,
                      struct sf_error *err)
{
    const struct sf_neighbors_config *config = making->config;
    struct sf_graph *graph = making->sampler->graph;
    struct sf_graph_list *list = &making->sampler->seed_list;
    struct sf_seed_list *all = &making->all_seeds;
    all->has_links = config->has_links;
    depend_on(making, config->seed_type * 2ULL + config->has_links);
    if (config->seeds.count) {
        int rc = (config->has_links ? sf_edge_list_open : sf_node_list_open)(
            graph, making->pipeline->graph, &config->seeds, config->seed_type, means, list, err);
        all->nodes = list->nodes;
        all->count = list->count;
        depend_on(making, list->fingerprint);
        if (rc == 0 && list->count == 0)
            sf_log(SF_LOG_WARNING, "%s: %s: the files list none, so epochs are empty",
                   config->seeds.origin, config->seeds.key);
        return rc == 0 && list->count > SF_MAX_NODES
                   ? sf_fail(err, -E2BIG, "%s: there are over 2^32 seeds", config->seeds.origin)
                   : rc;
    }
    if (config->has_links)
        return list_own_links(making, err);
    bool is_typed = config->seed_type != SF_NO_TYPE;
    all->first_node = is_typed ? graph->node_types[config->seed_type].first_node : 0;
    all->count =
        is_typed ? graph->node_types[config->seed_type].node_count : making->whole->node_count;
    return 0;
}

static struct sf_split split_of(const struct sf_pipeline_config *pipeline)
{
    return (struct sf_split){ .seed = pipeline->split_seed,
                              .from = pipeline->split_from,
                              .to = pipeline->split_to,
                              .whole = SF_SPLIT_WHOLE,
                              .is_random = pipeline->splits_at_random };
}

static uint64_t fill_chosen(struct making *making, struct sf_work *work, void *table)
{
    const struct sf_split split = split_of(making->pipeline);
    return sf_split_seeds(work, &making->all_seeds, &split, table);
}

/* The rest of the pipelines that share a list see the same graph, and so share that too. */
static int choose_seeds(struct making *making, struct sf_error *err)
{
    struct sf_sampler *sampler = making->sampler;
    const struct sf_split split = split_of(making->pipeline);
    struct sf_seed_list *own = &sampler->seeds.list;
    *own = making->all_seeds;
    depend_on(making, split.is_random ? split.seed * 2 + 1 : 0);
    depend_on(making, split.is_random ? split.seed >> 63 : 0);
    sampler->identity.split = making->key;
    if (split.to - split.from == split.whole)
        return 0;
    uint64_t shared_key = making->key;
    depend_on(making, (uint64_t)split.from * split.whole + split.to);
    sampler->identity.split = making->key;
    int rc = obtain(making, SF_CHOSEN_SEEDS, sizeof(uint32_t) * own->count, fill_chosen, err);
    making->key = shared_key;
    if (rc == 0) {
        own->chosen = sampler->tables[SF_CHOSEN_SEEDS]->table.memory;
        own->count = sampler->tables[SF_CHOSEN_SEEDS]->finding;
    }
    return rc;
}

static bool splits_graph(const struct sf_neighbors_config *config)
{
    return config->graph_split_to - config->graph_split_from < SF_SPLIT_WHOLE;
}

/* With no table, it only counts the edges. */
static uint64_t fill_view(struct making *making, struct sf_work *work, void *table)
{
    const struct sf_neighbors_config *config = making->config;
    uint64_t *marks = mark_unless_held_out(making, work, making->sampler->is_weighted);
    if (splits_graph(config)) {
        struct sf_split split = split_of(making->pipeline);
        split.from = config->graph_split_from;
        split.to = config->graph_split_to;
        split.is_inverted = true;
        struct sf_seed_list rest = making->all_seeds;
        uint32_t *chosen = sf_work_alloc(work, rest.count * sizeof *chosen);
        rest.count = sf_split_seeds(work, &making->all_seeds, &split, chosen);
        rest.chosen = chosen;
        unmark(making, work, config->seed_type, &rest, marks);
    }
    return table ? sf_copy_marked(work, making->whole, marks, table)
                 : sf_work_sum(work, marks, making->whole->edge_count);
}

static uint64_t count_shown(struct making *making, struct sf_work *work, void *table)
{
    return fill_view(making, work, NULL);
}

static uint64_t fill_masses(struct making *making, struct sf_work *work, void *table)
{
    sf_weigh_edges(work, &making->sampler->rules.graph, table);
    return 0;
}

static int add_view(struct making *making, struct sf_error *err)
{
    struct sf_sampler *sampler = making->sampler;
    const struct sf_neighbors_config *config = making->config;
    struct sf_derived **view = &sampler->tables[SF_VIEW];
    if (!making->holds_edges_out && !splits_graph(config) && !sampler->is_weighted)
        return 0;
    int rc = obtain(making, SF_VIEW, 0, count_shown, err);
    if (rc < 0 || (*view)->finding == making->whole->edge_count)
        return rc;
    sf_derived_release(*view);
    *view = NULL;
    rc = obtain(making, SF_VIEW, sf_view_bytes(making->whole), fill_view, err);
    const struct sf_derived *copy = making->sampler->tables[SF_VIEW];
    if (rc == 0)
        sampler->rules.graph = sf_view_of(making->whole, copy->table.memory, copy->finding);
    return rc;
}

static int add_tables(struct making *making, const struct sf_index_means *means,
                      struct sf_error *err)
{
    struct sf_sampler *sampler = making->sampler;
    const struct sf_neighbors_config *config = making->config;
    int rc = open_held_out(making, means, err);
    uint64_t key_without_seeds = making->key;
    if (rc == 0 && !sampler->walks)
        rc = list_seeds(making, means, err);
    if (rc == 0 && !sampler->walks)
        rc = choose_seeds(making, err);
    if (rc < 0)
        return rc;
    if (config->has_links) {
        sampler->seeds.labels = sampler->seed_list.labels;
        sampler->seeds.graph = *making->whole;
        sampler->seeds.rows = rows_of(sampler->graph, config->seed_type);
    }
    making->key = splits_graph(config) ? making->key : key_without_seeds;
    depend_on(making, (uint64_t)config->graph_split_from * SF_SPLIT_WHOLE + config->graph_split_to);
    depend_on(making, sampler->is_weighted);
    rc = add_view(making, err);
    if (rc == 0 && sampler->is_weighted)
        rc = obtain(making, SF_MASSES, sizeof(uint64_t) * (sampler->rules.graph.edge_count + 1),
                    fill_masses, err);
    if (rc == 0 && sampler->is_weighted)
        sampler->rules.masses = sampler->tables[SF_MASSES]->table.memory;
    return rc;
}

int sf_sampler_add_tables(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                          const struct sf_index_means *means, struct sf_error *err)
{
    struct sf_graph *graph = sampler->graph;
    struct making making = { .sampler = sampler,
                             .pipeline = pipeline,
                             .config = pipeline->neighbors,
                             .whole = &graph->topology,
                             .held_out = calloc(graph->edge_type_count, sizeof *making.held_out),
                             .key = sf_fingerprint_text(0, "neighbors") };
    struct sf_threads *workers = NULL;
    int rc =
        making.held_out ? sf_threads_create(means->threads, &workers, err) : sf_fail_memory(err);
    if (rc == 0)
        rc = sf_device_open(&making.device, &graph->device.id, workers, err);
    if (rc == 0)
        rc = add_tables(&making, means, err);
    for (uint32_t type = 0; making.held_out && type < graph->edge_type_count; type++)
        sf_graph_list_close(&making.held_out[type]);
    free(making.held_out);
    sf_threads_destroy(workers);
    return rc;
}
