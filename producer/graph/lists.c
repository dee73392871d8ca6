#include "producer/graph/lists.h"

#include <inttypes.h>
#include <stdlib.h>

#include "producer/graph/node_list.h"
#include "producer/graph/reading.h"
#include "producer/slots/fingerprint.h"

enum { NODE_LIST = 0x6e6c, EDGE_LIST = 0x656c };

struct making {
    struct sf_graph *graph;
    const struct sf_graph_config *config;
    uint32_t type;
    const struct sf_index_means *means;
    struct sf_graph_selection selection;
    struct sf_device host;
    struct sf_node_finder finder;
};

/* `found` is host memory, and has `ends` nodes for each item. */
static int store(struct making *making, struct sf_graph_list found, uint32_t ends,
                 struct sf_derived *derived, struct sf_error *err)
{
    uint64_t node_bytes = found.count * ends * sizeof *found.nodes;
    uint64_t label_bytes = found.labels ? found.count * sizeof *found.labels : 0;
    struct sf_graph_list *list = derived->owned = malloc(sizeof *list);
    derived->destroy = free;
    int rc = list ? sf_derived_allocate(making->graph, node_bytes + label_bytes, true,
                                        &derived->table, err)
                  : sf_fail_memory(err);
    if (rc < 0)
        return rc;
    char *memory = derived->table.memory;
    *list = (struct sf_graph_list){
        (const uint32_t *)memory, found.labels ? (const float *)(memory + node_bytes) : NULL,
        found.count, sf_fingerprint_number(found.fingerprint, found.count), derived
    };
    rc = sf_graph_table_write(making->graph, &derived->table, 0, found.nodes, node_bytes, err);
    return rc < 0 ? rc
                  : sf_graph_table_write(making->graph, &derived->table, node_bytes, found.labels,
                                         label_bytes, err);
}

static int prepare(struct making *making, struct sf_error *err)
{
    int rc = sf_open_host(making->means, &making->host, err);
    return rc < 0 ? rc : sf_node_finder_open(making->graph, making->config, &making->finder, err);
}

static int make_node_list(void *context, struct sf_derived *derived, struct sf_error *err)
{
    struct making *making = context;
    const struct sf_form_clues clues = { making->config, SF_LINES_OF_NODES, making->type,
                                         making->graph->has_string_ids, .finder = &making->finder };
    struct sf_node_files files = { 0 };
    struct sf_node_list nodes = { .finder = &making->finder, .type = making->type };
    int rc = prepare(making, err);
    if (rc == 0)
        rc = sf_node_files_open(&making->selection, clues, making->means, &files, err);
    if (rc == 0)
        rc = sf_node_list_read(&files, &making->host, &nodes, err);
    if (rc == 0)
        rc = store(making,
                   (struct sf_graph_list){ .nodes = nodes.nodes,
                                           .count = nodes.count,
                                           .fingerprint = nodes.fingerprint },
                   1, derived, err);
    free(nodes.nodes);
    sf_node_files_close(&files);
    return rc;
}

/* The graph's own files are read just as it reads them. Others may differ from those. */
static void adapt_settings(struct making *making, const struct sf_graph_listing *own)
{
    struct sf_graph_config *config = &making->selection.config;
    const struct sf_typed_files *listed = &making->selection.listing.edges;
    config->id_type = making->graph->has_string_ids ? SF_IDS_TEXT : SF_IDS_NUMBER;
    for (size_t i = 0; i < listed->paths.count; i++)
        if (sf_typed_files_have(&own->edges, listed->keys[i]))
            return;
    config->has_edge_labels = true;
    config->is_adjacency = false;
    config->header = making->graph->has_string_ids ? config->header : SF_HEADER_AUTO;
}

static int refuse_lost_labels(const struct making *making, const struct sf_graph_inputs *inputs,
                              const struct sf_graph_listing *own, struct sf_error *err)
{
    const struct sf_typed_files *listed = &making->selection.listing.edges;
    for (size_t i = 0; !inputs->config->has_edge_labels && i < inputs->edges.count; i++)
        if (sf_layout_has(&inputs->edges.files[i].layout, SF_EDGE_WEIGHT) &&
            !sf_typed_files_have(&own->edges, listed->keys[i]))
            return sf_fail(err, -EBADMSG,
                           "%s has labels, but is listed with the graph's own edges, which have "
                           "none; list a copy of those",
                           listed->paths.paths[i]);
    return 0;
}

