#include "producer/neighbors/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "producer/neighbors/hidings.h"
#include "producer/neighbors/layout.h"
#include "producer/neighbors/tables.h"
#include "producer/slots/fingerprint.h"

static int choose_weighting(struct sf_sampler *sampler, const struct sf_neighbors_config *config,
                            struct sf_error *err)
{
    const struct sf_graph *graph = sampler->graph;
    sampler->is_weighted =
        config->is_weighted || (config->uses_any_weights && graph->topology.weights);
    if (sampler->is_weighted && !graph->topology.weights)
        return sf_fail(err, -EINVAL, "%s: weighted: the graph's edges have no weights",
                       config->weighted_origin);
    for (size_t i = 0; sampler->is_weighted && i < (size_t)config->hops * graph->edge_type_count;
         i++)
        if (config->fanouts[i] > SF_MAX_WEIGHTED_FANOUT && config->fanouts[i] != SF_ALL_NEIGHBORS)
            return sf_fail(
                err, -EINVAL,
                "%s: fanouts: the graph's edges have weights, so each is -1 or up to %d; "
                "lower it, or set `weighted = no`",
                config->weighted_origin, SF_MAX_WEIGHTED_FANOUT);
    return 0;
}

static int set_rules(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                     struct sf_error *err)
{
    const struct sf_neighbors_config *config = pipeline->neighbors;
    const struct sf_graph *graph = sampler->graph;
    size_t bytes = sizeof *config->fanouts * config->hops * graph->edge_type_count;
    if (!(sampler->fanouts = malloc(bytes)))
        return sf_fail_memory(err);
    struct sf_sample_rules *rules = &sampler->rules;
    *rules = (struct sf_sample_rules){
        .graph = graph->topology,
        .node_types = graph->node_types,
        .edge_types = graph->edge_types,
        .edge_type_count = graph->edge_type_count,
        .hops = config->hops,
        .fanouts = memcpy(sampler->fanouts, config->fanouts, bytes),
        .hidings = sampler->hidings,
        .has_original_ids = pipeline->graph->gives_original_ids,
        .has_degrees = config->has_degrees,
        .has_seed_places = sampler->walks != NULL,
        .has_show_clk = config->has_show_clk,
        .feature_slots = config->has_slot_features ? graph->topology.feature_slot_count : 0,
    };
    sampler->seeds.negatives = config->negatives;
    sampler->has_fixed_negatives = config->has_fixed_negatives;
    if (config->has_links) {
        struct sf_edge_type type = graph->edge_types[config->seed_type];
        rules->is_seed_type[type.source] = rules->is_seed_type[type.target] = true;
        rules->hiding_count = sf_list_hidings(pipeline, config->seed_type, sampler->hidings);
        return 0;
    }
    for (uint32_t type = 0; type < graph->topology.node_type_count; type++)
        rules->is_seed_type[type] = config->seed_type == type || config->seed_type == SF_NO_TYPE;
    return 0;
}

/* Adds them to the identity's `files`. */
static int open_node_rows(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                          const struct sf_index_means *means, struct sf_error *err)
{
    int rc = 0;
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; rc == 0 && type < sampler->rules.graph.node_type_count; type++) {
            struct sf_node_rows **rows = &sampler->node_rows[data][type];
            rc = sf_node_rows_open(sampler->graph, pipeline->graph, (enum sf_node_data)data, type,
                                   means, rows, err);
            sampler->identity.files =
                sf_fingerprint_number(sampler->identity.files, *rows ? (*rows)->fingerprint : 0);
        }
    return rc;
}

/* Users store these, so what goes into them is fixed. */
static void identify(struct sf_sampler *sampler, const struct sf_neighbors_config *config)
{
    const struct sf_sample_rules *rules = &sampler->rules;
    struct sf_identity *identity = &sampler->identity;
    identity->files = sampler->graph->fingerprint;
    const uint64_t settings[] = { rules->hops,
                                  sampler->is_weighted,
                                  config->graph_split_from,
                                  config->graph_split_to,
                                  config->negatives,
                                  config->has_fixed_negatives };
    for (size_t i = 0; i < SF_COUNT_OF(settings); i++)
        identity->slots = sf_fingerprint_number(identity->slots, settings[i]);
    for (size_t i = 0; i < (size_t)rules->hops * rules->edge_type_count; i++)
        identity->slots = sf_fingerprint_number(identity->slots, rules->fanouts[i]);
    const uint64_t outputs[] = { rules->has_original_ids, rules->has_degrees, rules->has_show_clk,
                                 rules->feature_slots };
    for (size_t i = 0; i < SF_COUNT_OF(outputs); i++)
        identity->format = sf_fingerprint_number(identity->format, outputs[i]);
}

static int join_walker(struct sf_sampler *sampler, const struct sf_walker *walker,
                       struct sf_error *err)
{
    if (walker->graph->fingerprint != sampler->graph->fingerprint ||
        walker->rules.graph.node_count != sampler->graph->topology.node_count)
        return sf_fail(err, -ESTALE, "the graph's files changed while it was read; try again");
    sampler->walks = &walker->contents;
    sampler->identity = walker->identity;
    return 0;
}

static int prepare(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                   const struct sf_walker *walker, const struct sf_index_means *means,
                   struct sf_error *err)
{
    int rc = walker ? join_walker(sampler, walker, err) : 0;
    if (rc == 0)
        rc = choose_weighting(sampler, pipeline->neighbors, err);
    if (rc == 0)
        rc = set_rules(sampler, pipeline, err);
    if (rc < 0)
        return rc;
    identify(sampler, pipeline->neighbors);
    rc = sf_sampler_add_tables(sampler, pipeline, means, err);
    if (rc == 0)
        rc = open_node_rows(sampler, pipeline, means, err);
    return rc < 0 ? rc
                  : sf_sampler_add_catalogue(sampler, pipeline, walker ? &walker->catalogue : NULL,
                                             err);
}

int sf_sampler_open(const struct sf_pipeline_config *pipeline, const struct sf_walker *walker,
                    const struct sf_device_id *device, const struct sf_index_means *means,
                    struct sf_sampler **out, struct sf_error *err)
{
    struct sf_sampler *sampler = calloc(1, sizeof *sampler);
    int rc = sampler ? sf_graph_open_incoming(pipeline->graph, device, means, &sampler->graph, err)
                     : sf_fail_memory(err);
    if (rc == 0)
        rc = prepare(sampler, pipeline, walker, means, err);
    if (rc < 0)
        sf_sampler_close(sampler);
    else
        *out = sampler;
    return rc;
}

void sf_sampler_close(struct sf_sampler *sampler)
{
    if (!sampler)
        return;
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; type < SF_MAX_NODE_TYPES; type++)
            sf_node_rows_release(sampler->node_rows[data][type]);
    for (int table = 0; table < SF_SAMPLER_TABLES; table++)
        sf_derived_release(sampler->tables[table]);
    sf_graph_list_close(&sampler->seed_list);
    sf_graph_release(sampler->graph);
    free(sampler->fanouts);
    free(sampler->tensors);
    free((void *)sampler->catalogue.tensors);
    free((void *)sampler->catalogue.fields);
    free(sampler);
}