static int read_edges(struct making *making, const struct sf_graph_inputs *inputs,
                      struct sf_derived *derived, struct sf_error *err)
{
    struct sf_node_type_names *types = malloc(sizeof *types);
    if (!types)
        return sf_fail_memory(err);
    struct sf_work work;
    struct sf_draft draft;
    sf_node_type_names_init(types, inputs->config);
    sf_work_start(&work, &making->host, making->host.memory_bytes, err);
    sf_draft_start(&draft, &work, types->most, inputs->has_strings, 0);
    sf_graph_read(inputs, making->means, types, &draft);
    const struct sf_graph_list found = { .nodes = (const uint32_t *)draft.pairs,
                                         .labels =
                                             inputs->config->has_edge_labels ? draft.weights : NULL,
                                         .count = draft.edge_count,
                                         .fingerprint = inputs->fingerprint };
    int rc = work.rc ? work.rc : store(making, found, 2, derived, err);
    sf_draft_end(&draft);
    sf_work_end(&work);
    free(types);
    return rc;
}

static int make_edge_list(void *context, struct sf_derived *derived, struct sf_error *err)
{
    struct making *making = context;
    struct sf_graph_selection *selection = &making->selection;
    struct sf_graph_listing own;
    struct sf_graph_inputs inputs = { 0 };
    int rc = sf_graph_list(making->config, &own, err);
    if (rc == 0)
        rc = prepare(making, err);
    if (rc == 0) {
        adapt_settings(making, &own);
        rc = sf_graph_inputs_open(&selection->config, &selection->listing, making->means, &inputs,
                                  err);
    }
    inputs.finder = &making->finder;
    if (rc == 0)
        rc = refuse_lost_labels(making, &inputs, &own, err);
    if (rc == 0)
        rc = read_edges(making, &inputs, derived, err);
    sf_graph_inputs_close(&inputs);
    sf_graph_listing_free(&own);
    return rc;
}

static int open_list(struct making making, const struct sf_graph_files *files, bool has_edges,
                     struct sf_graph_list *out, struct sf_error *err)
{
    *out = (struct sf_graph_list){ 0 };
    const struct sf_graph_listing *listing = &making.selection.listing;
    int rc = sf_graph_select(making.config, files, making.type, &making.selection, err);
    uint64_t tag = has_edges ? EDGE_LIST : NODE_LIST;
    const struct sf_derivation derivation = { .key = sf_fingerprint_number(listing->state, tag),
                                              .lineage = sf_fingerprint_number(listing->name, tag),
                                              .allocates_itself = true,
                                              .must_exist = !making.means->may_take_long,
                                              .make = has_edges ? make_edge_list : make_node_list,
                                              .context = &making };
    struct sf_derived *derived = NULL;
    if (rc == 0 && listing->edges.paths.count)
        rc = sf_derived_obtain(making.graph, &derivation, &derived, err);
    if (derived)
        *out = *(const struct sf_graph_list *)derived->owned;
    sf_node_finder_close(&making.finder);
    sf_threads_destroy(making.host.threads);
    sf_graph_selection_free(&making.selection);
    return rc;
}

int sf_node_list_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      const struct sf_graph_files *files, uint32_t node_type,
                      const struct sf_index_means *means, struct sf_graph_list *out,
                      struct sf_error *err)
{
    return open_list((struct making){ graph, config, node_type, .means = means }, files, false, out,
                     err);
}

int sf_edge_list_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      const struct sf_graph_files *files, uint32_t edge_type,
                      const struct sf_index_means *means, struct sf_graph_list *out,
                      struct sf_error *err)
{
    return open_list((struct making){ graph, config, edge_type, .means = means }, files, true, out,
                     err);
}

void sf_graph_list_close(struct sf_graph_list *list)
{
    sf_derived_release(list->derived);
    *list = (struct sf_graph_list){ 0 };
}
